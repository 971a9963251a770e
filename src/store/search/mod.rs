//! Search. FTS5 supplies the newest matches, and they are ranked here: its own
//! ranking would read every match, which may be a million.

mod conversations;
mod index;
mod words;

use std::collections::HashMap;
use std::ops::Range;

use anyhow::Result;
use jiff::Timestamp;
use rusqlite::named_params;

use super::foreign::HermesState;
use super::listing::{FAILED, PASSES};
use super::{Filter, Record, Scope, Store, now, records, values};
use crate::context::{SessionId, text};
use index::{RECORD_MARK, VALUE_MARK};
pub use words::Query;

/// How many of the newest matches of each kind are ranked, unless more are asked for.
const CANDIDATES: u32 = 1000;
/// So many rows are quick to read without the index.
const FEW: i64 = 1000;

pub struct Hit {
    /// `record`, `task`, `mission`, `fact`, `note` or `conversation`.
    pub kind: &'static str,
    pub time: Timestamp,
    pub session: Option<SessionId>,
    pub host: Option<String>,
    /// One line.
    pub text: String,
    /// Where the query's words stand in `text`.
    pub spans: Vec<Range<usize>>,
    /// How many alike this one, the newest, stands for.
    pub count: u32,
    pub record: Option<Record>,
    score: f64,
}

impl Hit {
    fn new(kind: &'static str, time: Timestamp, session: Option<SessionId>, text: String) -> Self {
        Self {
            kind,
            time,
            session,
            host: None,
            text,
            spans: Vec::new(),
            count: 1,
            record: None,
            score: 0.0,
        }
    }

    fn of_record(record: Record) -> Self {
        let (session, text) = (Some(record.session.clone()), index::record_text(&record));
        let hit = Self::new("record", record.time, session, text);
        Self {
            host: Some(record.host.to_string()),
            record: Some(record),
            ..hit
        }
    }

    fn scored(mut self, query: &Query) -> Option<Self> {
        self.text = text::line(&self.text, usize::MAX);
        let found = query.find(&self.text)?;
        let weight = match self.kind {
            "record" => 1.0,
            "conversation" => 0.8,
            _ => 1.5,
        };
        let months = now().duration_since(self.time).as_secs_f64().abs() / (30.0 * 86400.0);
        self.score = found.score * weight * (1.0 + 0.25 / (1.0 + months));
        self.spans = found.spans;
        Some(self)
    }
}

impl Store {
    /// The best hits first. If whole words find nothing, the starts of words are tried.
    pub fn search(
        &self,
        query: &Query,
        filter: &Filter,
        hermes: Option<&HermesState>,
    ) -> Result<Vec<Hit>> {
        if query.terms.is_empty() {
            return Ok(Vec::new());
        }
        if self.unindexed()? > FEW {
            // A store that is locked or read-only is searched all the same.
            let _ = self.index_all(drop);
        }
        let hermes = hermes.filter(|_| filter.host.is_none() && !filter.failed);
        let attempt = |query: &Query| {
            let mut found = self.read(|| self.candidates(query, filter))?;
            found.extend(
                hermes
                    .iter()
                    .flat_map(|state| state.conversations(query, filter)),
            );
            anyhow::Ok(rank(found, query))
        };
        let mut hits = attempt(query)?;
        if hits.is_empty() {
            hits = attempt(&query.loosened())?;
        }
        hits.truncate(filter.limit.map_or(usize::MAX, |limit| limit as usize));
        Ok(hits)
    }

    fn candidates(&self, query: &Query, filter: &Filter) -> Result<Vec<Hit>> {
        let first_id = self.first_id_since(filter)?;
        let by_text = self.matching_records(&query.expression(""), filter, first_id)?;
        let mut found: Vec<_> = by_text.into_iter().map(Hit::of_record).collect();
        // A record has the task of its day, which the session may have left since.
        let by_task = self.matching_records(&query.expression(index::TASK), filter, first_id)?;
        found.extend(by_task.into_iter().filter_map(|record| {
            let task = record.task?.to_string();
            Some(Hit::new("task", record.time, Some(record.session), task))
        }));
        if !filter.failed {
            found.extend(self.matching_values(query, filter)?);
        }
        if !filter.failed && filter.host.is_none() {
            found.extend(self.plugin_values(filter));
        }
        Ok(found)
    }

