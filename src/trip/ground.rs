//! What a trip needs from this machine, whichever host it goes to.

use std::time::Duration;

use anyhow::Result;

use crate::anchor::{Anchor, Current};
use crate::config::{Paths, Settings};
use crate::context::Context;

/// How long a locked store is waited for before the connection. With the
/// recorder's waits, it stays under 250 ms.
const READ_PATIENCE: Duration = Duration::from_millis(110);

/// It can be gathered while `ssh -G` runs.
pub struct Ground {
    pub paths: Paths,
    pub settings: Result<Settings>,
    /// `None` if reading it would have meant a wait, or a new store: the
    /// connection may turn out to need neither.
    pub session: Option<OpenSession>,
}

pub struct OpenSession {
    pub anchor: Anchor,
    pub current: Current,
    pub context: Context,
}

impl Ground {
    /// `None` without a home folder.
    pub fn gather() -> Option<Self> {
        let paths = Paths::find().ok()?;
        let settings = Settings::load(&paths);
        let existing = settings.as_ref().ok().filter(|found| found.store.exists());
        let session = existing.and_then(|found| OpenSession::within(found, Duration::ZERO).ok());
        if let Some(session) = &session {
            session.anchor.store.set_patience(READ_PATIENCE);
        }
        Some(Self {
            paths,
            settings,
            session,
        })
    }
}

impl OpenSession {
    pub fn open(settings: &Settings) -> Result<Self> {
        Self::within(settings, READ_PATIENCE)
    }

    fn within(settings: &Settings, patience: Duration) -> Result<Self> {
        let anchor = Anchor::open(settings, patience)?;
        let current = anchor.current()?;
        let context = anchor.context(&current)?;
        Ok(Self {
            anchor,
            current,
            context,
        })
    }
}
