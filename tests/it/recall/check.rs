//! `host --check`.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use super::{World, brief, on_web1};
use crate::lab::{Accepts, Server, wait_until};
use crate::{assert_has, assert_lacks};

const WRITE: &str = r#"ssh web1 'mkdir closed; echo 1 >closed/in; echo 1 >"it'\''s kept"; echo 1 >~/edited'
                       ssh web1 'echo 1 >deleted; echo 1 >ours; echo 1 >twice'
                       ssh web1 'rm ours; echo 2 >>twice'"#;

/// Changes files without a record, later than the check's tolerance of one second at most.
fn tamper(world: &World, server: &Server) {
    let start = Instant::now();
    wait_until("the writes are in the past", || {
        start.elapsed() > Duration::from_millis(1500)
    });
    world.ok(&format!(
        "cd {} && echo private-text >edited && touch -d 2001-01-01 edited && rm deleted && chmod 0 closed",
        server.home
    ));
}

#[track_caller]
fn check(world: &World) -> Value {
    world
        .json("hermes-anchor host web1 --check --json")
        .remove(0)["check"]
        .take()
}

#[track_caller]
fn assert_finds_the_tampering(found: &Value) {
    assert_eq!(found["changed"].as_array().unwrap().len(), 1, "{found:#}");
    assert_eq!(found["changed"][0]["path"], "~/edited");
    assert_eq!(found["removed"], json!(["deleted"]));
    assert_eq!(found["unreadable"], json!(["closed/in"]));
}

#[test]
fn one_connection_finds_what_changed_and_changes_nothing() {
    let world = World::sqlite();
    let web1 = world.server("web1");
    world.ok(WRITE);
    let found = check(&world);
    assert_eq!(
        (&found["changed"], &found["removed"]),
        (&json!([]), &json!([]))
    );
    assert_eq!(found["rebooted"], false);
    assert_has!(brief(&world, "web1"), "\nsystem=");

    tamper(&world, &web1);
    let list = format!("find {} -printf '%p %C@\n'", web1.home);
    let (files, logins) = (world.ok(&list), web1.logins(&world));
    assert_finds_the_tampering(&check(&world));
    assert_eq!((world.ok(&list), web1.logins(&world)), (files, logins + 1));
    let told = world.ok("hermes-anchor host web1 --check");
    assert_has!(told, "changed: ~/edited", "removed: deleted");
    assert_lacks!(told + &world.ok("hermes-anchor export"), "private-text");
}

#[test]
fn the_two_clocks_need_not_agree() {
    for offset in ["+3d", "-3d"] {
        let world = World::sqlite();
        let web1 = world.server_of("web1", Accepts::Dropbear, "ash");
        // The files keep the true time, so it is the client's clock that is off.
        let shifted = format!("faketime -f {offset} bash");
        let shifted = format!("FAKETIME_DONT_FAKE_MONOTONIC=1 {shifted}");
        world.write("write.sh", WRITE);
        world.ok(&format!("{shifted} write.sh"));
        tamper(&world, &web1);
        let told = world.json(&format!(
            "{shifted} -c 'hermes-anchor host web1 --check --json'"
        ));
        assert_finds_the_tampering(&told[0]["check"]);
        assert_eq!(told[0]["check"]["rebooted"], false);
    }
}

#[test]
fn tells_of_a_reboot_and_of_failed_services() {
    let world = World::sqlite();
    let web1 = world.sshd("web1", "SetEnv PATH=/run/lab/hosts/web1/home:/usr/bin:/bin");
    let units = "app.service loaded failed failed App\n● b@1.timer loaded failed failed B\nx;y";
    web1.write(&world, "systemctl", &format!("#!/bin/sh\necho '{units}'"));
    world.ok(&format!("chmod +x {}/systemctl", web1.home));
    world.given(&[on_web1(1, "a", "ls", 0)]);
    assert_has!(
        world.ok("hermes-anchor host web1 --check"),
        "rebooted since the last visit",
        "Failed services: app.service, b@1.timer\n"
    );
    web1.stop(&world);
    assert_has!(
        world.fails("hermes-anchor host web1 --check"),
        "could not check web1"
    );
}

#[test]
fn another_machine_at_the_address_is_lent_no_past() {
    let world = World::sqlite();
    world.server("web1");
    // The lab's own view of /etc, so that the machine's is left alone.
    world.ok(
        "cp -a /etc /run/lab/etc-copy && mount --bind /run/lab/etc-copy /etc &&
              rm -f /etc/machine-id && echo first >/etc/machine-id &&
              hermes-anchor install web1 && ssh web1 touch on-the-old-one",
    );
    assert_eq!(check(&world)["replaced"], false);
    world.write("/etc/machine-id", "second");
    assert_eq!(check(&world)["replaced"], true);
    world.ok("ssh web1 touch on-the-new-one");
    for told in [brief(&world, "web1"), super::header(&world, "now", "web1")] {
        assert_has!(told, "on-the-new-one");
        assert_lacks!(told, "on-the-old-one");
    }
    assert_has!(brief(&world, "web1"), "moved=a different machine");
}
