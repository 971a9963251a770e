//! One change to the disk: working it out, showing it and making it.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use super::journal::{Entry, Journal};
use super::{Want, agents, diff};
use crate::sys::files;

/// The largest file that is edited.
const LARGEST: u64 = 4 << 20;

pub struct Change {
    pub entry: Entry,
    action: Action,
}

enum Action {
    /// `None` is no file.
    Write {
        old: Option<Vec<u8>>,
        new: Option<Vec<u8>>,
    },
    Link(PathBuf),
    Unlink,
    Move {
        from: PathBuf,
        to: PathBuf,
    },
    /// Only the journal has something to undo.
    Nothing,
}

impl Change {
    /// What makes `entry` so, if it is not. A `vacated` path is to be moved aside first.
    pub fn to_do(mut entry: Entry, journal: &Journal, vacated: bool) -> Result<Option<Self>> {
        let action = match entry.want.clone() {
            Want::MovedTo(to) => Action::Move {
                from: entry.path.clone(),
                to,
            },
            Want::LinkTo(target)
                if !vacated && fs::read_link(&entry.path).is_ok_and(|old| old == target) =>
            {
                return Ok(None);
            }
            Want::LinkTo(target) => Action::Link(target),
            Want::Edited(edit) => {
                let old = if vacated { None } else { read(&entry.path)? };
                let new = edit.apply(old.as_deref().unwrap_or_default())?;
                if old.as_ref() == Some(&new) {
                    return Ok(None);
                }
                let original = match (&old, journal.find(&entry)) {
                    (Some(old), Some(earlier)) => earlier.undone(old)?,
                    // An earlier edit that the journal lacks is no part of the original.
                    (Some(old), None) if entry.is_recognisable() => entry.undone(old)?,
                    _ => old.clone(),
                };
                entry.remember(original.as_deref(), &new);
                Action::Write {
                    old,
                    new: Some(new),
                }
            }
        };
        Ok(Some(Self { entry, action }))
    }

    pub fn to_undo(entry: Entry) -> Result<Self> {
        let action = match &entry.want {
            _ if agents::is_in_anothers_plugin(&entry.path) => Action::Nothing,
            Want::MovedTo(aside) if aside.symlink_metadata().is_ok() => Action::Move {
                from: aside.clone(),
                to: entry.path.clone(),
            },
            Want::LinkTo(_) if entry.path.is_symlink() => Action::Unlink,
            Want::MovedTo(_) | Want::LinkTo(_) => Action::Nothing,
            Want::Edited(_) => {
                let old = read(&entry.path)?;
                let new = old
                    .as_deref()
                    .map(|old| entry.undone(old))
                    .transpose()?
                    .flatten();
                if old == new {
                    Action::Nothing
                } else {
                    Action::Write { old, new }
                }
            }
        };
        Ok(Self { entry, action })
    }

    /// A heading, and the lines that come and go. `None` if nothing changes.
    pub fn describe(&self, show: impl Fn(&Path) -> String) -> Option<(String, Vec<String>)> {
        let path = show(&self.entry.path);
        let is_partial = matches!(&self.entry.want, Want::Edited(edit) if edit.is_partial());
        Some(match &self.action {
            Action::Nothing => return None,
            Action::Link(target) => (format!("Link {path} to {}", show(target)), Vec::new()),
            Action::Unlink => (format!("Remove {path}"), Vec::new()),
            Action::Move { from, to } => (
                format!("Move the original plugin {} to {}", show(from), show(to)),
                Vec::new(),
            ),
            Action::Write { old, new } => {
                let verb = match (old, new) {
                    (None, _) => "Create",
                    (_, None) => "Remove",
                    _ if is_partial => "Edit",
                    _ => "Replace",
                };
                let [old, new] = [old, new]
                    .map(|side| String::from_utf8_lossy(side.as_deref().unwrap_or_default()));
                let lines = if is_partial {
                    diff::lines(&old, &new)
                } else {
                    Vec::new()
                };
                (format!("{verb} {path}"), lines)
            }
        })
    }

    /// Whether [`Change::make`] can be expected to work, and to lose nothing.
    pub fn check(&self) -> Result<()> {
        let path = &self.entry.path;
        if let Action::Write { old, .. } = &self.action {
            ensure!(
                read(path)? == *old,
                "it has changed meanwhile; run setup again"
            );
            let is_read_only = fs::metadata(path).is_ok_and(|file| file.permissions().readonly());
            ensure!(
                !is_read_only,
                "it is read-only; make it writable, or make the change shown above by hand"
            );
            ensure!(
                path.exists() || !path.is_symlink(),
                "it is a link to nothing; mend or remove the link"
            );
        }
        Ok(())
    }

    pub fn make(&self) -> Result<()> {
        let path = &self.entry.path;
        match &self.action {
            Action::Nothing => {}
            Action::Write { new: Some(new), .. } => files::write_atomically(path, new)?,
            Action::Write { new: None, .. } | Action::Unlink => {
                fs::remove_file(path)?;
                // Python's cache would keep the plugin's folder from going.
                if path.ends_with("__init__.py") {
                    let _ = fs::remove_dir_all(path.with_file_name("__pycache__"));
                }
            }
            Action::Link(target) => {
                if path.is_symlink() {
                    fs::remove_file(path)?;
                }
                files::create_link(target, path)?;
            }
            Action::Move { from, to } => {
                let in_the_way = || {
                    format!(
                        "{} is in the way; move it, and run this again",
                        to.display()
                    )
                };
                ensure!(to.symlink_metadata().is_err(), in_the_way());
                fs::rename(from, to)
                    .with_context(|| format!("could not move {}", from.display()))?;
            }
        }
        Ok(())
    }
}

fn read(path: &Path) -> Result<Option<Vec<u8>>> {
    match fs::metadata(path) {
        Err(error) if files::is_missing(&error) => return Ok(None),
        found => ensure!(found?.is_file(), "it is not a regular file; move it aside"),
    }
    let mut bytes = Vec::new();
    File::open(path)?
        .take(LARGEST + 1)
        .read_to_end(&mut bytes)?;
    ensure!(
        bytes.len() as u64 <= LARGEST,
        "it is larger than 4 MiB; shorten it"
    );
    Ok(Some(bytes))
}
