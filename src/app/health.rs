//! What `doctor` asks of the store and of PostgreSQL.

use std::path::PathBuf;

use anyhow::Result;

use super::Anchor;
use crate::config::Settings;
use crate::context::Masked;
use crate::store::{self, Scope, spool};
use crate::sync::Server;
use crate::sys::problem::Problem;

pub struct ServerHealth {
    /// The database and its host.
    pub name: String,
    /// Whether records from before the switch to PostgreSQL are on this device only.
    pub has_local_history: bool,
}

pub struct SpoolHealth {
    pub waiting: usize,
    pub unreadable: Vec<PathBuf>,
}

impl Anchor {
    /// Reads all of the store, writes to it, and stores what waits in the spool.
    pub fn check_store(&self) -> Result<()> {
        self.store.check_integrity()?;
        // Only a write shows a store that is read-only, full or locked.
        let now = Masked::new(&store::now().to_string());
        self.store
            .set_value(Scope::Local, "doctor", "checked", Some(&now))?;
        self.store.catch_up(usize::MAX)
    }

    /// Makes one whole exchange with the server at `url`.
    pub fn check_server(&self, url: &str) -> Result<ServerHealth> {
        let server = Server::connect(url, &self.settings.paths.home, None)?;
        server.exchange(&self.store, drop)?;
        Ok(ServerHealth {
            name: server.name.clone(),
            has_local_history: self.store.history_size()? > 0,
        })
    }
}

pub fn spool(settings: &Settings) -> SpoolHealth {
    SpoolHealth {
        waiting: spool::waiting(&settings.store).count(),
        unreadable: spool::unreadable(&settings.store),
    }
}

/// The cause and the cure of a failure of the store or of PostgreSQL.
pub fn diagnose(error: &anyhow::Error, settings: &Settings, default_cure: &str) -> Problem {
    store::problem(error, &settings.store).unwrap_or_else(|| Problem::within(error, default_cure))
}
