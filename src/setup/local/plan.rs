//! All the changes of one run. A file that cannot be changed does not hold up the others.

use std::path::{Path, PathBuf};

use anyhow::{Error, Result};

use super::change::Change;
use super::journal::{Entry, Journal};
use super::{Machine, Part, Want, agents, shell};
use crate::agent::Agent;
use crate::config::Paths;
use crate::context::text;
use crate::sys;

pub struct Plan {
    changes: Vec<Change>,
    journal: Journal,
    undoes: bool,
    home: PathBuf,
    /// Each names a file that cannot be changed, with the cause and the cure.
    pub problems: Vec<String>,
    /// What the user should know or do afterwards.
    pub notes: Vec<String>,
}

impl Plan {
    fn new(paths: &Paths, undoes: bool) -> Result<Self> {
        Ok(Self {
            changes: Vec::new(),
            journal: Journal::read(paths)?,
            undoes,
            home: paths.home.clone(),
            problems: Vec::new(),
            notes: Vec::new(),
        })
    }

    pub fn to_set_up(parts: &[Part], paths: &Paths) -> Result<Self> {
        let (mut plan, machine) = (Self::new(paths, false)?, Machine::find(paths)?);
        for part in parts {
            let (steps, before) = (part.steps(&machine), plan.changes.len());
            let mut vacated = Vec::new();
            for step in &steps {
                let entry = Entry::new(part.name(), &step.path, &step.want);
                let is_vacated = vacated.iter().any(|folder| step.path.starts_with(folder));
                match Change::to_do(entry, &plan.journal, is_vacated) {
                    Ok(change) => plan.changes.extend(change),
                    Err(error) => plan.report(&step.path, &error),
                }
                if matches!(step.want, Want::MovedTo(_)) {
                    vacated.push(&step.path);
                    plan.notes.push("The original context-anchor plugin makes way. Its sessions, missions and facts are still read, and `hermes-anchor setup --undo` brings it back.".into());
                }
            }
            if steps.is_empty() {
                let shell = shell::name();
                plan.notes.push(format!(
                    "The shell {shell:?} is not known here. Make `ssh` an alias for {} in it.",
                    machine.wrapper
                ));
            } else if plan.changes.len() > before {
                plan.notes.extend(next_step(*part));
            }
        }
        Ok(plan)
    }

    pub fn to_undo(parts: &[Part], paths: &Paths) -> Result<Self> {
        let mut plan = Self::new(paths, true)?;
        let homes = agents::hermes_homes(paths);
        // The shell and the profile may be others by now, so the journal leads.
        let mut entries = plan.journal.entries.clone();
        entries.retain(|entry| parts.iter().any(|part| part.name() == entry.part));
        if sys::env_os("HERMES_HOME").is_some() {
            let is_in_profile = |path: &Path| {
                path.strip_prefix(&homes[0])
                    .is_ok_and(|rest| !rest.starts_with("profiles"))
            };
            entries
                .retain(|entry| entry.part != Agent::Hermes.name() || is_in_profile(&entry.path));
        }
        // An original plugin returns once ours has gone.
        entries.sort_by_key(|entry| matches!(entry.want, Want::MovedTo(_)));
        for entry in entries {
            let path = entry.path.clone();
            match Change::to_undo(entry) {
                Ok(change) => plan.changes.push(change),
                Err(error) => plan.report(&path, &error),
            }
        }
        if let Ok(machine) = Machine::find(paths) {
            let entries = parts.iter().flat_map(|part| {
                let steps = part.steps(&machine).into_iter();
                steps.map(|step| Entry::new(part.name(), &step.path, &step.want))
            });
            let unknown = entries
                .filter(|entry| entry.is_recognisable() && plan.journal.find(entry).is_none());
            let changes: Vec<_> = unknown.flat_map(Change::to_undo).collect();
            plan.changes.extend(changes);
        }
        Ok(plan)
    }

    /// Each change's heading and lines.
    pub fn describe(&self) -> Vec<(String, Vec<String>)> {
        let describe = |change: &Change| change.describe(|path| shown(path, &self.home));
        self.changes.iter().filter_map(describe).collect()
    }

    pub fn carry_out(&mut self) {
        let mut stuck: Vec<PathBuf> = Vec::new();
        for change in std::mem::take(&mut self.changes) {
            let path = &change.entry.path;
            // Nothing is written into an original plugin that could not be moved.
            if stuck.iter().any(|folder| path.starts_with(folder)) {
                continue;
            }
            let made = change.check().and_then(|()| match self.undoes {
                true => change
                    .make()
                    .and_then(|()| self.journal.forget(&change.entry)),
                false => self.journal.add(&change.entry).and_then(|()| change.make()),
            });
            if let Err(error) = made {
                self.report(path, &error);
                stuck.push(path.clone());
            }
        }
    }

    fn report(&mut self, path: &Path, error: &Error) {
        self.problems.push(format!(
            "could not change {}: {error:#}",
            shown(path, &self.home)
        ));
    }
}

pub fn shown(path: &Path, home: &Path) -> String {
    let short = path
        .strip_prefix(home)
        .map_or_else(|_| path.to_owned(), |rest| Path::new("~").join(rest));
    text::line(&short.to_string_lossy(), usize::MAX)
}

fn next_step(part: Part) -> Option<String> {
    Some(match part {
        Part::Proxy => return None,
        Part::Alias => "Open a new shell to get the alias.".into(),
        Part::Agent(Agent::Codex) => {
            "Restart Codex and trust the new hooks with /hooks: it skips them until then.".into()
        }
        Part::Agent(agent) => format!("Restart {} to load the change.", agent.title()),
    })
}
