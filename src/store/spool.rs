//! Records that the store could not take, kept as files until it can.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::{Activity, Record, Status, Store};
use crate::sys::{self, files};

/// A record, and what it says of its session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub activity: Activity,
    pub record: Record,
}

/// Keeps `entry` for the store at `store`: beside it, or else in the runtime folder.
pub fn keep(store: &Path, entry: &Entry) -> Result<()> {
    // Two names, so that a drain that removes the start cannot remove the end.
    let stage = if entry.record.status == Status::Running {
        "begun"
    } else {
        "ended"
    };
    let name = format!("{}.{stage}.json", entry.record.uid);
    let json = serde_json::to_vec(entry)?;
    let kept = |folder: &PathBuf| files::write_atomically(&folder.join(&name), &json).is_ok();
    folders(store)
        .find(kept)
        .context("could not keep the record anywhere")?;
    Ok(())
}

/// The files that wait for the store at `store`.
pub fn waiting(store: &Path) -> impl Iterator<Item = PathBuf> {
    let entries = folders(store).flat_map(fs::read_dir).flatten().flatten();
    (entries.map(|entry| entry.path())).filter(|path| path.extension().is_some_and(|e| e == "json"))
}

fn folders(store: &Path) -> impl Iterator<Item = PathBuf> {
    let name = format!("spool-{}", sys::short_hash(store.as_os_str().as_bytes()));
    let elsewhere = files::runtime_dir().map(|folder| folder.join(name));
    [store.with_extension("spool")].into_iter().chain(elsewhere)
}

impl Store {
    pub fn save_entry(&self, entry: &Entry) -> Result<()> {
        self.write(|| {
            self.touch(&entry.activity)?;
            self.save(&entry.record)
        })
    }

    /// Writes up to `most` waiting records, and settles those whose process has gone.
    pub fn catch_up(&self, most: usize) -> Result<()> {
        let read = |path: PathBuf| {
            let entry: Entry = serde_json::from_slice(&fs::read(&path).ok()?).ok()?;
            Some((path, entry))
        };
        let entries: Vec<_> = waiting(&self.path).filter_map(read).take(most).collect();
        if !entries.is_empty() {
            self.write(|| {
                entries
                    .iter()
                    .try_for_each(|(_, entry)| self.save_entry(entry))
            })?;
            for (path, _) in entries {
                let _ = fs::remove_file(path);
            }
        }
        self.settle()
    }
}
