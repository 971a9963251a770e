//! The FTS5 tables. They lag behind the newest rows, which a search reads
//! directly, so that few writes pay for indexing.

use anyhow::Result;

use super::words::words;
use crate::context::keys;
use crate::store::records::{self, STORED, Stored};
use crate::store::values::{self, Register};
use crate::store::{Record, Scope, Store};
use crate::sys;

/// In `anchor_meta`: the highest ids that are indexed.
pub const RECORD_MARK: &str = "indexed-records";
pub const VALUE_MARK: &str = "indexed-values";

/// Goes before each word of a record's task, which is searched apart.
pub const TASK: &str = "§";
/// Filters are words too, so that the index applies them. No text has such a word.
pub const FAILED: &str = "¤f";

/// One write in so many indexes the ones before it.
const STRIDE: i64 = 64;
const BATCH: i64 = 5000;

pub fn host_word(host: &str) -> String {
    format!(
        "¤h{:.10}",
        sys::short_hash(host.to_ascii_lowercase().as_bytes())
    )
}

pub fn session_word(session: &str) -> String {
    format!("¤s{:.10}", sys::short_hash(session.as_bytes()))
}

/// What is searched of a record.
pub fn record_text(record: &Record) -> String {
    let parts = [&record.command, &record.title, &record.cwd];
    let parts: Vec<&str> = parts.iter().filter_map(|part| part.as_deref()).collect();
    parts.join(" · ")
}

/// What a value is, and what is searched of it.
pub fn value_text(register: &Register) -> Option<(&'static str, String)> {
    let value = register.value.as_ref()?.to_string();
    match (register.scope, register.key.as_str()) {
        (Scope::Host, _) => Some(("note", value)),
        (Scope::Session, keys::TASK | keys::INFERRED_TASK) => Some(("task", value)),
        (Scope::Session, keys::MISSION | keys::INFERRED_MISSION) => Some(("mission", value)),
        (Scope::Session, key) => {
            Some(("fact", format!("{}={value}", key.strip_prefix(keys::FACT)?)))
        }
        _ => None,
    }
}

fn folded(mark: &str, text: &str) -> String {
    let words = words(text);
    (words.iter().flat_map(|word| [mark, &word.folded, " "])).collect()
}

/// Removing a record from the index takes the same words again. To change them,
/// add a migration that empties the index.
fn record_words(record: &Record) -> String {
    format!(
        "{}{}{} {} {}",
        folded("", &record_text(record)),
        folded(TASK, record.task.as_deref().unwrap_or_default()),
        host_word(&record.host),
        session_word(&record.session),
        if record.failed() { FAILED } else { "" },
    )
}

impl Store {
    pub(in crate::store) fn index_now_and_then(&self, new_id: i64) -> Result<()> {
        if new_id % STRIDE == 0 {
            self.index_some(4 * STRIDE)?;
        }
        Ok(())
    }

    /// For rows that came in bulk.
    pub(in crate::store) fn index_if_behind(&self) -> Result<()> {
        if self.unindexed()? >= STRIDE {
            self.write(|| self.index_some(8 * STRIDE))?;
        }
        Ok(())
    }

    pub(super) fn unindexed(&self) -> Result<i64> {
        let newest = |table| self.number(&format!("SELECT max(id) FROM {table}"), []);
        let records = newest("anchor_records")? - self.meta::<i64>(RECORD_MARK)?;
        Ok(records.max(newest("anchor_values")? - self.meta::<i64>(VALUE_MARK)?))
    }

    /// Brings the index up to date. `progress` hears how many rows are done.
    pub fn index_all(&self, mut progress: impl FnMut(usize)) -> Result<()> {
        let mut done = 0;
        while let count @ 1.. = self.write(|| self.index_some(BATCH))? {
            done += count;
            progress(done);
        }
        Ok(())
    }

    fn index_some(&self, most: i64) -> Result<usize> {
        let next = "WHERE id > ?1 ORDER BY id LIMIT ?2";
        let query = format!("SELECT {STORED} FROM anchor_records {next}");
        let after: i64 = self.meta(RECORD_MARK)?;
        let records = self.rows(&query, [after, most], records::read_stored)?;
        for row in &records {
            self.index_record(row.id, &row.record)?;
        }
        if let Some(last) = records.last() {
            self.set_meta(RECORD_MARK, last.id)?;
        }

        let query = format!("SELECT {}, id FROM anchor_values {next}", values::COLUMNS);
        let values = self.rows(&query, [self.meta(VALUE_MARK)?, most], |row| {
            Ok((row.get::<_, i64>(6)?, values::read(row)?))
        })?;
        for (id, register) in &values {
            if let Some((_, text)) = value_text(register) {
                let add = "INSERT INTO anchor_value_words (rowid, words) VALUES (?1, ?2)";
                self.run(add, (id, folded("", &text)))?;
            }
        }
        if let Some((last, _)) = values.last() {
            self.set_meta(VALUE_MARK, last)?;
        }
        Ok(records.len() + values.len())
    }

    fn index_record(&self, id: i64, record: &Record) -> Result<()> {
        let add = "INSERT INTO anchor_record_words (rowid, words) VALUES (?1, ?2)";
        self.run(add, (id, record_words(record))).map(drop)
    }

    pub(in crate::store) fn unindex(&self, rows: &[Stored]) -> Result<()> {
        let indexed: i64 = self.meta(RECORD_MARK)?;
        let remove = "INSERT INTO anchor_record_words (anchor_record_words, rowid, words)
                      VALUES ('delete', ?1, ?2)";
        for row in rows.iter().filter(|row| row.id <= indexed) {
            self.run(remove, (row.id, record_words(&row.record)))?;
        }
        Ok(())
    }

    pub(in crate::store) fn reindex(&self, old: &Stored, new: &Record) -> Result<()> {
        if old.id <= self.meta(RECORD_MARK)? {
            self.unindex(std::slice::from_ref(old))?;
            self.index_record(old.id, new)?;
        }
        Ok(())
    }

    /// Drops the words of removed records, and of values as they used to be.
    pub(in crate::store) fn compact_index(&self) -> Result<()> {
        self.db.execute_batch(
            "INSERT INTO anchor_record_words (anchor_record_words) VALUES ('optimize');
             INSERT INTO anchor_value_words (anchor_value_words) VALUES ('delete-all')",
        )?;
        self.set_meta(VALUE_MARK, 0)?;
        self.index_all(drop)
    }
}
