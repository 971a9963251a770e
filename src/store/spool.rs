//! What the store could not take, kept as files until it can.

use std::fs;
use std::io::Write as _;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::deferred::Write;
use super::{Activity, Record, Status, Store, errors, now};
use crate::sys::debug::OrLog;
use crate::sys::{self, files};

/// A file with one [`Entry`], as the first release wrote them too.
const RECORD: &str = "json";
/// A file with a list of [`Write`]s.
const WRITES: &str = "writes";
/// A file that will never be stored. It is left for the user to look at.
const UNREADABLE: &str = "unreadable";

/// A record, and what it says of its session.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Entry {
    pub activity: Activity,
    pub record: Record,
}

/// Keeps `entry` for the store at `store`.
pub fn keep(store: &Path, entry: &Entry) -> Result<()> {
    // Two names, so that a drain that removes the start cannot remove the end.
    let stage = if entry.record.status == Status::Running {
        "begun"
    } else {
        "ended"
    };
    let name = format!("{}.{stage}.{RECORD}", entry.record.uid);
    keep_file(store, &name, &serde_json::to_vec(entry)?)
}

pub(super) fn keep_writes(store: &Path, writes: &[Write]) -> Result<()> {
    // Like a record's uid, the name starts with the time, so that names sort in order.
    let (time, random) = (now().as_microsecond(), sys::random_hex(9));
    let name = format!("{time:014x}{random}.{WRITES}");
    keep_file(store, &name, &serde_json::to_vec(writes)?)
}

/// Writes beside the store, or else in the first temporary folder that can be written.
fn keep_file(store: &Path, name: &str, content: &[u8]) -> Result<()> {
    let temporary = temporary_folders().into_iter().filter_map(|base| {
        let private = files::runtime_dir_in(&base).or_log("make a folder for the spool")?;
        Some(private.join(folder_name(store)))
    });
    let folder = std::iter::once(store.with_extension("spool"))
        .chain(temporary)
        .find(|folder| write_new(folder, name, content).or_log("spool").is_some())
        .context("could not keep the record anywhere")?;
    log::debug!("store: {name} waits in {}", folder.display());
    Ok(())
}

/// Like SQLite's commits here, this does not wait for the disk.
fn write_new(folder: &Path, name: &str, content: &[u8]) -> std::io::Result<()> {
    files::create_private_dir(folder)?;
    let mut file = tempfile::Builder::new().make_in(folder, files::create_new)?;
    file.write_all(content)?;
    file.persist(folder.join(name))?;
    Ok(())
}

/// A sandbox leaves only some of these writable, and a process outside must look in all.
fn temporary_folders() -> Vec<PathBuf> {
    let mut folders = Vec::from_iter(sys::env_os("XDG_RUNTIME_DIR").map(PathBuf::from));
    folders.push("/tmp".into());
    folders.extend(sys::env_os("TMPDIR").map(PathBuf::from));
    folders.extend(sys::env_os("CLAUDE_CODE_TMPDIR").map(PathBuf::from));
    // Claude Code's sandbox has this folder as its TMPDIR.
    let claude = format!("claude-{}", nix::unistd::geteuid());
    let in_sandbox: Vec<_> = folders.iter().map(|base| base.join(&claude)).collect();
    folders.extend(in_sandbox);
    folders
}

fn folder_name(store: &Path) -> String {
    format!("spool-{}", sys::short_hash(store.as_os_str().as_bytes()))
}

fn files_of(store: &Path, extensions: &[&str]) -> Vec<PathBuf> {
    let name = folder_name(store);
    let mut folders = vec![store.with_extension("spool")];
    for base in temporary_folders() {
        folders.extend(files::existing_runtime_dir_in(&base).map(|private| private.join(&name)));
    }
    let entries = folders.iter().flat_map(fs::read_dir).flatten().flatten();
    let mut paths: Vec<PathBuf> = entries.map(|entry| entry.path()).collect();
    paths.retain(|path| extensions.iter().any(|wanted| has_extension(path, wanted)));
    paths.sort_by(|a, b| (a.file_name(), a).cmp(&(b.file_name(), b)));
    paths.dedup();
    paths
}

fn has_extension(path: &Path, wanted: &str) -> bool {
    path.extension().is_some_and(|found| found == wanted)
}

/// The files that wait for the store at `store`, oldest first.
pub fn waiting(store: &Path) -> impl Iterator<Item = PathBuf> {
    files_of(store, &[RECORD, WRITES]).into_iter()
}

/// The files that were set aside because they cannot be stored.
pub fn unreadable(store: &Path) -> Vec<PathBuf> {
    files_of(store, &[UNREADABLE])
}

/// The deferred writes that wait for the store at `store`, oldest first.
pub(super) fn waiting_writes(store: &Path) -> Vec<Write> {
    let paths = files_of(store, &[WRITES]).into_iter();
    let files = paths.filter_map(|path| read(&path).or_log("read a spooled file"));
    files.flatten().collect()
}

fn read(path: &Path) -> Result<Vec<Write>> {
    let json = match fs::read(path) {
        // Another process has stored it.
        Err(error) if files::is_missing(&error) => return Ok(Vec::new()),
        other => other?,
    };
    if has_extension(path, WRITES) {
        return Ok(serde_json::from_slice(&json)?);
    }
    let Entry { activity, record } = serde_json::from_slice(&json)?;
    Ok(vec![Write::Touch(activity), Write::Record(record.into())])
}

impl Store {
    pub fn save_entry(&self, entry: &Entry) -> Result<()> {
        self.write(|| {
            self.touch(&entry.activity)?;
            self.save(&entry.record)
        })
    }

    /// The latest form of each record that waits while this process's own writes do.
    pub fn spooled_records(&self) -> Vec<Record> {
        let mut records: Vec<Record> = Vec::new();
        if !self.is_deferring() {
            return records;
        }
        let files = files_of(&self.path, &[RECORD])
            .into_iter()
            .filter_map(|path| read(&path).or_log("read the spool"));
        let deferred = self.deferred.borrow().writes.clone();
        for write in files.flatten().chain(deferred) {
            if let Write::Record(record) = write {
                records.retain(|earlier| earlier.uid != record.uid);
                records.push(*record);
            }
        }
        records
    }

    /// Stores up to `most` waiting files, and settles the records whose process has gone.
    pub fn catch_up(&self, most: usize) -> Result<()> {
        if self.is_read_only() || self.is_deferring() {
            return Ok(());
        }
        let paths: Vec<PathBuf> = waiting(&self.path).take(most).collect();
        if !paths.is_empty() {
            let stored: Vec<bool> =
                self.write(|| paths.iter().map(|path| self.store_file(path)).collect())?;
            for (path, is_stored) in paths.iter().zip(stored) {
                if is_stored {
                    fs::remove_file(path).or_log("remove a spooled file");
                } else {
                    let aside = path.with_extension(UNREADABLE);
                    fs::rename(path, aside).or_log("set a spooled file aside");
                }
            }
            self.load_deferred();
        }
        self.settle()
    }

    /// False if the fault is the file's, and an error if it is the store's.
    fn store_file(&self, path: &Path) -> Result<bool> {
        let stored = read(path).and_then(|writes| writes.iter().try_for_each(|w| self.replay(w)));
        match stored {
            Err(error) if errors::explain(&error, &self.path).is_some() => Err(error),
            other => Ok(other.or_log("store a spooled file").is_some()),
        }
    }
}
