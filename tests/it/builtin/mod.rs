//! The built-in client, mostly by comparison with OpenSSH.

mod auth;
mod config;
mod failures;
mod host_keys;
mod like_openssh;
mod sessions;
mod tunnels;

use crate::assert_has;
use crate::lab::{Accepts, Lab, Mode, Output, Server, ServerSpec};
use crate::parity;

/// Scenarios that print OpenSSH's own name and lists, and connection sharing.
const LIMITS: [&str; 6] = [
    "version",
    "query",
    "print-config",
    "usage",
    "unknown-flag",
    "master",
];

/// Shell functions for scripts, as in the parity table.
const AWAIT: &str = "await() { until [ -s \"$1\" ]; do sleep 0.05; done; }";

crate::terminal_parity!(Mode::Builtin);

/// A lab in which `ssh` is the built-in client, and its sshd `web1`.
fn lab_with(sshd_config: &str) -> (Lab, Server) {
    let lab = Lab::new();
    let web1 = lab.sshd("web1", sshd_config);
    lab.set_mode(Mode::Builtin);
    (lab, web1)
}

/// What a script gives with OpenSSH, and with the built-in client.
fn both(lab: &Lab, script: &str) -> [Output; 2] {
    [Mode::Plain, Mode::Builtin].map(|mode| {
        lab.set_mode(mode);
        lab.sh(script)
    })
}

fn dropbear() -> ServerSpec<'static> {
    ServerSpec {
        accepts: Accepts::Dropbear,
        ..ServerSpec::default()
    }
}

#[test]
fn scripts_behave_as_in_plain_ssh() {
    parity::compare_scripts(Mode::Builtin, &LIMITS);
}

#[test]
fn works_from_install_to_header_with_no_openssh_on_the_path() {
    let lab = Lab::new();
    lab.server("bastion");
    lab.server("web1");
    lab.append(".ssh/config", "  ProxyJump bastion\n");
    let output = lab.sh("PATH=/run/lab/bin; ! command -v ssh || exit
        export HERMES_SESSION_ID=slim-container
        hermes-anchor task 'rotate the keys' && hermes-anchor install web1 &&
        hermes-ssh web1 'echo task is $HERMES_ANCHOR_TASK'");
    assert_eq!(output.code, 0, "{output:?}");
    assert_has!(output.stdout, "task is rotate the keys\n");
    assert_has!(
        output.stderr,
        "[AGENT CONTEXT]\nhost=web1\ntask=rotate the keys\nsession=slim-container\n"
    );
    let log = lab.log();
    assert_eq!(
        (log.len(), &log[0]["host"], &log[0]["exit"]),
        (1, &"web1".into(), &0.into())
    );
}

#[test]
fn answers_questions_about_itself() {
    let lab = Lab::new();
    lab.set_mode(Mode::Builtin);
    assert_has!(lab.sh("ssh -V").stderr, "built-in client");
    assert!(lab.ok("ssh -Q kex").starts_with("mlkem768x25519-sha256\n"));
    assert_has!(lab.fails("ssh"), "usage: ", "Example: ");
    assert_has!(lab.fails("ssh -j h"), "unknown option -- j", "usage: ");
    assert_has!(lab.fails("ssh h -p"), "option requires an argument -- p");
}
