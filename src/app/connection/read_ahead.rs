//! Reads a host's past while `ssh -G` is still working out where the connection leads.

use std::time::{Duration, Instant};

use anyhow::Result;

use crate::app::directory::AddressParts;
use crate::app::local_state::OpenSession;
use crate::context::Context;
use crate::context::policy::{self, Level, Target};

/// A `Match exec` can keep ssh for long, and the host's past may change meanwhile.
const LIFETIME: Duration = Duration::from_millis(100);

/// The context for the address where an alias led last time.
pub struct ReadAhead {
    address: String,
    context: Context,
    time: Instant,
}

impl ReadAhead {
    /// `None` if the alias is new, or its host is unlikely to be sent its past.
    pub fn new(session: &OpenSession, alias: &str) -> Result<Option<Self>> {
        let anchor = &session.anchor;
        let Some(address) = anchor.store.latest_address(alias)? else {
            return Ok(None);
        };
        let target = Target {
            alias,
            host_name: AddressParts::of(&address).host,
            ..Target::default()
        };
        let has_hook = anchor.store.has_install(&address)?;
        if policy::decide(&anchor.settings.rules, &target, has_hook).level() < Level::Full {
            return Ok(None);
        }
        let (mut context, time) = (session.context.clone(), Instant::now());
        anchor
            .store
            .read(|| anchor.add_host(&mut context, &address))?;
        Ok(Some(Self {
            address,
            context,
            time,
        }))
    }

    /// `address` is where ssh says that the connection leads.
    pub(super) fn context_for(self, address: &str) -> Option<Context> {
        if self.address != address || self.time.elapsed() > LIFETIME {
            log::debug!("what was read ahead for {} is not used", self.address);
            return None;
        }
        Some(self.context)
    }
}
