use super::*;

fn hooks() -> Edit {
    Edit::Hooks {
        agent: "codex".into(),
        command: "/bin/hermes-anchor hook codex".into(),
    }
}

fn bash_env() -> Edit {
    let path = "/env.sh".into();
    Edit::BashEnv { path }
}

/// Applies the edit, and checks that twice is once and that reverting gives the same
/// bytes, also with a byte-order mark and CRLF.
#[track_caller]
fn round_trip(edit: &Edit, original: &str) -> String {
    let windows = format!("\u{feff}{}", original.replace('\n', "\r\n"));
    let [_, plain] = [&windows, original].map(|original| {
        let applied = edit.apply(original.as_bytes()).expect(original);
        assert_eq!(edit.apply(&applied).unwrap(), applied, "{original}");
        let reverted = edit.revert(&applied, original.as_bytes()).unwrap();
        assert_eq!(String::from_utf8(reverted).unwrap(), original);
        String::from_utf8(applied).unwrap()
    });
    plain
}

#[test]
fn a_block_goes_in_and_out() {
    let edit = Edit::block("x", "body\n".into());
    let block = "# >>> hermes-ssh x >>>\nbody\n# <<< hermes-ssh x <<<\n";
    assert_eq!(round_trip(&edit, ""), block);
    assert_eq!(round_trip(&edit, "a\n"), format!("a\n{block}"));
    assert_eq!(round_trip(&edit, "a"), format!("a\n{block}"));
    let added_to = format!("a\n{block}b\n");
    assert_eq!(edit.revert(added_to.as_bytes(), b"a").unwrap(), b"a\nb\n");
    assert!(edit.apply(b"# >>> hermes-ssh x >>>\nmine\n").is_err());
}

#[test]
fn hooks_join_any_layout() {
    let theirs = r#"{"hooks": [{"type": "command", "command": "say } ]"}]}"#;
    for original in [
        "{}\n".to_owned(),
        "{\n\t\"n\": 1.50e3,\n\t\"a\": [1, 2]\n}\n".to_owned(),
        r#"{"hooks":{},"z":null}"#.to_owned(),
        format!(
            "{{\n    \"hooks\": {{\"Stop\": [], \"PreToolUse\": [], \"PostToolUse\": [{theirs}]}}\n}}"
        ),
    ] {
        let applied = round_trip(&hooks(), &original);
        assert_eq!(hook_commands(&applied, "codex").unwrap().len(), 7);
    }
    for broken in [
        "{,}",
        "[]",
        r#"{"hooks": []}"#,
        r#"{"hooks": {"PreToolUse": {}}}"#,
    ] {
        assert!(hooks().apply(broken.as_bytes()).is_err(), "{broken}");
    }
}

#[test]
fn comments_stay_where_the_agent_allows_them() {
    let edit = Edit::Hooks {
        agent: "gemini".into(),
        command: "/bin/hermes-anchor hook gemini".into(),
    };
    for original in [
        "// mine, 中文\n{\n  \"url\": \"http://x\" // why, and }\n}\n",
        "{\n  // nothing yet\n}\n",
        "{\n  \"hooks\": { /* a, b */\n    \"AfterTool\": [\n      // later\n    ]\n  }\n}\n",
    ] {
        let applied = round_trip(&edit, original);
        assert_eq!(hook_commands(&applied, "gemini").unwrap().len(), 6);
        assert!(hooks().apply(original.as_bytes()).is_err(), "{original}");
    }
    let applied = round_trip(&edit, "{\n  \"a\": 1 // why\n}\n");
    assert!(applied.starts_with("{\n  \"a\": 1, // why\n  \"hooks\""));
    let added_to = applied.replace("\n  }\n}", "\n  },\n  // new\n  \"b\": 2\n}");
    let reverted = edit.revert(added_to.as_bytes(), b"").unwrap();
    assert_eq!(
        reverted,
        b"{\n  \"a\": 1, // why\n  // new\n  \"b\": 2\n}\n"
    );
}

#[test]
fn a_hook_that_joined_our_group_stays() {
    let shared = r#"{"hooks": {"PostToolUse": [{"hooks": [{"command": "/old/hermes-anchor hook codex"}, {"command": "mine"}]}]}}"#;
    let left = r#"{"hooks": {"PostToolUse": [{"hooks": [{"command": "mine"}]}]}}"#;
    assert_eq!(
        hooks().revert(shared.as_bytes(), b"").unwrap(),
        left.as_bytes()
    );
}

#[test]
fn the_plugin_is_enabled_in_any_layout() {
    for (original, expected) in [
        (
            "# empty\n",
            "# empty\nplugins:\n  enabled:\n    - context-anchor\n",
        ),
        (
            "a: 1\nb: 2",
            "a: 1\nb: 2\nplugins:\n  enabled:\n    - context-anchor",
        ),
        ("plugins: {}\n", "plugins: {enabled: [context-anchor]}\n"),
        (
            "plugins:\n  enabled: [x] # why\n",
            "plugins:\n  enabled: [x, context-anchor] # why\n",
        ),
        (
            "plugins:\n  enabled: []\n",
            "plugins:\n  enabled: [context-anchor]\n",
        ),
        (
            "---\nplugins:\n  enabled:\n  - x # why\n\n# next\nb: 2\n",
            "---\nplugins:\n  enabled:\n  - x # why\n  - context-anchor\n\n# next\nb: 2\n",
        ),
        (
            "plugins:\n    x:\n        enabled: true\n    disabled:\n    - y\n    - context-anchor\n",
            "plugins:\n    x:\n        enabled: true\n    disabled:\n    - y\n    enabled:\n      - context-anchor\n",
        ),
        (
            "plugins: {enabled: [context-anchor]}",
            "plugins: {enabled: [context-anchor]}",
        ),
    ] {
        assert_eq!(round_trip(&Edit::EnablePlugin, original), expected);
    }
    for broken in ["a: [", "- list", "plugins: [x]", "{plugins: {}}"] {
        assert!(
            Edit::EnablePlugin.apply(broken.as_bytes()).is_err(),
            "{broken}"
        );
    }
}

#[test]
fn bash_env_joins_any_layout() {
    for original in [
        "# mine\nmodel = 'x'\n\n[tui]\na = 1\n",
        "[shell_environment_policy]\ninherit = 'all'\n",
        "[shell_environment_policy.set]\nA = 'b' # why\n",
        "shell_environment_policy = {set = {A = 'b'}}\n",
    ] {
        let applied: toml_edit::DocumentMut = round_trip(&bash_env(), original).parse().unwrap();
        let set = &applied["shell_environment_policy"]["set"];
        assert_eq!(set["BASH_ENV"].as_str(), Some("/env.sh"));
    }
    assert!(
        bash_env()
            .apply(b"shell_environment_policy.set.BASH_ENV = '/mine'")
            .is_err()
    );
}
