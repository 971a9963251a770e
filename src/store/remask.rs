//! Masks again, in the file itself, what was stored under weaker rules.
//!
//! No version changes and nothing is queued: to sync, a masked item is the same item.

use std::collections::HashSet;

use anyhow::Result;
use serde_json::Value as Json;

use super::Store;
use super::mirror::PluginRow;
use crate::command;
use crate::context::{Fact, Masked, keys};

/// The fields of a record that hold free text. Its columns and its JSON have the same names.
const RECORD_TEXTS: [&str; 6] = ["task", "host", "tool", "command", "cwd", "title"];
/// Those that the store keeps together, as JSON. Each is a text or a list of texts.
const DETAIL_TEXTS: [&str; 6] = ["effects", "paths", "removed", "script", "why", "error"];
/// Rows are read and masked this many at a time. Only then are the changed ones written.
const BATCH: i64 = 500;

/// How many rows held something that the present rules remove.
#[derive(Clone, Copy, Default)]
pub struct Remasked {
    pub records: usize,
    pub values: usize,
}

/// A row's id, what tells how to mask it, and its texts.
struct TextRow {
    id: i64,
    kind: String,
    texts: Vec<Option<String>>,
}

struct Change<'a> {
    id: i64,
    column: &'static str,
    old: &'a str,
    new: String,
}

/// Where texts are kept, and how each is masked, given its row's kind and its column.
struct TextTable {
    name: &'static str,
    kind: &'static str,
    columns: &'static [&'static str],
    /// Its rows have the ids of records, and their words are in the records' index.
    is_indexed: bool,
    mask: fn(&str, &str, &str) -> String,
}

const RECORDS: TextTable = TextTable {
    name: "anchor_records",
    kind: "tool",
    columns: &RECORD_TEXTS,
    is_indexed: true,
    mask: record_text,
};
const DETAILS: TextTable = TextTable {
    name: "anchor_details",
    kind: "''",
    columns: &["details"],
    is_indexed: true,
    mask: |_, _, json| details_json(json),
};
const GUARD_EVENTS: TextTable = TextTable {
    name: "anchor_guard_events",
    kind: "action",
    columns: &["command", "reason"],
    is_indexed: false,
    mask: record_text,
};
const VALUES: TextTable = TextTable {
    name: "anchor_values",
    kind: "key",
    columns: &["value"],
    is_indexed: false,
    mask: |key, _, text| value(key, Masked::script(text)).to_string(),
};

/// A stored value as it may be shown. A fact's name can say that its value is a secret.
pub(super) fn value(key: &str, text: Masked) -> Masked {
    match key.strip_prefix(keys::FACT) {
        Some(name) => Fact::new(name, &text).value,
        None => text,
    }
}

fn record_text(tool: &str, field: &str, text: &str) -> String {
    // What the memory tool was given is prose.
    if field == "command" && tool != "memory" {
        return Masked::script(&command::without_bodies(text)).to_string();
    }
    Masked::script(text).to_string()
}

/// An item's JSON with its texts masked again, or `None` if that changes nothing.
/// Fields that a later release added are kept.
pub fn item_json(body: &str) -> Option<String> {
    let old: Json = serde_json::from_str(body).ok()?;
    let table = match old["type"].as_str()? {
        "record" => RECORDS,
        "value" => VALUES,
        _ => return None,
    };
    let kind = old[table.kind].as_str()?;
    let mut new = old.clone();
    for &field in table.columns {
        if let Some(text) = old[field].as_str() {
            new[field] = (table.mask)(kind, field, text).into();
        }
    }
    mask_details(&mut new);
    (new != old).then(|| new.to_string())
}

fn details_json(json: &str) -> String {
    let Ok(mut details) = serde_json::from_str::<Json>(json) else {
        return json.to_owned();
    };
    mask_details(&mut details);
    details.to_string()
}

fn mask_details(record: &mut Json) {
    for field in DETAIL_TEXTS {
        let texts = match record.get_mut(field) {
            Some(Json::Array(list)) => list.as_mut_slice(),
            Some(one) => std::slice::from_mut(one),
            None => continue,
        };
        for text in texts {
            if let Json::String(text) = text {
                *text = Masked::script(text).to_string();
            }
        }
    }
}

