//! `search`.

use serde_json::json;

use super::{World, column, record};
use crate::lab::Lab;
use crate::{assert_has, assert_lacks};

on_each_backend!(
    finds_every_kind_of_thing,
    finds_text_in_any_script_before_and_after_indexing,
    takes_any_text_as_a_query,
    takes_the_filters_of_log,
    ranks_the_closer_match_first,
    forgets_a_value_that_was_changed,
);

/// The texts that `search ARGUMENTS` finds.
#[track_caller]
fn found(lab: &Lab, arguments: &str) -> Vec<String> {
    column(
        lab,
        &format!("hermes-anchor search --json {arguments}"),
        "text",
    )
}

fn finds_every_kind_of_thing(world: &World) {
    world.server("web1");
    world.others(
        "hermes-anchor task 'feed the zebra'; hermes-anchor mission 'a zebra for everyone'
         hermes-anchor fact animal=zebra; ssh web1 echo zebra
         hermes-anchor memory --host web1 add 'the zebra bites'",
    );
    world.given(&[
        record(
            1,
            json!({"tool": "patch", "command": "/etc/zebra/main.conf"}),
        ),
        record(
            2,
            json!({"tool": "web_extract", "command": "https://zoo.example/zebra?x=1"}),
        ),
    ]);
    assert_has!(
        found(world, "zebra").join("\n"),
        "feed the zebra",
        "a zebra for everyone",
        "animal=zebra",
        "echo zebra",
        "the zebra bites",
        "/etc/zebra/main.conf",
        "https://zoo.example/zebra?x=1",
    );
    let hit = &world.json("hermes-anchor search --json echo zebra")[0];
    assert_eq!(hit["matches"], json!([[0, 4], [5, 10]]));
    assert_eq!((&hit["host"], &hit["exit"]), (&json!("web1"), &json!(0)));
}

fn finds_text_in_any_script_before_and_after_indexing(world: &World) {
    let cases = [
        ("网络", "检查办公室的网络配置"),
        ("İŞƏ", "serveri işə sal"),
        ("qapı", "QAPI bağlıdır"),
        ("сервер", "Перезапустить СЕРВЕР"),
        ("nginx.conf", "edit /etc/nginx/nginx.conf"),
        ("10.0.40.1", "ping 10.0.40.1"),
    ];
    for (number, (_, text)) in cases.iter().enumerate() {
        world.others(&format!(
            "HERMES_SESSION_ID=s{number} hermes-anchor task '{text}'"
        ));
    }
    let check = || {
        for (query, text) in cases {
            assert_eq!(found(world, query), [text]);
        }
    };
    check();
    let near_miss = |uid| record(uid, json!({"command": "ping 10.0.40.12 络网 conf.nginx"}));
    world.given(&(0..2000).map(near_miss).collect::<Vec<_>>());
    check();
}

fn takes_any_text_as_a_query(world: &World) {
    let command = r#"rm -rf "old files" AND NOT it's (near) col:on a*b ^up"#;
    world.given(&[record(1, json!({"command": command}))]);
    let search = |query| world.sh_with(r#"hermes-anchor search "$1""#, &[query]);
    for query in [
        "-rf",
        "rm -rf",
        "\"old",
        "\"old files\"",
        "AND",
        "NOT",
        "it's",
        "(near",
        "col:on",
        "a*b",
        "^up",
        "fil*",
        "fil",
    ] {
        assert_has!(search(query).stdout, command);
    }
    for query in [
        "*",
        "\"",
        "",
        "OR",
        "NEAR(x y)",
        "'; DROP TABLE x; --",
        "%",
        "\\",
    ] {
        let output = search(query);
        assert_eq!((output.code, &*output.stdout), (0, ""), "{query}");
        assert_has!(output.stderr, "nothing was found");
    }
    assert_eq!(found(world, "rm -rf --host web1 -n 5"), [command]);
}

fn takes_the_filters_of_log(world: &World) {
    world.given(&[
        record(1, json!({"command": "make plain"})),
        record(2, json!({"command": "make there", "host": "db1"})),
        record(3, json!({"command": "make theirs", "session": "other"})),
        record(
            4,
            json!({"command": "make late", "time": "2021-01-01T00:00:00Z"}),
        ),
        record(
            5,
            json!({"command": "make broken", "status": "failed", "exit": 2}),
        ),
    ]);
    for (filter, expected) in [
        ("--host DB1", "make there"),
        ("--session other", "make theirs"),
        ("--since 2020-12-31", "make late"),
        ("--failed", "make broken"),
    ] {
        assert_eq!(found(world, &format!("make {filter}")), [expected]);
        let log = format!("hermes-anchor log --json {filter}");
        assert_eq!(column(world, &log, "command"), [expected]);
    }
    assert_has!(world.fails("hermes-anchor log --since soon"), "90m");
}

fn ranks_the_closer_match_first(world: &World) {
    let far = "reload the page and after many other words mention nginx just once";
    world.given(&[
        record(1, json!({"command": "systemctl reload nginx"})),
        record(2, json!({"command": far, "time": "2020-03-02T10:00:00Z"})),
    ]);
    assert_eq!(
        found(world, "reload nginx"),
        ["systemctl reload nginx", far]
    );
}

fn forgets_a_value_that_was_changed(world: &World) {
    world.others("hermes-anchor fact gateway=oldvalue; hermes-anchor import /dev/null");
    world.others("hermes-anchor fact gateway=newvalue");
    assert_eq!(found(world, "gateway"), ["gateway=newvalue"]);
    assert_eq!(found(world, "oldvalue"), [""; 0]);
}

#[test]
fn finds_the_conversations_of_real_hermes_and_leaves_them_alone() {
    let lab = Lab::new();
    lab.write(
        "talk.py",
        "from hermes_state import SessionDB
db = SessionDB()
db.create_session('chat1', 'cli')
db.append_message('chat1', 'user', 'Why does the walrus deploy fail? PGPASSWORD=hunter2')
db.append_message('chat1', 'assistant', '请检查办公室的网络配置')
db.append_message('chat1', 'user', 'Перезапусти СЕРВЕР')
db.close()",
    );
    let tools = std::env::var("HERMES_TEST_TOOLS").expect("use tests/run");
    lab.ok(&format!("{tools}/hermes/bin/python talk.py"));
    let before = lab.ok("sha256sum .hermes/state.db");
    let hit = &lab.json("hermes-anchor search --json walrus")[0];
    assert_eq!([&hit["kind"], &hit["session"]], ["conversation", "chat1"]);
    assert_lacks!(hit.to_string(), "hunter2");
    for query in ["网络", "网络配置", "сервер"] {
        assert_eq!(found(&lab, query).len(), 1, "{query}");
    }
    assert_eq!(found(&lab, "walrus --session other"), [""; 0]);
    assert_eq!(lab.ok("sha256sum .hermes/state.db"), before);
}
