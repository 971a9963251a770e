//! A person's permission for what the guard refuses on one host.

use anyhow::{Result, ensure};
use jiff::Timestamp;

use crate::app::{Anchor, Machine, directory};
use crate::context::policy::GuardLevel;
use crate::context::{Masked, SessionId};
use crate::store::{self, Filter, GuardAction, GuardEvent};

impl Anchor {
    /// Lets agents do on `machine` what needs a person, until a time.
    pub fn allow(&self, machine: &Machine, until: Timestamp) -> Result<()> {
        let mut levels = machine.rules.iter().filter_map(|rule| rule.guard);
        ensure!(
            levels.any(|level| level >= GuardLevel::Ask),
            "{} has no `guard = \"ask\"` or `\"read-only\"` in config.toml, so nothing there needs \
             your approval; `hermes-anchor hosts` lists the known hosts",
            machine.alias
        );
        self.add_allow(machine, GuardAction::Allow, Some(until))
    }

    /// Returns whether there was an `allow` to take back.
    pub fn revoke(&self, machine: &Machine) -> Result<bool> {
        if self.allowed_until(machine)?.is_none() {
            return Ok(false);
        }
        self.add_allow(machine, GuardAction::Revoke, None)?;
        Ok(true)
    }

    fn add_allow(
        &self,
        machine: &Machine,
        action: GuardAction,
        until: Option<Timestamp>,
    ) -> Result<()> {
        self.store.add_guard_event(&GuardEvent {
            time: store::now(),
            session: SessionId::default(),
            action,
            host: Masked::new(&machine.alias),
            address: machine.addresses.first().cloned(),
            command: None,
            reason: None,
            until,
        })
    }

    pub(super) fn allowed_until(&self, machine: &Machine) -> Result<Option<Timestamp>> {
        let now = store::now();
        let mut events = self.store.allows()?.into_iter();
        let Some(latest) = events.find(|event| is_about(event, machine)) else {
            return Ok(None);
        };
        // A clock that has gone back must not lengthen it.
        Ok(latest
            .until
            .filter(|until| (latest.time..*until).contains(&now)))
    }

    /// The holds, refusals and allows that pass the host, session, times and limit of `filter`.
    pub fn guard_events(&self, filter: &Filter) -> Result<Vec<GuardEvent>> {
        let mut events = self.store.guard_events()?;
        events.retain(|event| filter.accepts_guard_event(event));
        let most = filter.limit.map_or(usize::MAX, |limit| limit as usize);
        events.drain(..events.len().saturating_sub(most));
        Ok(events)
    }
}

fn is_about(event: &GuardEvent, machine: &Machine) -> bool {
    let mut addresses = machine.addresses.iter();
    // With a typed port, a call's address is not the one that `allow ALIAS` found.
    addresses.any(|address| Some(address) == event.address.as_ref())
        || (machine.alias.eq_ignore_ascii_case(&event.host) && !directory::is_loopback(&event.host))
}
