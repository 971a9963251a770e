//! The `context-anchor` entry of `~/.hermes/plugins.yaml`.

use anyhow::{Context, Result};
use serde_json::Value;

use super::backend::Choice;
use super::{check_spelling, normal_key, parse_switch, parse_yaml};

const NAME: &str = "context_anchor";
const KEYS: [&str; 6] = [
    "name",
    "enabled",
    "config",
    "backend",
    "database_url",
    "auto_inject",
];

#[derive(Default)]
pub struct Entry {
    pub enabled: Option<bool>,
    pub auto_inject: Option<bool>,
    pub database: Choice,
}

pub fn parse(text: &str) -> Result<Entry> {
    let mut entry = Entry::default();
    // Other plugins' faults are not ours to report.
    if !normal_key(text).contains(NAME) {
        return Ok(entry);
    }
    let text = &text.replace('\u{a0}', " ");
    // YAML forbids indenting with tabs, which people do all the same.
    let root = parse_yaml(text).or_else(|_| parse_yaml(&text.replace('\t', "  ")))?;
    let is_ours = |plugin: &&Value| {
        (field(plugin, "name").and_then(Value::as_str)).is_some_and(|name| normal_key(name) == NAME)
    };
    let Some(ours) = field(&root, "plugins").and_then(|plugins| match plugins {
        Value::Array(list) => list.iter().find(is_ours),
        by_name => field(by_name, NAME),
    }) else {
        return Ok(entry);
    };
    let tables = [Some(ours), field(ours, "config")].into_iter().flatten();
    for (key, value) in tables.filter_map(Value::as_object).flatten() {
        set(&mut entry, key, value).with_context(|| format!("line {}", line_of(text, key)))?;
    }
    Ok(entry)
}

fn field<'a>(table: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = table.as_object()?.iter();
    fields.find_map(|(key, value)| (normal_key(key) == name).then_some(value))
}

fn set(entry: &mut Entry, key: &str, value: &Value) -> Result<()> {
    let text = value
        .as_str()
        .map_or_else(|| value.to_string(), str::to_owned);
    let switch = || parse_switch(&text).with_context(|| format!("{key} must be true or false"));
    match normal_key(key).as_str() {
        _ if value.is_null() => {}
        "enabled" => entry.enabled = Some(switch()?),
        "auto_inject" => entry.auto_inject = Some(switch()?),
        "backend" => entry.database.set_backend(&text)?,
        "database_url" => entry.database.set_url(&text)?,
        _ => check_spelling(key, &KEYS)?,
    }
    Ok(())
}

/// The first line with `key` from our entry's name on, or else in the whole file.
fn line_of(text: &str, key: &str) -> usize {
    let lines = || text.lines().zip(1..);
    let from_ours = lines().skip_while(|(line, _)| !normal_key(line).contains(NAME));
    let found = from_ours
        .chain(lines())
        .find(|(line, _)| line.contains(key));
    found.map_or(1, |(_, number)| number)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_our_entry_alone() {
        let text = "Plugins:\n- name: other\n  enabled: true\n- Name: Context-Anchor\n  \
                    enabled: No\n  config: {Auto-Inject: 'FALSE', colour: blue}\n";
        let entry = parse(text).unwrap();
        assert_eq!(
            (entry.enabled, entry.auto_inject),
            (Some(false), Some(false))
        );
    }

    #[test]
    fn tabs_and_no_break_spaces_are_spaces() {
        let text = "plugins:\n\t- name: context-anchor\n\t\tenabled:\u{a0}false\n";
        assert_eq!(parse(text).unwrap().enabled, Some(false));
    }

    #[test]
    fn a_typo_gets_a_suggestion() {
        let text = "plugins:\n- name: context-anchor\n  config:\n    bakend: sqlite\n";
        let error = format!("{:#}", parse(text).err().unwrap());
        assert_eq!(
            error,
            "line 4: unknown key \"bakend\"; did you mean \"backend\"?"
        );
    }
}
