//! The pair that the wrapper, the ProxyCommand and the agents' hooks all call:
//! [`before`] the work, and [`after`] it.

use super::connection::{self, Delivery};
use super::hooks::{self, AgentSession, CallReport, FinishedCall, Reply, ToolCall};
use super::recorder::Recorder;
use super::{LocalState, Outcome};
use crate::context::{SessionId, wire};
use crate::ssh::resolve::Resolved;

pub enum Request<'a> {
    Connection(&'a Resolved),
    /// The same connection, under a name that the remote hook does not count as a visit.
    Probe(&'a Resolved),
    Call(&'a AgentSession, &'a ToolCall),
}

#[derive(Default)]
pub struct Plan {
    /// The context that a connection carries.
    pub delivery: Delivery,
    /// The verdict on an agent's call, and what its model is told. A connection is never refused.
    pub reply: Reply,
    pub(super) recording: Option<Recording>,
}

pub(super) enum Recording {
    Connection(Box<Recorder>),
    Call(Box<FinishedCall>),
}

/// Works out what is to happen. It cannot fail: what is not known is left out of the plan.
pub fn before(state: LocalState, request: Request) -> Plan {
    let plan = match request {
        Request::Connection(resolved) => connection::plan(state, resolved, None),
        Request::Probe(resolved) => {
            connection::plan(state, resolved, Some(SessionId::new(wire::PROBE_SESSION)))
        }
        Request::Call(session, call) => Plan {
            reply: hooks::before(&state, session, call),
            ..Plan::default()
        },
    };
    log::debug!("the plan is made");
    plan
}

/// Records how the work ended, and returns what an agent's model is told about that.
pub fn after(plan: Plan, outcome: Outcome) -> Reply {
    let reply = match plan.recording {
        Some(Recording::Connection(recorder)) => {
            recorder.finish(outcome);
            Reply::default()
        }
        Some(Recording::Call(call)) => call.record(outcome),
        None => return Reply::default(),
    };
    log::debug!("the outcome is recorded: {outcome:?}");
    reply
}

impl Plan {
    /// An agent tells of a call's end in another process than the one that planned it.
    /// What that one left in the store is picked up by [`after`].
    pub fn of_finished_call(
        state: LocalState,
        session: AgentSession,
        call: ToolCall,
        report: CallReport,
    ) -> Self {
        let call = FinishedCall {
            state,
            session,
            call,
            report,
        };
        Self {
            recording: Some(Recording::Call(call.into())),
            ..Self::default()
        }
    }

    pub fn is_recorded(&self) -> bool {
        self.recording.is_some()
    }

    /// Records that a connection has started.
    pub fn begin(&mut self) {
        if let Some(Recording::Connection(recorder)) = &mut self.recording {
            recorder.begin();
        }
    }
}
