//! Writes a connection's record, now or later.

use std::io::Write;
use std::path::Path;
use std::time::{Duration, Instant};

use super::{Anchor, Caller};
use crate::config::Settings;
use crate::context::text;
use crate::store::spool::{self, Entry};
use crate::store::{self, Status};
use crate::sys::process;

const WRITE_TIMEOUT: Duration = Duration::from_millis(30);
/// How many waiting records one connection writes besides its own.
const CATCH_UP: usize = 50;

/// How a connection ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// ssh's exit status. 255 is its word for a link that was lost or never made.
    Exited(i32),
    /// A signal ended ssh.
    Interrupted,
    /// ssh went on in the background.
    Detached,
}

pub struct Recorder {
    settings: Settings,
    caller: Caller,
    anchor: Option<Anchor>,
    entry: Entry,
    warning: Warning,
    started: Instant,
}

impl Recorder {
    pub fn new(
        settings: Settings,
        caller: Caller,
        anchor: Option<Anchor>,
        entry: Entry,
        warning: Warning,
    ) -> Self {
        let started = Instant::now();
        Self {
            settings,
            caller,
            anchor,
            entry,
            warning,
            started,
        }
    }

    pub fn begin(&mut self) {
        self.entry.record.process = Some(process::own_token());
        if let Some(anchor) = self.save() {
            let _ = anchor.store.catch_up(CATCH_UP);
        }
    }

    pub fn finish(mut self, outcome: Outcome) {
        let record = &mut self.entry.record;
        (record.status, record.exit) = match outcome {
            Outcome::Exited(255) => (Status::CutOff, Some(255)),
            Outcome::Exited(code) => (Status::of_exit(code), Some(code)),
            Outcome::Interrupted => (Status::CutOff, None),
            Outcome::Detached => (Status::Detached, None),
        };
        record.duration_ms = self.started.elapsed().as_millis().try_into().ok();
        record.process = None;
        if !self
            .anchor
            .as_ref()
            .is_some_and(|anchor| anchor.store.is_current())
        {
            self.anchor = None;
            self.anchor = Anchor::open(&self.settings, &self.caller, WRITE_TIMEOUT).ok();
        }
        self.save();
    }

    /// Returns the anchor if it took the record.
    fn save(&mut self) -> Option<&Anchor> {
        if let Some(anchor) = &self.anchor {
            anchor.store.set_timeout(WRITE_TIMEOUT);
            match anchor.store.save_entry(&self.entry) {
                Ok(()) => return Some(anchor),
                Err(error) => self.warning.about_store(&error, &self.settings.store),
            }
        }
        if let Err(error) = spool::keep(&self.settings.store, &self.entry) {
            self.warning.say(&error.to_string());
        }
        None
    }
}

/// The one line that a connection may say.
pub struct Warning {
    spent: bool,
}

impl Warning {
    pub fn new(silent: bool) -> Self {
        Self { spent: silent }
    }

    pub fn say(&mut self, message: &str) {
        if !std::mem::replace(&mut self.spent, true) {
            let line = format!("hermes-ssh: {}\n", text::line(message, 500));
            let _ = std::io::stderr().write_all(line.as_bytes());
        }
    }

    /// A lock needs no word: it passes, and the record waits.
    pub fn about_store(&mut self, error: &anyhow::Error, path: &Path) {
        if !store::is_busy(error) {
            self.say(&store::explain(error, path).unwrap_or_else(|| format!("{error:#}")));
        }
    }
}
