//! The calls whose end is not known yet. An agent may refuse a call after our hook has
//! seen it, or leave it running, and report neither.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::annotations::Replaced;
use super::drafts::Drafts;
use super::{AgentSession, CallReport, Hook, ToolCall};
use crate::app::record::stored_form;
use crate::app::{Anchor, Outcome};
use crate::context::{Masked, SessionId};
use crate::store;

const PREFIX: &str = "call ";
/// The time between a command's end and our hearing of it.
const SLACK: SignedDuration = SignedDuration::from_secs(5);
/// Taken as a command's length when neither its start nor its length is known.
const LONGEST_COMMAND: SignedDuration = SignedDuration::from_hours(1);
/// For how long the wrapper's records of a background command are looked for.
const BACKGROUND: SignedDuration = SignedDuration::from_mins(10);
const FORGOTTEN: SignedDuration = SignedDuration::from_hours(24);

#[derive(Serialize, Deserialize)]
pub struct PendingCall {
    id: Option<String>,
    subagent: Option<SessionId>,
    pub started: Timestamp,
    /// The wrapper's records from this time on may be this call's.
    pub earliest_connection: Timestamp,
    pub drafts: Drafts,
    pub replaced: Vec<Replaced>,
    /// The keys of the machines where it changes sshd, the firewall or the network.
    pub way_in: Vec<String>,
    /// The agent has said how it ended, or that it went to the background.
    pub is_reported: bool,
    /// The outcome that its records have, once nothing more is to be added to them.
    pub settled: Option<Outcome>,
}

pub fn key(session: &AgentSession, call: &ToolCall) -> String {
    let subagent = session.subagent.as_deref().unwrap_or_default();
    let id = call.id.as_deref().map(SessionId::new);
    let name = id.map_or_else(|| call.digest(), |id| id.to_string());
    format!("{PREFIX}{subagent} {name}")
}

impl PendingCall {
    pub fn new(session: &AgentSession, call: &ToolCall, drafts: Drafts) -> Self {
        let now = store::now();
        Self {
            id: call.id.clone(),
            subagent: session.subagent.clone(),
            started: now,
            earliest_connection: now,
            drafts,
            replaced: Vec::new(),
            way_in: Vec::new(),
            is_reported: false,
            settled: None,
        }
    }

    /// For a call that we hear of only when it has run, for `length` if that is known.
    pub fn start_was_missed(&mut self, length: Option<SignedDuration>) {
        let now = self.started;
        self.started = now.checked_sub(length.unwrap_or_default()).unwrap_or(now);
        let mut reach = length.unwrap_or(LONGEST_COMMAND).saturating_add(SLACK);
        if self.drafts.connections.is_empty() {
            reach = length.unwrap_or_default();
        }
        self.earliest_connection = now.checked_sub(reach).unwrap_or(now);
    }
}

impl Anchor {
    /// `command` as the agent wrote it, if the shell has since put a secret into it.
    /// Masking would not know that secret without the variable's name.
    pub(in crate::app) fn as_written(
        &self,
        session: &SessionId,
        alias: &str,
        command: &str,
    ) -> Result<Option<Masked>> {
        let calls = self.store.agent_states::<PendingCall>(session, PREFIX)?;
        let open = calls.into_iter().filter(|(_, call)| call.settled.is_none());
        let mut drafts: Vec<_> = open.flat_map(|(_, call)| call.drafts.connections).collect();
        drafts.retain(|draft| !draft.has_host || draft.record.host.eq_ignore_ascii_case(alias));
        let stored = stored_form(command);
        if drafts.iter().any(|draft| draft.command == stored) {
            return Ok(None);
        }
        drafts.retain(|draft| draft.hides_secret);
        let mut written = drafts.into_iter().filter_map(|draft| draft.command);
        Ok(written.find(|written| {
            let literal_start = written.split(['$', '`', '…', '*']).next();
            command.starts_with(literal_start.unwrap_or_default())
        }))
    }
}

impl Hook<'_> {
    /// Deals with the calls that were not reported, as far as their ends are known.
    /// `all_ended` says that any call of this model that could be reported has been.
    pub(super) fn settle_pending_calls(&self, all_ended: bool) -> Result<()> {
        let (store, id) = (&self.anchor.store, &self.session.current.id);
        for (key, mut call) in store.agent_states::<PendingCall>(id, PREFIX)? {
            let age = store::now().duration_since(call.started).abs();
            if age > FORGOTTEN || (call.is_reported && age > BACKGROUND) {
                store.remove_agent_state(id, &key)?;
                continue;
            }
            match self.unreported_outcome(&call, all_ended) {
                // The agent's own rules stopped it, and it leaves no trace.
                Some(Outcome::Refused) => {
                    self.undo_annotations(&call.replaced)?;
                    store.remove_agent_state(id, &key)?;
                }
                Some(outcome) if call.settled != Some(outcome) => {
                    self.settle(&key, &mut call, outcome, &CallReport::default())?;
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn unreported_outcome(&self, call: &PendingCall, all_ended: bool) -> Option<Outcome> {
        if call.is_reported {
            return Some(Outcome::Detached);
        }
        // Without an id, a call may come from something that never reports ends.
        let id = call.id.as_ref()?;
        if call.subagent != self.session.subagent {
            return None;
        }
        match &self.session.call_history {
            Some(history) => history.outcome(id),
            None if all_ended && !self.has_connected(call) => Some(Outcome::Refused),
            // The user broke it off, and the agent said nothing.
            None if all_ended => Some(Outcome::Interrupted),
            None => None,
        }
    }
}
