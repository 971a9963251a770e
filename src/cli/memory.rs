use anyhow::{Context, Result};
use serde_json::json;

use super::output::{self, say};
use crate::app::{Anchor, Source};
use crate::context::Masked;
use crate::memory::{Document, Edit, Target, pending};
use crate::setup::remote::{self, Remote};
use crate::store::spool::Entry;
use crate::store::{Record, Status};

/// From this fullness on, each write advises merging entries.
const CROWDED_PERCENT: usize = 80;

/// Keep the few facts that always matter, in Hermes's MEMORY.md and USER.md
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  hermes-anchor memory --host web1 add \"nginx is built from source\""
)]
pub struct Memory {
    /// USER.md: who the user is
    #[arg(long, global = true, conflicts_with = "host")]
    user: bool,
    /// Notes about one host, 800 characters in all, shown on arriving there
    #[arg(long, global = true, value_name = "H")]
    host: Option<String>,
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add an entry
    #[command(after_help = "Example:\n  hermes-anchor memory add \"tests run with make test\"")]
    Add {
        #[arg(required = true)]
        text: Vec<String>,
    },
    /// Swap the whole entry that holds OLD for NEW
    #[command(
        after_help = "Example:\n  hermes-anchor memory replace \"make test\" \"tests run with just test\""
    )]
    Replace { old: String, new: String },
    /// Remove the entry that holds OLD
    #[command(after_help = "Example:\n  hermes-anchor memory remove \"make test\"")]
    Remove {
        #[arg(required = true)]
        old: Vec<String>,
    },
    /// List the entries, and how full the memory is
    #[command(after_help = "Example:\n  hermes-anchor memory --user status")]
    Status {
        /// Print one JSON object
        #[arg(long)]
        json: bool,
    },
    /// List the writes that wait for approval
    #[command(after_help = "Example:\n  hermes-anchor memory pending")]
    Pending {
        /// Print one JSON object a line
        #[arg(long)]
        json: bool,
    },
    /// Make a waiting write
    #[command(after_help = "Example:\n  hermes-anchor memory approve 3fa85f64")]
    Approve { id: String },
    /// Drop a waiting write
    #[command(after_help = "Example:\n  hermes-anchor memory reject 3fa85f64")]
    Reject { id: String },
}

impl Memory {
    pub fn run(self) -> Result<()> {
        // Another device may have changed a host's notes.
        let anchor = match self.host {
            Some(_) => super::trail::open_fresh()?,
            None => super::open()?,
        };
        let (memory, target) = (anchor.memory()?, self.target()?);
        let edit = match self.action {
            Action::Add { text } => Edit::Add {
                content: text.join(" "),
            },
            Action::Replace { old, new } => Edit::Replace {
                old_text: old,
                content: new,
            },
            Action::Remove { old } => Edit::Remove {
                old_text: old.join(" "),
            },
            Action::Status { json } => return status(&target, &memory.read(&target)?, json),
            Action::Pending { json } => return list_pending(&anchor, json),
            Action::Approve { id } => {
                let waiting = pending::find(memory.hermes_home, &id)?;
                let edits = waiting.edits.as_deref();
                write(
                    &anchor,
                    &waiting.target,
                    edits.context("that write is malformed; reject it")?,
                )?;
                return waiting.discard();
            }
            Action::Reject { id } => {
                pending::find(memory.hermes_home, &id)?.discard()?;
                return say("Rejected.");
            }
        };
        let edits = [edit];
        if !memory.rules.write_approval {
            return write(&anchor, &target, &edits);
        }
        memory.preview(&target, &edits)?;
        let id = pending::stage(memory.hermes_home, &target, &edits[0])?;
        say(&format!(
            "Waiting for approval: hermes-anchor memory approve {id}"
        ))
    }

    fn target(&self) -> Result<Target> {
        let Some(host) = &self.host else {
            return Ok(if self.user {
                Target::User
            } else {
                Target::Memory
            });
        };
        let remote = Remote::resolve(&remote::command_lines(&[host.into()])?[0])?;
        let (alias, address) = (remote.resolved.alias(), remote.address());
        Ok(Target::Host { alias, address })
    }
}

fn write(anchor: &Anchor, target: &Target, edits: &[Edit]) -> Result<()> {
    let current = anchor.current()?;
    // The write is for the next session's snapshot, so this one's is taken first.
    anchor.freeze_memory(&current)?;
    let (document, changed) = anchor.memory()?.write(target, edits)?;
    for edit in edits.iter().filter(|_| changed) {
        let mut record = Record {
            guessed: current.source == Source::Guessed,
            task: anchor.task_of(&current.id)?,
            command: Some(Masked::new(&edit.summary())),
            status: Status::Ok,
            ..Record::new(current.id.clone(), "memory")
        };
        if let Target::Host { alias, address } = target {
            record.host = Masked::new(alias);
            record.address = Some(address.clone());
        }
        let activity = current.activity();
        anchor.store.save_entry(&Entry { activity, record })?;
    }
    let outcome = if changed { "Saved" } else { "Already there" };
    say(&format!(
        "{outcome}. {}: {}",
        target.name(),
        document.usage()
    ))?;
    if document.percent() >= CROWDED_PERCENT {
        say("It is nearly full: merge related entries with `replace`, and remove stale ones.")?;
    }
    Ok(())
}

fn status(target: &Target, document: &Document, json: bool) -> Result<()> {
    if json {
        return output::json_lines([json!({
            "name": target.name(),
            "entries": document.entries.iter().map(|entry| Masked::new(entry)).collect::<Vec<_>>(),
            "used": document.size(),
            "limit": document.limit,
        })]);
    }
    say(&format!("{}: {}", target.name(), document.usage()))?;
    let show = |entry: &String| say(&format!("- {}", Masked::line(entry, Masked::LIMIT)));
    document.entries.iter().try_for_each(show)
}

fn list_pending(anchor: &Anchor, json: bool) -> Result<()> {
    let rows = pending::list(&anchor.settings.paths.hermes_home)
        .into_iter()
        .map(|waiting| {
            let edits = waiting
                .edits
                .map(|edits| edits.iter().map(Edit::summary).collect::<Vec<_>>());
            let summary = edits.map_or("(malformed)".into(), |edits| edits.join("; "));
            (
                waiting.id,
                waiting.created,
                waiting.target.name(),
                Masked::new(&summary),
            )
        });
    if json {
        return output::json_lines(rows.map(|(id, time, name, summary)| {
            json!({"id": id, "time": time, "name": name, "summary": summary})
        }));
    }
    let rows = rows
        .map(|(id, time, name, summary)| [id, output::local_time(time), name, summary.to_string()]);
    output::table(["ID", "TIME", "FOR", "WRITE"], rows)
}
