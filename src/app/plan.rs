//! The pair that every front end calls: [`before`] the work, and [`after`] it.

use super::connection::{self, Delivery};
use super::recorder::Recorder;
use super::{LocalState, Outcome};
use crate::context::{SessionId, wire};
use crate::ssh::resolve::Resolved;

pub enum Request<'a> {
    Connection(&'a Resolved),
    /// The same connection, under a name that the remote hook does not count as a visit.
    Probe(&'a Resolved),
}

#[derive(Default)]
pub struct Plan {
    /// The context that a connection carries.
    pub delivery: Delivery,
    pub(super) recorder: Option<Recorder>,
}

/// Works out what is to happen. It cannot fail: what is not known is left out of the plan.
pub fn before(state: LocalState, request: Request) -> Plan {
    match request {
        Request::Connection(resolved) => connection::plan(state, resolved, None),
        Request::Probe(resolved) => {
            connection::plan(state, resolved, Some(SessionId::new(wire::PROBE_SESSION)))
        }
    }
}

/// Records how the work ended.
pub fn after(plan: Plan, outcome: Outcome) {
    if let Some(recorder) = plan.recorder {
        recorder.finish(outcome);
    }
}

impl Plan {
    pub fn is_recorded(&self) -> bool {
        self.recorder.is_some()
    }

    /// Records that the work has started.
    pub fn begin(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.begin();
        }
    }
}
