//! Every name that leads to a remote host, from ssh_config, the store and the settings.
//! It runs no `ssh -G`.

use std::collections::{HashMap, HashSet};
use std::net::IpAddr;

use crate::context::policy::{self, Rule, Target};
use crate::ssh::address;
use crate::ssh::config_hosts::{ConfigHosts, HostSettings};
use crate::ssh::resolve::Resolved;
use crate::store::AliasUse;

/// An alias, and where it leads now.
#[derive(Clone, Debug)]
pub(super) struct HostName {
    pub alias: String,
    pub host_name: String,
    pub address: String,
}

pub(super) struct Directory {
    /// Those of ssh_config come first, in its order. Forges are left out.
    pub names: Vec<HostName>,
    /// The places in `names` of those that lead to each address.
    by_address: HashMap<String, Vec<usize>>,
    config: ConfigHosts,
    /// By alias in lower case, the latest use first.
    uses: HashMap<String, Vec<AliasUse>>,
}

impl HostName {
    pub fn of(alias: &str, resolved: &Resolved) -> Self {
        Self {
            alias: alias.to_owned(),
            host_name: resolved.host_name().to_owned(),
            address: address::of(resolved),
        }
    }

    pub fn at(alias: &str, address: &str) -> Self {
        Self {
            alias: alias.to_owned(),
            host_name: AddressParts::of(address).host.to_owned(),
            address: address.to_owned(),
        }
    }
}

impl Directory {
    /// `uses` runs from oldest to newest.
    pub fn new(rules: &[Rule], uses: Vec<AliasUse>) -> Self {
        let mut directory = Self {
            names: Vec::new(),
            by_address: HashMap::new(),
            config: ConfigHosts::read(),
            uses: HashMap::new(),
        };
        let mut aliases = directory.config.aliases.clone();
        let mut used = Vec::new();
        for found in uses.into_iter().rev() {
            if found.is_remote {
                used.push(found.alias.clone());
            }
            let of_alias = directory.uses.entry(found.alias.to_lowercase());
            of_alias.or_default().push(found);
        }
        used.sort();
        aliases.extend(used);

        let mut seen = HashSet::new();
        for alias in aliases {
            if seen.insert(alias.to_lowercase()) {
                directory.add(&alias, rules);
            }
        }
        // A rule may name a host by its real name, which is then no host of its own.
        seen.extend(
            directory
                .names
                .iter()
                .map(|name| name.host_name.to_lowercase()),
        );
        for pattern in rules.iter().flat_map(|rule| &rule.patterns) {
            if !pattern.contains(['*', '?', '!']) && seen.insert(pattern.to_lowercase()) {
                directory.add(pattern, rules);
            }
        }
        directory
    }

    fn add(&mut self, alias: &str, rules: &[Rule]) {
        let settings = self.config.settings(alias);
        let name = self.choose(alias, &settings);
        let target = Target {
            alias,
            host_name: &name.host_name,
            user: settings.user.as_deref().unwrap_or_default(),
            ..Target::default()
        };
        if policy::decide(rules, &target, false).plumbing {
            return;
        }
        // With `-p` or `-J`, one numeric address leads to many machines.
        let mut others = Vec::new();
        if is_numeric(alias) {
            others.extend(self.addresses_used(alias).map(|at| HostName::at(alias, at)));
            others.retain(|other| other.address != name.address);
        }
        for name in [name].into_iter().chain(others) {
            let places = self.by_address.entry(name.address.clone()).or_default();
            places.push(self.names.len());
            self.names.push(name);
        }
    }

    /// The names that lead to any of `addresses`, in the order of [`Directory::names`].
    pub fn names_at(&self, addresses: &[impl AsRef<str>]) -> Vec<&HostName> {
        let mut places: Vec<usize> = Vec::new();
        for address in addresses {
            places.extend(self.by_address.get(address.as_ref()).into_iter().flatten());
        }
        places.sort_unstable();
        places.into_iter().map(|at| &self.names[at]).collect()
    }

    /// Whether ssh_config names `alias` or gives it a real name. An address is no alias.
    pub fn is_configured(&self, alias: &str) -> bool {
        let mut aliases = self.config.aliases.iter();
        !is_numeric(alias)
            && (self.config.settings(alias).host_name.is_some()
                || aliases.any(|known| known.eq_ignore_ascii_case(alias)))
    }

