//! From a server's real name back to its entry in ssh_config.
//!
//! A caller that is not OpenSSH tells us only `%h` and `%p`, while the host's
//! bastion stands under its alias. The files are searched for likely aliases,
//! and `ssh -G` judges each.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::path::Path;

use anyhow::{Result, bail};

use super::caller::Endpoint;
use crate::ssh::keys::expand_tilde;
use crate::ssh::locate::Client;
use crate::ssh::resolve::Resolved;
use crate::sys::files;
use crate::trip::address;

/// OpenSSH's own limit on nested `Include`s.
const DEEPEST_INCLUDE: usize = 16;

/// The settings of the host at `endpoint`. It fails where a guess might reach another machine.
pub fn settings_for(client: &Client, endpoint: &Endpoint) -> Result<Option<Resolved>> {
    let ask = |alias: &str| Resolved::ask(client.command(), &["--", alias].map(OsString::from));
    let mut aliases = BTreeSet::new();
    let host = endpoint.host.to_ascii_lowercase();
    let config = expand_tilde("~/.ssh/config");
    gather(&config, &host, DEEPEST_INCLUDE, &mut aliases);
    let mut found = (aliases.iter().filter_map(|alias| ask(alias))).filter(|resolved| {
        resolved.host_name().eq_ignore_ascii_case(&host)
            && resolved.port() == endpoint.port.to_string()
    });
    let Some(first) = found.next() else {
        return Ok(ask(&endpoint.host));
    };
    if let Some(other) = found.find(|other| address::of(other) != address::of(&first)) {
        bail!(
            "could not tell whether {host} means {} or {}, which are reached in different ways; \
             give this program their own ProxyCommand, or set {}=1 for it",
            first.alias(),
            other.alias(),
            crate::trip::CLAIMED_VARIABLE,
        );
    }
    Ok(Some(first))
}

/// Adds the aliases whose `HostName` is `host`, and those that `host` may be made from with `%h`.
fn gather(file: &Path, host: &str, depth_left: usize, aliases: &mut BTreeSet<String>) {
    let text = files::read_text(file).ok().flatten().unwrap_or_default();
    let mut block = Vec::new();
    for line in text.lines() {
        let is_separator = |c: char| c == '=' || c.is_whitespace();
        let (keyword, rest) = line.trim().split_once(is_separator).unwrap_or_default();
        let mut values = shlex::split(rest.trim_start_matches(is_separator)).unwrap_or_default();
        match keyword.to_ascii_lowercase().as_str() {
            "host" => {
                values.retain(|alias| !alias.contains(['*', '?', '!']));
                block = values;
                let is_part = |alias: &&String| host.contains(&alias.to_ascii_lowercase());
                aliases.extend(block.iter().filter(is_part).cloned());
            }
            "hostname" if values.iter().any(|name| name.eq_ignore_ascii_case(host)) => {
                aliases.extend(block.iter().cloned());
            }
            "include" if depth_left > 0 => {
                for pattern in values {
                    let pattern = expand_tilde("~/.ssh").join(expand_tilde(&pattern));
                    let paths = glob::glob(&pattern.to_string_lossy()).into_iter().flatten();
                    for path in paths.flatten() {
                        gather(&path, host, depth_left - 1, aliases);
                    }
                }
            }
            _ => {}
        }
    }
}
