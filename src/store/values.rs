//! Named pieces of text that belong to a session or a host.

use anyhow::Result;
use rusqlite::params;

use super::{Store, now};
use crate::context::Masked;

/// What a value's owner is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Scope {
    /// A session's id. Its keys are those of `anchor::keys`.
    Session,
    /// A host's address. Each value is a note, under a random key.
    Host,
    /// A session's id again, for working state that stays on this device and is not searched.
    Local,
}

impl Scope {
    fn name(self) -> &'static str {
        ["session", "host", "local"][self as usize]
    }
}

#[derive(Clone, Debug)]
pub struct Value {
    pub key: String,
    /// `None` once removed, which hides a value that would be inherited.
    pub text: Option<Masked>,
}

impl Store {
    /// Sets a value, or with `None` removes it.
    pub fn set_value(
        &self,
        scope: Scope,
        owner: &str,
        key: &str,
        text: Option<&Masked>,
    ) -> Result<()> {
        let mut upsert = self.db.prepare_cached(
            "INSERT INTO anchor_values VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT DO UPDATE SET value = ?4, changed_at = max(?5, changed_at + 1), device = ?6",
        )?;
        let now = now().as_microsecond();
        upsert.execute(params![scope.name(), owner, key, text, now, self.device])?;
        Ok(())
    }

    /// An owner's values, the one changed last at the end.
    pub fn values(&self, scope: Scope, owner: &str) -> Result<Vec<Value>> {
        let mut query = self.db.prepare_cached(
            "SELECT key, value FROM anchor_values WHERE scope = ?1 AND owner = ?2
             ORDER BY changed_at, key",
        )?;
        let values = query.query_map([scope.name(), owner], |row| {
            Ok(Value {
                key: row.get(0)?,
                text: row.get(1)?,
            })
        })?;
        Ok(values.collect::<Result<_, _>>()?)
    }
}
