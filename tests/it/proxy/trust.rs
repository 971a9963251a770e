//! The server's key is judged as ever, and ours is trusted for one handshake.

use super::{TASK, assert_nothing_left, lab};
use crate::lab::{Lab, wait_until};
use crate::{assert_has, assert_lacks};

/// Runs the proxy for an ssh that is stopped before its handshake, so that our line stays.
/// Returns the proxy's process id.
fn stall_a_handshake(lab: &Lab) -> String {
    lab.write(
        "stall",
        "echo $PPID >~/ssh.pid; echo $$ >~/proxy.pid; kill -STOP $PPID; exec hermes-ssh --proxy",
    );
    // The second ssh is claimed, and must not stall.
    super::prepend_to_config(
        lab,
        "Match exec \"test -e ~/stall\" !exec \"printenv HERMES_SSH_CLAIMED\"\n  ProxyCommand sh ~/stall\nMatch all\n",
    );
    lab.ok("ssh web1 true >/dev/null 2>&1 &");
    wait_until("the line is there", || {
        lab.sh("grep -q hermes-ssh .ssh/known_hosts2").code == 0
    });
    lab.ok("rm stall; cat proxy.pid").trim().to_owned()
}

#[test]
fn a_changed_key_is_refused_with_opensshs_warning() {
    let (lab, web1) = lab();
    lab.ok("echo \"[127.0.0.1]:2201 $(cat .ssh/id_ed25519.pub)\" >.ssh/known_hosts");
    let known = lab.read(".ssh/known_hosts");
    for checking in ["ask", "yes", "accept-new"] {
        let output = lab.sh(&format!(
            "ssh -o StrictHostKeyChecking={checking} web1 true"
        ));
        assert_eq!(output.code, 255);
        assert_eq!(
            output
                .stderr
                .matches("REMOTE HOST IDENTIFICATION HAS CHANGED")
                .count(),
            1
        );
        assert_has!(
            output.stderr,
            "known_hosts:1",
            "Host key verification failed."
        );
    }
    // With checking off ssh goes on, but without its forwardings.
    let lax =
        lab.sh("ssh -o StrictHostKeyChecking=no -R 3002:127.0.0.1:2201 web1 'ss -Hltn sport 3002'");
    assert_has!(lax.stderr, "Port forwarding is disabled");
    assert_eq!((&*lax.stdout, lax.code, web1.logins(&lab)), ("", 0, 1));
    assert_eq!(lab.read(".ssh/known_hosts"), known);
    assert_nothing_left(&lab);
}

#[test]
fn fifty_first_contacts_at_once_record_only_the_servers_key() {
    let (lab, _) = lab();
    let real = lab.ok("cat .ssh/known_hosts; rm .ssh/known_hosts");
    let sessions = lab.ok(
        "for n in {10..59}; do
           HERMES_SESSION_ID=s$n ssh -o StrictHostKeyChecking=accept-new web1 \"echo $n \\$(printenv X-Hermes-Session-Id)\" &
         done | sort",
    );
    assert_eq!(
        sessions,
        (10..60).map(|n| format!("{n} s{n}\n")).collect::<String>()
    );
    assert_eq!(lab.ok("sort -u .ssh/known_hosts"), real);
    assert_nothing_left(&lab);
}

#[test]
fn the_users_own_second_file_is_left_as_it_was() {
    let (lab, _) = lab();
    lab.ok("mv .ssh/known_hosts real; chmod 640 real; ln -s ../real .ssh/known_hosts2; : >.ssh/known_hosts");
    let look = "cat real; stat -c '%a %N' real .ssh/known_hosts2";
    let before = lab.ok(look);
    let tasks = lab.ok(&format!(
        "for n in {{1..8}}; do ssh -o BatchMode=yes web1 {TASK} & done; wait"
    ));
    assert_eq!((tasks, lab.ok(look)), ("deploy\n".repeat(8), before));
}

#[test]
fn a_line_left_by_kill_9_vouches_for_nothing_and_is_swept_up() {
    let (lab, web1) = lab();
    let known = lab.read(".ssh/known_hosts");
    let proxy = stall_a_handshake(&lab);
    // The line of a handshake that is still going on is not another's to take.
    assert_eq!(lab.ok(&format!("ssh web1 {TASK}")), "deploy\n");
    assert_eq!(lab.read(".ssh/known_hosts2").lines().count(), 1);
    lab.ok(&format!("kill -9 {proxy}; kill -CONT $(cat ssh.pid)"));
    lab.assert_no_client_left();
    assert_has!(
        lab.read(".ssh/known_hosts2"),
        "@cert-authority [127.0.0.1]:2201 "
    );
    assert_eq!(lab.read(".ssh/known_hosts"), known);

    let logins = web1.logins(&lab);
    let stranger =
        lab.fails(": >.ssh/known_hosts; ssh -o ProxyCommand=none -o BatchMode=yes web1 true");
    assert_has!(stranger, "Host key verification failed.");
    assert_eq!(web1.logins(&lab), logins);
    lab.write(".ssh/known_hosts", known);
    lab.ok("ssh web1 true");
    assert_nothing_left(&lab);
}

#[test]
fn a_running_relay_has_no_port_and_no_file_and_kill_9_leaves_none() {
    let (lab, _) = lab();
    lab.ok(&format!(
        "ssh web1 '{TASK}; sleep 200' >up 2>/dev/null & until [ -s up ]; do sleep 0.05; done"
    ));
    assert_lacks!(lab.ok("ss -Hltunp"), "\"ssh\"", "hermes");
    assert_eq!(
        lab.ok("find /run/lab/runtime -mindepth 1 -printf '%y %m'"),
        "d 700"
    );
    let (proxy, _) = (lab.processes().into_iter())
        .find(|(_, line)| line.starts_with("hermes-ssh"))
        .unwrap();
    lab.ok(&format!("kill -9 {proxy}"));
    assert_nothing_left(&lab);
}

#[test]
fn other_names_for_the_host_key_work() {
    let (lab, _) = lab();
    lab.ok("mkdir 'a b'; sed 's/^[^ ]*/nick/' .ssh/known_hosts >>.ssh/known_hosts.new; cat .ssh/known_hosts.new >>.ssh/known_hosts
            cp .ssh/known_hosts 'a b/own'; ssh-keygen -q -H 2>/dev/null");
    let known = lab.read(".ssh/known_hosts");
    for options in [
        "-o HostKeyAlias=Nick",
        "-o HostName=LOCALHOST -o HostKeyAlias=nick",
        "-o 'UserKnownHostsFile=\"~/a b/own\" \"~/a b/known_hosts2\"'",
        "-o CanonicalizeHostname=always",
    ] {
        let output = lab.sh(&format!(
            "ssh -o StrictHostKeyChecking=accept-new {options} web1 {TASK}"
        ));
        assert_eq!(
            (&*output.stdout, &*output.stderr),
            ("deploy\n", ""),
            "{options}"
        );
    }
    assert_eq!(lab.read(".ssh/known_hosts"), known);
    assert_eq!(lab.ok("ls 'a b'"), "own\n");
}
