//! Whatever is wrong at our end, the connection goes ahead.

use std::fs;

use rusqlite::Connection;

use crate::assert_has;
use crate::lab::Lab;

pub const STORE: &str = "/run/lab/home/.hermes/persistent/context-anchor.db";

fn lab() -> Lab {
    let lab = Lab::new();
    lab.server("web1");
    lab.ok("HERMES_SESSION_ID=s hermes-anchor task kept");
    lab
}

/// Runs a command, and returns the session that it carried and our line on stderr.
fn connect(lab: &Lab) -> (String, String) {
    let output = lab.sh("HERMES_SESSION_ID=s ssh web1 'printenv X-Hermes-Session-Id; exit 3'");
    assert_eq!(output.code, 3, "{output:?}");
    assert!(output.stderr.lines().count() <= 1, "{output:?}");
    (output.stdout.trim().to_owned(), output.stderr)
}

#[track_caller]
fn assert_recorded_once(lab: &Lab) {
    let log = lab.log();
    assert_eq!(log.len(), 1);
    assert_eq!(log[0]["exit"], 3);
}

#[test]
fn a_locked_store_costs_no_word_and_no_record() {
    for lock in [
        "BEGIN IMMEDIATE",
        "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE",
    ] {
        let lab = lab();
        let holder = Connection::open(STORE).unwrap();
        holder.execute_batch(lock).unwrap();
        assert_eq!(connect(&lab), ("s".into(), String::new()));
        drop(holder);
        assert_recorded_once(&lab);
    }
}

#[test]
fn a_damaged_or_newer_store_is_never_overwritten() {
    let damage = || fs::write(STORE, "not a database, but someone's data").unwrap();
    let upgrade = || {
        let store = Connection::open(STORE).unwrap();
        store
            .execute("INSERT INTO anchor_migrations VALUES (999)", [])
            .unwrap();
    };
    for (spoil, cure) in [
        (&damage as &dyn Fn(), "move it aside"),
        (&upgrade, "upgrade hermes-ssh"),
    ] {
        let lab = lab();
        spoil();
        let before = fs::read(STORE).unwrap();
        let (session, warning) = connect(&lab);
        assert_eq!(session, "s");
        assert_has!(warning, STORE, cure);
        assert_has!(lab.fails("hermes-anchor task x"), cure);
        assert_eq!(fs::read(STORE).unwrap(), before);
        fs::remove_file(STORE).unwrap();
        assert_recorded_once(&lab);
    }
}

#[test]
fn a_read_only_store_keeps_the_record_elsewhere() {
    let lab = lab();
    lab.ok("mount --bind -o ro .hermes .hermes");
    assert_has!(connect(&lab).1, "read-only");
    lab.ok("umount .hermes");
    assert_recorded_once(&lab);
}

#[test]
fn a_full_disk_keeps_the_record_elsewhere() {
    let lab = lab();
    lab.ok(
        "cp -a .hermes saved && mount -t tmpfs -o size=1m full .hermes && cp -a saved/* .hermes
            cat /dev/zero >.hermes/filler; true",
    );
    assert_has!(connect(&lab).1, "full");
    lab.ok("rm .hermes/filler");
    assert_recorded_once(&lab);
    assert_has!(
        lab.ok("hermes-anchor doctor; hermes-anchor show"),
        "ok      store",
        "task=kept"
    );
}

#[test]
fn a_limit_on_file_sizes_or_a_missing_home_stops_nothing() {
    let lab = lab();
    for obstacle in ["ulimit -f 0", "HOME=/dev/null", "unset HOME", "exec 2>&-"] {
        assert_eq!(
            lab.sh(&format!("({obstacle}; ssh web1 echo ran) 2>&1 | tail -1"))
                .stdout,
            "ran\n"
        );
    }
}

#[test]
fn broken_settings_name_their_line_and_stop_the_sending() {
    let lab = lab();
    lab.settings("[[host]]\nmatch = '*'\nsned = 'none'\n");
    let (session, warning) = connect(&lab);
    assert_eq!(session, "");
    assert_has!(warning, "config.toml: line 3", "did you mean \"send\"");
    assert_has!(lab.fails("hermes-anchor show"), "line 3");
    lab.settings("\u{feff}[[Host]]\r\n  Match = '*'\r\n  Send = Basic\r\n");
    assert_recorded_once(&lab);
    assert_eq!(connect(&lab), ("s".into(), String::new()));
}
