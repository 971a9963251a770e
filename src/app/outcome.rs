//! How a connection or a tool call ended.

use crate::store::{Record, Status};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Exited(i32),
    /// A signal ended it.
    Interrupted,
    /// It went on in the background.
    Detached,
}

impl Outcome {
    pub(super) fn end(self, record: &mut Record, duration_ms: Option<i64>) {
        (record.status, record.exit) = match self {
            // ssh's word for a link that was lost or never made.
            Self::Exited(255) if record.address.is_some() => (Status::CutOff, Some(255)),
            Self::Exited(code) => (Status::of_exit(code), Some(code)),
            Self::Interrupted => (Status::CutOff, None),
            Self::Detached => (Status::Detached, None),
        };
        record.duration_ms = duration_ms;
        record.process = None;
    }
}
