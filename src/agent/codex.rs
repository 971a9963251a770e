//! Codex's events. They tell little of a call, so its transcript is read for the rest.

use std::cell::OnceCell;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use anyhow::Result;
use serde_json::Value;

use super::Answer;
use super::hook_json::{self, HookInput};
use crate::app::hooks::{CallHistory, CallReport, Control, Event, Response};
use crate::app::{LocalState, Outcome};
use crate::config::Agent;
use crate::sys::debug::OrLog;

/// How much of the end of the transcript is read.
const TRANSCRIPT_TAIL: u64 = 256 << 10;

pub fn answer(state: LocalState, input: &[u8]) -> Result<Answer> {
    let message = HookInput::parse(input)?;
    let Some(mut session) = message.session(Agent::Codex, &state) else {
        return Ok(Answer::default());
    };
    // A subagent's commands see an id of their own.
    if let Some(child) = message.subagent() {
        session.parent = Some(std::mem::replace(&mut session.current.id, child));
    }
    let transcript = Transcript {
        path: message.transcript_path.clone(),
        tail: OnceCell::new(),
    };
    let Some(event) = event(&message, &transcript, input) else {
        return Ok(Answer::default());
    };
    session.call_history = Some(Box::new(transcript));
    Ok(message.answer(super::reply_to(state, session, event)))
}

fn event(message: &HookInput, transcript: &Transcript, input: &[u8]) -> Option<Event> {
    if let Some(notice) = message.notice() {
        return Some(Event::Notice(notice));
    }
    let id = message.tool_use_id.as_deref().unwrap_or_default();
    // Codex runs a command whose hook answers "ask".
    let call = message.call(transcript.response_of(id), Control::Refuse)?;
    match message.hook_event_name.as_str() {
        "PreToolUse" => Some(Event::Before(call)),
        "PostToolUse" if message.is_shell() => {
            let outcome = transcript.exit_of(id).unwrap_or(Outcome::Detached);
            let report = CallReport {
                duration_ms: None,
                output: hook_json::tool_response(input),
            };
            Some(Event::After(call, outcome, report))
        }
        "PostToolUse" => Some(Event::After(
            call,
            Outcome::Succeeded,
            CallReport::default(),
        )),
        _ => None,
    }
}

struct Transcript {
    path: Option<String>,
    tail: OnceCell<String>,
}

impl Transcript {
    /// The entries that mention a call, the latest first.
    fn entries_about(&self, id: &str) -> impl Iterator<Item = Value> {
        let tail = self.tail.get_or_init(|| {
            let path = self.path.as_deref();
            let tail = path.and_then(|path| read_tail(path).or_log("read Codex's transcript"));
            tail.unwrap_or_default()
        });
        let quoted = format!("\"{id}\"");
        let lines = tail
            .lines()
            .rev()
            .filter(move |line| !id.is_empty() && line.contains(&quoted));
        lines.filter_map(|line| serde_json::from_str(line).ok())
    }

    /// The calls of one response were sampled from the same point in the history.
    fn response_of(&self, id: &str) -> Response {
        let mut entries = self.entries_about(id);
        let point = entries.find_map(|entry| {
            let point = entry["metadata"]["sampled_through_sequence"].as_u64()?;
            (entry["payload"]["call_id"] == id).then_some(point)
        });
        point.map_or(Response::Unknown, |point| Response::Id(point.to_string()))
    }

    fn exit_of(&self, id: &str) -> Option<Outcome> {
        let mut entries = self.entries_about(id);
        let completed = entries.find(|entry| entry["payload"]["item"]["id"] == id)?;
        let code = completed["payload"]["item"]["exit_code"].as_i64()?;
        // It is -1 for a command that Codex has killed.
        Some(u8::try_from(code).map_or(Outcome::Interrupted, |code| Outcome::Exited(code.into())))
    }
}

impl CallHistory for Transcript {
    fn outcome(&self, id: &str) -> Option<Outcome> {
        // The model's copy of the result is written after the hook that would have reported it.
        let mut entries = self.entries_about(id);
        let result = entries.find(|entry| {
            entry["payload"]["call_id"] == id && !entry["payload"]["output"].is_null()
        })?;
        if let Some(exit) = self.exit_of(id) {
            return Some(exit);
        }
        let text = result["payload"]["output"].to_string();
        if text.contains("Process running with session ID") {
            return Some(Outcome::Detached);
        }
        Some(Outcome::Refused)
    }
}

fn read_tail(path: &str) -> io::Result<String> {
    let mut file = File::open(path)?;
    let start = file.metadata()?.len().saturating_sub(TRANSCRIPT_TAIL);
    file.seek(SeekFrom::Start(start))?;
    let mut tail = Vec::new();
    file.take(TRANSCRIPT_TAIL).read_to_end(&mut tail)?;
    Ok(String::from_utf8_lossy(&tail).into_owned())
}
