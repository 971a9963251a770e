//! The anchor database. Commands always work on a local SQLite file.

pub mod foreign;
mod installs;
mod open;
mod records;
mod sessions;
pub mod spool;
mod values;

use std::path::PathBuf;

use jiff::Timestamp;
use rusqlite::types::{Assign, FromSql, FromSqlResult, ValueRef};
use rusqlite::{Connection, ToSql, Transaction, TransactionBehavior};

use crate::context::{Masked, SessionId};
pub use installs::{Install, ShellFamily};
pub use open::{explain, is_busy};
pub use records::{Filter, Record, Status};
pub use sessions::{Activity, Session};
pub use values::{Scope, Value};

pub struct Store {
    db: Connection,
    path: PathBuf,
    /// Which file `path` named when it was opened.
    inode: u64,
    device: String,
}

impl Store {
    /// Runs `work` as one transaction, or as part of the one that is open.
    pub fn write<T>(&self, work: impl FnOnce() -> anyhow::Result<T>) -> anyhow::Result<T> {
        if !self.db.is_autocommit() {
            return work();
        }
        // A deferred transaction would fail at once, without waiting, on meeting a writer.
        let transaction = Transaction::new_unchecked(&self.db, TransactionBehavior::Immediate)?;
        let result = work()?;
        transaction.commit()?;
        Ok(result)
    }
}

/// The present, as exactly as the store keeps times.
pub fn now() -> Timestamp {
    time(Timestamp::now().as_microsecond())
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
stored_as_text!(Masked, Masked::from_store);
stored_as_text!(SessionId, SessionId::from);
