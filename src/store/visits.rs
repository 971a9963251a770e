//! Which sessions were on which host. It is kept up with each record, so that
//! reading it takes no longer for a long trail.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use rusqlite::params;

use super::records::{self, STORED, Stored};
use super::{Record, Store, now, time};

/// Another device may have died with a connection open, and can then never say so.
const LONGEST_UNSEEN: SignedDuration = SignedDuration::from_hours(24);

/// Programs that only look around.
const GLANCES: &str = ": [ cat cd clear date df du echo env exit false free grep head \
    hermes_context hostname id less ll logout ls more printenv printf ps pwd sleep sort stat tail \
    test top true uname uptime w wc which who whoami";

/// A session's time on one host.
pub struct Stay {
    /// When it was last there.
    pub seen: Timestamp,
    /// Its last command that matters, or failing that its last.
    pub record: Record,
}

impl Stay {
    /// Takes in an earlier stay of the same session, at another address of the machine.
    pub fn absorb(&mut self, earlier: Self) {
        let rank = |record: &Record| (weight(record), record.time);
        if rank(&earlier.record) > rank(&self.record) {
            self.record = earlier.record;
        }
    }
}

impl Store {
    pub(super) fn note_visit(&self, id: i64, record: &Record) -> Result<()> {
        // A guess is not the session's doing, and a note is written without going there.
        let went = !record.guessed && &*record.tool != "memory";
        let Some(address) = record.address.as_ref().filter(|_| went) else {
            return Ok(());
        };
        let [start, end] = [record.time, record.end_time()].map(Timestamp::as_microsecond);
        self.run(
            "INSERT INTO anchor_visits VALUES (?1, ?2, ?3, ?4, ?5, ?6)
             ON CONFLICT DO UPDATE SET
                 seen_at = max(seen_at, ?3),
                 record = iif((?5, ?6) >= (weight, time), ?4, record),
                 time = iif((?5, ?6) >= (weight, time), ?6, time),
                 weight = max(weight, ?5)",
            params![address, record.session, end, id, weight(record), start],
        )?;
        Ok(())
    }

    /// Works out anew the visits that rested on `removed` records.
    pub(super) fn mend_visits(&self, removed: &[Stored]) -> Result<()> {
        let forget =
            "DELETE FROM anchor_visits WHERE address = ?1 AND session = ?2 AND record = ?3";
        let rest =
            format!("SELECT {STORED} FROM anchor_records WHERE session = ?1 AND address = ?2");
        for Stored { id, record, .. } in removed {
            if self.run(forget, params![record.address, record.session, id])? > 0 {
                let mut rest = self.db.prepare_cached(&rest)?;
                let values = params![record.session, record.address];
                for row in rest.query_map(values, records::read_stored)? {
                    let row = row?;
                    self.note_visit(row.id, &row.record)?;
                }
            }
        }
        Ok(())
    }

    /// The `most` sessions that were at `address` last.
    pub fn stays(&self, address: &str, most: u32) -> Result<Vec<Stay>> {
        let query = format!(
            "SELECT {}, seen_at FROM anchor_records JOIN
                 (SELECT record, seen_at FROM anchor_visits WHERE address = ?1
                  ORDER BY seen_at DESC LIMIT ?2) ON id = record",
            records::COLUMNS
        );
        self.rows(&query, params![address, most], |row| {
            Ok(Stay {
                record: records::read(row)?,
                seen: time(row.get(16)?),
            })
        })
    }

    /// The connections to any of `addresses` that are open now.
    pub fn connections(&self, addresses: &[String]) -> Result<Vec<Record>> {
        let mut open = self.running()?;
        open.retain(|row| {
            let Record { address, time, .. } = &row.record;
            address.as_ref().is_some_and(|at| addresses.contains(at))
                && !row.record.guessed
                && !self.is_orphan(row)
                && (row.device == self.device || now().duration_since(*time) < LONGEST_UNSEEN)
        });
        Ok(open.into_iter().map(|row| row.record).collect())
    }
}

/// How much a record tells: a login least, then a look around, then work or a failure.
fn weight(record: &Record) -> u8 {
    match &record.command {
        None => 0,
        Some(command) if !record.failed() && only_looks(command) => 1,
        Some(_) => 2,
    }
}

fn only_looks(command: &str) -> bool {
    let command = (command.replace("2>&1", "").replace(">&2", ""))
        .replace(">/dev/null", "")
        .replace("> /dev/null", "");
    let glances = |part: &str| {
        let mut words = part.split_whitespace().filter(|word| *word != "sudo");
        match words.next() {
            Some("env") => words.next().is_none(),
            Some(program) => GLANCES.split(' ').any(|glance| glance == program),
            None => true,
        }
    };
    !command.contains(['>', '`', '(']) && command.split([';', '&', '|', '\n']).all(glances)
}

#[cfg(test)]
mod tests {
    use super::only_looks;

    #[test]
    fn tells_a_look_around_from_work() {
        for look in [
            "ls -la",
            "cd /etc && sudo cat hosts | grep x",
            "ls 2>/dev/null",
        ] {
            assert!(only_looks(look), "{look}");
        }
        for work in [
            "cd app && make",
            "echo x >f",
            "echo $(reboot)",
            "env A=1 make",
            "lsmod",
        ] {
            assert!(!only_looks(work), "{work}");
        }
    }
}
