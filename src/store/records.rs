//! The trail: one record for each connection and each use of an agent's tool.

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::{Row, ToSql, params};
use serde::{Deserialize, Serialize};

use super::{Store, now, time};
use crate::context::{Masked, SessionId};
use crate::sys::{self, process};

pub(super) const COLUMNS: &str = "uid, time, session, guessed, task, origin, host, address, tool, \
                                  command, cwd, title, status, exit, duration_ms, process";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    Running,
    Ok,
    Failed,
    /// It never ended by itself: a signal, a lost link, or no link at all.
    CutOff,
    /// It went on in the background, and its end is unknown.
    Detached,
}

impl Status {
    const ALL: [Self; 5] = [
        Self::Running,
        Self::Ok,
        Self::Failed,
        Self::CutOff,
        Self::Detached,
    ];

    pub fn name(self) -> &'static str {
        ["running", "ok", "failed", "cut-off", "detached"][self as usize]
    }

    pub fn of_exit(code: i32) -> Self {
        if code == 0 { Self::Ok } else { Self::Failed }
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Record {
    /// The same on every device and in every export.
    pub uid: String,
    pub time: Timestamp,
    pub session: SessionId,
    /// The session is an agent's, and only the 24-hour rule chose it.
    pub guessed: bool,
    pub task: Option<Masked>,
    /// The machine that made the record.
    pub origin: String,
    /// The alias as typed, or `origin` for work on that machine.
    pub host: Masked,
    /// Where the alias led; see `trip::address`.
    pub address: Option<String>,
    /// `ssh`, or the name of an agent's tool.
    pub tool: Masked,
    /// The command, path or URL. A login has none.
    pub command: Option<Masked>,
    pub cwd: Option<Masked>,
    /// The title of a page.
    pub title: Option<Masked>,
    pub status: Status,
    pub exit: Option<i32>,
    pub duration_ms: Option<i64>,
    /// While it runs, the process that is to finish it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub process: Option<String>,
}

impl Record {
    /// A running record of `tool` on this machine, starting now.
    pub fn new(session: SessionId, tool: &str) -> Self {
        let (time, origin) = (now(), sys::short_host_name());
        Self {
            // Starting with the time keeps the index's writes together.
            uid: format!("{:014x}{}", time.as_microsecond(), sys::random_hex(9)),
            time,
            session,
            guessed: false,
            task: None,
            host: Masked::new(&origin),
            origin,
            address: None,
            tool: Masked::new(tool),
            command: None,
            cwd: None,
            title: None,
            status: Status::Running,
            exit: None,
            duration_ms: None,
            process: None,
        }
    }

    /// How it ended, in a word or two.
    pub fn result(&self) -> String {
        match (self.status, self.exit) {
            (Status::Ok | Status::Failed, Some(code)) => format!("exit {code}"),
            (Status::CutOff, Some(code)) => format!("cut off, exit {code}"),
            (status, _) => status.name().replace('-', " "),
        }
    }
}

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

impl Store {
    /// Adds a record, or ends the one with its `uid`. Doing so twice changes nothing.
    pub fn save(&self, record: &Record) -> Result<()> {
        let mut upsert = self.db.prepare_cached(&format!(
            "INSERT INTO anchor_records ({COLUMNS}, device)
             VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12, ?13, ?14, ?15, ?16, ?17)
             ON CONFLICT (uid) DO UPDATE SET status = ?13, exit = ?14, duration_ms = ?15, process = ?16
             WHERE ?13 != 'running'"
        ))?;
        upsert.execute(params![
            record.uid,
            record.time.as_microsecond(),
            record.session,
            record.guessed,
            record.task,
            record.origin,
            record.host,
            record.address,
            record.tool,
            record.command,
            record.cwd,
            record.title,
            record.status.name(),
            record.exit,
            record.duration_ms,
            record.process,
            self.device,
        ])?;
        Ok(())
    }

    /// Marks as cut off the running records whose process has gone.
    pub fn settle(&self) -> Result<()> {
        let mut running = self.db.prepare_cached(
            "SELECT id, process FROM anchor_records WHERE status = 'running' AND device = ?1",
        )?;
        let running: Vec<(i64, Option<String>)> = running
            .query_map([&self.device], |row| row.try_into())?
            .collect::<Result<_, _>>()?;
        for (id, process) in running {
            if !process.as_deref().is_some_and(process::is_running) {
                let end = "UPDATE anchor_records SET status = 'cut-off', process = NULL
                           WHERE id = ?1 AND status = 'running'";
                self.db.execute(end, [id])?;
            }
        }
        Ok(())
    }

    /// The records that pass `filter`, oldest first.
    pub fn records(&self, filter: &Filter) -> Result<Vec<Record>> {
        let since = filter.since.map(Timestamp::as_microsecond);
        let mut conditions = vec!["1"];
        let mut values: Vec<&dyn ToSql> = Vec::new();
        let given: [(_, Option<&dyn ToSql>); 3] = [
            (
                "host = ? COLLATE NOCASE",
                filter.host.as_ref().map(|v| v as _),
            ),
            ("session = ?", filter.session.as_ref().map(|v| v as _)),
            ("time >= ?", since.as_ref().map(|v| v as _)),
        ];
        for (condition, value) in given {
            conditions.extend(value.map(|_| condition));
            values.extend(value);
        }
        conditions.extend(filter.failed.then_some("status IN ('failed', 'cut-off')"));
        let mut query = self.db.prepare_cached(&format!(
            "SELECT {COLUMNS} FROM anchor_records WHERE {} ORDER BY time DESC, id DESC LIMIT {}",
            conditions.join(" AND "),
            filter.limit.map_or(-1, i64::from),
        ))?;
        let mut records: Vec<_> = query.query_map(&*values, read)?.collect::<Result<_, _>>()?;
        records.reverse();
        Ok(records)
    }
}

/// Reads a row that starts with [`COLUMNS`].
pub(super) fn read(row: &Row) -> rusqlite::Result<Record> {
    let status = row.get_ref(12)?.as_str()?;
    let status = Status::ALL.into_iter().find(|known| known.name() == status);
    Ok(Record {
        uid: row.get(0)?,
        time: time(row.get(1)?),
        session: row.get(2)?,
        guessed: row.get(3)?,
        task: row.get(4)?,
        origin: row.get(5)?,
        host: row.get(6)?,
        address: row.get(7)?,
        tool: row.get(8)?,
        command: row.get(9)?,
        cwd: row.get(10)?,
        title: row.get(11)?,
        status: status.unwrap_or(Status::Detached),
        exit: row.get(13)?,
        duration_ms: row.get(14)?,
        process: row.get(15)?,
    })
}
