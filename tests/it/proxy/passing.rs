//! Connections that stay end to end.

use super::{TASK, assert_nothing_left, lab};
use crate::lab::Lab;
use crate::{assert_has, assert_lacks};

/// The software that the caller's own connection ends at.
fn far_end(lab: &Lab, command: &str) -> String {
    let said = lab.sh(command).stderr;
    let (_, version) = said.split_once("remote software version ").expect(&said);
    version.lines().next().unwrap().to_owned()
}

#[test]
fn where_there_is_nothing_to_add_ssh_talks_to_the_server_itself() {
    let (lab, _) = lab();
    for command in [
        "HERMES_SSH_DISABLE=1 ssh -v web1 true",
        "scp -v .ssh/config web1:copy",
        "scp -v -O .ssh/config web1:copy",
        "sftp -v -b /dev/null web1",
        "rsync -e 'ssh -v' .ssh/config web1:copy",
        "GIT_SSH_COMMAND='ssh -v' git ls-remote web1:none",
        "ssh -v -W 127.0.0.1:2201 web1",
    ] {
        assert_has!(far_end(&lab, command), "Debian");
    }
    let tools = Vec::from_iter(lab.log().into_iter().map(|record| record["tool"].clone()));
    assert_eq!(tools, ["scp", "scp", "sftp", "rsync"]);
    assert_eq!(
        lab.ok("ssh -v web1 true 2>&1 | grep -c 'version OpenSSH_compatible'"),
        "1\n"
    );
}

#[test]
fn a_host_that_gets_nothing_is_still_recorded() {
    let (lab, _) = lab();
    lab.settings("[[host]]\nmatch = '*'\nsend = 'none'");
    assert_has!(far_end(&lab, "ssh -v web1 true"), "Debian");
    let output = lab.sh(&format!("ssh web1 {TASK}"));
    assert_eq!((&*output.stdout, &*output.stderr, output.code), ("", "", 1));
    lab.sh("ssh -p 1 web1 uptime");
    assert_nothing_left(&lab);
    let log = lab.log();
    assert_eq!(
        (&log[1]["command"], &log[1]["task"]),
        (&TASK.into(), &"deploy".into())
    );
    assert!(log[1]["exit"].is_null() && log[1]["duration_ms"].is_u64());
    assert_eq!(log[2]["exit"], 255);
}

#[test]
fn a_setting_that_rules_the_relay_out_is_named_once() {
    let (lab, _) = lab();
    let known = lab.read(".ssh/known_hosts");
    for (options, named) in [
        (
            "-o UserKnownHostsFile=~/.ssh/known_hosts",
            "UserKnownHostsFile",
        ),
        (
            "-o 'UserKnownHostsFile=~/.ssh/known_hosts /none/known_hosts2'",
            "cannot be written",
        ),
        ("-o HostKeyAlgorithms=ssh-ed25519", "HostKeyAlgorithms"),
        (
            "-o CASignatureAlgorithms=rsa-sha2-512",
            "CASignatureAlgorithms",
        ),
        ("-o KexAlgorithms=ecdh-sha2-nistp256", "KexAlgorithms"),
        ("-c aes128-ctr", "Ciphers"),
        ("-X", "X11"),
        ("-o VisualHostKey=yes", "VisualHostKey"),
        ("-o VerifyHostKeyDNS=yes", "VerifyHostKeyDNS"),
        ("-o ProxyUseFdpass=yes", "ProxyUseFdpass"),
        ("-o CanonicalizeHostname=yes", "CanonicalizeHostname"),
        (
            "-o 'ProxyCommand=hermes-ssh --proxy localhost 2201'",
            "another host",
        ),
    ] {
        let command = format!(
            "DISPLAY=:9 ssh -o StrictHostKeyChecking=accept-new {options} web1 '{TASK} || echo absent'"
        );
        let quiet = lab.sh(&command.replace("ssh -o Strict", "ssh -q -o Strict"));
        let [first, second] = [(); 2].map(|()| lab.sh(&command));
        assert_has!(first.stderr, named, "run `hermes-ssh web1`");
        for output in [&quiet, &second] {
            assert_lacks!(output.stderr, "hermes-ssh");
        }
        for output in [quiet, first, second] {
            assert_eq!((&*output.stdout, output.code), ("absent\n", 0), "{options}");
        }
    }
    assert_eq!(lab.read(".ssh/known_hosts"), known);
    assert_nothing_left(&lab);
}

#[test]
fn a_tunnel_in_the_background_outlives_its_process_group() {
    let (lab, _) = lab();
    assert_eq!(
        lab.sh("ssh -fN -L 3001:127.0.0.1:2201 web1 2>&1 | cat; kill -9 0")
            .code,
        -9
    );
    assert_eq!(lab.ok("head -c 8 </dev/tcp/127.0.0.1/3001"), "SSH-2.0-");
}

#[test]
fn the_sockets_options_are_honoured() {
    let (lab, _) = lab();
    let from = |options| {
        let alias = "-o 'HostKeyAlias=[127.0.0.1]:2201'";
        lab.sh(&format!(
            "HERMES_SSH_DISABLE=1 ssh {alias} {options} web1 'echo ${{SSH_CLIENT%% *}}'"
        ))
    };
    assert_eq!(from("-b 127.0.0.7").stdout, "127.0.0.7\n");
    assert_eq!(from("-6 -o HostName=localhost").stdout, "::1\n");
    assert_eq!(from("-4 -B lo -o HostName=localhost").stdout, "127.0.0.1\n");
    assert_has!(from("-B none0").stderr, "Cannot assign requested address");
}

#[test]
fn a_master_that_persists_is_passed_through() {
    let (lab, web1) = lab();
    lab.append(
        ".ssh/config",
        "  ControlMaster auto\n  ControlPath ~/socket\n  ControlPersist 60\n",
    );
    let ssh = |id| {
        lab.ok(&format!(
            "HERMES_SESSION_ID={id} ssh web1 'env | grep -c Hermes' 2>&1 | cat"
        ))
    };
    assert_has!(
        ssh("first"),
        "because ControlPersist",
        "`hermes-ssh web1`\n0\n"
    );
    assert_eq!((&*ssh("second"), web1.logins(&lab)), ("0\n", 1));
    lab.ok("ssh -O exit web1");
    assert_nothing_left(&lab);
}
