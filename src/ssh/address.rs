//! Names the machine that a connection reaches, whatever alias was typed.

use std::net::Ipv6Addr;

use crate::context::Masked;
use crate::ssh::resolve::Resolved;
use crate::sys;

/// `HOST:PORT`, and the way there if it is not direct: one private address
/// behind two bastions is two machines.
pub fn of(resolved: &Resolved) -> String {
    let place = format!("{}:{}", host(resolved), resolved.port());
    if let Some(jump) = resolved.get("proxyjump") {
        return format!("{place} via {}", Masked::new(jump));
    }
    match resolved.get("proxycommand") {
        Some(command) if !is_ours(command) && !is_mosh(command) => {
            // A command may hold a secret in a shape that masking does not know.
            let hash = sys::short_hash(command.replace("%n", &resolved.alias()).as_bytes());
            format!("{place} via command {hash:.12}")
        }
        _ => place,
    }
}

fn host(resolved: &Resolved) -> String {
    let host = resolved
        .host_name()
        .trim_end_matches('.')
        .to_ascii_lowercase();
    if matches!(host.as_str(), "localhost" | "127.0.0.1" | "::1") {
        return "localhost".to_owned();
    }
    match host.parse::<Ipv6Addr>() {
        Ok(address) => format!("[{address}]"),
        Err(_) => host,
    }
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

/// mosh sets a ProxyCommand only to learn the server's address, and connects directly.
fn is_mosh(command: &str) -> bool {
    command.ends_with(" --fake-proxy -- %h %p")
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::command::ssh_args::CommandLine;

    /// Addresses are keys in the store, so these must never change.
    #[test]
    fn addresses_are_as_released() {
        let mosh = "'/usr/bin/mosh' '--family=prefer-inet' --fake-proxy -- %h %p";
        let hash = sys::short_hash(b"nc web1 %p");
        for (host, route, address) in [
            ("Web1.Example.", "", "web1.example:22"),
            ("127.0.0.1", "", "localhost:22"),
            ("2001:DB8:0::1", "", "[2001:db8::1]:22"),
            ("a", "proxyjump u@b:2", "a:22 via u@b:2"),
            ("a", "proxycommand /bin/hermes-ssh --proxy %h %p", "a:22"),
            ("a", &format!("proxycommand {mosh}"), "a:22"),
            (
                "a",
                "proxycommand nc %n %p",
                &format!("a:22 via command {}", &hash[..12]),
            ),
        ] {
            let resolved = Resolved::new(
                CommandLine::parse(&["web1".into()]),
                format!("hostname {host}\nport 22\n{route}"),
            );
            assert_eq!(of(&resolved), address);
        }
    }
}
