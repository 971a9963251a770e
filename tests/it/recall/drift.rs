//! What `host --check` puts down to a recorded command.

use std::time::{Duration, Instant};

use serde_json::json;

use super::World;
use crate::lab::wait_until;

fn outlast_the_tolerance() {
    let start = Instant::now();
    wait_until("the last write is in the past", || {
        start.elapsed() > Duration::from_millis(500)
    });
}

#[test]
fn only_a_command_that_was_running_explains_a_change() {
    let world = World::sqlite();
    let home = world.server("web1").home;
    world.ok(
        "ssh web1 'mkdir d; echo 1 >d/b; echo 1 >rel; echo 1 >gone; echo 1 >half'
              ssh web1 'cp missing two.txt; ls'",
    );
    outlast_the_tolerance();
    world.ok(&format!("echo 2 >>{home}/d/b"));
    outlast_the_tolerance();
    world.fails("ssh web1 cp nope d/b");
    world.fails("ssh web1 'echo 2 >>half; false'");
    world.ok(&format!("ssh web1 'echo 2 >>{home}/rel; rm {home}/gone'"));
    let found = &world.json("hermes-anchor host web1 --check --json")[0]["check"];
    assert_eq!(found["changed"].as_array().unwrap().len(), 1, "{found:#}");
    assert_eq!(found["changed"][0]["path"], "d/b");
    assert_eq!(found["removed"], json!([]));
    assert_eq!(found["missing"], json!(["two.txt"]));
}
