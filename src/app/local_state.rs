//! What a plan needs from this machine, whichever host it is for.

use std::time::Duration;

use anyhow::Result;

use super::{Anchor, Caller, Current};
use crate::config::{Paths, Settings};
use crate::context::Context;
use crate::sys::debug::OrLog;

/// How long a locked store is waited for before the connection. With the
/// recorder's waits, it stays under 250 ms.
const READ_TIMEOUT: Duration = Duration::from_millis(110);

/// It can be loaded while `ssh -G` runs.
pub struct LocalState {
    pub(super) caller: Caller,
    /// `None` without a home folder.
    pub(super) settings: Option<Settings>,
    /// Why `settings` are not the ones in the files.
    pub(super) settings_error: Option<anyhow::Error>,
    /// `None` if reading it would have meant a wait, or a new store: the
    /// connection may turn out to need neither.
    pub(super) session: Option<OpenSession>,
}

pub struct OpenSession {
    pub anchor: Anchor,
    pub current: Current,
    pub context: Context,
}

impl LocalState {
    pub fn load(caller: Caller) -> Self {
        let mut state = Self {
            caller,
            settings: None,
            settings_error: None,
            session: None,
        };
        let Some(paths) = Paths::find().or_log("find the settings") else {
            return state;
        };
        let settings = Settings::load(&paths).unwrap_or_else(|error| {
            state.settings_error = Some(error);
            Settings::last_valid(&paths)
        });
        if settings.store.exists() {
            let opened = OpenSession::within(&settings, &state.caller, Duration::ZERO);
            state.session = opened.or_log("read the store at once");
        }
        if let Some(session) = &state.session {
            session.anchor.store.set_timeout(READ_TIMEOUT);
        }
        state.settings = Some(settings);
        state
    }
}

impl OpenSession {
    pub fn open(settings: &Settings, caller: &Caller) -> Result<Self> {
        Self::within(settings, caller, READ_TIMEOUT)
    }

    fn within(settings: &Settings, caller: &Caller, timeout: Duration) -> Result<Self> {
        let anchor = Anchor::open(settings, caller, timeout)?;
        let current = anchor.current()?;
        let context = anchor.context(&current)?;
        Ok(Self {
            anchor,
            current,
            context,
        })
    }
}
