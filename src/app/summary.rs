//! Records in a few words.

use crate::context::brief::Failure;
use crate::context::{Masked, text};
use crate::store::{Record, Status};

/// A command of up to so many characters is quoted in place of its effects.
const SHORT_COMMAND: usize = 70;

/// What `records` changed, each effect once, in the order of their last time.
pub fn effects(records: &[Record]) -> Vec<Masked> {
    let mut effects = Vec::new();
    for record in records {
        add_effects(&mut effects, record);
    }
    effects
}

pub fn add_effects(effects: &mut Vec<Masked>, record: &Record) {
    for effect in likely_effects(record) {
        effects.retain(|known| known != effect);
        effects.push(effect.clone());
    }
}

/// A failure is put down to a command's last effect, and a lost link may mean that none took place.
fn likely_effects(record: &Record) -> &[Masked] {
    if !record.went_wrong() {
        return &record.effects;
    }
    match record.effects.split_last() {
        Some((_, earlier)) if record.status == Status::Failed => earlier,
        _ => &[],
    }
}

/// Whether a reader of the command alone would miss an effect, as with `bash -s`.
pub fn hides_effects(record: &Record) -> bool {
    let command = record.command.as_deref().unwrap_or_default();
    let mut effects = record.effects.iter();
    record.is_change() && (record.script.is_some() || !effects.all(|effect| shows(command, effect)))
}

/// An effect ends with what it is about. A file may be named without its folder.
fn shows(command: &str, effect: &str) -> bool {
    let Some((_, subject)) = effect.rsplit_once(' ') else {
        return true;
    };
    let mut parts = subject.rsplit('/').filter(|part| !part.is_empty());
    command.contains(parts.next().unwrap_or_default())
}

/// A record's command, if that is short and shows all that it did.
pub fn telling_command(record: &Record) -> Option<&Masked> {
    let command = record.command.as_ref()?;
    let is_shell = matches!(&*record.tool, "ssh" | "terminal");
    if !is_shell || hides_effects(record) || command.chars().count() > SHORT_COMMAND {
        return None;
    }
    Some(command)
}

pub fn failure(record: &Record) -> Failure {
    let command = telling_command(record).or(record.effects.last());
    Failure {
        command: command
            .or(record.command.as_ref())
            .cloned()
            .unwrap_or_default(),
        result: record.result(),
    }
}

/// A command as it is, or another tool's work after the tool's name.
pub fn action(record: &Record) -> String {
    let tool = &*record.tool;
    match record.command.as_deref() {
        None if tool == "ssh" && record.script.is_some() => "(script)".to_owned(),
        None if tool == "ssh" && !record.is_change() => "(login)".to_owned(),
        None => tool.to_owned(),
        Some(command) if tool == "ssh" || command.split(' ').next() == Some(tool) => {
            command.to_owned()
        }
        Some(subject) => format!("{tool} {subject}"),
    }
}

/// One line for a person: the action within `longest` characters, the effects that it
/// does not show, why it was run, and what the server said.
pub fn describe(record: &Record, longest: usize) -> String {
    let action = text::line(&action(record), usize::MAX);
    let mut line = text::cut(&action, longest);
    if !record.effects.is_empty() && (hides_effects(record) || line != action) {
        let effects: Vec<&str> = record.effects.iter().map(|effect| &**effect).collect();
        line += &format!(" → {}", text::line(&effects.join("; "), longest));
    }
    if let Some(why) = &record.why {
        line += &format!(" (why: {why})");
    }
    if let Some(error) = &record.error {
        line += &format!(" (the server said: \"{error}\")");
    }
    line
}
