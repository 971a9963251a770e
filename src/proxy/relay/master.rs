//! The OpenSSH that makes the real connection, with the user's keys, prompts and bastion.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use tokio::process::Child;
use tokio::time::timeout;

use super::PARTING_TIMEOUT;
use super::mux::{Connection, Lost};
use crate::context::wire;
use crate::proxy::route;
use crate::ssh::locate::Client;
use crate::ssh::resolve::CLAIMED_VARIABLE;
use crate::ssh::resolve::Resolved;
use crate::sys::process;

/// Flags about sessions, forwardings and sharing, which remain the caller's business.
const CALLERS_FLAGS: &[u8] = b"DLMNORSTWXYefnstw";
const ALWAYS: [&str; 7] = [
    "-N",
    "-oControlMaster=yes",
    "-oControlPersist=no",
    "-oClearAllForwardings=yes",
    "-oForwardX11=no",
    "-oPermitLocalCommand=no",
    "-oRemoteCommand=none",
];

/// The caller's command line, made into a master's. ssh keeps an option's first value.
pub fn command(client: &Client, resolved: &Resolved, socket: &Path) -> Command {
    let mut ssh = client.command();
    ssh.args(ALWAYS);
    ssh.arg(format!("-oControlPath=\"{}\"", socket.display()));
    // Older releases refuse these two, so they are named only where they are set.
    for (keyword, off) in [
        ("forkafterauthentication", "no"),
        ("channeltimeout", "none"),
    ] {
        ssh.args(
            resolved
                .is_on(keyword)
                .then(|| format!("-o{keyword}={off}")),
        );
    }
    if resolved.get("proxycommand").is_some() && route::own_command(resolved).is_none() {
        ssh.arg("-oProxyCommand=none");
    }
    for flag in &resolved.line.flags {
        if !CALLERS_FLAGS.contains(&flag.letter) {
            ssh.arg(format!("-{}", char::from(flag.letter)))
                .args(&flag.value);
        }
    }
    ssh.arg("--").args(&resolved.line.destination);
    // With -N it is not run, but `Match command` looks at it.
    ssh.args(resolved.line.command_words());
    for name in wire::VARIABLES {
        ssh.env_remove(name);
    }
    ssh.env(CLAIMED_VARIABLE, "1");
    ssh
}

pub struct Master {
    child: Child,
}

impl Master {
    pub fn start(mut ssh: Command) -> Result<Self> {
        process::tie_to_this_thread(ssh.stdin(Stdio::null()).stdout(Stdio::piped()));
        let child = tokio::process::Command::from(ssh).spawn();
        child
            .map(|child| Self { child })
            .context("could not run ssh")
    }

    /// Waits until the server has let the master in. Returns one connection
    /// for packets and one for requests.
    pub async fn connect(&mut self, socket: &Path) -> Result<(Connection, Connection)> {
        // ssh closes its stdout just after it has begun to listen, or by ending.
        if let Some(mut stdout) = self.child.stdout.take() {
            tokio::io::copy(&mut stdout, &mut tokio::io::sink()).await?;
        }
        let both = tokio::try_join!(Connection::open(socket), Connection::open(socket));
        let (mut packets, requests) = both.context(Lost)?;
        // Now nobody else can use the connection, and kill -9 leaves no file.
        let _ = fs::remove_file(socket);
        packets.become_proxy().await?;
        Ok((packets, requests))
    }

    /// SIGTERM lets ssh take leave of the server, and restore a terminal that it prompts on.
    pub async fn end(mut self) {
        if let Some(pid) = self.child.id() {
            let _ = kill(Pid::from_raw(pid.cast_signed()), Signal::SIGTERM);
        }
        if timeout(PARTING_TIMEOUT, self.child.wait()).await.is_err() {
            let _ = self.child.kill().await;
        }
    }
}
