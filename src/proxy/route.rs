//! The way that ssh would take to a server if it had not been given to us.

use std::process::Command;

use super::caller::ServerEndpoint;
use crate::ssh::address;
use crate::ssh::locate::Client;
use crate::ssh::resolve::{CLAIMED_VARIABLE, Resolved};
use crate::sys;

pub enum ServerRoute {
    Direct,
    /// The host's own ProxyJump or ProxyCommand.
    Through(Box<Command>),
}

impl ServerRoute {
    pub fn of(client: &Client, resolved: &Resolved, endpoint: &ServerEndpoint) -> Self {
        // A claimed ssh has seen the host's own route, and chose us all the same.
        // So a ProxyCommand that leads back here cannot go round for ever.
        if sys::env_os(CLAIMED_VARIABLE).is_some() {
            return Self::Direct;
        }
        let mut command = if let Some(hops) = resolved.get("proxyjump") {
            log::debug!("the route is the host's ProxyJump, {hops}");
            jump(
                client,
                resolved,
                &expand(hops, resolved, endpoint),
                endpoint,
            )
        } else if let Some(line) = own_command(resolved) {
            log::debug!("the route is the host's own ProxyCommand");
            sys::process::shell(&format!("exec {}", expand(line, resolved, endpoint)))
        } else {
            return Self::Direct;
        };
        command.env(CLAIMED_VARIABLE, "1");
        Self::Through(Box::new(command))
    }
}

/// The host's ProxyCommand, unless that is hermes-ssh.
pub fn own_command(resolved: &Resolved) -> Option<&str> {
    resolved
        .get("proxycommand")
        .filter(|command| !address::is_ours(command))
}

fn jump(client: &Client, resolved: &Resolved, hops: &str, endpoint: &ServerEndpoint) -> Command {
    let mut ssh = client.command();
    let (earlier, last) = hops.rsplit_once(',').unwrap_or(("", hops));
    if !earlier.is_empty() {
        ssh.args(["-J", earlier]);
    }
    if let Some(file) = resolved.line.values(b'F').last() {
        ssh.arg("-F").arg(file);
    }
    for flag in &resolved.line.flags {
        if flag.letter == b'v' {
            ssh.arg("-v");
        }
    }
    ssh.arg(format!("-W[{}]:{}", endpoint.host, endpoint.port));
    // `ssh -G` writes the last hop as [USER@]HOST[:PORT], and an address in brackets.
    let mut destination = last;
    if let Some((host, port)) = last.rsplit_once(':')
        && port.parse::<u16>().is_ok()
    {
        ssh.arg(format!("-p{port}"));
        destination = host;
    }
    ssh.arg("--").arg(destination.replace(['[', ']'], ""));
    ssh
}

/// Fills in the tokens that ssh_config(5) allows in a ProxyCommand or a ProxyJump.
fn expand(line: &str, resolved: &Resolved, endpoint: &ServerEndpoint) -> String {
    let (alias, port) = (resolved.alias(), endpoint.port.to_string());
    let (mut expanded, mut rest) = (String::new(), line);
    while let Some((before, after)) = rest.split_once('%') {
        let mut after = after.chars();
        expanded += before;
        expanded += match after.next() {
            Some('h') => &endpoint.host,
            Some('p') => &port,
            Some('r') => resolved.user(),
            Some('n') => &alias,
            Some('k') => resolved.get("hostkeyalias").unwrap_or(&alias),
            _ => "%",
        };
        rest = after.as_str();
    }
    expanded + rest
}
