//! Collects a session's context from every source.

use anyhow::Result;

use super::{Anchor, Current, Source, keys};
use crate::context::{Context, Fact, Masked, SessionId, Visit, limit};
use crate::store::foreign::{HermesSession, PluginState};
use crate::store::{Filter, Record, Scope, Value};
use crate::sys;

/// How many tools the header shows, and how many records are searched for them.
const RECENT_TOOLS: usize = 3;
const RECENT_WINDOW: u32 = 12;

/// What each source says of one session of a thread.
struct Link {
    id: SessionId,
    values: Vec<Value>,
    plugin: PluginState,
    hermes: HermesSession,
}

impl Link {
    /// `Some(None)` is a value that was removed.
    fn value(&self, key: &str) -> Option<Option<Masked>> {
        let value = self.values.iter().find(|value| value.key == key);
        value.map(|value| value.text.clone())
    }
}

/// The latest in `thread` of what was set on purpose, else of what was inferred, else of
/// what others know. Removing the first silences the last, and the ancestors too,
/// which gives `Some(None)`.
fn ranked(
    thread: &[Link],
    [key, inferred]: [&str; 2],
    others: fn(&Link) -> Option<&Masked>,
) -> Option<Option<Masked>> {
    let mut links = thread.iter().enumerate().rev();
    let set = links.find_map(|(at, link)| Some((at, link.value(key)?)));
    let latest_inferred =
        |links: &[Link]| links.iter().rev().find_map(|link| link.value(inferred)?);
    match set {
        Some((at, set)) => Some(set.or_else(|| latest_inferred(&thread[at..]))),
        None => (latest_inferred(thread))
            .or_else(|| thread.iter().rev().find_map(others).cloned())
            .map(Some),
    }
}

fn task(thread: &[Link]) -> Option<Option<Masked>> {
    ranked(thread, [keys::TASK, keys::INFERRED_TASK], |link| {
        link.plugin.task.as_ref().or(link.hermes.title.as_ref())
    })
}

fn mission(thread: &[Link]) -> Option<Option<Masked>> {
    ranked(thread, [keys::MISSION, keys::INFERRED_MISSION], |link| {
        link.plugin.mission.as_ref()
    })
}

impl Current {
    /// What is known without a store.
    pub fn bare_context(&self) -> Context {
        let known = match &self.source {
            Source::Arrived(arrival) => arrival.context.clone(),
            _ => Context::default(),
        };
        Context {
            session: self.id.clone(),
            host: sys::short_host_name(),
            ..known
        }
    }
}

impl Anchor {
    /// The context of `current`, as seen on this machine.
    pub fn context(&self, current: &Current) -> Result<Context> {
        let mut context = current.bare_context();
        let thread = self.thread(&current.id)?;
        context.task = task(&thread).unwrap_or(context.task);
        context.mission = mission(&thread).unwrap_or(context.mission);
        for link in &thread {
            merge_facts(&mut context.facts, link);
        }
        for link in thread.iter().filter(|link| link.id != current.id) {
            if !context.ancestors.contains(&link.id) {
                context.ancestors.push(link.id.clone());
            }
            context
                .history
                .extend(self.store.session(&link.id)?.map(|session| Visit {
                    session: session.id,
                    time: session.created,
                    origin: session.origin,
                    task: task(std::slice::from_ref(link)).flatten(),
                    last: None,
                    unresolved: None,
                }));
        }
        context.recent = self.recent_tools(&thread)?;
        Ok(context)
    }

    /// A session's task, as [`Anchor::context`] would give it.
    pub fn task_of(&self, id: &SessionId) -> Result<Option<Masked>> {
        Ok(task(&self.thread(id)?).flatten())
    }

    /// The task that was last inferred in a session's thread, whatever outranks it.
    pub fn inferred_task(&self, current: &Current) -> Result<Option<Masked>> {
        let thread = self.thread(&current.id)?;
        Ok(thread
            .iter()
            .rev()
            .find_map(|link| link.value(keys::INFERRED_TASK)?))
    }

    /// Whether Hermes or its plugin has heard of a session.
    pub fn is_known_elsewhere(&self, id: &SessionId) -> bool {
        self.store.plugin_state(id).is_some()
            || self
                .state_file()
                .is_some_and(|file| file.thread.contains(id))
            || self
                .hermes()
                .is_some_and(|state| state.session(id).is_some())
    }

    /// `id` and the sessions that it continues, oldest first.
    fn thread(&self, id: &SessionId) -> Result<Vec<Link>> {
        let mut thread: Vec<Link> = Vec::new();
        let mut next = Some(id.clone());
        while let Some(id) = next.filter(|id| thread.iter().all(|link| link.id != *id)) {
            let file = self.state_file();
            let from_file = || Some(file?.state.clone()).filter(|state| state.session == id);
            let link = Link {
                values: self.store.values(Scope::Session, &id)?,
                plugin: self
                    .store
                    .plugin_state(&id)
                    .or_else(from_file)
                    .unwrap_or_default(),
                hermes: self
                    .hermes()
                    .and_then(|state| state.session(&id))
                    .unwrap_or_default(),
                id,
            };
            let before_in_file = || {
                let pair = file?.thread.windows(2).find(|pair| pair[1] == link.id)?;
                Some(pair[0].clone())
            };
            next = (link
                .value(keys::PARENT)
                .flatten()
                .map(|id| SessionId::new(&id)))
            .or_else(|| link.hermes.parent.clone())
            .or_else(before_in_file)
            .filter(|_| thread.len() + 1 < limit::THREAD);
            thread.push(link);
        }
        thread.reverse();
        Ok(thread)
    }

    fn recent_tools(&self, thread: &[Link]) -> Result<Vec<Masked>> {
        let mut recent = Vec::new();
        // Just after compression, the latest work is the parent's.
        for link in thread.iter().rev().take(2) {
            let records = self.store.records(&Filter {
                session: Some(link.id.clone()),
                limit: Some(RECENT_WINDOW),
                ..Filter::default()
            })?;
            // Memory and a host's notes have their own rules about where and when they go.
            let is_told = |record: &&Record| !matches!(&*record.tool, "ssh" | "memory");
            let tools = records.iter().rev().filter(is_told);
            recent.extend(tools.take(RECENT_TOOLS).map(|record| {
                let subject = record.command.as_deref().unwrap_or_default();
                let title = record.title.iter().map(|title| format!("({title})"));
                let line = format!("{} {subject} {}", record.tool, title.collect::<String>());
                Masked::line(&line, 100)
            }));
            if recent.is_empty() {
                recent.extend(link.plugin.last_tool.clone());
            }
        }
        recent.truncate(RECENT_TOOLS);
        recent.reverse();
        Ok(recent)
    }
}

/// Lays one session's facts over those that it inherits.
fn merge_facts(facts: &mut Vec<Fact>, link: &Link) {
    let theirs = (link.plugin.facts.iter()).map(|fact| (&*fact.key, Some(&fact.value)));
    let ours = (link.values.iter())
        .filter_map(|value| Some((value.key.strip_prefix(keys::FACT)?, value.text.as_ref())));
    for (key, value) in theirs.chain(ours) {
        facts.retain(|fact| &*fact.key != key);
        facts.extend(value.map(|value| Fact {
            key: Masked::new(key),
            value: value.clone(),
        }));
    }
    facts.drain(..facts.len().saturating_sub(limit::FACTS));
}
