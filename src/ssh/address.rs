//! Names the machine that a connection reaches, whatever alias was typed.

use std::net::IpAddr;

use crate::context::Masked;
use crate::ssh::resolve::Resolved;
use crate::sys;

/// `HOST:PORT`, and the way there if it is not direct: one private address
/// behind two bastions is two machines.
pub fn of(resolved: &Resolved) -> String {
    let host = resolved
        .host_name()
        .trim_end_matches('.')
        .to_ascii_lowercase();
    let is_loopback = host == "localhost" || host == "127.0.0.1" || host == "::1";
    let host = match host.parse::<IpAddr>() {
        _ if is_loopback => "localhost".to_owned(),
        Ok(IpAddr::V6(address)) => format!("[{address}]"),
        _ => host,
    };
    let jump = resolved
        .get("proxyjump")
        .map(|jump| Masked::new(jump).to_string());
    // A command may hold a secret in a shape that masking does not know.
    let command = (resolved
        .get("proxycommand")
        .filter(|command| !is_ours(command)))
    .map(|command| command.replace("%n", &resolved.alias()))
    .map(|command| format!("command {:.12}", sys::short_hash(command.as_bytes())));
    let via = jump.or(command).map(|way| format!(" via {way}"));
    format!("{host}:{}{}", resolved.port(), via.unwrap_or_default())
}

/// Whether a ProxyCommand is our own, which leads where a direct connection would.
/// `hermes-ssh -W %h:%p bastion` is not: that is ssh to a bastion.
pub fn is_ours(command: &str) -> bool {
    let words = shlex::split(command).unwrap_or_default();
    let words: Vec<&str> = words.iter().map(String::as_str).collect();
    let [program, args @ ..] = &words[..] else {
        return false;
    };
    program.rsplit('/').next() == Some("hermes-ssh")
        && matches!(args, [] | ["--proxy", ..] | ["%h", "%p"])
}
