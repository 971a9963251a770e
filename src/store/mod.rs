//! The anchor database. Commands always work on a local SQLite file.

mod agent_state;
mod aliases;
mod amendment;
mod attempts;
mod backfill;
mod changes;
mod database;
mod deferred;
mod details;
mod device;
mod errors;
mod evidence;
mod filter;
pub mod foreign;
mod guard_events;
mod history;
mod idle;
mod installs;
mod items;
mod key;
mod listing;
pub mod mirror;
mod open;
mod outbox;
mod past;
pub mod prune;
mod reader;
mod records;
pub mod remask;
pub mod replica;
pub mod search;
mod sessions;
pub mod spool;
#[cfg(test)]
mod tests;
mod values;
mod visits;
mod wal;

use std::cell::{Cell, RefCell};
use std::path::{Path, PathBuf};
use std::str::FromStr;

use anyhow::{Result, ensure};
use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, OptionalExtension, Params, Row, ToSql};
use rusqlite::{Transaction, TransactionBehavior};

use crate::context::{Masked, SessionId};
pub use agent_state::spool_agent_state;
pub use aliases::AliasUse;
pub use amendment::Amendment;
pub use errors::{explain, is_busy, problem};
pub use filter::{Filter, HostFilter};
pub use guard_events::{GuardAction, GuardEvent};
pub use idle::IdleStore;
pub use installs::{Install, ShellFamily};
pub use items::Item;
pub use past::{Past, PastLimits};
pub use records::{Record, Status};
pub use sessions::{Activity, Session};
pub use values::{Scope, Value};
pub use visits::SessionVisit;

pub struct Store {
    /// Read through [`Store::row`], [`Store::rows`] and [`Store::each_row`], never directly:
    /// only they work where the store is read-only.
    db: database::Database,
    reader: Option<reader::ReadOnlyAccess>,
    read_only: bool,
    path: PathBuf,
    device: String,
    /// What is written is meant for PostgreSQL too.
    sharing: bool,
    /// Records go to PostgreSQL with their scripts.
    shares_scripts: Cell<bool>,
    /// Called with `path` after a commit that PostgreSQL should hear of.
    on_shared_write: fn(&Path),
    /// The open transaction is a reason to exchange with PostgreSQL.
    wants_sync: Cell<bool>,
    deferred: RefCell<deferred::Deferred>,
}

impl Store {
    /// Runs `work` as one transaction, or as part of the one that is open.
    pub fn write<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if self.is_deferring() {
            return self.write_later(work);
        }
        ensure!(!self.read_only, errors::read_only());
        if !self.db.is_autocommit() {
            return work();
        }
        // A deferred transaction would fail at once, without waiting, on meeting a writer.
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let changes = self.db.total_changes();
        let result = work()?;
        if self.db.total_changes() != changes {
            self.touch_first_page()?;
        }
        transaction.commit()?;
        if self.wants_sync.take() {
            (self.on_shared_write)(&self.path);
        }
        Ok(result)
    }

    /// That page's change counter tells [`wal`] which file a WAL belongs to.
    fn touch_first_page(&self) -> Result<()> {
        let version = self.number("PRAGMA user_version", [])?;
        Ok(self.db.pragma_update(None, "user_version", version)?)
    }

    /// Runs `work` on the store as it is at one moment.
    pub fn read<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        if let Some(reader) = &self.reader {
            return reader.read(&self.db, |_| work());
        }
        if !self.db.is_autocommit() {
            return work();
        }
        let _snapshot = self.db.unchecked_transaction()?;
        work()
    }

    fn query<T>(&self, work: impl FnOnce(&Connection) -> Result<T>) -> Result<T> {
        reader::query(self.reader.as_ref(), &self.db, work)
    }

    /// Runs a statement, and returns how many rows it changed.
    fn run(&self, sql: &str, values: impl Params) -> Result<usize> {
        ensure!(!self.read_only, errors::read_only());
        Ok(self.db.prepare_cached(sql)?.execute(values)?)
    }

    fn rows<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>> {
        self.query(|db| {
            let mut query = db.prepare_cached(sql)?;
            Ok(query.query_map(values, read)?.collect::<Result<_, _>>()?)
        })
    }

    /// Like [`Store::rows`], without holding them all.
    fn each_row<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnMut(&Row) -> rusqlite::Result<T>,
        mut take: impl FnMut(T) -> Result<()>,
    ) -> Result<()> {
        self.query(|db| {
            for row in db.prepare_cached(sql)?.query_map(values, read)? {
                if let Some(reader) = &self.reader {
                    reader.check()?;
                }
                take(row?)?;
            }
            Ok(())
        })
    }

    fn row<T>(
        &self,
        sql: &str,
        values: impl Params,
        read: impl FnOnce(&Row) -> rusqlite::Result<T>,
    ) -> Result<Option<T>> {
        self.query(|db| Ok(db.prepare_cached(sql)?.query_row(values, read).optional()?))
    }

    /// The number that a query gives, or 0 if it gives none.
    fn number(&self, sql: &str, values: impl Params) -> Result<i64> {
        let number = self.row(sql, values, |row| row.get::<_, Option<i64>>(0))?;
        Ok(number.flatten().unwrap_or(0))
    }

    fn meta<T: FromStr + Default>(&self, key: &str) -> Result<T> {
        let query = "SELECT value FROM anchor_meta WHERE key = ?1";
        let text = self.row(query, [key], |row| row.get::<_, String>(0))?;
        Ok(text.and_then(|text| text.parse().ok()).unwrap_or_default())
    }

    fn set_meta(&self, key: &str, value: impl ToString) -> Result<()> {
        let set = "INSERT OR REPLACE INTO anchor_meta VALUES (?1, ?2)";
        self.run(set, [key, &value.to_string()]).map(drop)
    }
}

/// The present, as exactly as the store keeps times.
pub fn now() -> Timestamp {
    time(Timestamp::now().as_microsecond())
}

/// A number that stands for `parts` in an index, and keeps none of their text.
fn hash_key(parts: &[&str]) -> i64 {
    let hash = crate::sys::short_hash(parts.join("\0").as_bytes());
    u64::from_str_radix(&hash[..16], 16).map_or(0, u64::cast_signed)
}

fn time(microseconds: i64) -> Timestamp {
    Timestamp::from_microsecond(microseconds).unwrap_or_default()
}

macro_rules! stored_as_text {
    ($name:ty, $from:expr) => {
        impl ToSql for $name {
            fn to_sql(&self, target: Assign) -> rusqlite::Result<()> {
                str::to_sql(self, target)
            }
        }
        impl FromSql for $name {
            fn column_result(value: ValueRef) -> FromSqlResult<Self> {
                String::column_result(value).map($from)
            }
        }
    };
}
// Masked again when read: the rules may have been weaker when it was stored.
stored_as_text!(Masked, Masked::from);
stored_as_text!(SessionId, SessionId::from);
