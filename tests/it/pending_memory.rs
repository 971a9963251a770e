//! Pending memory writes in the shapes of Hermes after 0.19.

use serde_json::{Value, json};

use crate::assert_has;
use crate::lab::Lab;

const FILE: &str = ".hermes/memories/MEMORY.md";
const APPROVE: &str = "hermes-anchor memory approve 0000abcd";

fn queue(lab: &Lab, payload: Value) {
    let record = json!({"id": "0000abcd", "created_at": 1.5, "payload": payload});
    lab.write(".hermes/pending/memory/0000abcd.json", record.to_string());
}

#[test]
fn a_pinned_write_reaches_its_own_entry_or_none() {
    let lab = Lab::new();
    let pin = "staging is on port 80";
    queue(
        &lab,
        json!({"action": "remove", "old_text": "port", "matched_entry": pin}),
    );
    lab.write(FILE, "production is on port 443");
    assert_has!(lab.fails(APPROVE), "has changed or gone");
    assert_has!(lab.ok("hermes-anchor memory pending --json"), pin);
    lab.write(FILE, format!("production is on port 443\n§\n{pin}"));
    lab.ok(APPROVE);
    assert_eq!(lab.read(FILE), "production is on port 443");
}

#[test]
fn patches_and_new_text_are_understood() {
    let lab = Lab::new();
    lab.write(FILE, "likes tea at noon\n§\nport 1000");
    let operations = json!([
        {"action": "patch", "old_text": "tea ", "new_text": "coffee ", "matched_entry": "likes tea at noon"},
        {"action": "add", "content": null, "new_text": "uses vim", "old_text": null},
        {"action": "replace", "old_text": "vim", "content": "uses ed", "new_text": "unused"},
    ]);
    queue(
        &lab,
        json!({"action": "batch", "target": "memory", "operations": operations}),
    );
    lab.ok(APPROVE);
    let after = "likes coffee at noon\n§\nport 1000\n§\nuses ed";
    assert_eq!(lab.read(FILE), after);

    for (payload, cause) in [
        (
            json!({"action": "patch", "old_text": "00", "content": "1"}),
            "exactly once",
        ),
        (
            json!({"action": "patch", "old_text": "port ", "content": "PGPASSWORD="}),
            "secret",
        ),
        (
            json!({"action": "add", "target": "global", "content": "x"}),
            "malformed",
        ),
    ] {
        queue(&lab, payload);
        assert_has!(lab.fails(APPROVE), cause);
        assert_eq!(lab.read(FILE), after);
    }
}

#[test]
fn our_own_writes_are_pinned() {
    let lab = Lab::new();
    lab.write(".hermes/config.yaml", "memory:\n  write_approval: true\n");
    lab.write(FILE, "staging is on port 80");
    lab.ok("hermes-anchor memory remove port; hermes-anchor memory replace port 'no staging'");
    for write in lab.json("hermes-anchor memory pending --json") {
        let id = write["id"].as_str().unwrap();
        let record = lab.read(format!(".hermes/pending/memory/{id}.json"));
        let payload = &serde_json::from_str::<Value>(&record).unwrap()["payload"];
        assert_eq!(payload["matched_entry"], "staging is on port 80");
        assert_eq!(payload["old_text"], "port");
        lab.write(FILE, "production is on port 443");
        lab.fails(&format!("hermes-anchor memory approve {id}"));
    }
    assert_eq!(lab.read(FILE), "production is on port 443");
}
