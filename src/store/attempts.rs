//! How each command and each effect has ended on each host. It answers which failures are
//! unresolved, and gives the same answer in whatever order the records arrived.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::params;

use super::{Record, Status, Store, hash_key, time};
use crate::command;
use crate::context::Masked;

const SERVICE_STARTS: [&str; 3] = ["restarted ", "reloaded ", "started "];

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

    /// The words of its command and script, without a leading `sudo` or a final `2>&1`.
    fn words(&self) -> Vec<&str> {
        let command = self.command.as_deref().unwrap_or_default().trim();
        let command = command.strip_prefix("sudo ").unwrap_or(command);
        let command = command.strip_suffix(" 2>&1").unwrap_or(command);
        let script = self.script.as_deref().unwrap_or_default();
        let words = command.split_whitespace().chain(script.split_whitespace());
        words.collect()
    }

    /// Names this command, with its script, at `address`. Spacing makes no difference.
    fn command_key(&self, address: &str) -> Option<i64> {
        if self.command.is_none() && self.script.is_none() {
            return None;
        }
        Some(hash_key(&[vec!["command", address], self.words()].concat()))
    }

    /// Names each change that this record settles at `address`: those that its success
    /// proves, or those that may have caused its failure.
    fn change_keys(&self, address: &str) -> Vec<i64> {
        if !self.is_change() || !self.has_ended() {
            return Vec::new();
        }
        let changes = if self.effects.is_empty() {
            Vec::from_iter(&self.command)
        } else if self.went_wrong() {
            self.effects_to_resolve()
        } else {
            self.proven_effects()
        };
        let keys = changes.into_iter();
        keys.map(|change| self.change_key(address, change))
            .collect()
    }

    /// The steps before a service's start prepare it, so once that succeeds they count as done.
    fn effects_to_resolve(&self) -> Vec<&Masked> {
        let suspects = self.suspected_effects();
        match suspects.last() {
            Some(last) if SERVICE_STARTS.iter().any(|verb| last.starts_with(verb)) => vec![last],
            _ => suspects,
        }
    }

    fn change_key(&self, address: &str, change: &str) -> i64 {
        let mut parts = vec!["change", address];
        parts.extend(change.split(' ').map(plain_name));
        // Such a phrase does not say which script or statement it was.
        if change.starts_with("ran a ") || change.starts_with("ran SQL") {
            parts.extend(self.words());
        }
        hash_key(&parts)
    }

    /// Names the later records that replace this one's failure whatever their effects prove:
    /// the same command again, or the next task of a driver's run.
    fn sequel_key(&self, address: &str) -> Option<i64> {
        if !self.has_ended() {
            return None;
        }
        if let Some(run) = &self.run {
            command::driver(self.command.as_deref()?)?.module?;
            return Some(hash_key(&["run", address, run]));
        }
        self.evidence.as_ref()?;
        let mut parts = [vec!["again", address], self.words()].concat();
        // A synced copy may lack the script.
        parts.extend(self.effects.iter().map(|effect| &**effect));
        Some(hash_key(&parts))
    }

    fn has_ended(&self) -> bool {
        !matches!(self.status, Status::Running | Status::Detached)
    }
}

/// One spelling for a unit, and for a file in the home folder.
fn plain_name(word: &str) -> &str {
    let mut starts = ["~/", "$HOME/", "${HOME}/", "./"].into_iter();
    let word = starts
        .find_map(|start| word.strip_prefix(start))
        .unwrap_or(word);
    if word.contains('/') {
        return word;
    }
    word.strip_suffix(".service").unwrap_or(word)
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
        for key in [record.command_key(address), record.sequel_key(address)]
            .into_iter()
            .flatten()
        {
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

    /// Whether all that `failure` attempted was tried again later, whatever came of that.
    /// `pending` are the records that the backfill has not reached.
    pub(super) fn was_retried(
        &self,
        failure: &Record,
        addresses: &[String],
        pending: &[Record],
    ) -> Result<bool> {
        let mut untried = vec![true; failure.change_keys("").len()];
        for address in addresses {
            let mut later = Vec::new();
            for record in pending.iter().filter(|record| record.time > failure.time) {
                later.extend(record.change_keys(address));
                later.extend(record.sequel_key(address));
            }
            if let Some(key) = failure.sequel_key(address)
                && (later.contains(&key) || self.was_tried_after(key, failure.time)?)
            {
                return Ok(true);
            }
            for (key, untried) in failure.change_keys(address).into_iter().zip(&mut untried) {
                *untried &= !later.contains(&key) && !self.was_tried_after(key, failure.time)?;
            }
        }
        Ok(!untried.contains(&true))
    }

    fn was_tried_after(&self, key: i64, start: Timestamp) -> Result<bool> {
        let passed = self.last_attempt(key, false, i64::MAX)?;
        let last = passed.max(self.last_attempt(key, true, i64::MAX)?);
        Ok(last.is_some_and(|last| time(last.time) > start))
    }

    fn last_attempt(&self, key: i64, failed: bool, before: i64) -> Result<Option<Attempt>> {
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
