//! The settings under which a connection cannot be relayed.

use anyhow::{Result, bail, ensure};

use crate::proxy::caller::{ParentSsh, ServerEndpoint};
use crate::ssh::address;
use crate::ssh::config_text;
use crate::ssh::resolve::Resolved;
use crate::sys;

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

/// `caller` has the settings of the ssh that started us, and `host` those of the second ssh.
/// Fails with words that follow "because".
pub fn check(
    parent: &ParentSsh,
    caller: &Resolved,
    host: &Resolved,
    named: Option<&ServerEndpoint>,
) -> Result<()> {
    // The first session of such a master may be any client's.
    ensure!(!caller.persists(), "ControlPersist shares its connection");
    let x11 = caller.is_on("forwardx11") && sys::env_os("DISPLAY").is_some();
    ensure!(!x11, "X11 is forwarded");
    // With the first two, ssh would judge or show our key as if it were the server's.
    for keyword in ["VerifyHostKeyDNS", "VisualHostKey", "ProxyUseFdpass"] {
        let is_on = caller.is_on(&keyword.to_ascii_lowercase());
        ensure!(!is_on, "{keyword} is on");
    }
    // ssh goes on after a changed key but drops the forwardings, if it is the one to see that.
    let forwardings = ["localforward", "remoteforward", "dynamicforward", "tunnel"];
    if !host.is_on("stricthostkeychecking") && forwardings.iter().any(|f| caller.is_on(f)) {
        bail!("ports are forwarded with StrictHostKeyChecking off");
    }
    // The second ssh drops a line of ours. It would then complete the name, and reach
    // another host than the one that the plan is for.
    if host.get("canonicalizehostname") == Some("true")
        && host.get("proxycommand").is_some_and(address::is_ours)
    {
        bail!("CanonicalizeHostname is `yes`, not `always`");
    }
    let configured = ServerEndpoint::of(caller)?;
    ensure!(
        named.is_none_or(|named| *named == configured),
        "its ProxyCommand names another host or port than %h %p"
    );
    ensure!(
        !depends_on_session_type(parent, host),
        "`Match sessiontype` changes how it is reached"
    );
    Ok(())
}

/// The second ssh opens no session, and must get the same settings all the same.
fn depends_on_session_type(parent: &ParentSsh, resolved: &Resolved) -> bool {
    let files = resolved.config_files();
    let mut lines = files.iter().flat_map(|file| config_text::read(file));
    if !lines.any(|(keyword, words)| keyword == "match" && names_session_type(&words)) {
        return false;
    }
    let args = [&["-N".into()], &parent.args[..]].concat();
    Resolved::ask(parent.client.command(), &args)
        .is_none_or(|second| connection_settings(&second) != connection_settings(resolved))
}

fn names_session_type(criteria: &[String]) -> bool {
    criteria
        .iter()
        .any(|word| word.to_ascii_lowercase().contains("sessiontype"))
}

fn connection_settings(resolved: &Resolved) -> Vec<&str> {
    let mut lines: Vec<&str> = resolved.config.lines().collect();
    lines.retain(|line| !CALLERS_SETTINGS.iter().any(|key| line.starts_with(key)));
    lines
}
