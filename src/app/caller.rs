//! Who is asking. A front end makes this once, and nothing below it looks for a session
//! in the environment.

use super::{Current, Source};
use crate::config::Agent;
use crate::context::{SessionId, wire};
use crate::ssh::resolve::CLAIMED_VARIABLE;
use crate::sys::{self, ancestry, streams::Streams};

/// A shell in one of these outlives the login whose variables it has.
const MULTIPLEXERS: [&str; 3] = ["TMUX", "STY", "ZELLIJ"];

#[derive(Clone, Debug, Default)]
pub struct Caller {
    /// The session that the environment names, which needs no store.
    pub session: Option<Current>,
    /// It runs in a multiplexer that an agent started, and that any other may be using now.
    pub in_agents_multiplexer: bool,
    /// It runs in any multiplexer, whose windows do not get their starters' variables.
    pub in_multiplexer: bool,
    pub streams: Streams,
    /// The caller is an agent whose hooks tell it the context. Only the store knows that.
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
        let (own, inherited) = agent_sessions(variable);
        Self {
            session: own.or_else(|| arrived_session(variable)),
            in_agents_multiplexer: inherited,
            in_multiplexer: is_in_multiplexer(variable),
            streams,
            has_hooks: false,
            quiet: is_on("HERMES_SSH_QUIET"),
            wants_plain_ssh: is_on("HERMES_SSH_DISABLE") || variable(CLAIMED_VARIABLE).is_some(),
        }
    }

    /// The agent that names the session, if one does.
    pub fn agent(&self) -> Option<&'static str> {
        match self.session.as_ref()?.source {
            Source::Agent(agent) => Some(agent),
            _ => None,
        }
    }
}

/// The session that an agent names, and whether one was passed over because it is only
/// the multiplexer's: a server keeps the variables of whoever started it, for all its windows.
fn agent_sessions(variable: fn(&str) -> Option<String>) -> (Option<Current>, bool) {
    let mut has_inherited = false;
    for agent in Agent::ALL {
        let name = agent.session_variable();
        let Some(value) = variable(name) else {
            continue;
        };
        let mut servers = multiplexer_servers(variable).into_iter();
        if servers.any(|pid| ancestry::initial_variable(pid, name).as_ref() == Some(&value)) {
            log::debug!("{name} is passed over: the multiplexer's server started with it");
            has_inherited = true;
        } else if let Some(id) = SessionId::non_empty(&value) {
            let source = Source::Agent(agent.name());
            return (Some(Current { id, source }), has_inherited);
        }
    }
    (None, has_inherited)
}

fn is_in_multiplexer(variable: fn(&str) -> Option<String>) -> bool {
    MULTIPLEXERS.iter().any(|name| variable(name).is_some())
}

fn multiplexer_servers(variable: fn(&str) -> Option<String>) -> Vec<u32> {
    // TMUX is `SOCKET,PID,SESSION`, and STY is `PID.NAME`.
    let tmux = variable("TMUX").and_then(|value| value.rsplit(',').nth(1)?.parse().ok());
    let screen = variable("STY").and_then(|value| value.split('.').next()?.parse().ok());
    let mut servers: Vec<u32> = tmux.into_iter().chain(screen).collect();
    if variable("ZELLIJ").is_some() {
        servers.extend(ancestry::ancestors());
    }
    // In a sandbox's PID namespace, the id may be another process's.
    servers.retain(|pid| {
        let name = ancestry::name(*pid).unwrap_or_default().to_lowercase();
        ["tmux", "screen", "zellij"]
            .iter()
            .any(|known| name.starts_with(known))
    });
    servers
}

fn arrived_session(variable: fn(&str) -> Option<String>) -> Option<Current> {
    if is_in_multiplexer(variable) {
        return None;
    }
    let arrival = wire::arrival(variable)?;
    Some(Current {
        id: arrival.context.session.clone(),
        source: Source::Arrived(arrival.into()),
    })
}
