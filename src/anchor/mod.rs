//! The store seen as sessions: which one is current, and what is known of it.

mod change;
mod current;
mod gather;
mod host;
pub mod journey;
mod memory;
mod refresh;

use std::cell::OnceCell;
use std::time::Duration;

use anyhow::{Result, anyhow};

use crate::config::Settings;
use crate::store::foreign::{HermesState, StateFile};
use crate::store::{self, Store};
pub use current::{Current, Source};

/// The keys of a session's values.
pub mod keys {
    pub const PARENT: &str = "parent";
    pub const TASK: &str = "task";
    pub const MISSION: &str = "mission";
    pub const INFERRED_TASK: &str = "inferred-task";
    pub const INFERRED_MISSION: &str = "inferred-mission";
    /// Followed by the fact's name.
    pub const FACT: &str = "fact.";
}

pub struct Anchor {
    pub settings: Settings,
    pub store: Store,
    hermes: OnceCell<Option<HermesState>>,
    state_file: OnceCell<Option<StateFile>>,
}

impl Anchor {
    /// Opens the store, waiting for a lock as long as `patience`.
    pub fn open(settings: &Settings, patience: Duration) -> Result<Self> {
        let mut store = Store::open(&settings.store, patience).map_err(|error| {
            let path = settings.store.display();
            let message = store::explain(&error, &settings.store);
            let message = message.unwrap_or(format!("could not use the store {path}: {error:#}"));
            if store::is_busy(&error) {
                error.context(message)
            } else {
                anyhow!(message)
            }
        })?;
        if settings.postgres.is_some() {
            store.start_sharing();
        }
        Ok(Self {
            settings: settings.clone(),
            store,
            hermes: OnceCell::new(),
            state_file: OnceCell::new(),
        })
    }

    pub fn hermes(&self) -> Option<&HermesState> {
        let open = || HermesState::open(&self.settings.paths.hermes_home.join("state.db"));
        self.hermes.get_or_init(open).as_ref()
    }

    fn state_file(&self) -> Option<&StateFile> {
        let read = || StateFile::read(&self.settings.paths.persistent().join("state.json"));
        self.state_file.get_or_init(read).as_ref()
    }
}
