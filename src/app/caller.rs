//! Who is asking. A front end makes this once, and nothing below it looks for a session
//! in the environment.

use super::{Current, Source};
use crate::context::{SessionId, wire};
use crate::ssh::resolve::CLAIMED_VARIABLE;
use crate::sys::{self, streams::Streams};

/// The variables in which agents name their session, and the agents, in order of rank.
const AGENTS: [(&str, &str); 3] = [
    ("HERMES_SESSION_ID", "hermes"),
    ("CLAUDE_CODE_SESSION_ID", "claude-code"),
    ("CODEX_THREAD_ID", "codex"),
];

/// A shell in one of these outlives the login whose variables it has.
const MULTIPLEXERS: [&str; 3] = ["TMUX", "STY", "ZELLIJ"];

#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The session that the environment names, which needs no store.
    pub session: Option<Current>,
    pub streams: Streams,
    /// The caller is an agent whose hooks are set up, and they tell it the context.
    pub has_hooks: bool,
    /// No header is to be shown.
    pub quiet: bool,
    /// hermes-ssh is turned off, or another of our processes has this connection.
    pub wants_plain_ssh: bool,
}

impl Caller {
    /// `variable` looks one of the caller's variables up.
    pub fn new(variable: fn(&str) -> Option<String>, streams: Streams) -> Self {
        let is_on = |name| variable(name).is_some_and(|value| sys::is_on(&value));
        Self {
            session: agent_session(variable).or_else(|| arrived_session(variable)),
            streams,
            has_hooks: false,
            quiet: is_on("HERMES_SSH_QUIET"),
            wants_plain_ssh: is_on("HERMES_SSH_DISABLE") || variable(CLAIMED_VARIABLE).is_some(),
        }
    }
}

fn agent_session(variable: fn(&str) -> Option<String>) -> Option<Current> {
    AGENTS.iter().find_map(|(name, agent)| {
        let id = SessionId::non_empty(&variable(name)?)?;
        let source = Source::Agent(agent);
        Some(Current { id, source })
    })
}

fn arrived_session(variable: fn(&str) -> Option<String>) -> Option<Current> {
    if MULTIPLEXERS.iter().any(|name| variable(name).is_some()) {
        return None;
    }
    let arrival = wire::arrival(variable)?;
    Some(Current {
        id: arrival.context.session.clone(),
        source: Source::Arrived(arrival.into()),
    })
}
