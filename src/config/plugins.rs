//! The `context-anchor` entry of `~/.hermes/plugins.yaml`.

use anyhow::{Context, Result};
use serde_json::{Value, json};

use super::backend::DatabaseChoice;
use super::{check_spelling, normal_key, parse_yaml, switch};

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
pub struct PluginSettings {
    pub enabled: Option<bool>,
    pub auto_inject: Option<bool>,
    pub database: DatabaseChoice,
    /// A file with our entry alone, and none of the other plugins' secrets.
    pub own_text: Option<String>,
}

pub fn parse(text: &str) -> Result<PluginSettings> {
    let mut entry = PluginSettings::default();
    // Other plugins' faults are not ours to report.
    if !normal_key(text).contains(NAME) {
        return Ok(entry);
    }
    let text = &text.replace('\u{a0}', " ");
    // YAML forbids indenting with tabs, which people do all the same.
    let root = parse_yaml(text).or_else(|_| parse_yaml(&text.replace('\t', "  ")))?;
    let Some(ours) = our_entry(&root) else {
        return Ok(entry);
    };
    entry.own_text = Some(json!({"plugins": {NAME: ours}}).to_string());
    let tables = [Some(ours), field(ours, "config")].into_iter().flatten();
    for (key, value) in tables.filter_map(Value::as_object).flatten() {
        set(&mut entry, key, value).with_context(|| format!("line {}", line_of(text, key)))?;
    }
    Ok(entry)
}

fn our_entry(root: &Value) -> Option<&Value> {
    match field(root, "plugins")? {
        Value::Array(list) => list.iter().find(|plugin| {
            let name = field(plugin, "name").and_then(Value::as_str);
            name.is_some_and(|name| normal_key(name) == NAME)
        }),
        by_name => field(by_name, NAME),
    }
}

/// The lines of our entry in a file that may not be valid YAML.
pub fn own_lines(text: &str) -> String {
    let mut lines = text.lines().skip_while(|line| !names_us(line));
    let Some(first) = lines.next() else {
        return String::new();
    };
    // In a list the entry's other keys stand level with its name, and in a mapping below it.
    let is_list_item = normal_key(first).contains("name:");
    let key_column = first.find(char::is_alphabetic).unwrap_or_default();
    let least_indent = key_column + usize::from(!is_list_item);
    let rest = lines.take_while(|line| {
        let code = line.trim_start();
        code.is_empty() || code.starts_with('#') || line.len() - code.len() >= least_indent
    });
    rest.collect::<Vec<_>>().join("\n")
}

fn names_us(line: &str) -> bool {
    !line.trim_start().starts_with('#') && normal_key(line).contains(NAME)
}

fn field<'a>(table: &'a Value, name: &str) -> Option<&'a Value> {
    let mut fields = table.as_object()?.iter();
    let (_, value) = fields.find(|(key, _)| normal_key(key) == name)?;
    Some(value)
}

fn set(entry: &mut PluginSettings, key: &str, value: &Value) -> Result<()> {
    let text = match value {
        Value::Null => return Ok(()),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    };
    match normal_key(key).as_str() {
        "enabled" => entry.enabled = Some(switch(key, &text)?),
        "auto_inject" => entry.auto_inject = Some(switch(key, &text)?),
        "backend" => entry.database.set_backend(&text)?,
        "database_url" => entry.database.set_url(&text)?,
        _ => check_spelling(key, &KEYS)?,
    }
    Ok(())
}

/// The first line with `key` from our entry's name on, or else in the whole file.
fn line_of(text: &str, key: &str) -> usize {
    let lines = text.lines().zip(1..);
    let from_ours = lines.clone().skip_while(|(line, _)| !names_us(line));
    let found = from_ours.chain(lines).find(|(line, _)| line.contains(key));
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
