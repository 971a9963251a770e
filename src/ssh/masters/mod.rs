//! Shared connections: OpenSSH masters that are ours to start, find and close.

mod control;
mod identity;
mod slot;

use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::{fs, io};

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::locate::Client;
use super::resolve::Resolved;
use super::socket;
use crate::sys::debug::OrLog;
use crate::sys::files;
use control::{ControlSocket, is_gone};
pub use slot::MasterSlot;

/// Finds or starts the master for `resolved`, which then outlives its last command by
/// `seconds`. The options go first on ssh's command line. `None` means that the command
/// connects by itself.
pub fn take_slot(
    client: &Client,
    resolved: &Resolved,
    seconds: u32,
) -> Option<(MasterSlot, Vec<String>)> {
    try_take_slot(client, resolved, seconds).or_log("reuse a connection")
}

fn try_take_slot(
    client: &Client,
    resolved: &Resolved,
    seconds: u32,
) -> Result<(MasterSlot, Vec<String>)> {
    let identity = identity::of(client, resolved)?;
    let alias = in_file_name(&resolved.alias());
    let socket = files::runtime_dir()?.join(format!("{}-{alias}.sock", &identity[..20]));
    let mut options = vec![socket::option(&socket)?];
    let slot = MasterSlot::take(&socket, &identity)?;
    let error = match ControlSocket::connect(&socket) {
        Ok(master) => {
            // A keepalive would find a dead link later, and would end commands on a slow one.
            master.check_server(slot.has_other_commands())?;
            log::debug!("reusing the connection at {}", socket.display());
            return Ok((slot, options));
        }
        Err(error) => error,
    };
    if let Err(error) = check_can_start(&slot, &socket, &error) {
        slot.release();
        return Err(error);
    }
    log::debug!("starting a shared connection at {}", socket.display());
    options.push("-oControlMaster=auto".into());
    options.push(format!("-oControlPersist={seconds}"));
    Ok((slot, options))
}

fn check_can_start(slot: &MasterSlot, socket: &Path, failure: &io::Error) -> Result<()> {
    ensure!(is_gone(failure), "its master does not answer: {failure}");
    ensure!(slot.claim_start(), "another command is starting it");
    socket::try_creating(&socket.with_extension("test"))
}

fn in_file_name(alias: &str) -> String {
    let start: String = alias.chars().take(24).collect();
    start.replace(
        |c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '_',
        "-",
    )
}

/// A running master.
pub struct SharedConnection {
    /// The host's alias, as far as a file's name can hold it.
    pub alias: String,
    pub socket: PathBuf,
    pub started: Timestamp,
}

/// Lists the running masters, and removes the sockets of dead ones.
pub fn list() -> io::Result<Vec<SharedConnection>> {
    let entries = fs::read_dir(files::runtime_dir()?)?;
    let mut masters: Vec<_> = entries
        .flatten()
        .filter_map(|entry| SharedConnection::at(entry.path()))
        .collect();
    masters.sort_by_key(|master| master.started);
    Ok(masters)
}

impl SharedConnection {
    fn at(socket: PathBuf) -> Option<Self> {
        let name = socket.file_name()?.to_str()?;
        let alias = name.strip_suffix(".sock")?.split_once('-')?.1.to_owned();
        if ControlSocket::connect(&socket).is_err_and(|error| is_gone(&error)) {
            fs::remove_file(&socket).or_log("remove a dead master's socket");
            return None;
        }
        let created = fs::metadata(&socket)
            .and_then(|file| file.modified())
            .ok()?;
        Some(Self {
            alias,
            socket,
            started: created.try_into().unwrap_or_default(),
        })
    }

    pub fn is_for(&self, alias: &str) -> bool {
        self.alias.eq_ignore_ascii_case(&in_file_name(alias))
    }

    /// Takes no more commands, and ends once the running ones have.
    pub fn close(&self, client: &Client) -> io::Result<()> {
        if ControlSocket::connect(&self.socket).is_ok() {
            let mut ssh = client.command();
            ssh.args(["-F", "none", "-O", "stop", "-S"])
                .arg(&self.socket)
                .arg("master");
            ssh.stdin(Stdio::null()).output()?;
        }
        match fs::remove_file(&self.socket) {
            Err(error) if files::is_missing(&error) => Ok(()),
            removed => removed,
        }
    }
}
