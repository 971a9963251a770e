//! A thread's story: its sessions, where they went, and what they learned.

use std::collections::{BTreeSet, VecDeque};

use anyhow::Result;
use jiff::Timestamp;
use serde::Serialize;

use super::{Anchor, keys};
use crate::context::{Masked, SessionId};
use crate::store::{Filter, Record, Scope, Status};

/// How many of a stop's latest results, and of its latest failures, are kept.
const RESULTS: usize = 20;
const FAILURES: usize = 3;
/// How many writes to memory by other threads are told.
const ELSEWHERE: usize = 5;

/// One session of a thread.
#[derive(Serialize)]
pub struct Leg {
    pub session: SessionId,
    pub agent: Option<String>,
    pub origin: Option<String>,
    pub task: Option<Masked>,
    pub start: Option<Timestamp>,
    pub end: Option<Timestamp>,
    pub hosts: Vec<Stop>,
    pub learned: Vec<Lesson>,
    /// Records that only a guess gave to this session. They are told nowhere else.
    pub guessed: u64,
}

/// A session's work on one host.
#[derive(Serialize)]
pub struct Stop {
    pub host: Masked,
    pub time: Timestamp,
    pub records: u64,
    pub failed: u64,
    pub results: VecDeque<Status>,
    pub failures: VecDeque<Record>,
    pub last: Record,
}

#[derive(Serialize)]
pub struct Lesson {
    /// `fact`, `note` or `memory`.
    pub kind: &'static str,
    pub time: Timestamp,
    pub text: String,
}

impl Anchor {
    /// A leg for each of `thread`.
    pub fn journey(&self, thread: &[SessionId]) -> Result<Vec<Leg>> {
        let mut legs = thread
            .iter()
            .map(|id| self.leg(id))
            .collect::<Result<Vec<_>>>()?;
        // A note belongs to no session. It is told once, by the last to reach its host.
        let lessons = legs.iter().flat_map(|leg| &leg.learned);
        let written: Vec<_> = lessons.map(|lesson| lesson.text.clone()).collect();
        let mut told = BTreeSet::new();
        for leg in legs.iter_mut().rev() {
            for stop in &leg.hosts {
                let Some(address) = &stop.last.address else {
                    continue;
                };
                for note in self.notes_at(&self.store.machine_addresses(address)?)? {
                    let is_new =
                        |text: &Masked| written.iter().all(|line| !line.ends_with(&**text));
                    if let Some(text) = note.text.filter(is_new).filter(|_| told.insert(note.key)) {
                        leg.learned.push(Lesson {
                            kind: "note",
                            time: note.changed,
                            text: format!("{}: {text}", stop.host),
                        });
                    }
                }
            }
            leg.learned.sort_by_key(|lesson| lesson.time);
        }
        Ok(legs)
    }

    /// Memory is every thread's, so a journey also tells what others wrote there last.
    pub fn learned_elsewhere(&self, thread: &[SessionId]) -> Result<Vec<Lesson>> {
        let mut writes = self.store.memory_writes(20 * ELSEWHERE as u32)?;
        writes.retain(|record| !record.failed());
        writes.retain(|record| record.guessed || !thread.contains(&record.session));
        Ok(writes
            .iter()
            .take(ELSEWHERE)
            .rev()
            .map(memory_lesson)
            .collect())
    }

    fn leg(&self, id: &SessionId) -> Result<Leg> {
        let session = self.store.session(id)?;
        let mut leg = Leg {
            session: id.clone(),
            agent: session.as_ref().and_then(|session| session.agent.clone()),
            origin: session.as_ref().map(|session| session.origin.clone()),
            task: self.task_of(id)?,
            start: session.map(|session| session.created),
            end: None,
            hosts: Vec::new(),
            learned: Vec::new(),
            guessed: 0,
        };
        let filter = Filter {
            session: Some(id.clone()),
            ..Filter::default()
        };
        self.store.each_record(&filter, |record| {
            leg.add(record);
            Ok(())
        })?;
        let values = self.store.values(Scope::Session, id)?;
        leg.learned.extend(values.into_iter().filter_map(|value| {
            Some(Lesson {
                kind: "fact",
                time: value.changed,
                text: format!("{}={}", value.key.strip_prefix(keys::FACT)?, value.text?),
            })
        }));
        Ok(leg)
    }
}

impl Leg {
    fn add(&mut self, record: Record) {
        if record.guessed {
            self.guessed += 1;
            return;
        }
        self.start = Some(
            self.start
                .map_or(record.time, |start| start.min(record.time)),
        );
        self.end = self.end.max(Some(record.end_time()));
        if &*record.tool == "memory" && !record.failed() {
            return self.learned.push(memory_lesson(&record));
        }
        let place = self.hosts.iter().position(|stop| stop.host == record.host);
        let place = place.unwrap_or_else(|| {
            self.hosts.push(Stop {
                host: record.host.clone(),
                time: record.time,
                records: 0,
                failed: 0,
                results: VecDeque::new(),
                failures: VecDeque::new(),
                last: record.clone(),
            });
            self.hosts.len() - 1
        });
        let stop = &mut self.hosts[place];
        stop.records += 1;
        keep_latest(&mut stop.results, record.status, RESULTS);
        if record.failed() {
            stop.failed += 1;
            keep_latest(&mut stop.failures, record.clone(), FAILURES);
        }
        stop.last = record;
    }
}

fn keep_latest<T>(latest: &mut VecDeque<T>, new: T, most: usize) {
    latest.push_back(new);
    latest.drain(..latest.len().saturating_sub(most));
}

fn memory_lesson(record: &Record) -> Lesson {
    let change = record.command.as_deref().unwrap_or_default();
    let (kind, text) = if *record.host == *record.origin {
        ("memory", change.to_owned())
    } else {
        let note = change.strip_prefix("add ").unwrap_or(change);
        ("note", format!("{}: {note}", record.host))
    };
    let time = record.time;
    Lesson { kind, time, text }
}
