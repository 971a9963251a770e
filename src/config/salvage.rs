//! What a broken config.toml still says plainly.

use regex::Regex;
use toml_edit::{Item, Value};

use super::file::{self, ConfigFile, HOST_KEYS, TOP_KEYS};
use super::nearest;
use super::repair::CURLY_QUOTES;
use crate::context::policy::{GuardLevel, Rule};
use crate::sys::debug::OrLog;

/// A comment, the start of a table, or a key with its value. Closing marks may be missing.
const TOKEN: &str = r#"(?xm)
    \#.*
  | (?P<table> ^[\ \t]*\[ | \{ )
  | (?P<key> [A-Za-z_][A-Za-z_\ -]* ) ["']? [\ \t]* [=:] [\ \t]*
    (?: (?P<list> \[ (?: \s | , | "[^"\n]*" | '[^'\n]*' | \#.* )* )
      | (?P<word> "(?:[^"\\\n]|\\.)*" | '[^'\n]*' | [^\n\#}]* ) )
"#;

/// Reads the choice of database, the labels and the guards. Whatever could send more is left out.
pub fn read(text: &str) -> ConfigFile {
    let text = text.replace('\u{a0}', " ").replace(CURLY_QUOTES, "\"");
    let known = [&TOP_KEYS[..], &HOST_KEYS].concat();
    let (mut file, mut rule) = (ConfigFile::default(), Rule::default());
    for token in Regex::new(TOKEN).unwrap().captures_iter(&text) {
        let key = token.name("key");
        let key = key.and_then(|key| nearest(key.as_str(), &known));
        // A second `match` means that a heading is missing.
        if token.name("table").is_some() || key == Some("match") && !rule.patterns.is_empty() {
            file.rules.push(std::mem::take(&mut rule));
        }
        let Some(key) = key else { continue };
        let item = match token.name("list") {
            Some(list) => value(&format!("{}\n]", list.as_str())),
            None => value(&token["word"]),
        };
        let result = match key {
            "backend" | "database_url" | "auto_inject" => file::set_top(&mut file, key, &item),
            "match" | "label" => file::set_rule(&mut rule, key, &item),
            "guard" => {
                rule.guard = rule.guard.max(guard(&item));
                continue;
            }
            _ => continue,
        };
        result.or_log("read a line of the broken settings");
    }
    file.rules.push(rule);
    file.rules.retain(|rule| !rule.patterns.is_empty());
    file
}

fn value(typed: &str) -> Item {
    let typed = typed.trim();
    let bare = typed.trim_matches(['"', '\'', ',']);
    Item::Value(typed.parse().unwrap_or_else(|_| Value::from(bare)))
}

fn guard(item: &Item) -> Option<GuardLevel> {
    let name = nearest(item.as_str()?, &GuardLevel::ALL.map(GuardLevel::name))?;
    GuardLevel::ALL
        .into_iter()
        .find(|level| level.name() == name)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_guard_counts_whatever_is_broken_around_it() {
        for text in [
            "[[host]]\nmatch = 'a b'\nsned = 'full'\nsend = 'full'\nguard = 'ask'",
            "[[host]\nmatch = \"a b\nguard = \"ask # why",
            "[[hosts]]\ngaurd = aks\nmatch = [\n  'a', # first\n  'b'\n]\n# guard = 'read-only'",
            "<<<<<<< HEAD\nmatch: “a b”\nguard: ask\n",
            "host = [{match = 'a b', guard = 'ask'}, {guard = 'off'}",
        ] {
            let expected = Rule {
                patterns: vec!["a".into(), "b".into()],
                guard: Some(GuardLevel::Ask),
                ..Rule::default()
            };
            assert_eq!(read(text).rules, [expected], "{text}");
        }
    }
}
