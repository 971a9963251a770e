//! The agents' hooks. A file for each agent turns its JSON into an [`Event`], and a
//! [`Reply`] back into its JSON. Nothing else knows one agent from another.

mod claude_code;
mod codex;
mod hermes;
mod hook_json;
mod tool_input;

use anyhow::Result;
use serde_json::Value;

use crate::app::hooks::{self, AgentSession, Event, Reply};
use crate::app::{self, Caller, LocalState, Plan, Request};
use crate::config::Agent;

/// What a call of the hook prints.
#[derive(Default)]
pub struct Answer {
    pub json: Option<Value>,
    /// For stderr.
    pub problem: Option<anyhow::Error>,
}

/// Acts on one call of the hook.
pub fn answer(agent: Agent, caller: Caller, input: &[u8]) -> Result<Answer> {
    let state = LocalState::without_session(caller);
    match agent {
        Agent::Hermes => hermes::answer(state, input),
        Agent::ClaudeCode => claude_code::answer(state, input),
        Agent::Codex => codex::answer(state, input),
    }
}

fn reply_to(mut state: LocalState, session: AgentSession, event: Event) -> Reply {
    log::debug!(
        "session {} of {}",
        session.current.id,
        session.current.source.name()
    );
    // A `guard` that is written down applies even then.
    if !state.hooks_are_enabled() && !matches!(event, Event::Before(_)) {
        log::debug!("plugins.yaml turns the hooks off");
        return Reply::default();
    }
    let settings_error = state.take_settings_error();
    let mut reply = match event {
        Event::Notice(notice) => hooks::notify(&state, &session, &notice),
        Event::Before(call) => app::before(state, Request::Call(&session, &call)).reply,
        Event::After(call, outcome, report) => app::after(
            Plan::of_finished_call(state, session, call, report),
            outcome,
        ),
    };
    reply.problem = reply.problem.or(settings_error);
    reply
}
