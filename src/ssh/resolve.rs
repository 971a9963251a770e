//! The effective configuration of a connection, as `ssh -G` gives it.

use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use super::keys::expand_tilde;
use crate::command::ssh_args::{CommandLine, Unknown};

/// Set for ssh by whichever of our programs has taken the connection on, so that no other does.
pub const CLAIMED_VARIABLE: &str = "HERMES_SSH_CLAIMED";

pub const USERS_CONFIG: &str = "~/.ssh/config";

/// Whether a file given to `-F` is a pipe or the like.
pub fn is_read_once(file: &OsStr) -> bool {
    let path = Path::new(file);
    let is_special = path.starts_with("/dev") || path.exists() && !path.is_file();
    is_special && file != "none" && file != "/dev/null"
}

/// A command line together with what ssh makes of it.
#[derive(Clone, Debug)]
pub struct Resolved {
    pub line: CommandLine,
    /// `ssh -G`'s output: a lower-case keyword and its value on each line.
    pub config: String,
}

impl Resolved {
    /// Asks the client that `ssh` runs. `None` means that the connection cannot
    /// be understood from here, and is best left to ssh alone.
    pub fn ask(ssh: Command, args: &[OsString]) -> Option<Self> {
        Self::ask_during(ssh, args, || ()).map(|(resolved, ())| resolved)
    }

    /// Like [`Resolved::ask`], and does `work` in the milliseconds that ssh takes to answer.
    pub fn ask_during<T>(
        mut ssh: Command,
        args: &[OsString],
        work: impl FnOnce() -> T,
    ) -> Option<(Self, T)> {
        let line = CommandLine::parse(args);
        // That one reading is the real connection's.
        if line.values(b'F').any(is_read_once) {
            return None;
        }
        // Unclaimed, the block from `setup --proxy` would hide the host's own bastion.
        ssh.arg("-G").args(args).env(CLAIMED_VARIABLE, "1");
        ssh.stdin(Stdio::null()).stderr(Stdio::null());
        let asked = ssh.stdout(Stdio::piped()).spawn().ok()?;
        let done = work();
        let output = asked.wait_with_output().ok();
        let output = output.filter(|output| output.status.success())?;
        let config = String::from_utf8_lossy(&output.stdout).into_owned();
        Some((Self::from_output(line, config)?, done))
    }

    /// Pairs a command line with its `-G` output, which settles how to read unknown flags.
    fn from_output(line: CommandLine, config: String) -> Option<Self> {
        let mut resolved = Self { line, config };
        resolved.get("hostname")?;
        if resolved.line.has_unknown_flag() {
            let host = resolved.get("host")?.to_owned();
            resolved.line = [Unknown::IsBare, Unknown::TakesValue]
                .map(|unknown| CommandLine::parse_assuming(&resolved.line.args, unknown))
                .into_iter()
                .find(|line| line.host().is_some_and(|h| h.eq_ignore_ascii_case(&host)))?;
        }
        resolved.line.destination.is_some().then_some(resolved)
    }

    /// Every value of a lower-case keyword.
    pub fn all(&self, keyword: &str) -> impl Iterator<Item = &str> {
        (self.config.lines()).filter_map(move |line| line.strip_prefix(keyword)?.strip_prefix(' '))
    }

    /// A keyword's first value, unless that is `none`.
    pub fn get(&self, keyword: &str) -> Option<&str> {
        self.all(keyword).next().filter(|value| *value != "none")
    }

    /// Whether a keyword is set to anything but no.
    pub fn is_on(&self, keyword: &str) -> bool {
        (self.get(keyword)).is_some_and(|value| !matches!(value, "no" | "false"))
    }

    /// The host as the user typed it.
    pub fn alias(&self) -> String {
        self.line.host().unwrap_or_default()
    }

    pub fn host_name(&self) -> &str {
        self.get("hostname").unwrap_or_default()
    }

    pub fn user(&self) -> &str {
        self.get("user").unwrap_or_default()
    }

    pub fn port(&self) -> &str {
        self.get("port").unwrap_or("22")
    }

    /// The remote command, from the command line or from `RemoteCommand`.
    pub fn command(&self) -> Option<String> {
        let typed = self.line.command();
        let typed = typed.map(|command| command.to_string_lossy().into_owned());
        typed.or_else(|| self.get("remotecommand").map(str::to_owned))
    }

    /// Whether a shell, a command or a subsystem runs at the other end.
    pub fn opens_session(&self) -> bool {
        let none = self.all("sessiontype").any(|kind| kind == "none");
        !(none || self.line.has(b'N') || self.line.has(b'W'))
    }

    pub fn is_subsystem(&self) -> bool {
        self.line.has(b's') || self.get("sessiontype") == Some("subsystem")
    }

    /// Whether ssh goes to the background after authentication.
    pub fn detaches(&self) -> bool {
        self.line.has(b'f') || self.is_on("forkafterauthentication")
    }

    /// Whether ssh will ask for a terminal at the other end.
    pub fn wants_pty(&self, stdin_is_terminal: bool) -> bool {
        let no_stdin = self.line.has(b'n') || self.is_on("stdinnull");
        let possible = stdin_is_terminal && !no_stdin;
        match self.get("requesttty") {
            Some("force") => true,
            Some("true" | "yes") => possible,
            Some("false" | "no") => false,
            _ => possible && self.command().is_none(),
        }
    }

    /// The files that ssh reads, without those that they include.
    pub fn config_files(&self) -> Vec<PathBuf> {
        match self.line.values(b'F').last() {
            Some(file) => vec![file.into()],
            None => vec![expand_tilde(USERS_CONFIG), "/etc/ssh/ssh_config".into()],
        }
    }

    /// Whether our own words may go to stderr. A program that drives ssh may take
    /// them for the remote's.
    pub fn allows_remarks(&self) -> bool {
        !self.is_quiet() && self.driver_socket().is_none()
    }

    /// Whether the user asked for no messages.
    pub fn is_quiet(&self) -> bool {
        self.line.has(b'q') || matches!(self.get("loglevel"), Some("SILENT" | "QUIET"))
    }

    /// The ControlPath on the command line: the sign that a program is driving ssh.
    pub fn driver_socket(&self) -> Option<String> {
        let flag = self.line.values(b'S').next();
        let flag = flag.map(|path| path.to_string_lossy().into_owned());
        (flag.or_else(|| self.line.option("ControlPath"))).filter(|path| path != "none")
    }
}
