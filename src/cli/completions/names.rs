//! The hosts or sessions that can stand at the cursor.

use std::ffi::OsString;

use anyhow::{Context, Result};
use clap::{Arg, Command, CommandFactory};
use clap_complete::Shell;

use crate::app::completion;
use crate::cli::Cli;
use crate::command::ssh_args::CommandLine;
use crate::config::{Agent, Paths, Settings};
use crate::context::text;

const NO_NAME: &str = "neither a host nor a session can stand here";

#[derive(Clone, Copy, Debug, PartialEq)]
enum NameKind {
    Host,
    /// A host as ssh takes it, perhaps after `USER@`.
    Destination,
    Session,
    Agent,
}

/// `words` are the program's name, its arguments, and the start of the word at the cursor.
/// bash splits words at `=`, `:` and `@` as well, so it gives the name and then the whole line.
pub fn complete(shell: Shell, words: &[String]) -> Result<Vec<String>> {
    let (program, words) = words.split_first().context(NO_NAME)?;
    let (word, before) = words.split_last().context(NO_NAME)?;
    if shell == Shell::Bash {
        return endings_for_bash(program, word);
    }
    let (kind, typed) = wanted(program, before, word).context(NO_NAME)?;
    let (user, start) = split_user(kind, typed);
    // These shells match and quote by themselves.
    let names = names(kind, start)?.into_iter();
    Ok(names.map(|name| format!("{user}{name}")).collect())
}

/// What each name adds to `line`, quoted.
fn endings_for_bash(program: &str, line: &str) -> Result<Vec<String>> {
    let (before, word) = line.split_at(last_word_start(line));
    let before = shlex::split(before).context(NO_NAME)?;
    let arguments = before.get(1..).context(NO_NAME)?;
    let (kind, typed) = wanted(program, arguments, word).context(NO_NAME)?;
    let is_in_quotes = typed.starts_with(['\'', '"']);
    let (_, start) = split_user(kind, typed.trim_start_matches(['\'', '"']));
    let mut endings = Vec::new();
    for name in names(kind, &start.replace('\\', ""))? {
        let escaped = with_backslashes(&name);
        if !is_in_quotes || escaped == name {
            endings.extend(escaped.strip_prefix(start).map(str::to_owned));
        }
    }
    Ok(endings)
}

fn last_word_start(line: &str) -> usize {
    let mut spaces = line.rmatch_indices([' ', '\t', '\n']);
    let space = spaces.find(|(at, _)| !line[..*at].ends_with('\\'));
    space.map_or(0, |(at, _)| at + 1)
}

