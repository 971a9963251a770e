//! Shared connections: OpenSSH masters that are ours to start, find and close.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use super::keys::Keys;
use super::locate::Client;
use super::resolve::Resolved;
use super::socket;
use crate::sys::debug::OrLog;
use crate::sys::{self, files};

/// sshd's default `MaxSessions`. A command beyond these gets its own connection.
const SLOTS: i64 = 10;
/// A master that does not greet within this time is not used.
const GREETING_TIMEOUT: Duration = Duration::from_millis(200);
const JUMP_LIMIT: usize = 4;

/// Settings that belong to one connection, or that a shared one would treat differently.
const NOT_SHARED: [&str; 9] = [
    "controlpath",
    "controlmaster",
    "localforward",
    "remoteforward",
    "dynamicforward",
    "forwardagent",
    "forwardx11",
    "tunnel",
    "permitlocalcommand",
];

/// One command's place on a shared connection, held until this is dropped.
pub struct MasterSlot {
    /// To put first on ssh's command line.
    pub options: Vec<String>,
    _locks: File,
}

/// Finds or starts the master for `resolved`, which then outlives its last
/// command by `seconds`. `None` means that the command connects by itself.
pub fn take_slot(client: &Client, resolved: &Resolved, seconds: u32) -> Option<MasterSlot> {
    try_take_slot(client, resolved, seconds).or_log("reuse a connection")
}

fn try_take_slot(client: &Client, resolved: &Resolved, seconds: u32) -> Result<MasterSlot> {
    check_shareable(client, resolved)?;
    let identity = sys::short_hash(identity(client, resolved, JUMP_LIMIT)?.as_bytes());
    let folder = files::runtime_dir()?;
    let alias = in_file_name(&resolved.alias());
    let socket = folder.join(format!("{}-{alias}.sock", &identity[..20]));
    let mut options = vec![socket::option(&socket)?];

    // Each master has a range of bytes in one file: the right to start it, then its slots.
    let locks = files::open_private(&folder.join("masters.lock"))?;
    let first = i64::from_str_radix(&identity[..6], 16)? * (SLOTS + 1);
    ensure!(
        (1..=SLOTS).any(|slot| try_lock(&locks, first + slot)),
        "all its slots are taken"
    );
    match greet(&socket) {
        Ok(()) => log::debug!("reusing the connection at {}", socket.display()),
        Err(error) if is_gone(&error) => {
            ensure!(try_lock(&locks, first), "another command is starting it");
            socket::try_creating(&socket.with_extension("test"))?;
            log::debug!("starting a shared connection at {}", socket.display());
            options.push("-oControlMaster=auto".into());
            options.push(format!("-oControlPersist={seconds}"));
            // Otherwise a master whose link died in silence would hang its next command.
            if resolved.get("serveraliveinterval") == Some("0") {
                options.push("-oServerAliveInterval=10".into());
            }
        }
        Err(error) => bail!("its master does not answer: {error}"),
    }
    Ok(MasterSlot {
        options,
        _locks: locks,
    })
}

fn check_shareable(client: &Client, resolved: &Resolved) -> Result<()> {
    let line = &resolved.line;
    ensure!(
        matches!(client, Client::OpenSsh(_)),
        "the built-in client has no masters"
    );
    let names_master = line.has(b'S')
        || line.has(b'O')
        || line.option("ControlPath").is_some()
        || line.option("ControlMaster").is_some();
    ensure!(
        !names_master,
        "the command line has its own choice of master"
    );
    // Such a master keeps the stderr or the log file of the command that started it.
    let is_verbose = resolved
        .get("loglevel")
        .is_some_and(|level| level.starts_with("DEBUG"));
    ensure!(!is_verbose && !line.has(b'E'), "ssh is to write a log");
    ensure!(!resolved.detaches(), "ssh goes to the background");
    for keyword in NOT_SHARED {
        ensure!(!resolved.is_on(keyword), "{keyword} is set");
    }
    Ok(())
}

/// All that decides whom a connection reaches, and as whom.
fn identity(client: &Client, resolved: &Resolved, jumps_left: usize) -> Result<String> {
    let mut config_texts = Vec::new();
    // A ProxyCommand may read these files again, for a host that `ssh -G` did not show.
    if resolved.get("proxycommand").is_some() {
        config_texts.extend(
            resolved
                .config_files()
                .iter()
                .map(|path| fs::read(path).ok()),
        );
    }
    let has_relative_key = resolved
        .all("identityfile")
        .any(|path| !path.starts_with(['/', '~']));
    let mut folder = None;
    if has_relative_key || !config_texts.is_empty() {
        folder = Some(std::env::current_dir().ok());
    }
    let (agent, keys) = (sys::env("SSH_AUTH_SOCK"), Keys::on_offer(resolved));
    let per_command = ["requesttty ", "stdinnull ", "remotecommand "];
    let mut config = resolved.config.lines().collect::<Vec<_>>();
    config.retain(|line| !per_command.iter().any(|key| line.starts_with(key)));
    let mut identity = format!("{client:?}{config:?}{config_texts:?}{folder:?}{agent:?}{keys:?}");

    let Some(jumps) = resolved.get("proxyjump") else {
        return Ok(identity);
    };
    ensure!(
        jumps_left > 0,
        "its jump hosts are more than {JUMP_LIMIT} deep"
    );
    for jump in jumps.split(',') {
        let mut args: Vec<OsString> = Vec::new();
        if let Some(file) = resolved.line.values(b'F').last() {
            args.extend(["-F".into(), file.to_owned()]);
        }
        args.push(format!("ssh://{}", jump.trim_start_matches("ssh://")).into());
        let jump =
            Resolved::ask(client.command(), &args).context("a jump host's settings are unknown")?;
        identity += &self::identity(client, &jump, jumps_left - 1)?;
    }
    Ok(identity)
}

fn in_file_name(alias: &str) -> String {
    let start: String = alias.chars().take(24).collect();
    start.replace(
        |c: char| !c.is_ascii_alphanumeric() && c != '.' && c != '_',
        "-",
    )
}

/// The lock goes when the process does, and children do not inherit it.
fn try_lock(file: &File, byte: i64) -> bool {
    let lock = libc::flock {
        l_type: libc::F_WRLCK as _,
        l_whence: libc::SEEK_SET as _,
        l_start: byte as _,
        l_len: 1,
        l_pid: 0,
    };
    fcntl(file, FcntlArg::F_SETLK(&lock)).is_ok()
}

/// A live master speaks first.
fn greet(socket: &Path) -> io::Result<()> {
    let mut stream = UnixStream::connect(socket)?;
    stream.set_read_timeout(Some(GREETING_TIMEOUT))?;
    stream.read_exact(&mut [0; 12])
}

fn is_gone(error: &io::Error) -> bool {
    files::is_missing(error) || error.kind() == io::ErrorKind::ConnectionRefused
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
        if greet(&socket).is_err_and(|error| is_gone(&error)) {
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
        if greet(&self.socket).is_ok() {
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
