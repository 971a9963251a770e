//! Tells an alias that ssh_config has moved from one that options led elsewhere for a moment.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::brief::value_of;
use super::{Anchor, Machine, directory};
use crate::command::ssh_args::CommandLine;
use crate::context::Masked;
use crate::ssh::address;
use crate::ssh::config_hosts::ConfigHosts;
use crate::store::{AliasUse, Scope};
use crate::sys;
use crate::sys::debug::OrLog;

/// For how long after an alias is first used at a new address its move is still told.
const MOVE_IS_NEWS: SignedDuration = SignedDuration::from_hours(7 * 24);
/// A record starts at most this long after its options were noted.
const SAME_USE: SignedDuration = SignedDuration::from_mins(1);

impl Anchor {
    /// Notes it if options on `line` lead `alias` to `address`. A record does not say so.
    pub(super) fn note_typed_address(&self, line: &CommandLine, alias: &str, address: &str) {
        if !may_set_address(line) || directory::is_numeric(alias) || self.store.is_read_only() {
            return;
        }
        if address == address::of(&ConfigHosts::read().settings(alias).as_resolved(alias)) {
            return;
        }
        let (key, yes) = (typed_key(alias), Masked::new("yes"));
        self.store
            .set_value(Scope::Machine, address, &key, Some(&yes))
            .or_log("note a typed address");
    }

    /// When the machine's alias last led to another machine, if it has moved lately.
    pub(super) fn moved_at(&self, machine: &Machine) -> Result<Option<Timestamp>> {
        let (alias, directory) = (&machine.alias, self.directory()?);
        let uses = directory.uses(alias).iter();
        let uses = uses.filter_map(|found| Some((found, found.address.as_ref()?)));
        let (here, elsewhere): (Vec<_>, Vec<_>) =
            uses.partition(|(_, address)| machine.addresses.contains(address));
        if elsewhere.is_empty() || directory::is_numeric(alias) {
            return Ok(None);
        }
        let configured = directory.configured_address(alias);
        let reached = &machine.addresses[0];
        if !directory.allows(alias, reached) {
            log::debug!("{alias} has not moved: ssh_config does not lead to {reached}");
            return Ok(None);
        }
        let mut arrived = None;
        if let Some((found, address)) = here.first()
            && !self.was_typed(found, address)?
        {
            if found.last_seen.duration_since(found.first_seen) >= MOVE_IS_NEWS {
                return Ok(None);
            }
            arrived = Some(found.first_seen);
        }
        for (found, address) in elsewhere {
            let was_there_first = arrived.is_none_or(|time| found.first_seen <= time);
            if was_there_first
                && *address != configured
                && !self.was_typed(found, address)?
                && self.store.has_connected(found)?
            {
                return Ok(Some(found.last_seen));
            }
        }
        Ok(None)
    }

    /// Whether options chose the address of the latest such use.
    fn was_typed(&self, found: &AliasUse, address: &str) -> Result<bool> {
        let values = self.store.values(Scope::Machine, address)?;
        let typed = value_of(&values, &typed_key(&found.alias));
        Ok(typed.is_some_and(|typed| found.last_seen.duration_since(typed.changed) <= SAME_USE))
    }
}

fn may_set_address(line: &CommandLine) -> bool {
    let keywords = ["Port", "HostName", "ProxyJump", "ProxyCommand"];
    let destination = line.destination.as_deref().unwrap_or_default();
    b"pJF".iter().any(|letter| line.has(*letter))
        || keywords
            .iter()
            .any(|keyword| line.option(keyword).is_some())
        || destination.as_encoded_bytes().starts_with(b"ssh://")
}

/// A key of `Scope::Machine`. It is a hash, so that a pruned alias leaves no trace.
fn typed_key(alias: &str) -> String {
    let hash = sys::short_hash(alias.to_lowercase().as_bytes());
    format!("typed.{hash:.12}")
}
