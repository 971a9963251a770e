//! A thread's story: its sessions, where they went, and what they learned.

use std::collections::VecDeque;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

use super::{Anchor, Current, Source, keys, summary};
use crate::context::{Masked, SessionId};
use crate::store::{Filter, Record, Scope, Status};

/// How many of a stop's latest results, and of its latest failures, are kept.
const RESULTS: usize = 20;
const FAILURES: usize = 3;
/// How many of its latest effects.
const EFFECTS: usize = 50;
/// How many writes to memory by other threads are told.
const ELSEWHERE: usize = 5;
/// A note and the record of writing it are at most this far apart.
const SAME_WRITE: SignedDuration = SignedDuration::from_secs(10);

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
    pub effects: Vec<Masked>,
}

#[derive(Serialize)]
pub struct Lesson {
    /// `fact`, `note` or `memory`.
    pub kind: &'static str,
    pub time: Timestamp,
    pub text: String,
}

impl Anchor {
    /// The session whose thread to draw when none is named. After a day without activity
    /// there is no current session, and the latest is taken.
    pub fn current_or_latest(&self) -> Result<Option<Current>> {
        let current = self.current()?;
        if current.source != Source::New {
            return Ok(Some(current));
        }
        let latest = self.sessions()?.pop();
        Ok(latest.map(|session| Current {
            id: session.id,
            source: Source::Recent,
        }))
    }

    /// A leg for each of `thread`.
    pub fn journey(&self, thread: &[SessionId]) -> Result<Vec<Leg>> {
        let legs = thread.iter().map(|id| self.leg(id));
        let mut legs = legs.collect::<Result<Vec<_>>>()?;
        // A note belongs to no session. It is told once, by the last to reach its host.
        let mut told = Vec::new();
        for place in (0..legs.len()).rev() {
            for (key, note) in self.notes_of(&legs[place])? {
                if !told.contains(&key) && !is_told(&legs, &note) {
                    told.push(key);
                    legs[place].learned.push(note);
                }
            }
            legs[place].learned.sort_by_key(|lesson| lesson.time);
        }
        Ok(legs)
    }

    /// The notes about the hosts of `leg`, each with its key.
    fn notes_of(&self, leg: &Leg) -> Result<Vec<(String, Lesson)>> {
        let mut notes = Vec::new();
        for stop in &leg.hosts {
            let Some(address) = &stop.last.address else {
                continue;
            };
            for note in self.notes_at(&self.store.machine_addresses(address)?)? {
                let Some(text) = note.text else {
                    continue;
                };
                let lesson = Lesson {
                    kind: "note",
                    time: note.changed,
                    text: format!("{}: {text}", stop.host),
                };
                notes.push((note.key, lesson));
            }
        }
        Ok(notes)
    }

    /// Memory is every thread's, so a journey also tells what others wrote there last.
    pub fn learned_elsewhere(&self, legs: &[Leg]) -> Result<Vec<Lesson>> {
        let mut lessons = Vec::new();
        for record in self.store.memory_writes(20 * ELSEWHERE as u32)? {
            let is_ours = !record.guessed && legs.iter().any(|leg| leg.session == record.session);
            let lesson = memory_lesson(&record);
            if !record.failed() && !is_ours && !is_told(legs, &lesson) && lessons.len() < ELSEWHERE
            {
                lessons.insert(0, lesson);
            }
        }
        Ok(lessons)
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
        self.each_entry(&filter, |entry| {
            leg.add(entry.record);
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
                effects: Vec::new(),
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
        summary::add_effects(&mut stop.effects, &record);
        stop.effects
            .drain(..stop.effects.len().saturating_sub(EFFECTS));
        stop.last = record;
    }
}

/// Whether `lesson` is a note that one of `legs` shows already, under whichever alias.
fn is_told(legs: &[Leg], lesson: &Lesson) -> bool {
    let Some(text) = lesson.note_text() else {
        return false;
    };
    let mut told = legs.iter().flat_map(|leg| &leg.learned);
    // One text may be a note on several hosts, written at different times.
    told.any(|told| {
        let is_same_write = told.time.duration_since(lesson.time).abs() <= SAME_WRITE;
        told.note_text() == Some(text) && (is_same_write || told.text == lesson.text)
    })
}

impl Lesson {
    /// For a note, what it says. A replacement's text ends with that.
    fn note_text(&self) -> Option<&str> {
        if self.kind != "note" {
            return None;
        }
        let (_host, text) = self.text.split_once(": ")?;
        text.rsplit(" → ").next().map(str::trim)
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
