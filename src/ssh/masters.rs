//! Shared connections: OpenSSH masters that are ours to start, find and close.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use nix::fcntl::{FcntlArg, fcntl};
use nix::libc;

use super::keys::Keys;
use super::locate::Client;
use super::resolve::Resolved;
use crate::sys::{self, files};

/// sshd's default `MaxSessions`. A command beyond these gets its own connection.
const SEATS: i64 = 10;
/// A master that does not greet within this time is passed by.
const GREETING_TIMEOUT: Duration = Duration::from_millis(200);
const MOST_JUMPS: usize = 4;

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
    if !can_share(client, resolved) {
        return None;
    }
    let identity = sys::short_hash(identity(client, resolved, MOST_JUMPS)?.as_bytes());
    let folder = files::runtime_dir().ok()?;
    let alias = in_file_name(&resolved.alias());
    let socket = folder.join(format!("{}-{alias}.sock", &identity[..20]));
    // ssh adds 17 bytes to the path while it binds, and macOS allows 104.
    let path = socket
        .to_str()
        .filter(|p| p.len() < 87 && !p.contains(['%', '$', '"']))?;

    // Each master has a range of bytes in one file: the right to start it, then its seats.
    let locks = files::open_private(&folder.join("masters.lock")).ok()?;
    let first = i64::from_str_radix(&identity[..6], 16).ok()? * (SEATS + 1);
    (1..=SEATS).find(|slot| try_lock(&locks, first + slot))?;
    let mut options = vec![format!("-oControlPath=\"{path}\"")];
    match greet(&socket) {
        Ok(()) => {}
        Err(error) if is_gone(&error) && try_lock(&locks, first) => {
            options.push("-oControlMaster=auto".into());
            options.push(format!("-oControlPersist={seconds}"));
            // Otherwise a master whose link died in silence would hang its next command.
            if resolved.get("serveraliveinterval") == Some("0") {
                options.push("-oServerAliveInterval=10".into());
            }
        }
        Err(_) => return None,
    }
    Some(MasterSlot {
        options,
        _locks: locks,
    })
}

fn can_share(client: &Client, resolved: &Resolved) -> bool {
    let line = &resolved.line;
    let own_choice = line.has(b'S')
        || ["ControlPath", "ControlMaster"]
            .iter()
            .any(|key| line.option(key).is_some());
    // A talkative master keeps the stderr of the command that started it.
    let talkative = resolved
        .get("loglevel")
        .is_some_and(|level| level.starts_with("DEBUG"));
    matches!(client, Client::OpenSsh(_))
        && !(own_choice || talkative || line.has(b'E') || resolved.detaches())
        && !NOT_SHARED.iter().any(|keyword| resolved.is_on(keyword))
}

/// All that decides whom a connection reaches, and as whom.
fn identity(client: &Client, resolved: &Resolved, jumps_left: usize) -> Option<String> {
    let file = resolved.line.values(b'F').last();
    // A ProxyCommand may read these files again, for a host that `ssh -G` did not show.
    let edits: Vec<_> = (resolved.config_files().iter())
        .filter(|_| resolved.get("proxycommand").is_some())
        .map(|path| fs::read(path).ok())
        .collect();
    let is_relative = |path: &str| !path.starts_with(['/', '~']);
    let uses_folder = resolved.all("identityfile").any(is_relative) || !edits.is_empty();
    let folder = uses_folder.then(|| std::env::current_dir().ok());
    let (agent, keys) = (sys::env("SSH_AUTH_SOCK"), Keys::on_offer(resolved));
    let per_command = ["requesttty ", "stdinnull ", "remotecommand "];
    let mut config = resolved.config.lines().collect::<Vec<_>>();
    config.retain(|line| !per_command.iter().any(|key| line.starts_with(key)));
    let mut identity = format!("{client:?}{config:?}{edits:?}{folder:?}{agent:?}{keys:?}");

    for jump in resolved
        .get("proxyjump")
        .into_iter()
        .flat_map(|j| j.split(','))
    {
        let mut args = Vec::from_iter(file.into_iter().flat_map(|f| ["-F".into(), f.to_owned()]));
        args.push(OsString::from(format!(
            "ssh://{}",
            jump.trim_start_matches("ssh://")
        )));
        let jump = Resolved::ask(client.command(), &args)?;
        identity += &self::identity(client, &jump, jumps_left.checked_sub(1)?)?;
    }
    Some(identity)
}

fn in_file_name(alias: &str) -> String {
    let plain = |c: char| {
        if c.is_ascii_alphanumeric() || "._".contains(c) {
            c
        } else {
            '-'
        }
    };
    alias.chars().map(plain).take(24).collect()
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
pub struct Master {
    /// The host's alias, as far as a file's name can hold it.
    pub alias: String,
    pub socket: PathBuf,
    pub started: Option<std::time::SystemTime>,
}

/// Lists the running masters, and removes the sockets of dead ones.
pub fn list() -> io::Result<Vec<Master>> {
    let master = |entry: fs::DirEntry| {
        let name = entry.file_name().into_string().ok()?;
        let alias = name.strip_suffix(".sock")?.split_once('-')?.1.to_owned();
        let socket = entry.path();
        if greet(&socket).is_err_and(|error| is_gone(&error)) {
            let _ = fs::remove_file(&socket);
            return None;
        }
        let started = entry.metadata().and_then(|file| file.modified()).ok();
        Some(Master {
            alias,
            socket,
            started,
        })
    };
    let entries = fs::read_dir(files::runtime_dir()?)?;
    let mut masters: Vec<_> = entries.flatten().filter_map(master).collect();
    masters.sort_by_key(|master| master.started);
    Ok(masters)
}

impl Master {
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
        fs::remove_file(&self.socket).or_else(|e| {
            if files::is_missing(&e) {
                Ok(())
            } else {
                Err(e)
            }
        })
    }
}
