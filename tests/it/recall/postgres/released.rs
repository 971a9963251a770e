//! One database, shared with devices that run the first release.

use serde_json::{Value, json};

use super::on;
use super::server::URL;
use crate::recall::{World, record};
use crate::released::{FILES, assert_keeps, copy_store, released_lines};
use crate::{assert_has, assert_lacks};

fn world() -> World {
    let world = World::postgres();
    let psql = world.database().psql();
    world.ok(&format!(
        "{psql} -v ON_ERROR_STOP=1 -f '{FILES}/postgresql.sql' {URL}"
    ));
    world
}

#[test]
fn its_rows_are_read_and_its_store_goes_on_where_it_stopped() {
    let world = world();
    copy_store(&world);
    let report = world.json("hermes-anchor sync --json").remove(0);
    // The worker may have sent the queue first, so `sent` varies.
    assert_eq!([&report["waiting"], &report["history"]], [0, 5]);
    world.ok("hermes-anchor sync --history");
    let released = released_lines(&world, "export.jsonl");
    assert_keeps(&released, &world.json("hermes-anchor export"));
    world.ok(&on("new", "hermes-anchor sync"));
    assert_keeps(&released, &world.json(&on("new", "hermes-anchor export")));
    assert_eq!(world.sql("SELECT epoch FROM anchor_hub"), "first");
}

#[test]
fn what_it_skipped_is_fetched_again_once() {
    let world = world();
    copy_store(&world);
    // As if this release could read what the first could not. The row keeps its place.
    let body = record("skipped", json!({"command": "from the future"}));
    let set_body = "UPDATE anchor_items SET body = $$BODY$$ WHERE key = 'record/skipped'";
    world.sql(&set_body.replace("BODY", &body.to_string()));
    // It also dropped the fields that it did not know, from a record that it did store.
    world.sql(
        r#"UPDATE anchor_items SET body = body::jsonb || '{"why": "to see"}' WHERE body LIKE '%echo theirs%'"#,
    );
    assert_has!(
        world.ok("hermes-anchor log --json"),
        "from the future",
        "to see"
    );
    assert_lacks!(world.ok("hermes-anchor log"), "echo pruned");
    world.kill_workers();
    world.sql(&set_body.replace("BODY", "unreadable"));
    assert_eq!(world.sh("hermes-anchor sync").stderr, "");
}

#[test]
fn it_can_read_the_rows_that_todays_devices_write() {
    let world = world();
    world.server("web1");
    let last_released = world.sql("SELECT head FROM anchor_hub");
    world.ok(
        "export HERMES_SESSION_ID=now; hermes-anchor task today; hermes-anchor fact a=1
              hermes-anchor install web1; hermes-anchor memory --host web1 add noted
              ssh web1 touch made; ssh web1 rm -r absent; ssh -f web1 true; hermes-anchor sync",
    );
    // It refuses tables of any other version.
    assert_eq!(world.sql("SELECT max(version) FROM anchor_migrations"), "1");
    let rows = world.sql(&format!(
        "SELECT json_build_array(key, version, body::json) FROM anchor_items WHERE place > {last_released}"
    ));
    assert!(rows.lines().count() >= 9, "{rows}");
    let released = released_lines(&world, "export.jsonl");
    for row in rows.lines() {
        let (key, version, item): (String, i64, Value) = serde_json::from_str(row).unwrap();
        assert!(key.starts_with(item["type"].as_str().unwrap()), "{row}");
        // It takes a record's version of 4 or more for a prune.
        assert!(
            version > 0 && (item["type"] != "record" || version < 4),
            "{row}"
        );
        assert_has_released_shape(&item, &released);
    }
}

/// Each field that the release writes is there, with a type and a word that it knows.
#[track_caller]
fn assert_has_released_shape(item: &Value, released: &[Value]) {
    let alike: Vec<_> = released
        .iter()
        .filter(|old| old["type"] == item["type"])
        .collect();
    for field in alike[0].as_object().unwrap().keys() {
        let new = item
            .get(field)
            .unwrap_or_else(|| panic!("no {field} in {item}"));
        let is_known = alike.iter().any(|old| match field.as_str() {
            "scope" | "status" => old[field] == *new,
            _ => std::mem::discriminant(&old[field]) == std::mem::discriminant(new),
        });
        assert!(is_known, "{field} of {item}");
    }
}
