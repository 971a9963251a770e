//! `journey`, and what all listings do on a terminal.

use serde_json::json;
use unicode_width::UnicodeWidthStr;

use super::{World, record};
use crate::lab::Lab;
use crate::{assert_has, assert_lacks};

on_each_backend!(
    journey_draws_a_thread,
    listings_fit_the_terminal_and_pass_on_no_escape,
);

fn journey_draws_a_thread(world: &World) {
    world.server("web1");
    world.server("db1");
    let thread = world.others(
        "HERMES_SESSION_ID=apart ssh web1 echo unrelated >/dev/null
         hermes-anchor session new
         hermes-anchor mission 'Move to VLAN 40'; hermes-anchor task survey
         ssh web1 true; ssh db1 'exit 3'; hermes-anchor fact gateway=10.0.40.1
         hermes-anchor session new --continue
         hermes-anchor task switch; ssh db1 touch plan
         hermes-anchor memory --host db1 add 'db1 has no console'",
    );
    let ids: Vec<_> = thread.lines().filter(|id| id.starts_with("20")).collect();
    world.ok(&format!("hermes-anchor session resume {}", ids[1]));
    let picture = world.ok("hermes-anchor journey");
    let mut rest = &picture[..];
    for piece in [
        "Move to VLAN 40",
        "2 sessions, 2 hosts, 3 records, 1 failure",
        "survey",
        ids[0],
        "▸ web1",
        "▸ db1",
        "✗ exit 3: exit 3",
        "★ fact gateway=10.0.40.1",
        "switch",
        ids[1],
        "✓ touch plan",
        "db1 has no console",
    ] {
        assert_has!(rest, piece);
        rest = rest.split_once(piece).unwrap().1;
    }
    assert_lacks!(picture, "unrelated", "\x1b");
    let legs = world.json("hermes-anchor journey --json");
    assert_eq!((legs.len(), &legs[0]["hosts"][1]["failed"]), (2, &json!(1)));
    assert_has!(
        world.fails("hermes-anchor journey --session nobody"),
        "session list"
    );
}

fn listings_fit_the_terminal_and_pass_on_no_escape(world: &World) {
    let hostile = format!(
        "needle \x1b]0;title\x07\u{9b}2J\r\n{}",
        "网络 wide ".repeat(40)
    );
    let fields = json!({"command": hostile, "task": hostile, "host": "h\x1b[2J"});
    world.given(&[record(1, fields)]);
    world.write("task", &hostile);
    world.ok("export HERMES_SESSION_ID=earlier; hermes-anchor task \"$(cat task)\"");
    let mut terminal = world.terminal();
    for width in [80, 40] {
        terminal.resize(24, width);
        for listing in ["log", "search needle", "journey", "session list"] {
            let shown = terminal.run(&format!("NO_COLOR=1 hermes-anchor {listing}"));
            assert_has!(shown, "needle");
            assert_lacks!(shown, "\x1b", "\x07", "\u{9b}");
            assert!(
                shown.lines().all(|line| line.width() <= width.into()),
                "{shown}"
            );
        }
    }
    for listing in [
        "log --json",
        "search --json needle",
        "journey --json",
        "export",
    ] {
        assert_lacks!(
            terminal.run(&format!("hermes-anchor {listing}")),
            "\x1b",
            "\u{9b}"
        );
    }
    let coloured = terminal.run("hermes-anchor search needle");
    assert_has!(coloured, "\x1b[33mneedle\x1b[0m");
    assert_lacks!(coloured, "\x1b]", "\x1b[2J");
    assert_has!(
        terminal.run("NO_COLOR=1 hermes-anchor search needle"),
        "«needle»"
    );
}

#[test]
fn log_shows_a_page_and_a_closed_pipe_is_no_error() {
    let world = World::sqlite();
    let step = |uid| record(uid, json!({"command": format!("step {uid}")}));
    world.given(&(1..=3000).map(step).collect::<Vec<_>>());
    let page = world.sh("hermes-anchor log");
    assert_eq!(page.stdout.lines().count(), 51);
    assert!(page.stdout.ends_with("step 3000\n"));
    assert_has!(page.stderr, "--limit");
    assert_eq!(world.log().len(), 3000);
    for listing in ["log -n 0", "log --json", "export", "search -n 0 step"] {
        let cut = world.sh(&format!(
            "set -o pipefail; hermes-anchor {listing} | head -1"
        ));
        assert_eq!((cut.code, &*cut.stderr), (0, ""), "{listing}");
    }
}

#[test]
fn an_empty_store_lists_nothing() {
    let lab = Lab::new();
    assert_has!(lab.sh("hermes-anchor journey").stderr, "no sessions yet");
    assert_eq!(lab.ok("hermes-anchor export; hermes-anchor log --json"), "");
}
