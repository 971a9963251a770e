//! The hook on real servers.

mod doctor;
mod files;
mod first_release;
mod hook;
mod install;
mod matrix;
mod prefix;
mod readers;
mod several_hosts;
mod shared_home;
mod visits;

use crate::lab::{Lab, Server};

const HEADER: &str = "[AGENT CONTEXT]";

/// Gives `host` another login shell, as `chsh` would.
fn change_shell(lab: &Lab, host: &Server, shell: &str) {
    let name = &host.name;
    lab.ok(&format!(
        "users=$(sed '/^{name}:/s|[^:]*$|/bin/{shell}|' /etc/passwd) && echo \"$users\" >/etc/passwd"
    ));
}

/// Types `line`, which logs in to a server, and returns all that shows until the logout.
fn log_in(lab: &Lab, line: &str) -> String {
    let mut terminal = lab.terminal();
    terminal.enter(line).enter("echo in''side; exit");
    let shown = terminal.expect("inside\n");
    terminal.prompt();
    shown
}

/// A lab where `hop` can reach `web1` and forwards the context there.
fn lab_with_a_hop() -> Lab {
    let lab = Lab::new();
    let home = lab.server("hop").home;
    lab.server("web1");
    lab.ok(&format!("install -o hop -m 600 .ssh/* {home}/.ssh"));
    lab.ok("hermes-anchor install --forward hop web1");
    lab
}
