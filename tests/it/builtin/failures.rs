//! Servers that stall, vanish or are not SSH.

use std::io::{Read, Write};
use std::net::TcpListener;

use super::{AWAIT, lab_with};
use crate::assert_has;
use crate::lab::{Lab, Mode};

#[track_caller]
fn assert_gives_up(lab: &Lab, script: &str, cause: &str) {
    let output = lab.sh(&format!("{AWAIT}\n{script}"));
    assert_eq!(output.code, 255, "{script}\n{output:?}");
    assert_has!(output.stderr, cause);
}

/// Listens in the lab, says `greeting` to one client, and then hangs up or stays silent.
fn impostor(greeting: &'static [u8], hangs_up: bool) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = listener.local_addr().unwrap().port();
    std::thread::spawn(move || {
        let (mut client, _) = listener.accept().unwrap();
        client.write_all(greeting).unwrap();
        if hangs_up {
            client.shutdown(std::net::Shutdown::Write).unwrap();
        }
        let _ = client.read_to_end(&mut Vec::new());
    });
    port
}

#[test]
fn a_server_that_is_not_ssh_is_named_as_such() {
    let lab = Lab::new();
    lab.set_mode(Mode::Builtin);
    for (greeting, hangs_up, cause) in [
        (
            &b"HTTP/1.1 400 Bad Request\r\n\r\n"[..],
            true,
            "no SSH 2 server",
        ),
        (b"SSH-1.5-ancient\n", true, "no SSH 2 server"),
        (&[0; 20_000], false, "no SSH 2 server"),
        (b"", true, "the connection was closed"),
        (
            b"SSH-2.0-x\r\n\xff\xff\xff\xff\xff\xff\xff\xff",
            false,
            "Unable to negotiate",
        ),
        (b"", false, "timed out: no answer in 2 s"),
        (b"SSH-2.0-x\r\n", false, "timed out: no answer in 2 s"),
    ] {
        let port = impostor(greeting, hangs_up);
        let limit = if cause.starts_with("timed out") {
            2
        } else {
            60
        };
        assert_gives_up(
            &lab,
            &format!("ssh -o ConnectTimeout={limit} -p {port} 127.0.0.1 true"),
            cause,
        );
    }
}

#[test]
fn a_silent_server_is_given_up_on_with_no_setting() {
    let lab = Lab::new();
    lab.set_mode(Mode::Builtin);
    let port = impostor(b"", false);
    assert_gives_up(
        &lab,
        &format!("ssh -p {port} 127.0.0.1 true"),
        "no answer in 30 s",
    );
}

#[test]
fn a_server_that_stalls_or_vanishes_ends_in_255() {
    let (lab, _web1) = lab_with("");
    let alive = "-o ServerAliveInterval=2 -o ServerAliveCountMax=2";
    let stall = "'kill -STOP $PPID'";
    assert_gives_up(
        &lab,
        &format!("ssh {alive} web1 {stall}"),
        "Timeout, server 127.0.0.1 not responding.",
    );
    assert_gives_up(
        &lab,
        &format!("ssh {alive} web1 {stall} </dev/zero"),
        "not responding",
    );
    assert_gives_up(
        &lab,
        "ssh web1 'kill -9 $PPID'",
        "Connection to 127.0.0.1 closed by remote host.",
    );
    assert_gives_up(
        &lab,
        "ssh -o ProxyCommand=false web1 true",
        "the connection was closed",
    );
}

#[test]
fn a_stall_while_logging_in_is_given_up_on() {
    let (lab, _web1) = lab_with(
        "AuthorizedKeysFile none\nAuthorizedKeysCommand /bin/sleep 80\nAuthorizedKeysCommandUser root",
    );
    assert_gives_up(
        &lab,
        "ssh -o ServerAliveInterval=1 web1 true",
        "no answer in 3 s",
    );
}

#[test]
fn a_tunnel_alone_ends_with_its_server() {
    let (lab, web1) = lab_with("");
    lab.ok(&format!(
        "{AWAIT}; {{ ssh -N -R 0:127.0.0.1:1 web1 2>said; echo $? >status; }} & await said"
    ));
    web1.stop(&lab);
    assert_eq!(
        lab.ok(&format!("{AWAIT}; await status; cat status")),
        "255\n"
    );
    assert_has!(lab.read("said"), "Allocated port", "closed by remote host");
}

#[test]
fn refusals_are_reported() {
    let (lab, _web1) =
        lab_with("PermitTTY no\nAllowTcpForwarding no\nMaxAuthTries 2\nCiphers aes128-ctr");
    for (script, cause) in [
        ("ssh -tt web1 true", "PTY allocation request failed"),
        ("ssh -s web1 nothing", "subsystem request failed"),
        ("ssh -W 127.0.0.1:2201 web1", "stdio forwarding failed"),
        (
            "ssh -o ExitOnForwardFailure=yes -R 3001:127.0.0.1:1 web1 true",
            "remote port forwarding failed",
        ),
        (
            "ssh -o ExitOnForwardFailure=yes -L 2201:127.0.0.1:1 web1 true",
            "Address already in use",
        ),
        (
            "ssh -c aes256-ctr web1 true",
            "no matching cipher found; see Ciphers. Their offer: aes128-ctr",
        ),
        ("ssh web1 echo lost >/dev/full", "No space left"),
        (
            "for k in a b c; do ssh-keygen -q -t ed25519 -N '' -f $k; done; ssh -i a -i b -i c web1 true",
            "Too many authentication failures",
        ),
    ] {
        assert_gives_up(&lab, script, cause);
    }
}

#[test]
fn jump_hosts_in_a_circle_are_cut_short() {
    let lab = Lab::new();
    lab.set_mode(Mode::Builtin);
    lab.write(".ssh/config", "Host *\n ProxyJump bastion\n");
    assert_gives_up(&lab, "ssh web1 true", "proxies lead to one another");
    lab.assert_no_client_left();
}
