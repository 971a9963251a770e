//! What an agent's hook learns about a record after it was saved.

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::deferred::Write;
use super::{Record, Store};
use crate::context::Masked;

/// A field that is `None` leaves the record's as it is.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Amendment {
    uid: String,
    pub why: Option<Masked>,
    pub error: Option<Masked>,
    /// A record whose script, kind and effects are the better ones.
    work: Option<Box<Record>>,
}

impl Amendment {
    /// One that changes nothing yet.
    pub fn of(record: &Record) -> Self {
        Self {
            uid: record.uid.clone(),
            ..Self::default()
        }
    }

    pub fn take_work_of(&mut self, other: &Record) {
        self.work = Some(other.clone().into());
    }

    pub fn apply(&self, record: &mut Record) {
        record.why = self.why.clone().or(record.why.take());
        record.error = self.error.clone().or(record.error.take());
        if let Some(other) = self.work.clone() {
            (record.script, record.evidence) = (other.script, other.evidence);
            (record.kind, record.effects, record.reboots) =
                (other.kind, other.effects, other.reboots);
            (record.paths, record.removed) = (other.paths, other.removed);
        }
    }
}

impl Store {
    pub fn apply_amendment(&self, amendment: &Amendment) -> Result<()> {
        if self.is_deferring() {
            return self.defer(Write::Amend(amendment.clone()));
        }
        let amended = self.amend(&amendment.uid, |record| amendment.apply(record));
        amended.map(drop)
    }
}
