//! How each command and each effect has ended on each host. It answers which failures are
//! unresolved, and gives the same answer in whatever order the records arrived.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::{Record, Status, Store, hash_key, time};

/// One run of a command or an effect.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Attempt {
    pub time: i64,
    pub id: i64,
}

/// An earlier failure of a command.
pub struct Recurrence {
    pub failure: Record,
    /// When the command first passed after that.
    pub passed: Option<Timestamp>,
}

impl Record {
    /// Whether it failed, other than by losing the link to a host that it took down on purpose.
    pub fn went_wrong(&self) -> bool {
        let was_killed = self.status == Status::CutOff || self.exit.is_some_and(|code| code > 128);
        self.failed() && !(was_killed && self.reboots)
    }

    /// Names this command, with its script, at `address`. Spacing makes no difference.
    fn command_key(&self, address: &str) -> Option<i64> {
        if self.command.is_none() && self.script.is_none() {
            return None;
        }
        let text = self.command.iter().chain(&self.script);
        let mut parts = vec!["command", address];
        parts.extend(text.flat_map(|text| text.split_whitespace()));
        Some(hash_key(&parts))
    }

    /// Names each change that this record settles at `address`. A success speaks for all of its
    /// effects. A failure is put down to the last, since a shell reports its last command.
    pub(super) fn change_keys(&self, address: &str) -> Vec<i64> {
        if !self.is_change() || !self.has_ended() {
            return Vec::new();
        }
        let mut changes: Vec<&str> = self.effects.iter().map(|effect| &**effect).collect();
        if changes.is_empty() {
            changes.extend(self.command.as_deref());
        }
        if self.went_wrong() {
            changes = Vec::from_iter(changes.pop());
        }
        let keys = changes.into_iter();
        keys.map(|change| hash_key(&["change", address, change]))
            .collect()
    }

    fn has_ended(&self) -> bool {
        !matches!(self.status, Status::Running | Status::Detached)
    }
}

impl Store {
    pub(super) fn add_attempts(&self, id: i64, record: &Record) -> Result<()> {
        let add = "INSERT OR IGNORE INTO anchor_attempts VALUES (?1, ?2, ?3, ?4)";
        self.change_attempts(add, id, record)
    }

    pub(super) fn remove_attempts(&self, id: i64, record: &Record) -> Result<()> {
        let remove = "DELETE FROM anchor_attempts WHERE (key, failed, time, id) = (?1, ?2, ?3, ?4)";
        self.change_attempts(remove, id, record)
    }

    /// Runs `sql` on each of a record's attempts.
    fn change_attempts(&self, sql: &str, id: i64, record: &Record) -> Result<()> {
        let Some(address) = &record.address else {
            return Ok(());
        };
        if !record.has_ended() {
            return Ok(());
        }
        let (failed, time) = (record.went_wrong(), record.time.as_microsecond());
        if let Some(key) = record.command_key(address) {
            self.run(sql, params![key, failed, time, id])?;
        }
        for key in record.change_keys(address) {
            self.run(sql, params![key, failed, time, id])?;
            self.update_unresolved(key, address)?;
        }
        Ok(())
    }

    fn update_unresolved(&self, key: i64, address: &str) -> Result<()> {
        let failure = self.last_attempt(key, true, i64::MAX)?;
        match failure {
            Some(Attempt { time, id }) if failure > self.last_attempt(key, false, i64::MAX)? => {
                let set = "INSERT OR REPLACE INTO anchor_unresolved VALUES (?1, ?2, ?3, ?4)";
                self.run(set, params![key, address, time, id])?
            }
            _ => self.run("DELETE FROM anchor_unresolved WHERE key = ?1", [key])?,
        };
        Ok(())
    }

    pub(super) fn last_attempt(
        &self,
        key: i64,
        failed: bool,
        before: i64,
    ) -> Result<Option<Attempt>> {
        let query = "SELECT time, id FROM anchor_attempts WHERE key = ?1 AND failed = ?2
                     AND time < ?3 ORDER BY time DESC, id DESC LIMIT 1";
        self.row(query, params![key, failed, before], |row| {
            Ok(Attempt {
                time: row.get(0)?,
                id: row.get(1)?,
            })
        })
    }

    /// An earlier failure of `record`'s command at any of `addresses`. One that was overcome
    /// tells more than a retry of a moment ago, so it is preferred.
    pub fn recurrence(&self, addresses: &[String], record: &Record) -> Result<Option<Recurrence>> {
        let keys = addresses.iter().filter_map(|at| record.command_key(at));
        let keys: Vec<i64> = keys.collect();
        let start = match self.stored(&record.uid)? {
            Some(saved) => saved.record.time.as_microsecond(),
            None => record.time.as_microsecond(),
        };
        let mut failure = None;
        if let Some(pass) = self.last_attempt_of_any(&keys, false, start)? {
            failure = self.last_attempt_of_any(&keys, true, pass.time)?;
        }
        if failure.is_none() {
            failure = self.last_attempt_of_any(&keys, true, start)?;
        }
        let Some(failure) = failure else {
            return Ok(None);
        };
        let first_pass = "SELECT min(time) FROM anchor_attempts
                          WHERE key = ?1 AND failed = 0 AND time > ?2 AND time < ?3";
        let mut passes = Vec::new();
        for key in keys {
            let pass = self.row(first_pass, [key, failure.time, start], |row| {
                row.get::<_, Option<i64>>(0)
            })?;
            passes.extend(pass.flatten());
        }
        let passed = passes.into_iter().min().map(time);
        Ok(self.stored_by_id(failure.id)?.map(|row| Recurrence {
            failure: row.record,
            passed,
        }))
    }

    fn last_attempt_of_any(
        &self,
        keys: &[i64],
        failed: bool,
        before: i64,
    ) -> Result<Option<Attempt>> {
        let mut last = None;
        for key in keys {
            last = last.max(self.last_attempt(*key, failed, before)?);
        }
        Ok(last)
    }
}
