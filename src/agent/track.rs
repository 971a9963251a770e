//! Turns the use of a tool into records, leaving to the wrapper what it has recorded.

use std::ffi::OsString;

use jiff::SignedDuration;

use super::event::{Action, Backend, Event, Kind, ToolUse};
use super::shell::{self, Jump};
use crate::app::Anchor;
use crate::command::ssh_args::CommandLine;
use crate::context::{Masked, limit};
use crate::ssh::address;
use crate::ssh::locate::Client;
use crate::ssh::resolve::Resolved;
use crate::store::spool::Entry;
use crate::store::{Filter, Record, Scope, Status};

/// The time between a command's end and our hearing of it.
const SLACK: SignedDuration = SignedDuration::from_secs(5);
/// Taken as a command's length when the agent does not give that.
const LONGEST_COMMAND: SignedDuration = SignedDuration::from_hours(1);
/// The most hosts of one command that get a record.
const HOSTS: usize = 8;

/// The entries that an event adds to the trail. They can be made without a store.
pub fn entries(event: &Event, anchor: Option<&Anchor>) -> Vec<Entry> {
    let Kind::Used(used) = &event.kind else {
        return Vec::new();
    };
    let record = |subject: &str| {
        let mut record = Record {
            task: anchor.and_then(|anchor| anchor.task_of(&event.current.id).ok()?),
            command: Some(Masked::new(subject)).filter(|subject| !subject.trim().is_empty()),
            cwd: used.cwd.as_deref().map(Masked::new),
            status: used.status,
            exit: used.exit,
            duration_ms: used.duration_ms,
            ..Record::new(event.current.id.clone(), &used.tool)
        };
        // Commands and files are the backend's; Hermes's other tools run here.
        let is_remote = matches!(used.action, Action::Shell(_) | Action::Files(_));
        if let Some(backend) = event.backend.as_ref().filter(|_| is_remote) {
            record.host = Masked::new(&backend.host);
            record.address = anchor.and_then(|anchor| backend_address(anchor, event, backend));
        }
        record
    };
    let records = match &used.action {
        Action::Shell(command) if event.backend.is_none() => {
            of_command(record(command), command, used, anchor)
        }
        Action::Shell(command) => vec![record(command)],
        Action::Files(paths) => vec![record(&paths.join(" "))],
        Action::Pages { urls, title } => vec![Record {
            title: title
                .as_deref()
                .and_then(|title| Masked::non_empty(title, limit::TASK)),
            ..record(&urls.join(" "))
        }],
        Action::Memory(changes) => changes.iter().map(|change| record(change)).collect(),
        Action::Other => vec![record("")],
    };
    let entry = |record| Entry {
        activity: event.current.activity(),
        record,
    };
    records.into_iter().map(entry).collect()
}

/// A command that was only ssh has its record from the wrapper. One that got
/// past the wrapper, as under sudo, is recorded under the host that it names.
fn of_command(
    record: Record,
    command: &str,
    used: &ToolUse,
    anchor: Option<&Anchor>,
) -> Vec<Record> {
    let found = shell::jumps(command);
    let was_refused = used.status == Status::Failed && used.exit.is_none();
    if found.jumps.is_empty() || was_refused {
        return vec![record];
    }
    // In the background the wrapper may be yet to start, and without a store it keeps files.
    let in_background = used.status == Status::Detached && used.duration_ms.is_some();
    let recorded = anchor
        .filter(|_| !in_background)
        .and_then(|anchor| connections(anchor, &record));
    let is_recorded = |jump: &Jump| match &recorded {
        None => jump.by_path,
        Some(records) => records.iter().any(|record| jump.is_told_by(record)),
    };
    let mut missed: Vec<&Jump> = found
        .jumps
        .iter()
        .filter(|jump| !is_recorded(jump))
        .collect();
    if missed.is_empty() && found.nothing_else {
        return Vec::new();
    }
    missed.retain(|jump| jump.host.is_some());
    missed.sort_by_key(|jump| &jump.host);
    missed.dedup_by_key(|jump| &jump.host);
    missed.truncate(HOSTS);
    if missed.is_empty() {
        return vec![record];
    }
    let on_host = |jump: &&Jump| Record {
        uid: Record::new(record.session.clone(), "").uid,
        host: Masked::new(jump.host.as_deref().unwrap_or_default()),
        // Another user has another ssh_config.
        address: resolve(jump.line.before_command()).filter(|_| !jump.as_other_user),
        ..record.clone()
    };
    missed.iter().map(on_host).collect()
}

impl Jump {
    fn is_told_by(&self, record: &Record) -> bool {
        let same_host = self
            .host
            .as_ref()
            .is_none_or(|host| host.eq_ignore_ascii_case(&record.host));
        // `ssh` by its full path is recorded too, where the ProxyCommand is set up.
        let command = self
            .line
            .command()
            .map(|command| Masked::new(&command.to_string_lossy()));
        same_host && (self.by_path || record.command == command)
    }
}

/// The session's connections that began while the command of `record` ran.
fn connections(anchor: &Anchor, record: &Record) -> Option<Vec<Record>> {
    let length = record
        .duration_ms
        .map_or(LONGEST_COMMAND, SignedDuration::from_millis);
    let _ = anchor.store.catch_up(HOSTS * 8);
    let filter = Filter {
        session: Some(record.session.clone()),
        since: record.time.checked_sub(length.saturating_add(SLACK)).ok(),
        limit: Some(200),
        ..Filter::default()
    };
    let mut records = anchor.store.records(&filter).ok()?;
    records.retain(|record| &*record.tool == "ssh");
    Some(records)
}

/// Asks ssh once for each session and backend.
fn backend_address(anchor: &Anchor, event: &Event, backend: &Backend) -> Option<String> {
    let (owner, key) = (
        &event.current.id,
        format!("address {}", backend.ssh.join(" ")),
    );
    let values = anchor.store.values(Scope::Local, owner).ok()?;
    if let Some(known) = values.into_iter().find(|value| value.key == key) {
        return known.text.map(|address| address.to_string());
    }
    let address = resolve(&backend.ssh.iter().map(OsString::from).collect::<Vec<_>>());
    let kept = address.as_deref().map(Masked::new);
    let _ = anchor
        .store
        .set_value(Scope::Local, owner, &key, kept.as_ref());
    address
}

fn resolve(args: &[OsString]) -> Option<String> {
    // Even under -G, ssh runs the programs of a configuration file and writes a log.
    let line = CommandLine::parse(args);
    if line.destination.is_none() || line.has(b'F') || line.has(b'E') {
        return None;
    }
    let ssh = Client::locate().ok()?.command();
    Some(address::of(&Resolved::ask(ssh, args)?))
}
