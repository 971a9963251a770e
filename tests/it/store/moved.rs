//! A store that is moved aside or restored, beside the WAL of the file that was there.

use rusqlite::Connection;
use rusqlite::config::DbConfig;

use super::STORE;
use crate::lab::{HOME, Lab, sandboxed, wait_until};
use crate::{assert_has, assert_lacks};

const FILL: &str = "for n in $(seq 600); do
    printf '{\"type\":\"record\",\"uid\":\"%s\",\"device\":\"d\",\"origin\":\"o\",\"session\":\"s\",\"host\":\"h\",
\"time\":\"2020-01-01T00:00:00Z\",\"tool\":\"ssh\",\"status\":\"ok\"}' $RANDOM-$n | tr -d '\\n'; echo
done | hermes-anchor import";

fn lab() -> Lab {
    let mut lab = Lab::new();
    lab.variables.push(("HERMES_SESSION_ID", "s".into()));
    lab.ok(&format!("hermes-anchor task saved; cp {STORE} copy.db"));
    let backup = format!("VACUUM INTO '{HOME}/vacuumed.db'");
    Connection::open(STORE)
        .unwrap()
        .execute_batch(&backup)
        .unwrap();
    lab.ok(FILL);
    lab
}

/// Runs `script`, and leaves its commits in the WAL as a crash would.
fn crash_after(lab: &Lab, script: &str) {
    let holder = Connection::open(STORE).unwrap();
    let option = DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE;
    holder.set_db_config(option, true).unwrap();
    holder.execute_batch("PRAGMA schema_version").unwrap();
    lab.ok(script);
}

#[track_caller]
fn assert_whole(lab: &Lab, path: &str, task: &str, records: usize) {
    let anchor = format!("CONTEXT_ANCHOR_DATABASE_URL=sqlite:///{path} hermes-anchor");
    assert_has!(lab.ok(&format!("{anchor} show")), format!("task={task}\n"));
    assert_eq!(lab.json(&format!("{anchor} log --json")).len(), records);
    let store = Connection::open(path).unwrap();
    let verdict = store.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
    assert_eq!(verdict.unwrap(), "ok");
}

#[test]
fn a_restored_backup_does_not_take_the_old_wal() {
    for restore in ["cp copy.db", "mv copy.db", "cp vacuumed.db"] {
        let lab = lab();
        crash_after(&lab, "hermes-anchor task later");
        lab.ok(&format!("{restore} {STORE}"));
        assert_lacks!(lab.sh(&sandboxed("hermes-anchor show")).stdout, "later");
        lab.ok("for n in 1 2 3 4; do hermes-anchor fact $n=x & done; wait");
        assert_whole(&lab, STORE, "saved", 0);
        assert_eq!(lab.ok("hermes-anchor show | grep -c fact"), "4\n");
    }
}

#[test]
fn an_older_store_can_be_moved_back_over_a_younger_one() {
    let lab = lab();
    lab.ok(&format!("for n in 1 2 3 4; do hermes-anchor fact n=$n; done; mv {STORE} old.db; hermes-anchor task new"));
    crash_after(&lab, "hermes-anchor task newer");
    lab.ok(&format!("mv old.db {STORE}"));
    assert_whole(&lab, STORE, "saved", 600);
}

#[test]
fn its_own_wal_is_kept_after_a_crash_and_in_a_copy_of_the_folder() {
    let lab = lab();
    crash_after(&lab, "hermes-anchor task one; hermes-anchor task two");
    lab.ok("cp -r .hermes/persistent copied");
    assert_whole(
        &lab,
        &format!("{HOME}/copied/context-anchor.db"),
        "two",
        600,
    );
    assert_whole(&lab, STORE, "two", 600);

    // A reader lets the checkpoint take only the first three commits.
    let reader = Connection::open(STORE).unwrap();
    reader.execute_batch("PRAGMA schema_version").unwrap();
    lab.ok("for task in a b c; do hermes-anchor task $task; done");
    reader
        .execute_batch("BEGIN; PRAGMA schema_version")
        .unwrap();
    lab.ok("hermes-anchor task last");
    let checkpoint = Connection::open(STORE).unwrap();
    checkpoint.execute_batch("PRAGMA wal_checkpoint").unwrap();
    assert_whole(&lab, STORE, "last", 600);
}

#[test]
fn the_wal_of_a_moved_store_is_kept_for_it() {
    let lab = lab();
    crash_after(&lab, "hermes-anchor task later");
    lab.ok(&format!(
        "mv {STORE} old.db; hermes-anchor task new; mv {STORE}-wal.old old.db-wal"
    ));
    assert_whole(&lab, STORE, "new", 0);
    assert_whole(&lab, &format!("{HOME}/old.db"), "later", 600);
}

/// Runs `script` while a listing waits for its reader, with a commit in the WAL.
fn during_a_listing(lab: &Lab, script: &str) {
    lab.ok(&format!(
        "hermes-anchor log --json | {{ read; hermes-anchor task later; {script}; cat; }}; true"
    ));
    wait_until("it has ended", || lab.processes().is_empty());
}

#[test]
fn a_waiting_listing_neither_loses_nor_corrupts() {
    let moved = lab();
    during_a_listing(
        &moved,
        &format!("mv {STORE} old.db; hermes-anchor task new"),
    );
    assert_whole(&moved, STORE, "new", 0);
    assert_whole(&moved, &format!("{HOME}/old.db"), "later", 600);
    for (then, task) in [("true", "saved"), ("hermes-anchor task new", "new")] {
        let restored = lab();
        during_a_listing(&restored, &format!("cp copy.db {STORE}; {then}"));
        assert_whole(&restored, STORE, task, 0);
    }
}
