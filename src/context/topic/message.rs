//! Finds what a person wrote among what agents add to a message, or send in a user's name.

use crate::context::text;

/// Only this many characters of a message's prose are read.
const READ: usize = 2000;

/// How the messages start that nobody typed. They may quote a server or a page,
/// so nothing in them counts.
const NOTIFICATIONS: [&str; 10] = [
    "[ASYNC DELEGATION",
    "[CONTEXT",
    "[Continuing toward",
    "[IMPORTANT: Background process",
    "[IMPORTANT: MCP",
    "[IMPORTANT: Watch",
    "[System:",
    "<subagent_notification>",
    "<task-notification>",
    "This session is being continued from",
];
const SKILL: &str = "[IMPORTANT: The user has invoked the ";
const SKILL_INSTRUCTIONS: [&str; 2] = ["alongside the skill invocation: ", "\nUser instruction: "];

/// Hermes asks this of a copy of the session, under the session's own id.
pub fn is_background_review(message: &str) -> bool {
    message.starts_with("Review the conversation above and ")
}

/// False for what an agent's program sends as the user, such as the end of a background process.
pub fn is_users_own(message: &str) -> bool {
    prose(message).is_some()
}

/// The user's own words, without code, quotations or a pasted header.
pub fn prose(message: &str) -> Option<String> {
    let mut message =
        message.trim_start_matches(|c: char| c.is_whitespace() || text::is_invisible(c));
    if message.starts_with(SKILL) {
        let (_, instruction) = SKILL_INSTRUCTIONS
            .iter()
            .find_map(|mark| message.rsplit_once(mark))?;
        message = instruction.split("\n\n[").next()?;
    }
    loop {
        if is_background_review(message)
            || NOTIFICATIONS.iter().any(|start| message.starts_with(start))
        {
            return None;
        }
        match after_note(message).or_else(|| after_element(message)) {
            Some(rest) => message = rest.trim_start(),
            None => break,
        }
    }
    let mut in_code = false;
    let lines = without_slash_command(message)
        .lines()
        .map(str::trim)
        .filter(|line| {
            let is_fence = line.starts_with("```");
            in_code ^= is_fence;
            !(in_code || is_fence || line.starts_with('>'))
        });
    let lines = lines.map(|line| line.trim_start_matches(['#', '-', '*', ' ']));
    let prose = lines
        .take_while(|line| *line != "[AGENT CONTEXT]")
        .flat_map(|line| line.chars().chain(['\n']));
    Some(prose.take(READ).collect())
}

/// What follows a note in square brackets, such as a sender's name or a change of model.
fn after_note(message: &str) -> Option<&str> {
    if !message.starts_with('[') || message.starts_with("[AGENT CONTEXT]") {
        return None;
    }
    let mut depth = 0;
    let end = message.find(|c| {
        depth += i32::from(c == '[') - i32::from(c == ']');
        depth == 0
    })?;
    Some(&message[end + 1..])
}

/// What follows an element such as `<ide_selection>…</ide_selection>`.
fn after_element(message: &str) -> Option<&str> {
    let (name, rest) = message.strip_prefix('<')?.split_once('>')?;
    Some(rest.split_once(&format!("</{name}>"))?.1)
}

fn without_slash_command(message: &str) -> &str {
    let (first, rest) = message
        .split_once(char::is_whitespace)
        .unwrap_or((message, ""));
    match first.strip_prefix('/') {
        Some("compact" | "model" | "resume" | "rename") => "",
        Some(name) if !name.contains(['/', '.']) && rest.is_empty() => "",
        _ => message,
    }
}
