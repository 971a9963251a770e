//! The filters of `log`.

use serde_json::json;

use super::{World, column, record};
use crate::assert_has;

fn world() -> World {
    let world = World::sqlite();
    world.write(
        ".ssh/config",
        "Host web1 www\n HostName 10.0.0.1\nHost web2\n HostName 10.0.0.2\nHost db1\n HostName 10.0.0.3",
    );
    let rows = [
        ("web1", 1, "abc", "echo x >/etc/nginx/nginx.conf"),
        ("www", 1, "abcd", "cat /etc/nginx/nginx.conf"),
        ("10.0.0.1", 1, "abce", "touch /etc/nginx2"),
        ("web2", 2, "xyz1", "rm -rf /srv/data/"),
        ("db1", 3, "xyz1", "uptime"),
    ];
    let records = rows
        .iter()
        .zip(1..)
        .map(|((host, machine, session, command), day)| {
            let fields = json!({
                "host": host, "address": format!("10.0.0.{machine}:22"), "session": session,
                "command": command, "time": format!("2020-03-0{day}T10:00:00Z"), "task": "tidy up",
            });
            record(day, fields)
        });
    world.given(&records.collect::<Vec<_>>());
    world
}

#[test]
fn each_filter_chooses_its_records() {
    let world = world();
    for (filters, expected) in [
        ("--host web1", "123"),
        ("--host WWW", "123"),
        ("--host 10.0.0.1", "123"),
        ("--host 10.0.0.2:22", "4"),
        ("--host 'web*'", "1234"),
        ("--host 'web?,!www'", "4"),
        ("--host web2,db1", "45"),
        ("--session abc", "1"),
        ("--session ab", "123"),
        ("--session xy", "45"),
        ("--changes", "134"),
        ("--changes --host www", "13"),
        ("--changes --session xyz1", "4"),
        ("--changes --failed", ""),
        ("--path /etc/nginx/nginx.conf", "1"),
        ("--path /etc/nginx/", "1"),
        ("--path /etc --host web1 --session abce", "3"),
        ("--path /", "134"),
        ("--path /srv/data", "4"),
        ("--path /etc/ng", ""),
        ("--until 2020-03-03", "12"),
        ("--since 2020-03-02 --until '2020-03-04 10:00'", "234"),
    ] {
        let all = column(
            &world,
            &format!("hermes-anchor log --json {filters}"),
            "uid",
        );
        assert_eq!(all.concat(), expected, "{filters}");
        let two = column(
            &world,
            &format!("hermes-anchor log --json -n 2 {filters}"),
            "uid",
        );
        assert_eq!(two, all[all.len().saturating_sub(2)..], "{filters}");
    }
    let found = "hermes-anchor search --json nginx.conf --host www --changes";
    assert_eq!(column(&world, found, "uid"), ["1"]);
    assert_has!(world.ok("hermes-anchor log"), "TASK", "tidy up");
}

#[test]
fn a_filter_that_names_nothing_suggests_and_succeeds() {
    let world = world();
    for (filter, advice) in [
        ("--host wbe1", "did you mean web1?"),
        ("--host nowhere", "`hermes-anchor hosts`"),
        ("--session yz1", "did you mean xyz1?"),
        ("--path nginx.conf", "did you mean /etc/nginx/nginx.conf?"),
    ] {
        let output = world.sh(&format!("hermes-anchor log --json {filter}"));
        assert_eq!((output.code, &*output.stdout), (0, ""));
        assert_has!(output.stderr, advice);
    }
    assert_eq!(
        world.sh("hermes-anchor log --host db1 --changes").stderr,
        ""
    );
}

#[test]
fn prune_takes_no_pattern_prefix_or_other_alias() {
    let world = world();
    world.ok(
        "hermes-anchor prune --host 'web*'; hermes-anchor prune --session ab
              hermes-anchor prune --host www",
    );
    assert_eq!(
        column(&world, "hermes-anchor log --json", "uid").concat(),
        "1345"
    );
}
