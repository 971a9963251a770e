//! The real reason, status 255, and nothing left behind.

use std::net::TcpListener;

use super::{assert_nothing_left, lab};
use crate::lab::{Mode, wait_until};
use crate::{assert_has, assert_lacks};

#[test]
fn a_failure_reads_as_in_plain_ssh_but_for_a_last_line() {
    let (lab, _) = lab();
    for args in [
        "-p 1 127.0.0.1",
        "nowhere.invalid",
        "-o BatchMode=yes -l nobody web1",
        "-o BatchMode=yes -o HostKeyAlias=new web1",
        "-q -p 1 127.0.0.1",
    ] {
        lab.set_mode(Mode::Plain);
        let plain = lab.sh(&format!("ssh {args} true"));
        lab.set_mode(Mode::Proxy);
        for way in ["", "HERMES_SSH_DISABLE=1"] {
            let ours = lab.sh(&format!("{way} ssh {args} true"));
            let added = ours.stderr.strip_prefix(&plain.stderr).expect(&ours.stderr);
            assert!(
                added
                    .lines()
                    .all(|line| line.contains("Connection closed by")),
                "{added}"
            );
            assert_eq!((ours.code, plain.code), (255, 255));
            assert_nothing_left(&lab);
        }
    }
    let exits: Vec<_> = lab
        .log()
        .iter()
        .map(|record| record["exit"].as_i64())
        .collect();
    assert_eq!(exits, [Some(255); 5]);
}

#[test]
fn a_silent_server_times_out() {
    let (lab, _) = lab();
    let _silent = TcpListener::bind("127.0.0.1:2299").unwrap();
    for way in ["", "HERMES_SSH_DISABLE=1"] {
        let output = lab.sh(&format!("{way} ssh -o ConnectTimeout=1 -p 2299 web1 true"));
        assert_has!(output.stderr, "timed out");
        assert_eq!(output.code, 255);
        assert_nothing_left(&lab);
    }
}

#[test]
fn the_reason_arrives_where_a_proxy_has_no_stderr() {
    let (lab, _) = lab();
    let said =
        lab.fails("ssh -o ControlMaster=auto -o ControlPersist=9 -S ~/socket -p 1 web1 true");
    assert_has!(said, "connect to host 127.0.0.1 port 1: Connection refused");
    assert_nothing_left(&lab);
}

#[test]
fn a_server_that_goes_away_ends_the_session() {
    let (lab, web1) = lab();
    let start = |options| {
        lab.ok(&format!(
            "rm -f up status; {{ ssh {options} web1 'echo $PPID; sleep 200' >up 2>said; echo $? >status; }} &
             until [ -s up ]; do sleep 0.05; done"
        ))
    };
    let assert_ended = |reason: &str| {
        wait_until("ssh has ended", || lab.sh("cat status").stdout == "255\n");
        assert_has!(lab.read("said"), reason);
        assert_eq!(lab.log().pop().unwrap()["exit"], 255);
        assert_nothing_left(&lab);
    };
    start("-o ServerAliveInterval=1");
    lab.ok("kill -STOP $(cat up)");
    assert_ended("Timeout, server 127.0.0.1 not responding.");
    start("");
    web1.stop(&lab);
    assert_ended("Connection to 127.0.0.1 closed by remote host.");
}

#[test]
fn an_interrupted_prompt_leaves_the_terminal_whole() {
    let (lab, web1) = lab();
    let mut terminal = lab.terminal();
    let settings = terminal.run("stty -g");
    terminal
        .enter("ssh -o PubkeyAuthentication=no web1 true")
        .expect("password: ");
    terminal.press("\x03").prompt();
    assert_nothing_left(&lab);
    assert_has!(terminal.run("stty -g"), settings);
    assert_lacks!(lab.read(format!("{}/log", web1.folder)), "Failed password");
}

#[test]
fn a_client_that_dies_in_a_download_takes_all_with_it_in_silence() {
    let (lab, _) = lab();
    let said = lab.ok(
        "ssh web1 yes 2>said > >(head -c 9000000 | wc -c >got; sleep 200) &
         until [ -s got ]; do sleep 0.05; done; kill -9 $!; cat got",
    );
    assert_nothing_left(&lab);
    assert_eq!((&*said, &*lab.read("said")), ("9000000\n", ""));
}
