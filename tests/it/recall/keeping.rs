//! `export`, `import` and `prune`.

use serde_json::json;

use super::{STORE, World, column, commands, header, lines, record};
use crate::{assert_has, assert_lacks};

on_each_backend!(
    an_export_comes_back_whole_and_only_once,
    a_bad_line_is_named_and_nothing_is_imported,
    prunes_by_age_host_or_session,
    what_is_pruned_leaves_no_trace,
    an_import_restores_what_was_pruned,
    an_old_session_stays_while_its_thread_goes_on,
);

/// Runs what follows on a new store of its own.
const APART: &str = "export CONTEXT_ANCHOR_DATABASE_URL=sqlite:///apart.db;";

fn an_export_comes_back_whole_and_only_once(world: &World) {
    world.server("web1");
    world.others(
        "hermes-anchor task 网络维护; hermes-anchor fact a=1; hermes-anchor fact b=2
         hermes-anchor fact --remove b; hermes-anchor session new --continue
         ssh web1 $'echo two\\necho lines'; ssh web1 false
         hermes-anchor memory --host web1 add 'a note'",
    );
    world.ok("hermes-anchor export all.jsonl");
    assert_eq!(world.ok("stat -c %a all.jsonl"), "600\n");
    let import = format!("{APART} hermes-anchor import all.jsonl");
    assert_has!(world.ok(&import), "3 records, 2 sessions");
    assert_has!(world.ok(&import), "0 records, 0 sessions and 0 values");
    assert_has!(
        world.ok("hermes-anchor import <all.jsonl"),
        "0 records, 0 sessions and 0 values"
    );
    assert_eq!(
        world.ok(&format!("{APART} hermes-anchor export")),
        world.read("all.jsonl")
    );
    let session = world.log()[0]["session"].as_str().unwrap().to_owned();
    for listing in [
        "log --json",
        "show",
        "journey",
        "search 网络",
        "memory --host web1 status",
    ] {
        let listing = format!("HERMES_SESSION_ID={session} hermes-anchor {listing}");
        assert_eq!(world.ok(&format!("{APART} {listing}")), world.ok(&listing));
    }
}

