//! A server that is down, silent, killed or restored.

use std::net::TcpListener;

use serde_json::json;

use super::on;
use super::server::FOLDER;
use crate::assert_has;
use crate::lab::wait_until;
use crate::recall::{World, commands, header, lines, record};

/// Queues `count` records on a device, and returns their commands.
fn write_records(world: &World, device: &str, count: usize) -> Vec<String> {
    let commands: Vec<_> = (0..count)
        .map(|number| format!("{device}-{number:05}"))
        .collect();
    let records = commands
        .iter()
        .map(|command| record(command, json!({"command": command})));
    world.write(device, lines(&records.collect::<Vec<_>>()));
    world.ok(&on(device, &format!("hermes-anchor import {device}")));
    commands
}

#[test]
fn ssh_carries_its_context_while_the_server_is_down_and_the_record_follows() {
    let world = World::postgres();
    world.server("web1");
    world.ok("hermes-anchor install web1; hermes-anchor sync");
    world.database().crash(&world);
    world.ok("HERMES_SESSION_ID=s hermes-anchor task offline");
    assert_has!(header(&world, "s", "web1"), "task=offline");
    let quiet = world.sh("HERMES_SSH_QUIET=1 ssh web1 true");
    assert_eq!((quiet.code, &*quiet.stderr), (0, ""));

    let log = world.sh("hermes-anchor log");
    assert_eq!(log.code, 0);
    assert_has!(log.stdout, "hermes_context");
    assert_has!(log.stderr, "may be behind", "anchor at localhost:5432");
    let sync = world.sh("hermes-anchor sync");
    assert_eq!(
        (sync.code, &*sync.stdout),
        (1, "Sent 0 items and received 0; 4 waiting.\n")
    );

    world.database().start(&world);
    let records = "SELECT count(*) FROM anchor_items WHERE key LIKE 'record/%'";
    wait_until("the sync worker has delivered", || {
        world.sql(records) == "2"
    });
    assert_eq!(world.sh("hermes-anchor log").stderr, "");
}

#[test]
fn a_silent_server_holds_nothing_up_for_good() {
    let world = World::sqlite();
    world.server("web1");
    let _silent = TcpListener::bind("127.0.0.1:5432").unwrap();
    world.settings("database_url = 'host=127.0.0.1 connect_timeout=3'");
    let arrived = world.ok("HERMES_SESSION_ID=s ssh web1 cat /proc/self/environ");
    assert_has!(arrived, "X-Hermes-Session-Id=s");
    let log = world.sh("hermes-anchor log");
    assert_has!(log.stdout, "environ");
    assert_has!(log.stderr, "may be behind", "did not answer in time");
    assert_has!(world.fails("hermes-anchor sync"), "did not answer in time");
}

#[test]
fn a_slow_commit_is_not_overtaken_and_a_lost_answer_sends_nothing_twice() {
    let world = World::postgres();
    world.ok("hermes-anchor sync");
    // The slow device's transaction stays open for as long as the gate is shut.
    world.sql(
        "SET ROLE anchor; CREATE TABLE gate AS SELECT 'shut';
         CREATE FUNCTION wait() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             WHILE EXISTS (SELECT FROM gate) LOOP PERFORM pg_sleep(0.05); END LOOP; RETURN NULL;
         END $$;
         CREATE TRIGGER wait AFTER INSERT ON anchor_items FOR EACH ROW
             WHEN (NEW.key LIKE '%slow%') EXECUTE FUNCTION wait()",
    );
    let is_waiting = |event: &str| {
        let waiting = format!(
            "SELECT FROM pg_stat_activity WHERE '{event}' IN (wait_event, wait_event_type)"
        );
        world.sql(&format!("SELECT EXISTS ({waiting})")) == "t"
    };
    let slow = write_records(&world, "slow", 2);
    wait_until("the slow one is inside", || is_waiting("PgSleep"));
    let fast = write_records(&world, "fast", 2);
    wait_until("the fast one has sent", || is_waiting("Lock"));
    assert_eq!(world.trail_on("reader"), [""; 0]);
    world.kill_workers();
    world.sql("DELETE FROM gate");

    let all = [fast, slow].concat();
    wait_until("both have committed", || world.trail_on("reader") == all);
    for device in ["slow", "fast", "reader"] {
        assert_eq!(world.trail_on(device), all, "{device}");
    }
}

#[test]
fn every_record_arrives_once_through_kills_and_a_crash() {
    let world = World::postgres();
    world.ok("hermes-anchor sync");
    world.database().crash(&world);
    let devices = ["a", "b", "c"];
    let all = devices
        .map(|device| write_records(&world, device, 4000))
        .concat();
    world.kill_workers();
    world.database().start(&world);
    let head = || world.sql("SELECT head FROM anchor_hub");
    let sync = |device| {
        world
            .command("bash")
            .args(["-c", &on(device, "exec hermes-anchor sync &>/dev/null")])
            .spawn()
    };
    for round in 0..4 {
        let before = head();
        let running = devices.map(|device| sync(device).unwrap());
        wait_until("it is under way", || {
            head() != before || before.parse::<usize>().unwrap() >= all.len()
        });
        if round == 1 {
            world.database().crash(&world);
            world.database().start(&world);
        }
        for mut child in running {
            child.kill().unwrap();
            child.wait().unwrap();
        }
    }
    for device in devices {
        world.trail_on(device);
    }
    for device in ["a", "b", "c", "new"] {
        assert!(world.trail_on(device) == all, "{device}");
    }
}

#[test]
fn devices_refill_a_server_that_was_restored_from_a_backup() {
    let world = World::postgres();
    world.server("web1");
    world.ok("ssh web1 echo early; HERMES_SESSION_ID=s ssh web1 echo pruned; hermes-anchor sync");
    let while_down = |script: &str| {
        world.kill_workers();
        world.database().crash(&world);
        world.ok(&format!("cd {FOLDER} && {script}"));
        world.database().start(&world);
    };
    while_down("cp -a data backup");
    world.ok("HERMES_SESSION_ID=t ssh web1 echo lost; hermes-anchor prune --session s");
    while_down("rm -r data && mv backup data");
    // Newer items take the places of the lost ones.
    let mut all = write_records(&world, "other", 50);
    world.trail_on("other");
    all.extend(["echo early", "echo lost"].map(String::from));
    all.sort();
    world.ok("hermes-anchor sync");
    assert_eq!(commands(&world).len(), all.len());
    for device in ["other", "new"] {
        assert_eq!(world.trail_on(device), all, "{device}");
    }
}
