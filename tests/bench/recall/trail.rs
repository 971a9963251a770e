//! A store of 1,000,000 records.

use super::{DISK, write_export};
use crate::measure::{self, Goal, command, figure, pairs, time};

const RECORDS: u64 = 1_000_000;
const QUICK: Goal = Goal::AtMost(50.0);

pub fn run() {
    let (lab, _disk) = measure::lab();
    lab.server("web1");
    let export = format!("{DISK}/export.jsonl");
    write_export(&export, 0..RECORDS);
    let seconds = time(&mut command(
        &lab,
        &format!("hermes-anchor import {export}"),
    )) / 1000.0;
    figure(
        "import of 1,000,000 records",
        (RECORDS as f64 / seconds).round(),
        " a second",
        Goal::None,
    );
    let store = std::fs::metadata(format!("{DISK}/persistent/context-anchor.db")).unwrap();
    figure(
        "the store, with its indexes",
        (store.len() / RECORDS) as f64,
        " bytes a record",
        Goal::None,
    );

    for (word, filters) in [
        ("nginx", ""),
        ("10.0.40.1", ""),
        ("网络", ""),
        ("'systemctl reload redis'", " --host web7 --failed"),
        ("nowhere", ""),
    ] {
        let search = format!("hermes-anchor search {word}{filters}");
        assert_eq!(lab.ok(&search).is_empty(), word == "nowhere", "{search}");
        // Where its output is thrown away, grep stops at the first match.
        let mut grep = command(
            &lab,
            &format!("sh -c \"grep -F {word} {export} | tail -20\""),
        );
        pairs(8, &mut command(&lab, &search), &mut grep).own_time(
            &format!(
                "`search {word}{filters}` in 1,000,000 records; the peer is grep on the export"
            ),
            QUICK,
        );
    }

    let empty = [(
        "CONTEXT_ANCHOR_DATABASE_URL",
        format!("sqlite:///{DISK}/empty.db"),
    )];
    let beside_empty = |count, line: &str| {
        pairs(
            count,
            &mut command(&lab, line),
            command(&lab, line).envs(empty.clone()),
        )
    };
    for filters in [
        "",
        " --host web1 --failed",
        " --host web1* --changes",
        " --session session-7",
        " --session session-",
        " --changes",
        " --path /etc",
        " --path /etc/nginx/nginx.conf --host web7",
        " --until 2024-01-01",
    ] {
        beside_empty(20, &format!("hermes-anchor log{filters}")).own_time(
            &format!("`log{filters}` of 1,000,000 records; the peer is an empty store"),
            QUICK,
        );
    }

    assert_eq!(lab.json("hermes-anchor hosts --json").len(), 199);
    for listing in ["hosts", "host web1"] {
        beside_empty(20, &format!("hermes-anchor {listing}")).own_time(
            &format!("`{listing}` of 1,000,000 records; the peer is an empty store"),
            QUICK,
        );
    }

    beside_empty(0, "hermes-anchor install web1");
    lab.settings("[[host]]\nmatch = 'web1'\nreuse = '5m'");
    assert!(lab.ok("ssh web1 hermes_context").contains("session-19999"));
    beside_empty(300, "hermes-ssh web1 true").time_ratio(
        "repeat command with 1,000,000 records / an empty store",
        Goal::AtMost(1.1),
    );
}
