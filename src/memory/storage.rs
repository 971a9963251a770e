//! Where each document is kept, and how it is changed without losing another writer's work.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};

use super::{Document, Edit, Rules, validate};
use crate::context::Masked;
use crate::store::{Scope, Store};
use crate::sys::{self, files};

/// Room for a host's notes, which have to fit in the header beside all else.
const NOTES_LIMIT: usize = 800;
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq)]
pub enum Target {
    Memory,
    User,
    Host { alias: String, address: String },
}

impl Target {
    pub fn name(&self) -> String {
        match self {
            Self::Memory => "MEMORY.md".into(),
            Self::User => "USER.md".into(),
            Self::Host { alias, .. } => format!("Notes on {alias}"),
        }
    }
}

pub struct Memory<'a> {
    pub hermes_home: &'a Path,
    pub store: &'a Store,
    pub rules: Rules,
}

/// A host's note, and the row that holds it.
struct Note {
    address: String,
    key: String,
    text: String,
}

impl Memory<'_> {
    pub fn read(&self, target: &Target) -> Result<Document> {
        let limit = match target {
            Target::Memory => self.rules.memory_limit,
            Target::User => self.rules.user_limit,
            Target::Host { address, .. } => {
                let entries = self
                    .notes(address)?
                    .into_iter()
                    .map(|note| note.text)
                    .collect();
                let limit = NOTES_LIMIT;
                return Ok(Document { entries, limit });
            }
        };
        let path = self.path(target);
        let text = files::read_text(&path)
            .with_context(|| format!("could not read {}", path.display()))?;
        Ok(Document::parse(&text.unwrap_or_default(), limit))
    }

    /// The document as `edits` would leave it, or why they are refused.
    pub fn preview(&self, target: &Target, edits: &[Edit]) -> Result<Document> {
        let for_hermes = !matches!(target, Target::Host { .. });
        (edits.iter().filter_map(Edit::content))
            .try_for_each(|entry| validate::check(entry, for_hermes))?;
        self.read(target)?.edited(edits)
    }

    /// Makes all of `edits` or none. Returns the document, and whether it changed.
    pub fn write(&self, target: &Target, edits: &[Edit]) -> Result<(Document, bool)> {
        let change = |save: &dyn Fn(&Document) -> Result<()>| {
            let (before, after) = (self.read(target)?, self.preview(target, edits)?);
            let changed = before != after;
            if changed {
                save(&after)?;
            }
            Ok((after, changed))
        };
        if let Target::Host { address, .. } = target {
            return self
                .store
                .write(|| change(&|after| self.save_notes(address, after)));
        }
        let path = self.path(target);
        let failed = || format!("could not write {}", path.display());
        let _lock = lock(&path.with_extension("md.lock")).with_context(failed)?;
        change(&|after| {
            files::write_atomically(&path, after.text().as_bytes()).with_context(failed)
        })
    }

    fn path(&self, target: &Target) -> PathBuf {
        self.hermes_home.join("memories").join(target.name())
    }

    fn notes(&self, address: &str) -> Result<Vec<Note>> {
        let mut notes = Vec::new();
        for address in self.store.machine_addresses(address)? {
            let values = self.store.values(Scope::Host, &address)?.into_iter();
            notes.extend(values.filter_map(|value| {
                let (key, text, address) = (value.key, value.text?.to_string(), address.clone());
                Some(Note { address, key, text })
            }));
        }
        Ok(notes)
    }

    /// Each note is a row of its own, so that two devices' notes merge.
    fn save_notes(&self, address: &str, after: &Document) -> Result<()> {
        let before = self.notes(address)?;
        for gone in before
            .iter()
            .filter(|note| !after.entries.contains(&note.text))
        {
            self.store
                .set_value(Scope::Host, &gone.address, &gone.key, None)?;
        }
        for new in
            (after.entries.iter()).filter(|entry| before.iter().all(|note| note.text != **entry))
        {
            let text = Masked::new(new);
            self.store
                .set_value(Scope::Host, address, &sys::random_hex(8), Some(&text))?;
        }
        Ok(())
    }
}

/// Takes the `flock` that Hermes takes.
fn lock(path: &Path) -> Result<File> {
    files::create_private_dir(files::folder_of(path))?;
    Ok(files::lock(path, LOCK_TIMEOUT)?)
}
