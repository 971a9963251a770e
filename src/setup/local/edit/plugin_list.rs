//! `plugins.enabled` and `plugins.disabled` in Hermes's config.yaml.
//!
//! Lines are edited, so that comments stay, and the result is parsed to prove it right.

use std::ops::Range;

use anyhow::{Result, anyhow, ensure};
use serde_json::{Value, json};

const NAME: &str = "context-anchor";
const PLUGINS: &str = "plugins";
const LISTS: [&str; 2] = ["enabled", "disabled"];

fn parse(text: &str) -> Result<Value> {
    if text.lines().all(|line| code(line.trim()).is_empty()) {
        return Ok(json!({}));
    }
    // The library's own message quotes the file, which may hold a key.
    serde_saphyr::from_str(text).map_err(|error| {
        anyhow!(
            "line {} is not valid YAML; fix it",
            error.location().map_or(1, |place| place.line())
        )
    })
}

fn is_listed(config: &Value, list: &str) -> bool {
    config[PLUGINS][list]
        .as_array()
        .is_some_and(|names| names.contains(&json!(NAME)))
}

pub fn enable(text: &str) -> Result<String> {
    let text = set(text, "enabled", true, &Value::Null)?;
    set(&text, "disabled", false, &parse(&text)?)
}

/// Lists the plugin as `original` did.
pub fn restore(text: &str, original: &str) -> Result<String> {
    let original = parse(original).unwrap_or_default();
    LISTS.iter().try_fold(text.to_owned(), |text, list| {
        set(&text, list, is_listed(&original, list), &original)
    })
}

/// Puts the name on a list or takes it off. What becomes empty goes, unless `kept` has it.
fn set(text: &str, list: &str, listed: bool, kept: &Value) -> Result<String> {
    let mut config = parse(text)?;
    if is_listed(&config, list) == listed {
        return Ok(text.to_owned());
    }
    let verb = if listed == (list == "enabled") {
        "enable"
    } else {
        "disable"
    };
    let by_hand = format!("its layout is unusual; run `hermes plugins {verb} {NAME}`");
    let mut plugins = config[PLUGINS].as_object().cloned().unwrap_or_default();
    let mut names = config[PLUGINS][list]
        .as_array()
        .cloned()
        .unwrap_or_default();
    ensure!(
        config.is_object() && (config[PLUGINS].is_object() || config[PLUGINS].is_null()),
        by_hand
    );
    names.retain(|name| name != NAME);
    if listed {
        names.push(json!(NAME));
    }
    plugins.insert(list.into(), names.clone().into());
    if names.is_empty() && kept[PLUGINS].get(list).is_none() {
        plugins.shift_remove(list);
    }
    let is_gone = plugins.is_empty() && kept.get(PLUGINS).is_none();
    config[PLUGINS] = plugins.into();
    if is_gone && let Some(config) = config.as_object_mut() {
        config.shift_remove(PLUGINS);
    }

    let mut lines = Lines(text.lines().map(str::to_owned).collect());
    lines.set(list, listed, &config);
    let ending = if text.contains('\n') && !text.ends_with('\n') || lines.0.is_empty() {
        ""
    } else {
        "\n"
    };
    let edited = lines.0.join("\n") + ending;
    ensure!(parse(&edited).is_ok_and(|result| result == config), by_hand);
    Ok(edited)
}

struct Lines(Vec<String>);

impl Lines {
    /// Makes the lines say what `wanted` does, which differs by our name on `list`.
    fn set(&mut self, list: &str, listed: bool, wanted: &Value) {
        let Some(section) = self.entry(0..self.0.len(), PLUGINS) else {
            return self.0.extend([
                format!("{PLUGINS}:"),
                format!("  {list}:"),
                format!("    - {NAME}"),
            ]);
        };
        let (plugins, names) = (&wanted[PLUGINS], &wanted[PLUGINS][list]);
        let is_empty = plugins.as_object().is_none_or(|plugins| plugins.is_empty());
        if is_empty || self.has_value(section.start) {
            return self.replace(section, PLUGINS, plugins);
        }
        let inside = section.start + 1..section.end;
        let Some(entry) = self.entry(inside.clone(), list) else {
            let pad = " ".repeat(self.depth(inside).unwrap_or(2));
            let added = [format!("{pad}{list}:"), format!("{pad}  - {NAME}")];
            return drop(self.0.splice(section.end..section.end, added));
        };
        let items = entry.start + 1..entry.end;
        match self.depth(items.clone()) {
            Some(depth) if !self.has_value(entry.start) && listed => {
                self.0
                    .insert(entry.end, format!("{}- {NAME}", " ".repeat(depth)));
            }
            Some(_) if !self.has_value(entry.start) && names.get(0).is_some() => {
                for at in items.rev() {
                    if code(&self.0[at]).trim_matches([' ', '-', '"', '\'']) == NAME {
                        self.0.remove(at);
                    }
                }
            }
            _ => self.replace(entry, list, names),
        }
    }

    /// The lines of the entry `key` among those of a mapping.
    fn entry(&self, mapping: Range<usize>, key: &str) -> Option<Range<usize>> {
        let depth = self.depth(mapping.clone())?;
        let mut filled = mapping.filter(|at| !code(&self.0[*at]).is_empty());
        let start =
            filled.find(|at| indent(&self.0[*at]) == depth && has_key(&self.0[*at], key))?;
        let last = filled.take_while(|at| is_below(&self.0[*at], depth)).last();
        Some(start..last.unwrap_or(start) + 1)
    }

    /// The indentation of the first of `lines` that says something.
    fn depth(&self, lines: Range<usize>) -> Option<usize> {
        self.0[lines]
            .iter()
            .find(|line| !code(line).is_empty())
            .map(|line| indent(line))
    }

    fn has_value(&self, at: usize) -> bool {
        !code(&self.0[at]).ends_with(':')
    }

    /// Writes an entry anew on one line, or for null removes it.
    fn replace(&mut self, entry: Range<usize>, key: &str, value: &Value) {
        let first = &self.0[entry.start];
        let (pad, comment) = (&first[..indent(first)], &first[code(first).len()..]);
        let line = format!("{pad}{key}: {}{comment}", flow(value));
        self.0.drain(entry.clone());
        if !value.is_null() {
            self.0.insert(entry.start, line);
        }
    }
}

/// YAML's one-line style, with quotes only where they may be needed.
fn flow(value: &Value) -> String {
    match value {
        Value::String(text) => word(text),
        Value::Array(items) => format!(
            "[{}]",
            items.iter().map(flow).collect::<Vec<_>>().join(", ")
        ),
        Value::Object(entries) => {
            let entries = entries
                .iter()
                .map(|(key, value)| format!("{}: {}", word(key), flow(value)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

fn word(text: &str) -> String {
    let is_simple = text
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "-_/".contains(c));
    if is_simple && parse(text).is_ok_and(|bare| bare == text) {
        return text.to_owned();
    }
    json!(text).to_string()
}

fn has_key(line: &str, key: &str) -> bool {
    line.split_once(':')
        .is_some_and(|(name, _)| name.trim_matches([' ', '"', '\'']) == key)
}

/// Whether a line belongs to a key at `depth`. A list's dashes may stand level with its key.
fn is_below(line: &str, depth: usize) -> bool {
    indent(line) > depth || line.trim_start().starts_with(['-', ']', '}'])
}

fn indent(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

/// A line without its comment.
fn code(line: &str) -> &str {
    let comment = if line.starts_with('#') {
        Some(0)
    } else {
        line.find(" #")
    };
    line[..comment.unwrap_or(line.len())].trim_end()
}
