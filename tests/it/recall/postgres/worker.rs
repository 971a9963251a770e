//! The sync worker and the store's file.

use std::fs;
use std::net::TcpListener;

use crate::assert_has;
use crate::lab::wait_until;
use crate::recall::{STORE, World, commands};

#[test]
fn the_store_is_closed_while_the_server_is_waited_for() {
    let world = World::sqlite();
    let silent = TcpListener::bind("127.0.0.1:5432").unwrap();
    world.settings("database_url = 'host=127.0.0.1 connect_timeout=80'");
    world.ok("hermes-anchor task first; hermes-anchor sync &");
    let _both_wait = [silent.accept().unwrap(), silent.accept().unwrap()];
    for (pid, line) in world.processes() {
        for file in fs::read_dir(format!("/proc/{pid}/fd")).unwrap() {
            let path = fs::read_link(file.unwrap().path()).unwrap();
            assert!(path.extension().is_none_or(|found| found != "db"), "{line}");
        }
    }
}

#[test]
fn a_running_worker_serves_a_store_that_was_replaced() {
    let world = World::postgres();
    world.server("web1");
    let has_arrived = |command: &str| {
        let count =
            format!("SELECT count(*) FROM anchor_items WHERE body LIKE '%{command}%\"ok\"%'");
        wait_until(command, || world.sql(&count) == "1");
    };
    world.ok(&format!(
        "hermes-anchor sync; cp {STORE} backup.db; ssh web1 echo one"
    ));
    has_arrived("echo one");
    world.ok(&format!("mv {STORE} old.db; ssh web1 echo two"));
    has_arrived("echo two");
    world.ok(&format!("mv backup.db {STORE}; ssh web1 echo three"));
    has_arrived("echo three");
    assert_eq!(commands(&world), ["echo one", "echo two", "echo three"]);
    let old = world.ok("CONTEXT_ANCHOR_DATABASE_URL=sqlite:///old.db hermes-anchor log");
    assert_has!(old, "echo one");
}
