//! Stored text is masked again when it is read. Most of it repeats from row to row, as a
//! task, a host or a tool does, so each text is masked once.

use std::cell::RefCell;
use std::collections::HashMap;

use crate::context::Masked;

const MOST_TEXTS: usize = 1024;
/// In bytes.
const LONGEST: usize = 256;

thread_local! {
    static MASKED: RefCell<HashMap<String, Masked>> = RefCell::default();
}

pub(super) fn mask(stored: String) -> Masked {
    if stored.len() > LONGEST {
        return Masked::from(stored);
    }
    MASKED.with_borrow_mut(|cache| {
        if cache.len() == MOST_TEXTS {
            cache.clear();
        }
        let entry = cache.entry(stored);
        entry
            .or_insert_with_key(|text| Masked::from(text.clone()))
            .clone()
    })
}
