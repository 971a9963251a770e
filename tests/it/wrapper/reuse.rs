//! Shared connections.

use nix::sys::signal::Signal;

use crate::lab::{Accepts, Lab, Server, wait_until};
use crate::{assert_has, assert_lacks};

fn lab(sshd_config: &str) -> (Lab, Server) {
    let lab = Lab::new();
    let web1 = lab.sshd("web1", sshd_config);
    assert_has!(
        lab.ok("hermes-anchor install web1 --reuse"),
        "skip authentication"
    );
    // `cat` ends only if the master holds neither pipe open.
    lab.ok("ssh web1 true 2>&1 | cat");
    (lab, web1)
}

/// How many times `script` authenticates to `server`.
#[track_caller]
fn logins(lab: &Lab, server: &Server, script: &str) -> usize {
    let before = server.logins(lab);
    lab.ok(script);
    server.logins(lab) - before
}

#[test]
fn commands_share_a_connection_but_not_a_context() {
    let (lab, web1) = lab("");
    let each = "for s in a b; do [ $(HERMES_SESSION_ID=$s ssh web1 'echo $HERMES_ANCHOR_SESSION') = $s ] || exit; done";
    assert_eq!(logins(&lab, &web1, each), 0);
    assert_eq!(lab.ok("stat -c %a $XDG_RUNTIME_DIR/hermes-ssh-0"), "700\n");
    assert_eq!(
        lab.json("hermes-anchor connections --json")[0]["host"],
        "web1"
    );
    assert_eq!(logins(&lab, &web1, "hermes-anchor doctor web1"), 2);
    assert_has!(lab.ok("hermes-anchor connections --close web1"), "closed");
    lab.assert_no_client_left();
    assert_eq!(lab.ok("hermes-anchor connections --json"), "");
}

#[test]
fn a_different_identity_gets_its_own_connection() {
    let (lab, web1) = lab("");
    lab.ok("cp .ssh/id_ed25519 other");
    for own in [
        "ssh -i other web1 true",
        "ssh -o Compression=yes web1 true",
        "ssh-agent ssh web1 true",
        "ssh -L 3001:localhost:1 web1 true",
        "ssh -A web1 true",
        "ssh -o ControlPath=none web1 true",
        "ssh -o ControlMaster=no web1 true",
        "ssh -tt web1 true",
        "rsync other web1:",
    ] {
        assert_eq!(logins(&lab, &web1, own), 1, "{own}");
    }
}

#[test]
fn an_edit_to_ssh_config_counts_at_once() {
    let (lab, _) = lab("");
    let (first, second) = (lab.server("first"), lab.server("second"));
    let config = lab.read(".ssh/config");
    for jump in [&first, &second] {
        let (name, port) = (&jump.name, jump.port);
        let bastion = format!("Host jump\n HostName 127.0.0.1\n Port {port}\n User {name}\n");
        lab.write(
            ".ssh/config",
            format!("{config}{bastion}Host web1\n ProxyJump jump\n"),
        );
        assert_eq!(
            logins(&lab, jump, "ssh web1 true 2>&1 | cat; ssh web1 true"),
            1
        );
    }
    lab.write(
        ".ssh/config",
        format!("Host web1\n Port {}\n User first\n{config}", first.port),
    );
    assert_eq!(lab.ok("ssh web1 hostname"), "first\n");
}

#[test]
fn a_dead_or_stuck_master_costs_only_a_fresh_connection() {
    let (lab, web1) = lab("");
    let run_once = || {
        let output = lab.sh("ssh web1 'echo >>runs; wc -l <runs; rm runs'");
        assert_eq!(
            (&*output.stdout, &*output.stderr, output.code),
            ("1\n", "", 0)
        );
    };
    let signal_master = |signal| {
        let is_master = |_, line: &str| line.starts_with("ssh: ") && line.contains("[mux]");
        assert_eq!(lab.signal(signal, is_master), 1);
    };
    signal_master(Signal::SIGKILL);
    lab.assert_no_client_left();
    run_once();
    assert_eq!(logins(&lab, &web1, "ssh web1 true"), 0);
    web1.stop(&lab);
    lab.assert_no_client_left();
    web1.start(&lab);
    run_once();
    signal_master(Signal::SIGSTOP);
    run_once();
}

#[test]
fn more_commands_than_the_server_allows_all_run_once() {
    for (limit, is_silent) in [("", true), ("MaxSessions 2", false)] {
        let (lab, web1) = lab(limit);
        let wait_for_all = "echo >>runs; until [ $(wc -l <runs) = 14 ]; do sleep 0.1; done";
        let output = lab.sh(&format!(
            "for n in $(seq 14); do ssh web1 '{wait_for_all}' || echo failed & done; wait"
        ));
        assert_lacks!(output.stdout, "failed");
        assert!(output.stderr.is_empty() || !is_silent, "{output:?}");
        assert_eq!(web1.read(&lab, "runs").len(), 14);
    }
}