fn with_backslashes(name: &str) -> String {
    let mut escaped = String::new();
    for c in name.chars() {
        if c.is_ascii() && !c.is_ascii_alphanumeric() && !"._-:/@%+,=".contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

fn split_user(kind: NameKind, typed: &str) -> (&str, &str) {
    match typed.rfind('@') {
        Some(at) if kind == NameKind::Destination => typed.split_at(at + 1),
        _ => ("", typed),
    }
}

/// Only sessions are too many to leave the choice among them to the shell.
fn names(kind: NameKind, start: &str) -> Result<Vec<String>> {
    let settings = Settings::last_valid(&Paths::find()?);
    let mut names = match kind {
        NameKind::Host | NameKind::Destination => completion::hosts(&settings),
        NameKind::Agent => Agent::ALL.map(|agent| agent.name().to_owned()).to_vec(),
        NameKind::Session => {
            let plain = start.split(['\\', '\'', '"']).next().unwrap_or_default();
            completion::sessions(&settings, plain)
        }
    };
    // No quoting keeps these from being taken for a flag, or from acting on the terminal.
    names.retain(|name| {
        !name.is_empty()
            && !name.starts_with('-')
            && !name.contains(|c: char| c.is_control() || text::is_invisible(c))
    });
    Ok(names)
}

/// What `word` is to name, and the part of it that follows any `--flag=`.
fn wanted<'a>(program: &str, before: &[String], word: &'a str) -> Option<(NameKind, &'a str)> {
    if program == "hermes-ssh" {
        let line = with_cursor(before);
        let is_destination = line.destination.as_ref()? == CURSOR && !word.starts_with('-');
        if !is_destination {
            return None;
        }
        return Some((NameKind::Destination, word));
    }
    let mut root = Cli::command();
    root.build();
    let (mut command, mut positionals, mut open_flag) = (&root, 0, None);
    for earlier in before {
        if open_flag.take().is_some() {
            continue;
        }
        if earlier.starts_with('-') {
            open_flag = flag_with_value(command, earlier);
        } else if let Some(subcommand) = command.find_subcommand(earlier) {
            (command, positionals) = (subcommand, 0);
        } else {
            positionals += 1;
        }
    }
    if let Some(flag) = open_flag {
        return Some((kind_of(flag)?, word));
    }
    if word.starts_with('-') {
        let (flag, value) = word.split_once('=')?;
        return Some((kind_of(flag_with_value(command, flag)?)?, value));
    }
    let first = command.get_positionals().next()?;
    if kind_of(first) == Some(NameKind::Destination) {
        if is_value_of_ssh_flag(before) {
            return None;
        }
        return Some((NameKind::Destination, word));
    }
    Some((kind_of(command.get_positionals().nth(positionals)?)?, word))
}

/// No argument can hold this, so it marks the cursor's place for ssh's parser.
const CURSOR: &str = "\0";

fn with_cursor(before: &[String]) -> CommandLine {
    let mut args: Vec<OsString> = before.iter().map(OsString::from).collect();
    args.push(CURSOR.into());
    CommandLine::parse(&args)
}

fn is_value_of_ssh_flag(before: &[String]) -> bool {
    let last = &before[before.len().saturating_sub(1)..];
    if last.iter().any(|word| word.starts_with("--")) {
        return false;
    }
    let mut flags = with_cursor(last).flags.into_iter();
    // A jump host is a destination too.
    flags.any(|flag| flag.letter != b'J' && flag.value.is_some_and(|value| value == CURSOR))
}

fn flag_with_value<'a>(command: &'a Command, word: &str) -> Option<&'a Arg> {
    let mut flags = command.get_opts();
    flags.find(|flag| {
        let longs = flag.get_long_and_visible_aliases().unwrap_or_default();
        longs.iter().any(|long| word == format!("--{long}"))
            || flag
                .get_short()
                .is_some_and(|short| word == format!("-{short}"))
    })
}

/// An argument gets its completions by the name of its field.
fn kind_of(argument: &Arg) -> Option<NameKind> {
    match argument.get_id().as_str() {
        "host" => Some(NameKind::Host),
        "ssh_args" => Some(NameKind::Destination),
        "session" => Some(NameKind::Session),
        "agents" => Some(NameKind::Agent),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::NameKind::{Destination, Host, Session};
    use super::*;

    #[test]
    fn knows_where_a_name_stands() {
        for (line, kind) in [
            ("hermes-anchor install ", Some(Destination)),
            ("hermes-anchor install --reuse ", Some(Destination)),
            ("hermes-anchor install -p 22 web1 w", Some(Destination)),
            ("hermes-anchor uninstall -J ", Some(Destination)),
            ("hermes-anchor doctor web1 -vi ", None),
            ("hermes-anchor doctor --", None),
            ("hermes-anchor host --check ", Some(Host)),
            ("hermes-anchor host web1 ", None),
            ("hermes-anchor allow --for ", None),
            ("hermes-anchor allow --for 1h ", Some(Host)),
            ("hermes-anchor connections ", Some(Host)),
            ("hermes-anchor memory add --host ", Some(Host)),
            ("hermes-anchor memory --host add ", None),
            ("hermes-anchor log -n 3 --host=w", Some(Host)),
            ("hermes-anchor search host ", None),
            ("hermes-anchor search --session ", Some(Session)),
            ("hermes-anchor journey --session ", Some(Session)),
            ("hermes-anchor prune --session 2", Some(Session)),
            ("hermes-anchor session resume ", Some(Session)),
            ("hermes-anchor task install ", None),
            ("hermes-anchor ", None),
            ("hermes-ssh -p 22 ", Some(Destination)),
            ("hermes-ssh -p ", None),
            ("hermes-ssh web1 ", None),
        ] {
            let words: Vec<String> = line.split(' ').map(String::from).collect();
            let (word, before) = words.split_last().unwrap();
            let found = wanted(&before[0], &before[1..], word);
            assert_eq!(found.map(|(kind, _)| kind), kind, "{line}");
        }
    }
}
