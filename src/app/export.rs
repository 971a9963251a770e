//! The store's items, out to an export and in from one.

use anyhow::{Context, Result};

use super::Anchor;
use crate::store::Item;

#[derive(Default)]
pub struct ImportCounts {
    pub records: u64,
    pub sessions: u64,
    pub values: u64,
    /// Items that the store had already.
    pub known: u64,
}

impl Anchor {
    /// Gives every item to `take`, as the store is at one moment.
    pub fn export(&self, take: impl FnMut(&Item) -> Result<()>) -> Result<()> {
        self.store.export(take)
    }

    /// Adds all of `items`, each with the number of its line, or on any error none.
    /// `progress` hears what is being counted, and the count.
    pub fn import(
        &self,
        items: impl Iterator<Item = Result<(usize, Item)>>,
        mut progress: impl FnMut(&str, usize),
    ) -> Result<ImportCounts> {
        self.store.ensure_writable()?;
        self.store.write(|| {
            let mut counts = ImportCounts::default();
            for item in items {
                let (line, item) = item?;
                let of_its_kind = match item {
                    Item::Record(_) => &mut counts.records,
                    Item::Session(_) => &mut counts.sessions,
                    Item::Value(_) => &mut counts.values,
                };
                if self
                    .store
                    .import(item)
                    .with_context(|| format!("line {line}"))?
                {
                    *of_its_kind += 1;
                } else {
                    counts.known += 1;
                }
                progress("lines read", line);
            }
            self.store
                .index_all(|count| progress("items indexed", count))?;
            Ok(counts)
        })
    }
}