    /// The newest records that the index finds, and all that it does not know yet.
    fn matching_records(&self, words: &str, filter: &Filter, first_id: i64) -> Result<Vec<Record>> {
        let filters = [
            filter.host.as_deref().map(index::host_word),
            filter.session.as_deref().map(index::session_word),
            filter.failed.then(|| index::FAILED.to_owned()),
        ];
        let filters = filters.map(|word| word.map(|word| format!(" \"{word}\"")));
        let words = words.to_owned() + &filters.into_iter().flatten().collect::<String>();
        let (columns, failed) = (records::COLUMNS, if filter.failed { FAILED } else { "1" });
        let query = format!(
            "SELECT * FROM (
                 SELECT {columns} FROM anchor_record_words(:words) AS found
                 CROSS JOIN anchor_records ON id = found.rowid
                 WHERE found.rowid >= :first AND {PASSES} AND {failed}
                 ORDER BY found.rowid DESC LIMIT :most)
             UNION ALL
             SELECT {columns} FROM anchor_records NOT INDEXED
             WHERE id > :indexed AND {PASSES} AND {failed}"
        );
        let values = named_params! {
            ":words": words, ":first": first_id, ":most": most(filter), ":host": filter.host,
            ":session": filter.session, ":since": filter.since_microsecond(),
            ":indexed": self.meta::<i64>(RECORD_MARK)?,
        };
        self.rows(&query, values, records::read)
    }

    /// No record that passes `--since` has a lower id. Where many pass, finding out would not pay.
    fn first_id_since(&self, filter: &Filter) -> Result<i64> {
        let Some(since) = filter.since else {
            return Ok(0);
        };
        let first = "SELECT iif(count(*) < ?2, coalesce(min(id), 1 << 62), 0) FROM
                         (SELECT id FROM anchor_records WHERE time >= ?1 LIMIT ?2)";
        self.number(first, [since.as_microsecond(), 100 * FEW])
    }

    fn matching_values(&self, query: &Query, filter: &Filter) -> Result<Vec<Hit>> {
        let columns = values::COLUMNS;
        let passes = "changed_at >= :since AND (:session IS NULL OR owner = :session)
            AND (:addresses IS NULL OR EXISTS (SELECT 1 FROM json_each(:addresses) AS at
                WHERE at.value = owner OR EXISTS
                    (SELECT 1 FROM anchor_visits WHERE address = at.value AND session = owner)))";
        let sql = format!(
            "SELECT * FROM (
                 SELECT {columns} FROM anchor_value_words(:words) AS found
                 CROSS JOIN anchor_values ON anchor_values.id = found.rowid
                 WHERE {passes} ORDER BY found.rowid DESC LIMIT :most)
             UNION ALL
             SELECT {columns} FROM anchor_values NOT INDEXED WHERE id > :indexed AND {passes}"
        );
        let addresses = filter.host.as_ref().map(|host| self.addresses_of(host));
        let addresses = addresses
            .transpose()?
            .map(|all| serde_json::json!(all).to_string());
        let given = named_params! {
            ":words": query.expression(""), ":most": most(filter), ":addresses": addresses,
            ":session": filter.session, ":since": filter.since_microsecond(),
            ":indexed": self.meta::<i64>(VALUE_MARK)?,
        };
        let registers = self.rows(&sql, given, values::read)?.into_iter();
        let hits = registers.filter_map(|register| {
            let (kind, text) = index::value_text(&register)?;
            let session =
                (register.scope == Scope::Session).then(|| SessionId::new(&register.owner));
            Some(Hit {
                host: session.is_none().then_some(register.owner),
                ..Hit::new(kind, register.changed, session, text)
            })
        });
        Ok(hits.collect())
    }

    /// What the plugin knows of its latest sessions. Its table is not ours to index.
    fn plugin_values(&self, filter: &Filter) -> Vec<Hit> {
        let states = match &filter.session {
            Some(session) => Vec::from_iter(self.plugin_state(session)),
            None => {
                let mirrored = self.mirrored_sessions(FEW as u32).into_iter().flatten();
                let mirrored = mirrored.filter_map(|session| self.plugin_state(&session.id));
                mirrored
                    .chain(self.latest_plugin_states(FEW as u32))
                    .collect()
            }
        };
        let mut hits = Vec::new();
        for state in states.iter().filter(|state| state.updated >= filter.since) {
            let goals = [("task", &state.task), ("mission", &state.mission)];
            let goals = (goals.into_iter())
                .filter_map(|(kind, text)| Some((kind, text.as_ref()?.to_string())));
            let facts =
                (state.facts.iter()).map(|fact| ("fact", format!("{}={}", fact.key, fact.value)));
            let time = state.updated.unwrap_or_default();
            let hit = |(kind, text)| Hit::new(kind, time, Some(state.session.clone()), text);
            hits.extend(goals.chain(facts).map(hit));
        }
        hits
    }

    /// The addresses of the machine that an alias led to last.
    fn addresses_of(&self, host: &str) -> Result<Vec<String>> {
        let last = "SELECT address FROM (SELECT address FROM anchor_records
                        WHERE host = ?1 COLLATE NOCASE ORDER BY time DESC LIMIT 100)
                    WHERE address NOT NULL";
        let address = self.row(last, [host], |row| row.get::<_, String>(0))?;
        address.map_or(Ok(Vec::new()), |address| self.machine_addresses(&address))
    }
}

fn most(filter: &Filter) -> i64 {
    filter
        .limit
        .map_or(-1, |limit| limit.max(CANDIDATES).into())
}

/// Keeps what matches, with repeats of one thing in one session as one hit.
fn rank(mut found: Vec<Hit>, query: &Query) -> Vec<Hit> {
    found.sort_by_key(|hit| std::cmp::Reverse(hit.time));
    let mut hits: Vec<Hit> = Vec::new();
    let mut seen = HashMap::new();
    for hit in found {
        let result = (hit.record.as_ref()).map(|record| (record.result(), record.guessed));
        let (session, host) = (hit.session.clone(), hit.host.clone());
        let alike = (hit.kind, session, host, hit.text.clone(), result);
        match seen.get(&alike) {
            None => {
                let hit = hit.scored(query);
                seen.insert(alike, hit.as_ref().map(|_| hits.len()));
                hits.extend(hit);
            }
            Some(&Some(place)) if hit.kind != "task" => hits[place].count += 1,
            Some(_) => {}
        }
    }
    hits.sort_by(|one, other| other.score.total_cmp(&one.score));
    hits
}