impl TextRow {
    fn changes(&self, table: &TextTable) -> Vec<Change<'_>> {
        let mut changes = Vec::new();
        for (&column, old) in table.columns.iter().zip(&self.texts) {
            let Some(old) = old else { continue };
            let (id, new) = (self.id, (table.mask)(&self.kind, column, old));
            if new != *old {
                changes.push(Change {
                    id,
                    column,
                    old,
                    new,
                });
            }
        }
        changes
    }
}

impl Store {
    /// [`Store::scrub`] must follow, to rewrite the index and the file without the old text.
    /// `progress` hears how many rows have been read.
    pub fn remask(&self, mut progress: impl FnMut(usize)) -> Result<Remasked> {
        // Noted first in case this run is cut short, and last in case another has rewritten the file.
        self.write(|| self.note_removal())?;
        let mut read = 0;
        let mut count = |rows| {
            read += rows;
            progress(read);
        };
        let mut records = self.remask_table(&RECORDS, &mut count)?;
        records.extend(self.remask_table(&DETAILS, &mut count)?);
        let values = self.remask_table(&VALUES, &mut count)?.len();
        self.remask_table(&GUARD_EVENTS, &mut count)?;
        self.remask_mirror()?;
        self.write(|| self.note_removal())?;
        let records = records.len();
        Ok(Remasked { records, values })
    }

    /// Returns the ids of the rows that changed. `count` hears the size of each batch.
    fn remask_table(
        &self,
        table: &TextTable,
        count: &mut impl FnMut(usize),
    ) -> Result<HashSet<i64>> {
        let (mut after, mut changed) = (0, HashSet::new());
        loop {
            let rows = self.text_rows(table, after)?;
            let Some(last) = rows.last() else {
                return Ok(changed);
            };
            after = last.id;
            let changes: Vec<Change> = rows.iter().flat_map(|row| row.changes(table)).collect();
            self.write_texts(table, &changes)?;
            changed.extend(changes.iter().map(|change| change.id));
            count(rows.len());
        }
    }

    fn text_rows(&self, table: &TextTable, after: i64) -> Result<Vec<TextRow>> {
        let (name, kind, columns) = (table.name, table.kind, table.columns.join(", "));
        let query = format!(
            "SELECT rowid, {kind}, {columns} FROM {name} WHERE rowid > ?1 ORDER BY 1 LIMIT ?2"
        );
        self.rows(&query, [after, BATCH], |row| {
            let texts = (0..table.columns.len()).map(|column| row.get(column + 2));
            Ok(TextRow {
                id: row.get(0)?,
                kind: row.get(1)?,
                texts: texts.collect::<Result<_, _>>()?,
            })
        })
    }

    /// A text that was replaced since it was read is left as it is.
    fn write_texts(&self, table: &TextTable, changes: &[Change]) -> Result<()> {
        if changes.is_empty() {
            return Ok(());
        }
        self.write(|| {
            for change in changes {
                let (name, column) = (table.name, change.column);
                let update =
                    format!("UPDATE {name} SET {column} = ?3 WHERE rowid = ?1 AND {column} = ?2");
                if table.is_indexed {
                    self.unindex(change.id)?;
                }
                self.run(&update, (change.id, change.old, &change.new))?;
                if table.is_indexed {
                    self.reindex(change.id)?;
                }
            }
            Ok(())
        })
    }

    fn remask_mirror(&self) -> Result<()> {
        let query = "SELECT session_id, json_set(state_json, '$.local_host', origin), updated_at
                     FROM anchor_plugin_sessions WHERE session_id > ?1 ORDER BY session_id LIMIT ?2";
        let mut after = String::new();
        while let Some(last) = self.write(|| {
            let read = |row: &rusqlite::Row| <(String, String, String)>::try_from(row);
            let mut rows = self.rows(query, (&after, BATCH), read)?;
            let masked = rows
                .iter()
                .map(|(id, json, time)| PluginRow::new(id, json, time));
            self.update_mirror(&masked.collect::<Vec<_>>(), self.mirror_mark()?)?;
            Ok(rows.pop().map(|(id, ..)| id))
        })? {
            after = last;
        }
        Ok(())
    }
}
