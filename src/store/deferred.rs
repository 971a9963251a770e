//! Writes that wait in the spool while the store is locked, read-only or broken.
//! Reads of values see them at once, so nobody is served what they replace.

use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::agent_state::StateChange;
use super::{Activity, Amendment, GuardEvent, Record, Scope, Store, Value, spool};
use crate::context::Masked;

/// Each can be replayed twice, or late, without undoing a newer one.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Write {
    Touch(Activity),
    Resume(Activity),
    Record(Box<Record>),
    Amend(Amendment),
    State(StateChange),
    Guard(GuardEvent),
    Value {
        scope: String,
        owner: String,
        key: String,
        text: Option<Masked>,
        changed: Timestamp,
    },
}

#[derive(Default)]
pub(super) struct Deferred {
    /// Those in the spool, then those of the open transaction.
    pub writes: Vec<Write>,
    is_on: bool,
    in_transaction: bool,
}

impl Store {
    /// From now on, this process's writes go to the spool.
    pub fn defer_writes(&self) {
        self.deferred.borrow_mut().is_on = true;
    }

    pub fn is_deferring(&self) -> bool {
        self.deferred.borrow().is_on
    }

    pub(super) fn load_deferred(&self) {
        self.deferred.borrow_mut().writes = spool::waiting_writes(&self.path);
    }

    /// Runs `work`, and keeps all of its writes in one file, or none of them.
    pub(super) fn write_later<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if std::mem::replace(&mut self.deferred.borrow_mut().in_transaction, true) {
            return work();
        }
        let start = self.deferred.borrow().writes.len();
        let result = work();
        let mut deferred = self.deferred.borrow_mut();
        deferred.in_transaction = false;
        let result = result.and_then(|done| {
            if deferred.writes.len() > start {
                spool::keep_writes(&self.path, &deferred.writes[start..])?;
            }
            Ok(done)
        });
        if result.is_err() {
            deferred.writes.truncate(start);
        }
        result
    }

    pub(super) fn defer(&self, write: Write) -> Result<()> {
        self.write_later(|| {
            self.deferred.borrow_mut().writes.push(write);
            Ok(())
        })
    }

    pub(super) fn replay(&self, write: &Write) -> Result<()> {
        match write {
            Write::Touch(activity) => self.touch(activity),
            Write::Resume(activity) => self.resume(activity),
            Write::Record(record) => self.save(record),
            Write::Amend(amendment) => self.apply_amendment(amendment),
            Write::State(change) => self.put_state(change),
            // A sandboxed agent can write to the spool, so no `allow` is taken from there.
            Write::Guard(event) if event.until.is_some() => Ok(()),
            Write::Guard(event) => self.add_guard_event(event),
            Write::Value {
                scope,
                owner,
                key,
                text,
                changed,
            } => {
                let scope = Scope::named(scope);
                let stored = self.register(scope, owner, key)?;
                if stored.is_some_and(|stored| stored.changed >= *changed) {
                    return Ok(());
                }
                self.set_value_at(scope, owner, key, text.as_ref(), *changed)
            }
        }
    }

    /// Lays the deferred values of one owner over its stored `values`.
    pub(super) fn add_deferred_values(&self, values: &mut Vec<Value>, of: (Scope, &str)) {
        for write in &self.deferred.borrow().writes {
            let Write::Value {
                scope,
                owner,
                key,
                text,
                changed,
            } = write
            else {
                continue;
            };
            let is_outdated = |old: &Value| old.key == *key && old.changed >= *changed;
            if (Scope::named(scope), owner.as_str()) != of || values.iter().any(is_outdated) {
                continue;
            }
            values.retain(|old| old.key != *key);
            let place = values.partition_point(|old| old.changed <= *changed);
            let (key, text, changed) = (key.clone(), text.clone(), *changed);
            values.insert(place, Value { key, text, changed });
        }
    }
}
