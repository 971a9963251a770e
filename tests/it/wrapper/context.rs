//! What is sent, to whom, and what is recorded.

use serde_json::json;

use crate::lab::{Lab, Mode, wait_until};
use crate::{assert_has, assert_lacks, parity};

const SENT: &str = "'env | grep -i hermes | sort; true'";

#[test]
fn each_level_sends_its_own_share() {
    let lab = Lab::new();
    lab.server("web1");
    lab.write(".hermes/memories/MEMORY.md", "tests run with make test");
    lab.ok(
        "hermes-anchor task 网络 && hermes-anchor mission vlan && hermes-anchor fact gw=10.0.40.1",
    );
    let sent = |rule: &str| {
        lab.settings(&format!("[[host]]\nmatch = '127.0.0.*'\n{rule}"));
        lab.ok(&format!("ssh web1 {SENT}"))
    };
    let basic = sent("label = 'LIVE'");
    assert_has!(
        basic,
        "X-Hermes-Task=网络\n",
        "X-Hermes-Host=laptop\n",
        "X-Hermes-Session-Id=2",
        "LIVE"
    );
    assert_lacks!(basic, "LC_HERMES", "vlan", "10.0.40.1");
    let full = sent("send = 'full'");
    assert_has!(
        full,
        "LC_HERMES_CONTEXT=v=1|",
        "|mission=vlan",
        "|fact=gw=10.0.40.1"
    );
    assert_lacks!(full, "make test");
    assert_has!(sent("send = 'memory'"), "|memory=tests run with make test");
    assert_eq!(sent("send = 'none'"), "");
    assert_eq!(lab.log().len(), 4);
}

#[test]
fn the_user_git_and_transfers_get_nothing_not_even_inherited_values() {
    let lab = Lab::new();
    let (git, web1) = (lab.server("git"), lab.server("web1"));
    lab.append(".ssh/config", "Host *\n  SendEnv X-Hermes-*\n");
    web1.write(&lab, ".bashrc", "env >seen\n");
    git.write(&lab, ".bashrc", "env >seen\n");
    lab.ok(
        "export LC_HERMES_CONTEXT='v=1|session=old|forward=1' HERMES_SESSION_ID=new
            ssh git true && rsync .ssh/config web1:",
    );
    for server in [git, web1] {
        assert_lacks!(server.read(&lab, "seen").to_lowercase(), "hermes");
    }
}

#[test]
fn a_master_gives_each_command_its_own_session() {
    let lab = Lab::new();
    let web1 = lab.server("web1");
    lab.append(
        ".ssh/config",
        "  ControlMaster auto\n  ControlPath ~/master\n  ControlPersist 60\n",
    );
    let session = |id: &str| {
        lab.sh(&format!(
            "HERMES_SESSION_ID={id} ssh web1 printenv X-Hermes-Session-Id"
        ))
        .stdout
    };
    for start in ["ssh web1 true", "ssh -Nf web1", "rsync .ssh/config web1:"] {
        let before = web1.logins(&lab);
        lab.ok(&format!("HERMES_SESSION_ID=first {start}"));
        assert_eq!([session("a"), session("b")], ["a\n", "b\n"], "{start}");
        assert_eq!(
            lab.sh("/usr/bin/ssh web1 printenv X-Hermes-Session-Id")
                .stdout,
            ""
        );
        assert_eq!(web1.logins(&lab), before + 1);
        lab.ok("ssh -O exit web1");
    }
    lab.ok("/usr/bin/ssh -Nf web1");
    assert_eq!(session("c"), "");
}

#[test]
fn a_command_gets_the_header_once_and_only_for_a_reader() {
    let lab = parity::lab(Mode::Wrapper);
    let agent = |line: &str| lab.sh(&format!("export HERMES_SESSION_ID=agent; {line}"));
    for unasked in [
        "ssh -q web1 echo out",
        "ssh -o ControlPath=~/socket web1 echo out",
        "ssh -tt -o LogLevel=ERROR web1 echo out 2>&1 | head -1 | tr -d '\\r'",
        "HERMES_SSH_QUIET=1 ssh web1 echo out",
        "HERMES_SESSION_ID= ssh web1 echo out",
    ] {
        let output = agent(unasked);
        assert_eq!(
            (&*output.stdout, &*output.stderr),
            ("out\n", ""),
            "{unasked}"
        );
    }
    let first = agent("ssh web1 echo out");
    assert_eq!(first.stdout, "out\n");
    assert!(
        first
            .stderr
            .starts_with("[AGENT CONTEXT]\nhost=web1\ntask=\nsession=agent\nroute=laptop > web1\n")
    );
    assert_eq!(agent("ssh web1 true").stderr, "");
    assert_has!(
        agent("hermes-anchor task next && ssh web1 true").stderr,
        "task=next"
    );
    assert_has!(
        lab.terminal()
            .run("hermes-anchor task typed; ssh web1 true"),
        "task=typed\nsession="
    );
}

#[test]
fn a_connection_is_recorded_masked_and_without_its_data() {
    let lab = Lab::new();
    lab.server("web1");
    lab.sh(
        "export CODEX_THREAD_ID=t1; hermes-anchor task 'use token=abc123'
            echo INPUT | ssh -l web1 web1 'PGPASSWORD=hunter2 rev; sleep 0.2; exit 3'",
    );
    let record = lab.log().remove(0);
    let expected = json!({
        "session": "t1", "task": "use token=***", "host": "web1", "tool": "ssh", "exit": 3,
        "command": "PGPASSWORD=*** rev; sleep 0.2; exit 3", "status": "failed", "guessed": false,
    });
    for (key, value) in expected.as_object().unwrap() {
        assert_eq!(&record[key], value, "{key}");
    }
    assert!(record["duration_ms"].as_i64().unwrap() >= 200);
    lab.fails("grep -raE 'hunter2|abc123|INPUT|TUPNI' .hermes");
}

#[test]
fn a_connection_that_was_cut_off_shows_as_such() {
    let lab = Lab::new();
    let web1 = lab.server("web1");
    let start =
        "rm -f up; ssh web1 'echo up; sleep 200' >up & until [ -s up ]; do sleep 0.02; done;";
    lab.sh(&format!("{start} kill $!; wait"));
    lab.sh(&format!("{start} kill -9 $!; wait"));
    lab.ok(start);
    assert_eq!(lab.log()[2]["status"], "running");
    web1.stop(&lab);
    wait_until("all three are cut off", || {
        lab.log().iter().all(|record| record["status"] == "cut-off")
    });
    assert_eq!(
        lab.ok("hermes-anchor log --failed")
            .matches("cut off")
            .count(),
        3
    );
    lab.assert_no_client_left();
}

#[test]
fn a_bastion_that_a_proxy_command_logs_in_to_gets_nothing() {
    let lab = parity::lab(Mode::Wrapper);
    let onward = "'env >seen; exec busybox nc %h %p'";
    let config = lab.read(".ssh/config");
    let route = format!("Host web1\n ProxyCommand /usr/bin/ssh -oSendEnv=* bastion {onward}\n");
    lab.write(".ssh/config", route + &config);
    lab.ok("hermes-anchor install web1");
    for engine in ["openssh", "builtin"] {
        let task = format!("HERMES_SSH_ENGINE={engine} ssh web1 printenv HERMES_ANCHOR_TASK");
        assert_eq!(lab.ok(&task), "parity\n");
        let seen = lab.ok("cat ../hosts/bastion/home/seen");
        assert_has!(seen, "USER=bastion");
        assert_lacks!(seen, "parity");
    }
}
