//! In an agent's sandbox the home is read-only, while its hooks go on writing from outside.

use std::fs;

use nix::sys::signal::Signal;
use rusqlite::Connection;

use super::STORE;
use crate::assert_has;
use crate::lab::{Lab, in_pid_namespace, sandboxed, wait_until};

const SHOW: &str = "hermes-anchor show --json";

fn lab() -> Lab {
    let mut lab = Lab::new();
    lab.variables.push(("HERMES_SESSION_ID", "s".into()));
    lab.server("web1");
    lab.ok("hermes-anchor task first; ssh web1 echo marker");
    lab
}

#[track_caller]
fn assert_readable(lab: &Lab, task: &str) {
    let output = lab.sh(&sandboxed(
        "hermes-anchor show --memory && hermes-anchor log && hermes-anchor search marker --json &&
         hermes-anchor export",
    ));
    assert_eq!((output.code, &*output.stderr), (0, ""));
    assert_has!(output.stdout, format!("task={task}\n"));
    assert!(output.stdout.matches("echo marker").count() >= 3);
    let sent = lab.ok(&sandboxed("ssh web1 printenv X-Hermes-Task"));
    assert_eq!(sent.trim(), task);
}

/// Commits a task to the WAL, and keeps the store open.
fn hold_with_task(task: &str) -> Connection {
    let holder = Connection::open(STORE).unwrap();
    let set = "UPDATE anchor_values SET value = ?1 WHERE key = 'task'";
    holder.execute(set, [task]).unwrap();
    holder
}

#[test]
fn the_latest_commit_is_read_whichever_side_files_exist() {
    let lab = lab();
    assert!(!fs::exists(format!("{STORE}-wal")).unwrap());
    assert_readable(&lab, "first");

    // After one commit to a new WAL, the -shm file has no mark for a reader yet.
    let holder = hold_with_task("second");
    assert_readable(&lab, "second");
    lab.ok("hermes-anchor task third");
    assert_readable(&lab, "third");

    // As after a crash.
    lab.ok("cp -a .hermes/persistent crashed");
    drop(holder);
    lab.ok("rm -r .hermes/persistent; mv crashed .hermes/persistent");
    assert_readable(&lab, "third");
    fs::remove_file(format!("{STORE}-shm")).unwrap();
    assert_readable(&lab, "third");
}

#[test]
fn a_write_fails_and_says_why() {
    let lab = lab();
    let error = lab.fails(&sandboxed("hermes-anchor prune --session s"));
    assert_has!(error, STORE, "read-only", "sandbox");
}

#[test]
fn a_missing_store_reads_as_empty_and_postgresql_is_not_asked() {
    let mut lab = Lab::new();
    let url = "postgresql://anchor@localhost/anchor";
    lab.variables
        .push(("CONTEXT_ANCHOR_DATABASE_URL", url.into()));
    lab.write(".hermes/memories/MEMORY.md", "web1 runs Debian");
    let read = "hermes-anchor show --memory && hermes-anchor log && hermes-anchor search x";
    for before in ["true", "hermes-anchor task first"] {
        lab.ok(before);
        let output = lab.sh(&sandboxed(read));
        assert_eq!(output.code, 0, "{output:?}");
        assert_has!(output.stdout, "[AGENT CONTEXT]", "web1 runs Debian");
        crate::assert_lacks!(output.stderr, "PostgreSQL", "read-only");
    }
}

#[test]
fn no_read_is_older_than_the_last_write_while_a_writer_works() {
    let lab = lab();
    lab.ok("hermes-anchor task 0; echo 0 >written");
    let reader = sandboxed(&format!(
        "until [ -e finished ]; do floor=$(<written); echo \"[$floor, $({SHOW})]\"; done"
    ));
    let output = lab.sh(&format!(
        "{reader} &
         for n in $(seq 150); do hermes-anchor task $n >/dev/null; echo $n >new; mv new written; done
         touch finished; wait"
    ));
    assert_eq!(output.stderr, "");
    assert!(output.stdout.lines().count() > 1);
    for line in output.stdout.lines() {
        let (floor, shown): (u32, serde_json::Value) = serde_json::from_str(line).unwrap();
        let task: u32 = shown["task"].as_str().unwrap().parse().unwrap();
        assert!(task >= floor, "{line}");
    }
}

#[test]
fn a_listing_stops_rather_than_mix_two_states() {
    let lab = lab();
    let writer = Connection::open(STORE).unwrap();
    let fill = "WITH RECURSIVE n (i) AS (SELECT 1 UNION SELECT i + 1 FROM n WHERE i < 3000)
        INSERT INTO anchor_records (uid, device, time, session, guessed, origin, host, tool, command, status)
        SELECT i, 'd', i, 's', 0, 'o', 'h', 'ssh', 'old', 'ok' FROM n";
    writer.execute_batch(fill).unwrap();
    drop(writer);
    // The pipe fills, so the listing waits in the middle of its query.
    let listing = sandboxed("hermes-anchor log --json");
    lab.ok(&format!(
        "{listing} 2>error | {{ read; touch begun; until [ -e go ]; do sleep 0.01; done; cat >rest; touch ended; }} &"
    ));
    wait_until("it has begun", || lab.sh("test -e begun").code == 0);
    let writer = Connection::open(STORE).unwrap();
    let overwrite = "UPDATE anchor_records SET command = 'new'; PRAGMA wal_checkpoint(TRUNCATE)";
    writer.execute_batch(overwrite).unwrap();
    lab.write("go", "");
    wait_until("it has ended", || lab.sh("test -e ended").code == 0);
    crate::assert_lacks!(lab.read("rest"), "\"new\"");
    assert_has!(lab.read("error"), "try again");
}

#[test]
fn a_live_record_is_running_on_both_sides_of_a_pid_namespace() {
    let lab = lab();
    let inside = in_pid_namespace("ssh web1 sleep 600; true");
    lab.ok(&format!("ssh web1 sleep 600 & {inside} &"));
    wait_until("both have begun", || lab.log().len() == 3);
    let log = "hermes-anchor log --json";
    for script in [log.into(), in_pid_namespace(log), sandboxed(log)] {
        for record in &lab.json(&script)[1..] {
            assert_eq!(record["status"], "running", "{script}");
        }
    }
    lab.signal(Signal::SIGKILL, |_, line| line.starts_with("ssh web1"));
    wait_until("both are cut off", || {
        lab.log()[1..].iter().all(|row| row["status"] == "cut-off")
    });
}

#[test]
fn a_store_whose_tables_are_out_of_date_is_read_all_the_same() {
    let lab = Lab::new();
    lab.write(STORE, "");
    let plugin = r#"PRAGMA journal_mode = WAL;
        CREATE TABLE sessions (session_id TEXT PRIMARY KEY, state_json TEXT, updated_at TEXT);
        INSERT INTO sessions VALUES ('s', '{"current_task": "early"}', '2020-01-01T00:00:00Z')"#;
    let holder = Connection::open(STORE).unwrap();
    holder.execute_batch(plugin).unwrap();
    let show = sandboxed("HERMES_SESSION_ID=s hermes-anchor show");
    assert_has!(lab.ok(&show), "task=early");
    drop(holder);
    assert_has!(lab.ok(&show), "task=early");
}
