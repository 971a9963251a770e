//! The JSON of Claude Code's hooks, which Codex's follow.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom, Write};

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::event::{Action, Event, Kind, ToolUse, strings};
use super::{Agent, respond};
use crate::app::{Caller, Current, Source};
use crate::config::{Paths, Settings};
use crate::context::SessionId;
use crate::store::Status;
use crate::sys;

/// How much of the end of Codex's transcript is searched for an exit status.
const TRANSCRIPT_TAIL: u64 = 256 << 10;

/// `tool_response` is left out, so that it is passed over unread.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    hook_event_name: String,
    session_id: String,
    /// Set within a subagent.
    agent_id: Option<String>,
    transcript_path: Option<String>,
    cwd: Option<String>,
    prompt: Option<String>,
    tool_name: String,
    tool_input: Value,
    tool_use_id: Option<String>,
    error: Value,
    is_interrupt: Option<bool>,
    duration_ms: Option<f64>,
}

pub fn answer(agent: Agent, input: &[u8]) -> Result<Option<Value>> {
    let message: Message = serde_json::from_slice(input).context("could not read the event")?;
    let Some(event) = message.event(agent) else {
        return Ok(None);
    };
    let settings = Settings::load(&Paths::find()?)?;
    if !settings.enabled {
        return Ok(None);
    }
    // Before the store is opened: ssh can carry the session's id without it.
    if agent == Agent::ClaudeCode && matches!(event.kind, Kind::Start) {
        let _ = pass_environment_on(&settings.paths);
    }
    Ok(respond::to(&event, &settings)?.map(|header| {
        let output = json!({"hookEventName": message.hook_event_name, "additionalContext": header});
        json!({"hookSpecificOutput": output})
    }))
}

/// Claude Code runs this file's lines before each command.
fn pass_environment_on(paths: &Paths) -> Option<()> {
    let script = std::fs::read(Agent::ClaudeCode.support_folder(paths).join("env.sh")).ok()?;
    let path = sys::env_os("CLAUDE_ENV_FILE")?;
    let mut file = sys::files::open_to_append(path.as_ref()).ok()?;
    file.write_all(&[b"\n", &script[..]].concat()).ok()
}

impl Message {
    fn event(&self, agent: Agent) -> Option<Event> {
        let root = SessionId::non_empty(&self.session_id)?;
        let subagent = self.agent_id.as_deref().and_then(SessionId::non_empty);
        // A subagent's commands see an id of their own in Codex, and the parent's in Claude Code.
        let has_reader = subagent.is_none() || agent == Agent::Codex;
        let (id, parent) = match subagent.filter(|_| agent == Agent::Codex) {
            Some(child) => (child, Some(root)),
            // One agent may have started the other.
            None => {
                let outer = Caller::new(sys::env, Default::default()).session.filter(
                    |outer| matches!(outer.source, Source::Agent(name) if name != agent.name()),
                );
                (root, outer.map(|outer| outer.id))
            }
        };
        let kind = match self.hook_event_name.as_str() {
            "SessionStart" => Kind::Start,
            "SubagentStart" if has_reader => Kind::Start,
            "SubagentStart" if self.agent_id.is_some() => Kind::Show,
            "UserPromptSubmit" if self.agent_id.is_some() && has_reader => {
                Kind::Delegated(self.prompt.clone()?)
            }
            "UserPromptSubmit" => Kind::Prompt(self.prompt.clone()?),
            "PreToolUse" if self.tool_name == "Bash" => Kind::Command(self.input("command").pop()?),
            "PostToolUse" | "PostToolUseFailure" if !self.tool_name.is_empty() => {
                Kind::Used(self.tool_use(agent))
            }
            _ => return None,
        };
        let source = Source::Agent(agent.name());
        Some(Event {
            current: Current { id, source },
            parent,
            backend: None,
            has_reader,
            kind,
        })
    }

    fn input(&self, key: &str) -> Vec<String> {
        strings(&self.tool_input[key])
    }

    fn tool_use(&self, agent: Agent) -> ToolUse {
        let action = match self.tool_name.as_str() {
            "Bash" => Action::Shell(self.input("command").concat()),
            "apply_patch" => Action::of_patch(&self.input("command").concat()),
            "Read" | "Write" | "Edit" | "MultiEdit" => Action::Files(self.input("file_path")),
            "NotebookEdit" => Action::Files(self.input("notebook_path")),
            "WebFetch" => Action::Pages {
                urls: self.input("url"),
                title: None,
            },
            _ => Action::Other,
        };
        let is_shell = matches!(action, Action::Shell(_));
        let (status, exit) = match self.hook_event_name.as_str() {
            _ if self.is_interrupt == Some(true) => (Status::CutOff, None),
            "PostToolUseFailure" => (Status::Failed, self.exit_in_error().filter(|_| is_shell)),
            _ if !is_shell => (Status::Ok, None),
            _ if self.tool_input["run_in_background"] == true => (Status::Detached, None),
            _ if agent == Agent::ClaudeCode => (Status::Ok, Some(0)),
            _ => (self.exit_in_transcript()).map_or((Status::Detached, None), |code| {
                (Status::of_exit(code), Some(code))
            }),
        };
        ToolUse {
            tool: self.tool_name.clone(),
            cwd: self.cwd.clone().filter(|_| is_shell),
            action,
            status,
            exit,
            duration_ms: self.duration_ms.map(|ms| ms as i64),
        }
    }

    fn exit_in_error(&self) -> Option<i32> {
        let line = self.error.as_str()?.lines().next()?;
        line.strip_prefix("Exit code ")?.parse().ok()
    }

    /// Codex tells its hooks no exit status.
    fn exit_in_transcript(&self) -> Option<i32> {
        let id = self.tool_use_id.as_deref()?;
        let mut file = File::open(self.transcript_path.as_ref()?).ok()?;
        let start = file.metadata().ok()?.len().saturating_sub(TRANSCRIPT_TAIL);
        file.seek(SeekFrom::Start(start)).ok()?;
        let mut tail = Vec::new();
        file.take(TRANSCRIPT_TAIL).read_to_end(&mut tail).ok()?;
        let tail = String::from_utf8_lossy(&tail);
        let mut about_it = tail.lines().rev().filter(|line| line.contains(id));
        about_it.find_map(|line| {
            let entry: Value = serde_json::from_str(line).ok()?;
            let item = Some(&entry["payload"]["item"]).filter(|item| item["id"] == id)?;
            item["exit_code"].as_i64()?.try_into().ok()
        })
    }
}
