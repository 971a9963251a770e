//! Asking PostgreSQL for news before a listing.

use std::time::{Duration, Instant};

use anyhow::{Result, bail};

use super::Anchor;
use crate::sync::{Server, worker};

impl Anchor {
    /// With PostgreSQL, exchanges for at most `limit`. The sync worker takes over what is left.
    pub fn refresh(&self, limit: Duration) -> Result<()> {
        let Some(url) = &self.settings.postgres else {
            return Ok(());
        };
        if self.store.is_read_only() {
            log::debug!("sync: not asking PostgreSQL, as the store is read-only here");
            return Ok(());
        }
        let (deadline, mut has_moved) = (Instant::now() + limit, false);
        let server = Server::connect(url, &self.settings.paths.home, Some(deadline));
        let exchanged =
            server.and_then(|server| server.exchange(&self.store, |_| has_moved = true));
        let is_unfinished = exchanged.is_err() && has_moved && Instant::now() >= deadline;
        if is_unfinished || self.store.is_scrub_due()? {
            worker::start(&self.settings.store);
        }
        if is_unfinished {
            bail!("the exchange with PostgreSQL goes on; `hermes-anchor sync` waits for its end");
        }
        exchanged
    }
}
