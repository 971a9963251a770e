//! Hosts that are typed with options or by address, and what listings show of a command.

use serde_json::json;

use super::{World, brief, column, on_web1, record};
use crate::{assert_has, assert_lacks};

#[test]
fn a_typed_port_is_no_move() {
    let world = World::sqlite();
    world.server("web1");
    let port = world.server("web2").port;
    world.fails("ssh -p 2299 web1 uptime");
    world.ok(&format!(
        "ssh -p {port} web2@web1 true; ssh -o Port={port} web2@web1 true"
    ));
    assert_lacks!(brief(&world, "web1"), "moved=");
    world.ok("ssh web1 touch here");
    assert_lacks!(brief(&world, "web1"), "moved=");
}

#[test]
fn a_connection_that_was_never_made_is_no_move() {
    let world = World::sqlite();
    world.server("web1");
    let fields = json!({"address": "localhost:2299", "status": "cut-off", "exit": 255});
    world.given(&[record(1, fields)]);
    assert_lacks!(brief(&world, "web1"), "moved=");
}

#[test]
fn a_host_that_was_typed_by_address_is_shown_by_its_alias() {
    let world = World::sqlite();
    let port = world.server("web1").port;
    world.ok(&format!(
        "ssh web1 true; ssh -o StrictHostKeyChecking=no -p {port} web1@127.0.0.1 true; true"
    ));
    for listing in ["log", "journey"] {
        assert_lacks!(world.ok(&format!("hermes-anchor {listing}")), "127.0.0.1");
    }
    let listing = format!("hermes-anchor log --json --host 127.0.0.1:{port}");
    assert_eq!(column(&world, &listing, "host"), ["web1", "127.0.0.1"]);
    assert_has!(brief(&world, &format!("127.0.0.1:{port}")), "[HOST web1]");
}

#[test]
fn a_transfer_that_deletes_says_so() {
    let world = World::sqlite();
    let mut sync = on_web1(1, "a", "dist/ web1:data/", 0);
    (sync["tool"], sync["kind"]) = (json!("rsync"), json!("destroy"));
    sync["effects"] = json!(["uploaded data/", "deleted other files in data/"]);
    world.given(&[sync]);
    for listing in ["log", "host web1"] {
        let told = world.ok(&format!("hermes-anchor {listing}"));
        assert_has!(
            told,
            "web1:data/ → uploaded data/; deleted other files in data/"
        );
    }
}
