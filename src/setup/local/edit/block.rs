//! Marked lines in a start-up file or ssh_config, which may be in any encoding like ASCII.

use std::ops::Range;

use anyhow::{Result, bail, ensure};

use super::BOM;

fn marks(name: &str) -> [String; 2] {
    [
        format!("# >>> hermes-ssh {name} >>>"),
        format!("# <<< hermes-ssh {name} <<<"),
    ]
}

/// Where the block is, with its marks.
fn find(content: &[u8], name: &str) -> Result<Option<Range<usize>>> {
    ensure!(!content.contains(&0), "it is not UTF-8; save it as UTF-8");
    let [open, close] = marks(name);
    let (mut start, mut at) = (
        None,
        if content.starts_with(BOM) {
            BOM.len()
        } else {
            0
        },
    );
    for line in content[at..].split_inclusive(|byte| *byte == b'\n') {
        if line.trim_ascii() == open.as_bytes() {
            start = Some(at);
        }
        at += line.len();
        if let Some(start) = start.filter(|_| line.trim_ascii() == close.as_bytes()) {
            return Ok(Some(start..at));
        }
    }
    match start {
        Some(_) => {
            bail!("its line `{open}` has no `{close}` after it; add that where the block ends")
        }
        None => Ok(None),
    }
}

/// Adds the block, or brings it up to date where it is. Its lines end in LF whatever
/// the file's do: a shell would take a CR as part of the last word.
pub fn put(content: &[u8], name: &str, body: &str, at_top: bool) -> Result<Vec<u8>> {
    let [open, close] = marks(name);
    let mut block = format!("{open}\n{body}{close}\n");
    let place = match find(content, name)? {
        Some(old) => old,
        None if at_top && content.starts_with(BOM) => BOM.len()..BOM.len(),
        None if at_top => 0..0,
        None => {
            if lacks_final_newline(content) {
                block.insert(0, '\n');
            }
            content.len()..content.len()
        }
    };
    Ok([
        &content[..place.start],
        block.as_bytes(),
        &content[place.end..],
    ]
    .concat())
}

pub fn remove(content: &[u8], name: &str, original: &[u8]) -> Result<Vec<u8>> {
    let Some(block) = find(content, name)? else {
        return Ok(content.to_vec());
    };
    let (mut before, after) = (&content[..block.start], &content[block.end..]);
    if after.is_empty() && lacks_final_newline(original) {
        before = before.strip_suffix(b"\n").unwrap_or(before);
    }
    Ok([before, after].concat())
}

fn lacks_final_newline(content: &[u8]) -> bool {
    content.last().is_some_and(|last| *last != b'\n')
}
