//! `ProxyCommand hermes-ssh`.

mod callers;
mod context;
mod failures;
mod forwarding;
mod openssh10;
mod passing;
mod routes;
mod surroundings;
mod trust;

use crate::lab::{Lab, Mode, ROOT, Server};
use crate::parity;

crate::terminal_parity!(Mode::Proxy);

/// `ssh -G` shows the ProxyCommand, and after a failure ssh adds a line of its
/// own. `failures` tests what does happen.
const UNLIKE_PLAIN_SSH: [&str; 5] = [
    "print-config",
    "refused",
    "name-not-found",
    "denied",
    "unknown-host-key",
];

/// A remote command that prints the task, or fails.
const TASK: &str = "printenv X-Hermes-Task";

/// Puts the block that covers every host at the top of ~/.ssh/config.
const SET_UP: &str = "hermes-anchor setup --proxy --yes";

/// A lab in `mode` with the task `deploy`, and a `web1` that has no hook.
fn lab_in(mode: Mode) -> (Lab, Server) {
    let lab = Lab::new();
    let web1 = lab.server("web1");
    lab.ok("hermes-anchor task deploy");
    lab.set_mode(mode);
    (lab, web1)
}

fn lab() -> (Lab, Server) {
    lab_in(Mode::Proxy)
}

fn prepend_to_config(lab: &Lab, lines: &str) {
    lab.write(".ssh/config", format!("{lines}{}", lab.read(".ssh/config")));
}

#[track_caller]
fn assert_nothing_left(lab: &Lab) {
    lab.assert_no_client_left();
    let left = format!(
        "find {ROOT}/runtime {ROOT}/tmp ! -type d; find .ssh -name '*hosts2' -o -name '.tmp*'"
    );
    assert_eq!(lab.ok(&left), "");
}

#[test]
fn scripts_behave_as_in_plain_ssh() {
    parity::compare_scripts(Mode::Proxy, &UNLIKE_PLAIN_SSH);
}

#[test]
fn print_config_differs_by_our_line_alone() {
    let (lab, _) = lab_in(Mode::Plain);
    let plain = lab.ok("ssh -G web1");
    lab.set_mode(Mode::Proxy);
    assert_eq!(
        lab.ok("ssh -G web1")
            .replace("proxycommand hermes-ssh\n", ""),
        plain
    );
}
