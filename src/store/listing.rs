//! Pages of the trail.

use anyhow::Result;
use rusqlite::types::Value;

use super::filter::{Conditions, Filter};
use super::records::{self, STORED};
use super::{Record, Store};
use crate::context::SessionId;

/// So many of an index's rows are quick to go through.
const FEW: i64 = 10_000;
/// How many records are read at a time while the backfill is under way.
const PENDING_PAGE: u32 = 250;

/// A place to look for a filter's records, and the condition that leads into its index.
type Source = (&'static str, String);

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

    /// Like [`Store::records`]. Without a limit, it does not hold them all.
    pub fn each_record(
        &self,
        filter: &Filter,
        mut take: impl FnMut(Record) -> Result<()>,
    ) -> Result<()> {
        let conditions = self.conditions(filter)?;
        let (table, narrowed) = self.narrowest_source(filter, &conditions)?;
        let found = format!(
            "SELECT id AS found_id, time AS found_time FROM {table}
             WHERE {narrowed} AND {}",
            conditions.sql
        );
        if let Some(limit) = filter.limit {
            let newest = self.newest(&found, filter, &conditions, limit)?;
            return newest.into_iter().rev().try_for_each(take);
        }
        let query = format!(
            "SELECT {STORED} FROM ({found}) CROSS JOIN anchor_records ON id = found_id
             ORDER BY found_time, found_id"
        );
        let values = conditions.values(&query, &[]);
        self.each_row(&query, &*values, records::read, |record| {
            if filter.accepts_effects(&record) {
                take(record)?;
            }
            Ok(())
        })
    }

    /// The newest `limit` of the records that the query `found` gives, the newest first.
    fn newest(
        &self,
        found: &str,
        filter: &Filter,
        conditions: &Conditions,
        limit: u32,
    ) -> Result<Vec<Record>> {
        let page_size = if conditions.is_exact {
            limit
        } else {
            PENDING_PAGE
        };
        let query = format!(
            "SELECT {STORED} FROM
                 ({found} AND (time < :until OR id < :before_id)
                  ORDER BY time DESC, id DESC LIMIT {page_size})
             CROSS JOIN anchor_records ON id = found_id ORDER BY +time DESC, +id DESC"
        );
        let (mut until, mut before_id) = (filter.until_microsecond(), i64::MAX);
        let mut newest = Vec::new();
        loop {
            let place = [
                (":until", Value::from(until)),
                (":before_id", Value::from(before_id)),
            ];
            let values = conditions.values(&query, &place);
            let page = self.rows(&query, &*values, records::read_stored)?;
            let is_last_page = page.len() < page_size as usize;
            for row in page {
                (until, before_id) = (row.record.time.as_microsecond(), row.id);
                if filter.accepts_effects(&row.record) {
                    newest.push(row.record);
                }
            }
            if is_last_page || newest.len() >= limit as usize {
                newest.truncate(limit as usize);
                return Ok(newest);
            }
        }
    }

    /// SQLite cannot know that one host or session holds most of the records.
    fn narrowest_source(&self, filter: &Filter, conditions: &Conditions) -> Result<Source> {
        let mut sources = self.sources(filter, conditions)?;
        let mut best = (0, FEW);
        if sources.len() > 1 {
            for (place, source) in sources.iter().enumerate() {
                let count = self.count_up_to(source, conditions, best.1)?;
                if count < best.1 {
                    best = (place, count);
                }
            }
        }
        if sources.is_empty() {
            return Ok((
                "anchor_records AS found INDEXED BY anchor_records_by_time",
                "1".into(),
            ));
        }
        Ok(sources.swap_remove(best.0))
    }

    /// The indexes that can serve `filter`. Where each has many rows, the first is best.
    fn sources(&self, filter: &Filter, conditions: &Conditions) -> Result<Vec<Source>> {
        let mut sources = Vec::new();
        if filter.failed {
            let table = "anchor_records AS found INDEXED BY anchor_records_failed";
            sources.push((table, super::filter::FAILED.into()));
        }
        if filter.path.is_some() && conditions.is_exact {
            let table = "(SELECT key, p.time, p.id, host, address, session, status
                          FROM anchor_paths AS p CROSS JOIN anchor_records AS r ON r.id = p.id) AS found";
            sources.push((table, "key = :path".into()));
        }
        let can_use_changes = filter.changes && conditions.is_exact && !filter.failed;
        if let Some(hosts) = &filter.hosts {
            let table = if can_use_changes {
                "anchor_changes AS found INDEXED BY anchor_changes_by_host"
            } else {
                "anchor_records AS found INDEXED BY anchor_records_by_host"
            };
            let source = (table, hosts.alias_condition().to_owned());
            // All the records of several busy aliases would have to be sorted before the first is listed.
            let needs_sorting = hosts.aliases.len() > 1 && filter.limit.is_none();
            if !needs_sorting || self.count_up_to(&source, conditions, FEW)? < FEW {
                sources.push(source);
            }
        } else if can_use_changes {
            sources.push(("anchor_changes AS found", "1".into()));
        }
        if let Some(condition) = filter.session_condition() {
            let table = "anchor_records AS found INDEXED BY anchor_records_by_session";
            let source = (table, condition.to_owned());
            if !self.is_broad_prefix(filter, &source, conditions)? {
                sources.push(source);
            }
        }
        Ok(sources)
    }

    /// Whether a session's prefix matches so much that going by time is quicker than sorting.
    fn is_broad_prefix(
        &self,
        filter: &Filter,
        source: &Source,
        conditions: &Conditions,
    ) -> Result<bool> {
        let Some(prefix) = &filter.session_prefix else {
            return Ok(false);
        };
        let latest = "SELECT session FROM anchor_records ORDER BY time DESC LIMIT 1";
        let latest = self.row(latest, [], |row| row.get::<_, SessionId>(0))?;
        let is_recent = latest.is_some_and(|id| id.starts_with(prefix));
        Ok((is_recent || filter.limit.is_none())
            && self.count_up_to(source, conditions, FEW)? == FEW)
    }

    fn count_up_to(&self, source: &Source, conditions: &Conditions, most: i64) -> Result<i64> {
        let (table, narrowed) = source;
        let query = format!(
            "SELECT count(*) FROM (SELECT 1 FROM {table}
                 WHERE {narrowed} AND time BETWEEN :since AND :until LIMIT :most)"
        );
        let most = [(":most", Value::from(most))];
        self.number(&query, &*conditions.values(&query, &most))
    }

    /// The `most` latest writes to memory, the latest first.
    pub fn memory_writes(&self, most: u32) -> Result<Vec<Record>> {
        let query = format!(
            "SELECT {STORED} FROM anchor_records WHERE tool = 'memory' ORDER BY time DESC LIMIT ?1"
        );
        self.rows(&query, [most], records::read)
    }

    /// Up to `most` sessions whose ids start with `prefix`, in the order of their ids.
    pub fn sessions_starting_with(&self, prefix: &str, most: u32) -> Result<Vec<SessionId>> {
        // An imported record may have no row for its session. `~` sorts after any id's characters.
        let query = "WITH RECURSIVE recorded (id) AS (
                 SELECT min(session) FROM anchor_records WHERE session >= ?1
                 UNION ALL SELECT (SELECT min(session) FROM anchor_records WHERE session > recorded.id)
                 FROM recorded WHERE recorded.id < ?1 || '~' LIMIT ?2
             )
             SELECT id FROM recorded WHERE id < ?1 || '~'
             UNION SELECT id FROM anchor_sessions WHERE id >= ?1 AND id < ?1 || '~'
             ORDER BY 1 LIMIT ?2";
        self.rows(query, (prefix, most), |row| row.get(0))
    }
}
