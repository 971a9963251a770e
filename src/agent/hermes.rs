//! The JSON that the Hermes plugin sends and gets back.

use anyhow::{Context, Result};
use serde::Deserialize;
use serde_json::{Value, json};

use super::event::{Action, Backend, Event, Kind, ToolUse, strings};
use super::{Agent, respond};
use crate::app::{Current, Source};
use crate::config::{Paths, Settings};
use crate::context::SessionId;
use crate::store::Status;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Message {
    event: String,
    session: Option<String>,
    parent: Option<String>,
    /// The user's message, a subagent's goal or a command.
    text: Option<String>,
    /// The plugin cannot pass a header on this time.
    unread: bool,
    terminal: Terminal,
    tool: String,
    args: Value,
    result: Outcome,
    cwd: Option<String>,
    duration_ms: Option<i64>,
}

/// Hermes's `terminal` settings.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Terminal {
    backend: String,
    ssh_host: String,
    ssh_user: String,
    ssh_port: String,
}

/// The little of a tool's result that is read.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Outcome {
    exit_code: Value,
    success: Value,
    error: Value,
    staged: Value,
    title: Value,
}

pub fn answer(input: &[u8]) -> Result<Option<Value>> {
    let message: Message = serde_json::from_slice(input).context("could not read the event")?;
    let Some(event) = message.into_event() else {
        return Ok(None);
    };
    let settings = Settings::load(&Paths::find()?)?;
    if !settings.enabled {
        return Ok(Some(json!({"enabled": false})));
    }
    let header = respond::to(&event, &settings)?;
    Ok(header.map(|header| json!({"context": header})))
}

impl Message {
    fn into_event(mut self) -> Option<Event> {
        let text = self.text.take().unwrap_or_default();
        Some(Event {
            current: Current {
                id: SessionId::non_empty(self.session.as_deref()?)?,
                source: Source::Agent(Agent::Hermes.name()),
            },
            parent: self.parent.as_deref().and_then(SessionId::non_empty),
            backend: self.terminal.backend(),
            has_reader: !self.unread,
            kind: match self.event.as_str() {
                "subagent" => Kind::Delegated(text),
                "prompt" => Kind::Prompt(text),
                "command" => Kind::Command(text),
                "tool" if !self.tool.is_empty() => Kind::Used(self.into_tool_use()),
                "show" => Kind::Show,
                _ => return None,
            },
        })
    }

    fn into_tool_use(self) -> ToolUse {
        let Outcome { success, error, .. } = &self.result;
        let failed =
            *success == false || *error == true || error.as_str().is_some_and(|e| !e.is_empty());
        // Hermes gives -1 for a command that it refused to run.
        let exit = self
            .result
            .exit_code
            .as_i64()
            .and_then(|code| u8::try_from(code).ok());
        let (status, exit) = match exit.map(i32::from) {
            _ if !failed && self.args["background"] == true => (Status::Detached, None),
            Some(code) => (Status::of_exit(code), Some(code)),
            None if failed || self.result.exit_code.is_i64() => (Status::Failed, None),
            None if self.result.staged == true => (Status::Detached, None),
            None => (Status::Ok, None),
        };
        ToolUse {
            action: self.action(),
            cwd: self.cwd.or_else(|| strings(&self.args["workdir"]).pop()),
            tool: self.tool,
            status,
            exit,
            duration_ms: self.duration_ms,
        }
    }

    fn action(&self) -> Action {
        let args = &self.args;
        let text = |key: &str| args[key].as_str().unwrap_or_default();
        match self.tool.as_str() {
            "terminal" => Action::Shell(text("command").to_owned()),
            "patch" if text("mode") == "patch" => Action::of_patch(text("patch")),
            "read_file" | "write_file" | "patch" => Action::Files(strings(&args["path"])),
            "browser_navigate" | "web_extract" => Action::Pages {
                urls: [strings(&args["url"]), strings(&args["urls"])].concat(),
                title: strings(&self.result.title).pop(),
            },
            "memory" => {
                let batch = args["operations"]
                    .as_array()
                    .filter(|batch| !batch.is_empty());
                let changes = batch.map_or(std::slice::from_ref(args), Vec::as_slice);
                Action::Memory(changes.iter().map(memory_change).collect())
            }
            _ => Action::Other,
        }
    }
}

fn memory_change(change: &Value) -> String {
    let text = |key: &str| change[key].as_str().unwrap_or_default();
    let entry = if text("action") == "remove" {
        "old_text"
    } else {
        "content"
    };
    format!("{} {}", text("action"), text(entry))
}

impl Terminal {
    fn backend(&self) -> Option<Backend> {
        let option =
            |flag: &str, value: &str| (!value.is_empty()).then(|| format!("{flag}{value}"));
        match self.backend.as_str() {
            "" | "local" => None,
            "ssh" if !self.ssh_host.is_empty() => Some(Backend {
                host: self.ssh_host.clone(),
                // Hermes leaves port 22 to ssh's own configuration.
                ssh: (option("-p", &self.ssh_port)
                    .filter(|port| port != "-p22")
                    .into_iter())
                .chain(option("-l", &self.ssh_user))
                .chain(["--".into(), self.ssh_host.clone()])
                .collect(),
            }),
            container => Some(Backend {
                host: container.to_owned(),
                ssh: Vec::new(),
            }),
        }
    }
}
