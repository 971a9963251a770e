use proptest::prelude::*;

use super::examples::{ORDINARY, WITH_SECRETS};
use super::*;
use crate::context::Masked;

/// Splits a marked example into what is typed and what must be left.
fn typed_and_masked(example: &str) -> (String, String) {
    let marked = regex::Regex::new("(?s)«.*?»").unwrap();
    let masked = marked.replace_all(example, MASK).into_owned();
    (example.replace(['«', '»'], ""), masked)
}

#[test]
fn masks_each_example_and_keeps_the_rest() {
    let examples = WITH_SECRETS.iter();
    let wrong: Vec<_> = (examples.map(|example| typed_and_masked(example)))
        .filter(|(typed, masked)| mask(typed) != *masked || mask(masked) != *masked)
        .map(|(typed, masked)| (mask(&typed), mask(&masked)))
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn ordinary_commands_stay_whole() {
    let changed: Vec<_> = ORDINARY
        .iter()
        .filter(|text| mask(text) != **text)
        .collect();
    assert!(
        changed.is_empty(),
        "{:#?}",
        changed.iter().map(|t| mask(t)).collect::<Vec<_>>()
    );
}

#[test]
fn a_name_can_mark_its_value_as_secret() {
    assert!(is_secret_value("db_password", "two words"));
    assert!(is_secret_value("root password", "hunter"));
    assert!(!is_secret_value("gateway", "10.0.40.1"));
    assert!(!is_secret_value("dsn", "password=x"));
}

/// As Python's `shlex.quote` does, or with double quotes.
fn quote(text: &str, single: bool) -> String {
    if single {
        return format!("'{}'", text.replace('\'', r#"'"'"'"#));
    }
    format!("\"{}\"", text.replace('\\', r"\\").replace('"', "\\\""))
}

#[test]
fn masks_as_many_commands_as_published() {
    let tuning = include_str!("../../../tests/data/secrets/tune.jsonl");
    let more = include_str!("../../../tests/data/secrets/tune2.jsonl");
    for (cases, published) in [(tuning, 128), (more, 126)] {
        assert_eq!(
            cases.lines().filter(|case| is_masked(case)).count(),
            published
        );
    }
}

fn is_masked(case: &str) -> bool {
    let case: serde_json::Value = serde_json::from_str(case).unwrap();
    let masked = mask(case["command"].as_str().unwrap());
    let mut secrets = case["secrets"].as_array().unwrap().iter();
    !secrets.any(|secret| masked.contains(secret.as_str().unwrap()))
}

#[test]
fn a_script_is_masked_to_its_end() {
    let script = format!(
        "{}export TOKEN=hunter\n",
        "systemctl status app\n".repeat(750)
    );
    let masked = Masked::script(&script);
    assert_eq!(*masked, script.replace("hunter", MASK));
    assert_eq!(Masked::from(masked.to_string()), masked);
}

#[test]
fn a_random_word_by_itself_is_masked_as_a_users_line_and_kept_as_an_id() {
    let word = "q7Vn2LxR0bTz8KcW4mYe1HsJ6uPd3AgF";
    assert_eq!(&*Masked::line(word, 200), MASK);
    assert_eq!(&*Masked::from(word.to_owned()), word);
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn any_secret_goes_from_any_surroundings(
        example in prop::sample::select(&[
            "PGPASSWORD=«» psql", "tool --token «» x", "https://u:«»@h/", "sshpass -p '«»' ssh h",
            "{\"secret\": \"«»\"}", "mysql -p«» db", "curl -u bob:«» h",
        ][..]),
        secret in "Z[a-zA-Z0-9_.+%!é-]{6,30}",
        before in "[a-h0-9 ./]{0,20}",
    ) {
        let typed = format!("{before}; {}", example.replace("«»", &secret));
        prop_assert_eq!(mask(&typed), format!("{before}; {}", example.replace("«»", MASK)));
    }

    #[test]
    fn a_secret_goes_at_any_depth_of_quoting(
        example in prop::sample::select(&[
            "PGPASSWORD=«» psql", "tool --token «» x", "influx -u admin -p «»", "echo «» | sudo -S id",
            "wp config set DB_PASSWORD «»",
        ][..]),
        secret in "[XYZ]{3}[XYZ '\";|&é]{0,6}[XYZ]",
        styles in prop::collection::vec(any::<bool>(), 0..5),
    ) {
        let mut command = example.replace("«»", &quote(&secret, true));
        for single in styles {
            command = format!("ssh h {}", quote(&command, single));
        }
        let masked = mask(&command);
        prop_assert!(!masked.contains(['X', 'Y', 'Z']), "{masked}");
        prop_assert!(shlex::split(&masked).is_some(), "{masked}");
    }

    #[test]
    fn masking_twice_changes_nothing_more(
        pieces in prop::collection::vec(prop::sample::select(&[
            "password", "=", ":", " ", "'", "\"", "\\", "é", "网", "://", "@", "mysql", "-p", "\n",
            "echo", "|", "sudo -S", "$", "密码是", "token", "--", "<<", "E", "-u", "Abc12345", ";", "(",
        ][..]), 0..24),
    ) {
        let masked = mask(&pieces.concat());
        prop_assert_eq!(mask(&masked), masked);
        let line = Masked::line(&pieces.concat(), 30);
        prop_assert_eq!(Masked::from(line.to_string()), line);
    }
}