    /// Whether `address` agrees with all that the text sets for `alias`.
    pub fn allows(&self, alias: &str, address: &str) -> bool {
        let configured = self.configured_address(alias);
        let settings = self.config.settings(alias);
        AddressParts::of(&configured).allows(&AddressParts::of(address), &settings)
    }

    /// Where `alias` leads, as far as can be told without asking ssh.
    pub fn locate(&self, alias: &str) -> HostName {
        self.choose(alias, &self.config.settings(alias))
    }

    /// Where the text alone says that `alias` leads.
    pub fn configured_address(&self, alias: &str) -> String {
        address::of(&self.config.settings(alias).as_resolved(alias))
    }

    /// Where the alias really led is better than a reading of the text, unless the text has
    /// since been changed to say otherwise.
    fn choose(&self, alias: &str, settings: &HostSettings) -> HostName {
        let mut name = HostName::of(alias, &settings.as_resolved(alias));
        if self.addresses_used(alias).any(|used| used == name.address) {
            return name;
        }
        let configured = AddressParts::of(&name.address);
        let mut used = self.addresses_used(alias);
        let Some(used) = used.find(|used| configured.allows(&AddressParts::of(used), settings))
        else {
            return name;
        };
        if settings.host_name.is_none() {
            return HostName::at(alias, used);
        }
        name.address = used.to_owned();
        name
    }

    /// Where `alias` has led, the latest first.
    pub fn uses(&self, alias: &str) -> &[AliasUse] {
        let uses = self.uses.get(&alias.to_lowercase());
        uses.map_or(&[], Vec::as_slice)
    }

    /// Every name that a record has as its host, local ones too.
    pub fn recorded_names(&self) -> impl Iterator<Item = &AliasUse> {
        self.uses.values().flatten()
    }

    fn addresses_used(&self, alias: &str) -> impl Iterator<Item = &str> {
        let uses = self.uses(alias).iter();
        uses.filter_map(|found| found.address.as_deref())
    }
}

/// Whether `name` is an address in itself, which no configuration is needed to explain.
pub(super) fn is_numeric(name: &str) -> bool {
    name.parse::<IpAddr>().is_ok() || is_loopback(name)
}

pub(super) fn is_loopback(name: &str) -> bool {
    name.eq_ignore_ascii_case("localhost") || matches!(name, "127.0.0.1" | "::1")
}

/// `HOST:PORT` as the trail spells it. Any other text is left as it is.
pub(super) fn stored_address(typed: &str) -> String {
    match typed.rsplit_once(':') {
        Some((host, port)) if is_loopback(host.trim_matches(['[', ']'])) => {
            format!("localhost:{port}")
        }
        _ => typed.to_owned(),
    }
}

/// What `ssh::address::of` puts together.
pub(super) struct AddressParts<'a> {
    pub host: &'a str,
    port: &'a str,
    route: &'a str,
}

impl<'a> AddressParts<'a> {
    pub fn of(address: &'a str) -> Self {
        let (place, route) = address.split_once(' ').unwrap_or((address, ""));
        let (host, port) = place.rsplit_once(':').unwrap_or((place, ""));
        let host = host.trim_matches(['[', ']']);
        Self { host, port, route }
    }

    pub fn differs_only_in_port(&self, other: &Self) -> bool {
        self.host == other.host && self.route == other.route && self.port != other.port
    }

    /// Whether `used` agrees with this, in each part that `settings` set.
    fn allows(&self, used: &Self, settings: &HostSettings) -> bool {
        // `ssh -G` respells a jump host, and the text's reading loses a command's quotes.
        let is_same_route = self.route.is_empty()
            || self.route.starts_with("via command ") && used.route.starts_with("via command ")
            || plain_route(self.route) == plain_route(used.route);
        (settings.host_name.is_none() || self.host == used.host)
            && (settings.port.is_none() || self.port == used.port)
            && is_same_route
    }
}

fn plain_route(route: &str) -> String {
    route.replace("ssh://", "").replace(['[', ']'], "")
}
