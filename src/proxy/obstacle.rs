//! The settings under which a connection cannot be relayed, and the word about it.

use std::fs::{self, File};
use std::io::Write;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};

use anyhow::{Error, Result, bail, ensure};

use super::caller::{Endpoint, Parent};
use crate::config::Paths;
use crate::context::text;
use crate::ssh::config_text;
use crate::ssh::resolve::Resolved;
use crate::sys::{self, files, linux};

/// Settings that only the caller acts on, by the start of their names.
const CALLERS_SETTINGS: [&str; 11] = [
    "sessiontype",
    "requesttty",
    "remotecommand",
    "sendenv",
    "setenv",
    "control",
    "localcommand",
    "permitlocalcommand",
    "localforward",
    "remoteforward",
    "dynamicforward",
];

/// Fails with words that follow "because".
pub fn check(parent: &Parent, resolved: &Resolved, named: Option<&Endpoint>) -> Result<()> {
    // The first session of such a master may be any client's.
    ensure!(!persists(resolved), "ControlPersist shares its connection");
    let x11 = resolved.is_on("forwardx11") && sys::env_os("DISPLAY").is_some();
    ensure!(!x11, "X11 is forwarded");
    // With the first two, ssh would judge or show our key as if it were the server's.
    for keyword in ["VerifyHostKeyDNS", "VisualHostKey", "ProxyUseFdpass"] {
        let is_on = resolved.is_on(&keyword.to_ascii_lowercase());
        ensure!(!is_on, "{keyword} is on");
    }
    // ssh goes on after a changed key but drops the forwardings, if it is the one to see that.
    let forwardings = ["localforward", "remoteforward", "dynamicforward", "tunnel"];
    if !resolved.is_on("stricthostkeychecking") && forwardings.iter().any(|f| resolved.is_on(f)) {
        bail!("ports are forwarded with StrictHostKeyChecking off");
    }
    // Otherwise the caller may look our key up under a name, or in a file, that we do not know.
    let canonicalises_if_direct = resolved.get("canonicalizehostname") == Some("true");
    ensure!(
        !canonicalises_if_direct,
        "CanonicalizeHostname is `yes`, not `always`"
    );
    let configured = Endpoint::of(resolved)?;
    ensure!(
        named.is_none_or(|named| *named == configured),
        "its ProxyCommand names another host or port than %h %p"
    );
    ensure!(
        !depends_on_session_type(parent, resolved),
        "`Match sessiontype` changes how it is reached"
    );
    Ok(())
}

/// The second ssh opens no session, and must get the same settings all the same.
fn depends_on_session_type(parent: &Parent, resolved: &Resolved) -> bool {
    let files = resolved.config_files();
    let is_criterion = |word: &String| word.to_ascii_lowercase().contains("sessiontype");
    let mut lines = files.iter().flat_map(|file| config_text::read(file));
    if !lines.any(|(keyword, words)| keyword == "match" && words.iter().any(is_criterion)) {
        return false;
    }
    let of_connection = |resolved: &Resolved| {
        let is_callers = |line: &&str| CALLERS_SETTINGS.iter().any(|key| line.starts_with(key));
        Vec::from_iter(
            resolved
                .config
                .lines()
                .filter(|line| !is_callers(line))
                .map(str::to_owned),
        )
    };
    let args = [&["-N".into()], &parent.args[..]].concat();
    Resolved::ask(parent.client.command(), &args)
        .is_none_or(|second| of_connection(&second) != of_connection(resolved))
}

/// Whether the caller becomes a master that goes on in the background.
pub fn persists(resolved: &Resolved) -> bool {
    (["controlmaster", "controlpath", "controlpersist"].iter()).all(|key| resolved.is_on(key))
}

/// Says how to get context, the first time that this stands in this host's way.
pub fn say_once(obstacle: &Error, parent: &Parent, resolved: &Resolved) {
    if !resolved.allows_remarks() {
        return;
    }
    let alias = resolved.alias();
    let message = format!(
        "{alias} gets no context through the ProxyCommand, because {obstacle:#}; \
         change that, or run `hermes-ssh {alias}`"
    );
    let line = format!("hermes-ssh: {}\n", text::line(&message, 500));
    let Some(mut stderr) = users_stderr(parent, resolved) else {
        return;
    };
    let is_repeat = Paths::find().is_ok_and(|paths| {
        let folder = paths.persistent().join("proxy-notices");
        let _ = files::create_private_dir(&folder);
        let mark = files::create_new(&folder.join(sys::short_hash(line.as_bytes())));
        mark.is_err_and(|error| error.kind() == std::io::ErrorKind::AlreadyExists)
    });
    if !is_repeat {
        let _ = stderr.write_all(line.as_bytes());
    }
}

fn users_stderr(parent: &Parent, resolved: &Resolved) -> Option<Box<dyn Write>> {
    if !persists(resolved) {
        return Some(Box::new(std::io::stderr()));
    }
    // Ours is /dev/null. The caller's will do, unless it is a file with a position of its own.
    let path = linux::descriptor(parent.pid, 2);
    let kind = fs::metadata(&path).ok()?.file_type();
    let is_terminal = fs::read_link(&path).is_ok_and(|device| device.starts_with("/dev/pts"));
    if !(kind.is_fifo() || is_terminal) {
        return None;
    }
    let flags = nix::libc::O_NONBLOCK | nix::libc::O_NOCTTY;
    let stderr = File::options().write(true).custom_flags(flags).open(path);
    Some(Box::new(stderr.ok()?))
}
