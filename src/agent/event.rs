//! What an agent tells us, whichever agent it is.

use crate::app::Current;
use crate::context::SessionId;
use crate::store::Status;

pub struct Event {
    pub current: Current,
    /// The session that started this one, when the agent says so.
    pub parent: Option<SessionId>,
    /// Where the agent's commands run, if not on this machine.
    pub backend: Option<Backend>,
    /// Whether a header given now would reach the session's model.
    pub has_reader: bool,
    pub kind: Kind,
}

pub enum Kind {
    /// The model's context is new: a start, a resumption or a compaction.
    Start,
    /// A subagent is given its goal.
    Delegated(String),
    /// A user's message.
    Prompt(String),
    /// A shell command is about to run.
    Command(String),
    /// A tool has run.
    Used(ToolUse),
    /// A person asks for the header.
    Show,
}

pub struct Backend {
    pub host: String,
    /// The arguments with which ssh reaches it. A container has none.
    pub ssh: Vec<String>,
}

pub struct ToolUse {
    pub tool: String,
    pub action: Action,
    pub cwd: Option<String>,
    pub status: Status,
    pub exit: Option<i32>,
    pub duration_ms: Option<i64>,
}

/// What a tool was used on. Never contents or output.
pub enum Action {
    Shell(String),
    Files(Vec<String>),
    Pages {
        urls: Vec<String>,
        title: Option<String>,
    },
    /// Changes to the agent's memory, each like `add TEXT`.
    Memory(Vec<String>),
    Other,
}

impl Action {
    /// The files that a patch in the `*** Begin Patch` format names.
    pub fn of_patch(patch: &str) -> Self {
        const HEADS: [&str; 5] = [
            "Update File",
            "Add File",
            "Delete File",
            "Move File",
            "Move to",
        ];
        let named = patch.lines().filter_map(|line| {
            let (head, path) = line.strip_prefix("***")?.split_once(':')?;
            HEADS.contains(&head.trim()).then(|| path.trim().to_owned())
        });
        Self::Files(named.collect())
    }
}

/// A JSON string, or every string of a JSON list.
pub fn strings(value: &serde_json::Value) -> Vec<String> {
    let items = value
        .as_array()
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    items
        .iter()
        .filter_map(|item| Some(item.as_str()?.to_owned()))
        .collect()
}
