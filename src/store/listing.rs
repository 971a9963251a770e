//! Pages of the trail.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::named_params;

use super::records::{self, COLUMNS};
use super::{Record, Store};
use crate::context::SessionId;

/// What a record must meet to pass a [`Filter`].
pub(super) const PASSES: &str = "(:host IS NULL OR host = :host COLLATE NOCASE)
    AND (:session IS NULL OR session = :session) AND time >= :since";
pub(super) const FAILED: &str = "status IN ('failed', 'cut-off')";

/// So many of an index's rows are quick to go through.
const FEW: i64 = 20_000;

/// Which records to list.
#[derive(Clone, Debug, Default)]
pub struct Filter {
    pub host: Option<String>,
    pub session: Option<SessionId>,
    pub since: Option<Timestamp>,
    pub failed: bool,
    /// Only this many of the newest.
    pub limit: Option<u32>,
}

impl Filter {
    pub(super) fn since_microsecond(&self) -> i64 {
        self.since.map_or(i64::MIN, Timestamp::as_microsecond)
    }
}

impl Store {
    /// The records that pass `filter`, oldest first.
    pub fn records(&self, filter: &Filter) -> Result<Vec<Record>> {
        let mut records = Vec::new();
        self.each_record(filter, |record| {
            records.push(record);
            Ok(())
        })?;
        Ok(records)
    }

    /// Like [`Store::records`], without holding them all.
    pub fn each_record(
        &self,
        filter: &Filter,
        take: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let (index, narrowed) = self.narrowest_index(filter)?;
        let failed = if filter.failed { FAILED } else { "1" };
        let source = format!(
            "anchor_records INDEXED BY anchor_records_{index}
             WHERE {narrowed} AND {failed} AND {PASSES}"
        );
        let query = match filter.limit {
            None => format!("SELECT {COLUMNS} FROM {source} ORDER BY time, id"),
            Some(limit) => format!(
                "SELECT {COLUMNS} FROM anchor_records WHERE id IN
                     (SELECT id FROM {source} ORDER BY time DESC, id DESC LIMIT {limit})
                 ORDER BY +time, id"
            ),
        };
        let since = filter.since_microsecond();
        let values =
            named_params! {":host": filter.host, ":session": filter.session, ":since": since};
        self.each_row(&query, values, records::read, take)
    }

    /// SQLite cannot know that one host or session holds most of the records.
    fn narrowest_index(&self, filter: &Filter) -> Result<(&'static str, &'static str)> {
        const BY_HOST: (&str, &str) = ("by_host", "host = :host COLLATE NOCASE");
        let is_rare = |host: &str| {
            let count = "SELECT count(*) FROM
                (SELECT 1 FROM anchor_records WHERE host = ?1 COLLATE NOCASE LIMIT ?2)";
            self.number(count, (host, FEW)).map(|count| count < FEW)
        };
        Ok(match (&filter.host, &filter.session) {
            _ if filter.failed => ("failed", "1"),
            (Some(host), Some(_)) if is_rare(host)? => BY_HOST,
            (_, Some(_)) => ("by_session", "session = :session"),
            (Some(_), None) => BY_HOST,
            (None, None) => ("by_time", "1"),
        })
    }

    /// The `most` latest writes to memory, the latest first.
    pub fn memory_writes(&self, most: u32) -> Result<Vec<Record>> {
        let query = format!(
            "SELECT {COLUMNS} FROM anchor_records WHERE tool = 'memory' ORDER BY time DESC LIMIT ?1"
        );
        self.rows(&query, [most], records::read)
    }
}
