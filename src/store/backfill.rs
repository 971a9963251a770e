//! Gives kinds and effects to the records of the first release, the newest first.
//! Until a record's turn comes, they are worked out each time that it is read.

use anyhow::Result;

use super::Store;
use super::records::{self, STORED};

/// So many records are written in one transaction, for which connections have to wait.
const BATCH: i64 = 200;

impl Store {
    /// The highest id that is yet to be backfilled, or 0.
    pub(super) fn backfill_mark(&self) -> Result<i64> {
        self.number("SELECT last_id FROM anchor_backfill", [])
    }

    /// Whether a backfill is due, and this store can take it.
    pub fn needs_backfill(&self) -> Result<bool> {
        Ok(!self.is_read_only() && self.backfill_mark()? > 0)
    }

    /// Backfills one batch, and returns whether more is left.
    pub fn backfill_batch(&self) -> Result<bool> {
        let query =
            format!("SELECT {STORED} FROM anchor_records WHERE id <= ?1 ORDER BY id DESC LIMIT ?2");
        // Reading does the analysis, so no lock is held for it.
        let rows = self.rows(&query, [self.backfill_mark()?, BATCH], records::read_stored)?;
        let next = rows.last().map_or(0, |row| row.id - 1);
        self.write(|| {
            // A record that has ended or been amended since it was read has its details already.
            let is_waiting = "SELECT 1 FROM anchor_records WHERE id = ?1
                              AND NOT EXISTS (SELECT 1 FROM anchor_details WHERE record = ?1)";
            for row in &rows {
                if self.number(is_waiting, [row.id])? == 1 {
                    self.add_details(row.id, &row.record)?;
                }
            }
            let advance = "UPDATE anchor_backfill SET last_id = min(last_id, ?1)";
            self.run(advance, [next])?;
            self.run("DELETE FROM anchor_backfill WHERE last_id <= 0", [])
        })?;
        Ok(next > 0)
    }
}
