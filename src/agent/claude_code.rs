//! Claude Code's events.

use std::io::Write;
use std::path::Path;

use anyhow::Result;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Answer;
use super::hook_json::{self, HookInput};
use crate::app::hooks::{AgentSession, CallReport, Control, Event, Response};
use crate::app::{LocalState, Outcome};
use crate::config::{Agent, Paths};
use crate::sys::debug::OrLog;
use crate::sys::{self, files};

/// What marks a command's "success" as something else.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ShellFlags {
    /// Set when exit status 1 is an answer, as from grep, diff and test.
    exit_meaning: Option<IgnoredAny>,
    return_code_interpretation: Option<IgnoredAny>,
    background_task_id: Option<IgnoredAny>,
    interrupted: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ShellOutput {
    stdout: String,
    stderr: String,
}

pub fn answer(state: LocalState, input: &[u8]) -> Result<Answer> {
    let message = HookInput::parse(input)?;
    let Some(mut session) = message.session(Agent::ClaudeCode, &state) else {
        return Ok(Answer::default());
    };
    session.subagent = message.subagent();
    let Some(event) = event(&message, &session, input) else {
        return Ok(Answer::default());
    };
    // Before the store is opened: ssh can carry the session's id without it.
    if message.hook_event_name == "SessionStart"
        && state.hooks_are_enabled()
        && let Some(paths) = state.paths()
    {
        pass_environment_on(paths).or_log("put our ssh on the PATH");
    }
    Ok(message.answer(super::reply_to(state, session, event)))
}

fn event(message: &HookInput, session: &AgentSession, input: &[u8]) -> Option<Event> {
    // The `setup` that announced the default also asked for PostToolBatch.
    let has_transcript = (message.transcript_path.as_ref()).is_some_and(|p| Path::new(p).is_file());
    let response = if session.guards_by_default && has_transcript {
        Response::UntilCallsEnd
    } else {
        Response::Unknown
    };
    // Its prompt is shown even when permissions are bypassed, and denies when nobody is there.
    let call = message.call(response, Control::Ask);
    match message.hook_event_name.as_str() {
        "PreToolUse" => Some(Event::Before(call?)),
        "PostToolUse" | "PostToolUseFailure" => {
            let (outcome, output) = ending(message, input);
            let duration_ms = message.duration_ms.map(|ms| ms as i64);
            let report = CallReport {
                duration_ms,
                output,
            };
            Some(Event::After(call?, outcome, report))
        }
        _ => message.notice().map(Event::Notice),
    }
}

/// The outcome, and a command's output.
fn ending(message: &HookInput, input: &[u8]) -> (Outcome, Option<String>) {
    let has_failed = message.hook_event_name == "PostToolUseFailure";
    if message.is_interrupt == Some(true) {
        return (Outcome::Interrupted, None);
    }
    if !message.is_shell() {
        return (
            if has_failed {
                Outcome::Failed
            } else {
                Outcome::Succeeded
            },
            None,
        );
    }
    if has_failed {
        let error = message.error.as_str().unwrap_or_default();
        let (first, output) = error.split_once('\n').unwrap_or((error, ""));
        return match first.strip_prefix("Exit code ").map(str::parse) {
            Some(Ok(code)) => (Outcome::Exited(code), Some(output.to_owned())),
            _ => (Outcome::Failed, None),
        };
    }
    let flags: ShellFlags = hook_json::tool_response(input).unwrap_or_default();
    let outcome =
        if message.tool_input["run_in_background"] == true || flags.background_task_id.is_some() {
            Outcome::Detached
        } else if flags.interrupted {
            Outcome::Interrupted
        } else if flags.exit_meaning.is_some() || flags.return_code_interpretation.is_some() {
            Outcome::Exited(1)
        } else {
            Outcome::Exited(0)
        };
    let output = hook_json::tool_response::<ShellOutput>(input);
    (
        outcome,
        output.map(|both| format!("{}\n{}", both.stdout, both.stderr)),
    )
}

/// Claude Code runs this file's lines before each command.
fn pass_environment_on(paths: &Paths) -> std::io::Result<()> {
    let Some(file) = sys::env_os("CLAUDE_ENV_FILE") else {
        return Ok(());
    };
    let script = std::fs::read(Agent::ClaudeCode.support_folder(paths).join("env.sh"))?;
    files::open_to_append(file.as_ref())?.write_all(&[b"\n", &script[..]].concat())
}