#[test]
fn the_master_ends_after_the_set_time() {
    let lab = Lab::new();
    lab.server("web1");
    lab.settings("[[host]]\nmatch = 'web1'\nreuse = '1s'");
    lab.ok("ssh web1 true");
    wait_until("the socket is gone", || {
        !lab.ok("ls $XDG_RUNTIME_DIR/*").contains(".sock")
    });
    lab.assert_no_client_left();
}

/// Starts a command that runs until the file `go` appears, and leaves its status in `status`.
const IN_BACKGROUND: &str =
    "{ ssh web1 'echo $PPID; until [ -e go ]; do sleep 0.05; done' >sshd; echo $? >status; } &
    until [ -s sshd ]; do sleep 0.05; done";

#[track_caller]
fn assert_background_command_survived(lab: &Lab, web1: &Server) {
    web1.write(lab, "go", "");
    assert_eq!(
        lab.ok("until [ -s status ]; do sleep 0.05; done; cat status"),
        "0\n"
    );
}

/// Signals a long command once it runs, and prints its output once the pipe has closed.
fn interrupt(signal: &str) -> String {
    format!(
        "rm -f pid; {{ ssh web1 'echo out; echo err >&2; sleep 600' 2>&1 & echo $! >pid; wait; }} 2>/dev/null |
         {{ read -r a; read -r b; until [ -s pid ]; do sleep 0.02; done; kill -{signal} $(cat pid); cat; echo $a $b; }}"
    )
}

#[test]
fn an_interrupted_command_closes_its_pipe_and_frees_its_place() {
    let (lab, web1) = lab("MaxSessions 1");
    for signal in ["TERM", "KILL"] {
        assert_has!(lab.ok(&interrupt(signal)), "out", "err");
        assert_eq!(lab.sh("ssh web1 true").stderr, "");
        assert_eq!(
            logins(&lab, &web1, "for n in $(seq 12); do ssh web1 true; done"),
            0
        );
    }
}

#[test]
fn an_interrupted_command_leaves_the_others_running() {
    let (lab, web1) = lab("MaxSessions 3");
    lab.ok(IN_BACKGROUND);
    assert_eq!(logins(&lab, &web1, &interrupt("TERM")), 0);
    assert_eq!(logins(&lab, &web1, &interrupt("KILL")), 0);
    // The server has no room left.
    let output = lab.sh("ssh web1 echo alone");
    assert_eq!((&*output.stdout, &*output.stderr), ("alone\n", ""));
    assert_background_command_survived(&lab, &web1);
    lab.assert_no_client_left();
}

#[test]
fn a_paused_link_ends_no_command_and_holds_up_no_new_one() {
    let (lab, web1) = lab("");
    lab.ok(IN_BACKGROUND);
    assert_lacks!(format!("{:?}", lab.processes()), "ServerAlive");
    lab.ok("kill -STOP $(cat sshd)");
    assert_eq!(lab.ok("ssh web1 echo beside"), "beside\n");
    lab.ok("kill -CONT $(cat sshd)");
    assert_background_command_survived(&lab, &web1);

    lab.ok("kill -STOP $(ssh web1 'echo $PPID')");
    assert_eq!(lab.ok("ssh web1 echo after; ssh web1 true"), "after\n");
    assert_eq!(logins(&lab, &web1, "ssh web1 true"), 0);
}

#[test]
fn both_streams_in_one_pipe_arrive_whole_and_a_closed_pipe_ends_the_command() {
    let (lab, _) = lab("");
    let slow_reader = "{ until [ -e ../hosts/web1/home/sent ]; do sleep 0.05; done; wc -c; }";
    let command = "head -c 100000 /dev/zero; echo >&2; touch sent";
    assert_eq!(
        lab.ok(&format!("ssh web1 '{command}' 2>&1 | {slow_reader}")),
        "100001\n"
    );
    assert_eq!(lab.ok("ssh web1 yes 2>&1 | head -1"), "y\n");
}

#[test]
fn further_signals_leave_no_master_behind() {
    let (lab, _) = lab("");
    // `timeout` signals its child and then the whole group.
    let storm = "ssh web1 true; rm -f out; ssh web1 'echo up; sleep 600' >out &
        until [ -s out ]; do sleep 0.01; done; while kill $! 2>/dev/null; do :; done";
    for _ in 0..5 {
        lab.ok(storm);
    }
    lab.ok("ssh web1 true; hermes-anchor connections --close");
    wait_until("every master has ended", || {
        let processes = lab.processes();
        !processes.iter().any(|(_, line)| line.contains("[mux]"))
    });
}

#[test]
fn dropbear_gets_one_command_at_a_time_on_a_connection() {
    let lab = Lab::new();
    lab.server_of("web1", Accepts::Dropbear, "bash");
    lab.ok("hermes-anchor install web1 --reuse");
    let client = "ssh -n web1 'echo $SSH_CONNECTION'";
    let shared = lab.ok(client);
    assert_eq!(lab.ok(client), shared);
    let beside = lab.ok(&format!(
        "ssh web1 'echo up; until [ -e go ]; do sleep 0.02; done' |
         {{ read -r line; {client}; ssh -n web1 touch go; }}"
    ));
    assert_ne!(beside, shared);
    assert_eq!(lab.ok(client), shared);
}
