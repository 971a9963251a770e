//! Applies an event to the anchor, and decides whether the model is due the header.

use std::time::Duration;

use anyhow::Result;

use super::event::{Event, Kind};
use super::shell::{self, Annotation};
use super::{Agent, track};
use crate::app::{Anchor, Current, Source, keys};
use crate::config::Settings;
use crate::context::{Context, Fact, Masked, header, limit, topic};
use crate::store::{Scope, spool};
use crate::sys;

/// How long each step waits for another program's lock on the store.
const TIMEOUT: Duration = Duration::from_millis(300);
/// An unchanged header is given again after this many tool calls.
const REFRESH_AFTER: u32 = 10;
/// Holds a digest of the header that the model saw last, and the calls since.
const SHOWN: &str = "shown";

/// Returns the header, if it is due.
pub fn to(event: &Event, settings: &Settings) -> Result<Option<String>> {
    let annotations = match &event.kind {
        Kind::Command(command) => match shell::annotations(command) {
            none if none.is_empty() => return Ok(None),
            some => some,
        },
        Kind::Prompt(text) if topic::is_background_review(text) => return Ok(None),
        _ => Vec::new(),
    };
    let opened = Anchor::open(settings, &crate::app::Caller::default(), TIMEOUT);
    let mut entries = track::entries(event, opened.as_ref().ok());
    let applied = opened.and_then(|anchor| {
        let (context, due) = anchor.store.write(|| {
            anchor.register_session(&event.current, event.parent.as_ref())?;
            annotations
                .iter()
                .try_for_each(|note| annotate(&anchor, &event.current, note))?;
            take_goal(&anchor, event)?;
            entries
                .iter()
                .try_for_each(|entry| anchor.store.save_entry(entry))?;
            let context = context_for(&anchor, event)?;
            let due = is_due(&anchor, event, &context)?;
            Ok((context, due))
        })?;
        entries.clear();
        Ok(due.then(|| header::render(&context).trim_end().to_owned()))
    });
    for entry in &entries {
        spool::keep(&settings.store, entry)?;
    }
    applied
}

fn is_hermes(current: &Current) -> bool {
    current.source == Source::Agent(Agent::Hermes.name())
}

fn annotate(anchor: &Anchor, current: &Current, annotation: &Annotation) -> Result<()> {
    let set =
        |key, text: &str, limit| anchor.set(current, key, Masked::non_empty(text, limit).as_ref());
    match annotation {
        Annotation::Task(text) => set(keys::TASK, text, limit::TASK),
        Annotation::Mission(text) => set(keys::MISSION, text, limit::MISSION),
        Annotation::RemoveFact(key) => anchor.remove_facts(current, Some(key)).map(drop),
        Annotation::ClearFacts => anchor.remove_facts(current, None).map(drop),
        Annotation::Fact(assignment) => match Fact::parse(assignment) {
            Some(fact) if fact.value.is_empty() => {
                anchor.remove_facts(current, Some(&fact.key)).map(drop)
            }
            // A comment cannot be refused, so past the limit the oldest fact drops out of view.
            Some(fact) => anchor.set(
                current,
                &format!("{}{}", keys::FACT, fact.key),
                Some(&fact.value),
            ),
            None => Ok(()),
        },
    }
}

fn take_goal(anchor: &Anchor, event: &Event) -> Result<()> {
    let current = &event.current;
    match &event.kind {
        // Its parent chose it on purpose, so it outranks the parent's own task.
        Kind::Delegated(goal) => match topic::task(goal) {
            Some(goal) => anchor.set(current, keys::TASK, Some(&goal)),
            None => Ok(()),
        },
        Kind::Prompt(message) => {
            let before = anchor.inferred_task(current)?;
            let mut job = before.as_deref().map(topic::Job::named).unwrap_or_default();
            let Some(task) = job.follow(message, topic::Evidence::default()) else {
                return Ok(());
            };
            if before.is_none() && anchor.context(current)?.mission.is_none() {
                let mission = topic::in_full(message);
                anchor.set(current, keys::INFERRED_MISSION, mission.as_ref())?;
            }
            anchor.set(current, keys::INFERRED_TASK, Some(&task))
        }
        _ => Ok(()),
    }
}

fn context_for(anchor: &Anchor, event: &Event) -> Result<Context> {
    let mut context = anchor.context(&event.current)?;
    if let Some(backend) = &event.backend {
        let here = std::mem::replace(&mut context.host, backend.host.clone());
        context.route.push(here);
    }
    if matches!(event.kind, Kind::Start) {
        anchor.add_memory(&mut context, &event.current)?;
    }
    Ok(context)
}

/// Keeps count of what the model has seen.
fn is_due(anchor: &Anchor, event: &Event, context: &Context) -> Result<bool> {
    let asked = matches!(event.kind, Kind::Show) && is_hermes(&event.current);
    let is_forced = match event.kind {
        Kind::Show => return Ok(asked || anchor.settings.auto_inject),
        Kind::Command(_) | Kind::Delegated(_) => return Ok(false),
        Kind::Start => true,
        // Hermes does not say when it has compressed a conversation; the others do.
        Kind::Prompt(_) => is_hermes(&event.current),
        Kind::Used(_) => false,
    };
    if !anchor.settings.auto_inject {
        return Ok(false);
    }
    // The model knows its own latest tools, and they change with every call.
    let lasting = header::render(&Context {
        recent: Vec::new(),
        memory: Vec::new(),
        user: Vec::new(),
        ..context.clone()
    });
    let digest = sys::short_hash(lasting.as_bytes());
    let values = anchor.store.values(Scope::Local, &event.current.id)?;
    let shown = values.into_iter().find(|value| value.key == SHOWN);
    let calls = shown.and_then(|shown| {
        shown
            .text?
            .strip_prefix(&digest)?
            .trim()
            .parse::<u32>()
            .ok()
    });
    let calls = calls
        .filter(|_| !is_forced)
        .map_or(REFRESH_AFTER, |calls| calls.saturating_add(1));
    let due = calls >= REFRESH_AFTER && event.has_reader;
    let state = Masked::new(&format!("{digest} {}", if due { 0 } else { calls }));
    anchor
        .store
        .set_value(Scope::Local, &event.current.id, SHOWN, Some(&state))?;
    Ok(due)
}