fn a_bad_line_is_named_and_nothing_is_imported(world: &World) {
    let good = lines(&[record(1, json!({})), record(2, json!({}))]);
    for (bad, cause) in [
        (r#"{"type": "rec"#.to_owned(), "JSON object"),
        (r#"{"type": "poem"}"#.to_owned(), "poem"),
        (r#"{"type": "record"}"#.to_owned(), "missing field"),
        (record("a b", json!({})).to_string(), "`uid`"),
        (record(3, json!({"session": ""})).to_string(), "no session"),
        ("x".repeat(2 << 20), "1 MiB"),
    ] {
        world.write("bad.jsonl", format!("{good}{bad}\n"));
        let error = world.fails("hermes-anchor import bad.jsonl");
        assert_has!(error, "line 3", cause, "nothing was changed");
    }
    assert_eq!(world.ok("hermes-anchor export"), "");
    assert_has!(world.fails("hermes-anchor import absent"), "absent");
}

fn prunes_by_age_host_or_session(world: &World) {
    world.given(&[
        record(1, json!({"command": "old", "time": "2019-01-01T00:00:00Z"})),
        record(2, json!({"command": "there", "host": "db1"})),
        record(3, json!({"command": "theirs", "session": "other"})),
        record(4, json!({"command": "kept"})),
    ]);
    let mut left = vec!["old", "there", "theirs", "kept"];
    for condition in ["--before 2020-01-01", "--host db1", "--session other"] {
        let prune = format!("hermes-anchor prune --all-devices {condition}");
        assert_has!(
            world.ok(&format!("{prune} --dry-run")),
            "Would remove 1 record "
        );
        assert_eq!(commands(world), left);
        assert_has!(world.ok(&prune), "Removed 1 record ");
        left.remove(0);
        assert_eq!(commands(world), left);
    }
    assert_has!(world.fails("hermes-anchor prune"), "--before");
}

fn what_is_pruned_leaves_no_trace(world: &World) {
    world.server("web1");
    world.ok("hermes-anchor install web1");
    world.others(
        "export HERMES_SESSION_ID=doomed; hermes-anchor task quokkatask
         hermes-anchor fact k=quokkafirst; hermes-anchor fact k=quokkafact
         ssh web1 touch quokkafile",
    );
    let filler = |uid| record(uid, json!({"command": format!("filler {uid}")}));
    world.given(&(0..2000).map(filler).collect::<Vec<_>>());
    assert_eq!(world.json("hermes-anchor search --json quokka").len(), 3);
    assert_has!(header(world, "now", "web1"), "quokkafile");
    let traces = format!("cat {STORE}* | grep -ac uokka");
    assert_ne!(world.sh(&traces).stdout, "0\n");

    world.others("hermes-anchor prune --session doomed");
    assert_eq!(world.sh(&traces).stdout, "0\n");
    assert_eq!(world.ok("hermes-anchor search quokka"), "");
    assert_lacks!(world.ok("hermes-anchor session list"), "doomed");
    // The host's own journal still has the visit, but never had the command.
    assert_lacks!(header(world, "now", "web1"), "quokkafile");
    assert_eq!(
        world.json("hermes-anchor search --json filler 1999").len(),
        1
    );
}

fn an_import_restores_what_was_pruned(world: &World) {
    world.server("web1");
    world.others("export HERMES_SESSION_ID=s; hermes-anchor task kept; ssh web1 true");
    world.others("hermes-anchor export all.jsonl");
    for _ in 0..2 {
        world.others("hermes-anchor prune --session s");
        assert_eq!(commands(world), [""; 0]);
        world.others("hermes-anchor import all.jsonl");
        assert_eq!(commands(world), ["true"]);
        assert_eq!(
            column(world, "hermes-anchor session list --json", "task"),
            ["kept"]
        );
    }
}

fn an_old_session_stays_while_its_thread_goes_on(world: &World) {
    world.ok(
        "faketime 2020-01-01 sh -c 'HERMES_SESSION_ID=spent hermes-anchor task over
             HERMES_SESSION_ID=root hermes-anchor mission lasting'
         HERMES_SESSION_ID=root hermes-anchor session new --continue",
    );
    assert_has!(
        world.ok("hermes-anchor prune --before 90d"),
        "and 1 session."
    );
    assert_has!(world.ok("hermes-anchor show"), "mission=lasting");
    assert_lacks!(world.ok("hermes-anchor session list"), "spent");
}

#[test]
fn imports_a_file_as_editors_save_it_and_masks_its_secrets() {
    let world = World::sqlite();
    let text = |uid| {
        let record = record(uid, json!({"command": "PGPASSWORD=hunter2 psql 网络"}));
        format!("\u{feff}\r\n  {record}  \r\n\r\n")
    };
    world.write("utf8", text(1));
    world.write(
        "utf16",
        (text(2).encode_utf16().flat_map(u16::to_le_bytes)).collect::<Vec<_>>(),
    );
    let capitals = text(3).replace("command", "Command");
    world.write("keys", capitals.replace("record", "Record"));
    world.write("typo", text(4).replace("command", "comand"));
    assert_has!(
        world.fails("hermes-anchor import typo"),
        "line 2: unknown key \"comand\"; did you mean \"command\"?"
    );
    world.ok("for file in utf8 utf16 keys; do hermes-anchor import $file || exit; done");
    assert_eq!(commands(&world), ["PGPASSWORD=*** psql 网络"; 3]);
}

#[test]
fn a_prune_waits_for_another_programs_checkpoint() {
    let world = World::sqlite();
    world.given(&[record(1, json!({"command": "quokka"}))]);
    // Byte 121 of the shared memory is SQLite's lock for a checkpoint.
    world.write(
        "checkpoint.py",
        "import fcntl, sqlite3, os, subprocess, sys
store = sqlite3.connect(sys.argv[1])
store.execute('SELECT * FROM anchor_meta').fetchall()
memory = open(sys.argv[1] + '-shm', 'r+b')
fcntl.lockf(memory, fcntl.LOCK_EX, 1, 121)
prune = subprocess.Popen(['hermes-anchor', 'prune', '--host', 'web1'],
    stderr=subprocess.PIPE, env={**os.environ, 'HERMES_SSH_DEBUG': '1'})
assert any(b'waiting for a lock' in line for line in prune.stderr)
fcntl.lockf(memory, fcntl.LOCK_UN, 1, 121)
sys.exit(prune.wait())",
    );
    let said = world.ok(&format!("python3 checkpoint.py {STORE}"));
    assert_has!(said, "Removed 1 record");
}

#[test]
fn a_long_run_shows_progress() {
    let world = World::sqlite();
    let step = |uid| record(uid, json!({}));
    world.given(&(0..2000).map(step).collect::<Vec<_>>());
    // The reader takes a little at a time until the export has spoken.
    let reader = "until [ -s said ]; do read -rN 2000 || break; sleep 0.05; done; cat";
    world.ok(&format!(
        "hermes-anchor export 2>said | {{ {reader}; }} >/dev/null"
    ));
    assert_has!(world.read("said"), "lines written");
}

#[test]
fn an_export_never_replaces_the_store() {
    let world = World::sqlite();
    world.given(&[record(1, json!({"command": "kept"}))]);
    assert_has!(
        world.fails(&format!("hermes-anchor export {STORE}")),
        "the store itself"
    );
    assert_eq!(commands(&world), ["kept"]);
}
