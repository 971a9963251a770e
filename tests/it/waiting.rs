//! Context stays right, and nothing is lost, while the store cannot be used as usual.

use serde_json::json;

use crate::lab::{Lab, Mode, wait_until};
use crate::{assert_has, assert_lacks};

const STORE: &str = ".hermes/persistent/context-anchor.db";
const SENT: &str = "printenv X-Hermes-Session-Id X-Hermes-Task";

#[test]
fn the_store_can_be_moved_and_restored_during_a_connection() {
    for mode in [Mode::Wrapper, Mode::Proxy, Mode::Builtin] {
        let lab = Lab::new();
        let web1 = lab.server("web1");
        lab.set_mode(mode);
        lab.ok("hermes-anchor task first");
        lab.ok("ssh web1 'touch here; until [ -e leave ]; do sleep 0.1; done' &");
        wait_until("the command runs, and the store is closed", || {
            let closed = lab.sh(&format!("test ! -e {STORE}-wal")).code == 0;
            closed && std::fs::exists(format!("{}/here", web1.home)).unwrap()
        });
        lab.ok(&format!(
            "mv {STORE} old.db; hermes-anchor task second; ssh web1 touch leave"
        ));
        lab.assert_no_client_left();
        assert_has!(lab.ok("hermes-anchor log"), "touch leave", "touch here");
        assert_has!(lab.ok("hermes-anchor search second"), "second");

        lab.ok(&format!("cp old.db {STORE}"));
        assert_has!(lab.ok("hermes-anchor show"), "task=first\n");
        assert_has!(lab.ok("hermes-anchor doctor"), "ok      store");
    }
}

#[test]
fn a_multiplexer_does_not_lend_one_agents_session_to_another() {
    let lab = Lab::new();
    lab.server("web1");
    lab.ok("HERMES_SESSION_ID=a hermes-anchor task 'task of a'
        HERMES_SESSION_ID=a tmux new -d -s first 'sleep 600'");
    let in_tmux = |before: &str, file: &str| {
        let command = format!("PATH=$PATH {before} ssh web1 {SENT} >{file}; touch {file}.done");
        lab.ok(&format!("HERMES_SESSION_ID=b tmux new -d \"{command}\""));
        wait_until("ssh has run", || {
            lab.sh(&format!("test -e {file}.done")).code == 0
        });
        lab.read(file)
    };
    assert_eq!(in_tmux("", "by-b"), "");
    assert!(lab.log().iter().all(|record| record["session"] != "a"));
    assert_eq!(
        in_tmux("hermes-anchor task mine; PATH=$PATH", "changed"),
        ""
    );
    // An agent that was started inside keeps its own, though Hermes's variable outranks it.
    assert_has!(in_tmux("CODEX_THREAD_ID=inner", "by-codex"), "inner\n");
    assert_has!(in_tmux("HERMES_SESSION_ID=c", "by-c"), "c\n");

    lab.ok("tmux kill-server; while tmux ls; do sleep 0.1; done; tmux new -d 'sleep 600'");
    assert_eq!(in_tmux("", "in-a-persons"), "");
}

#[test]
fn a_corrupt_spool_file_is_set_aside() {
    let lab = Lab::new();
    lab.write(".hermes/persistent/context-anchor.spool/1.ended.json", "{");
    lab.write(".hermes/persistent/context-anchor.spool/2.writes", "[1]");
    assert_eq!(lab.ok("hermes-anchor log --json"), "");
    let report = lab.ok("hermes-anchor doctor");
    assert_has!(report, "1.ended.unreadable", "2.unreadable");
    assert_lacks!(report, "waiting");
}

#[test]
fn an_agents_writes_wait_while_its_home_is_read_only() {
    let lab = Lab::new();
    lab.server("web1");
    lab.ok("CODEX_THREAD_ID=s hermes-anchor task old");
    let script = format!(
        "mount --bind -o ro ~ ~; mount --bind -o ro /run/lab/runtime /run/lab/runtime
        mount --bind -o ro /tmp /tmp; export CODEX_THREAD_ID=s TMPDIR=$TMPDIR/claude-0; mkdir $TMPDIR
        hermes-anchor task new; hermes-anchor fact a=1; hermes-anchor memory --host web1 add 'a note'
        ssh -q web1 {SENT}"
    );
    let output = lab.sh_with("unshare -m bash -ec \"$1\"", &[&script]);
    assert_eq!((output.code, output.stderr.as_str()), (0, ""));
    assert_has!(output.stdout, "s\nnew\n");

    let shown = lab.json("CODEX_THREAD_ID=s hermes-anchor show --json");
    assert_eq!(shown[0]["task"], "new");
    assert_eq!(shown[0]["facts"], json!({"a": "1"}));
    assert_has!(lab.ok("hermes-anchor memory --host web1 status"), "a note");
    let record = lab.log().pop().unwrap();
    assert_eq!([&record["task"], &record["status"]], ["new", "ok"]);
    assert_eq!(lab.ok("find /run/lab/tmp -type f"), "");
}
