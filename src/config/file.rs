//! config.toml, as people really type it.

use std::ops::Range;

use anyhow::{Context, Result, anyhow, bail, ensure};
use jiff::{Span, SpanRelativeTo, Unit};
use toml_edit::{Document, Item, TableLike, Value};

use super::backend::Choice;
use super::{normal_key, parse_switch, unknown};
use crate::context::policy::{GuardLevel, Level, Rule};

const TOP_KEYS: [&str; 5] = [
    "backend",
    "database_url",
    "auto_inject",
    "share_scripts",
    "host",
];
const HOST_KEYS: [&str; 8] = [
    "match", "send", "label", "forward", "reuse", "guard", "errors", "syslog",
];
const DEFAULT_REUSE_SECONDS: u32 = 300;

#[derive(Default)]
pub struct File {
    pub database: Choice,
    pub auto_inject: Option<bool>,
    pub share_scripts: bool,
    pub rules: Vec<Rule>,
}

/// Any fault is an error that names its line: a guess could send too much.
pub fn parse(text: &str) -> Result<File> {
    let text = quote_bare_words(text);
    let place = |span: Option<Range<usize>>| {
        let before = &text.as_bytes()[..span.map_or(0, |span| span.start).min(text.len())];
        format!("line {}", before.split(|byte| *byte == b'\n').count())
    };
    let document = Document::parse(text.as_str())
        .map_err(|error| anyhow!("{}: {}", place(error.span()), error.message().trim()))?;
    let each_key = |table: &dyn TableLike, set: &mut dyn FnMut(&str, &Item) -> Result<()>| {
        let mut seen = Vec::new();
        table.iter().try_for_each(|(key, item)| {
            let here = || place(table.key(key).and_then(|key| key.span()));
            ensure!(
                !seen.contains(&normal_key(key)),
                "{}: {key} is set twice",
                here()
            );
            seen.push(normal_key(key));
            set(key, item).with_context(here)
        })
    };

    let mut file = File::default();
    let mut hosts = Vec::new();
    for (key, item) in document.iter().filter(|(key, _)| normal_key(key) == "host") {
        let here = place(document.key(key).and_then(|key| key.span()));
        hosts.extend(host_tables(item).context(here)?);
    }
    // `[[host]]` and `[[Host]]` are two arrays to TOML, but one list to the user.
    hosts.sort_by_key(|(span, _)| span.as_ref().map(|span| span.start));
    let mut top = document.as_table().clone();
    top.retain(|key, _| normal_key(key) != "host");
    for (key, item) in top.iter() {
        let here = place(document.key(key).and_then(|key| key.span()));
        set_top(&mut file, key, item).context(here)?;
    }
    for (span, table) in hosts {
        let mut rule = Rule::default();
        each_key(table, &mut |key, item| set_rule(&mut rule, key, item))?;
        ensure!(
            !rule.patterns.is_empty(),
            "{}: [[host]] needs match = \"NAME\"",
            place(span)
        );
        file.rules.push(rule);
    }
    Ok(file)
}

type PlacedTable<'a> = (Option<Range<usize>>, &'a dyn TableLike);

fn host_tables(item: &Item) -> Result<Vec<PlacedTable<'_>>> {
    let tables = match item {
        Item::ArrayOfTables(tables) => tables.iter().map(|t| Some((t.span(), t as _))).collect(),
        Item::Value(Value::Array(values)) => (values.iter())
            .map(|value| Some((value.span(), value.as_inline_table()? as _)))
            .collect(),
        single => single
            .as_table_like()
            .map(|table| vec![(single.span(), table)]),
    };
    tables.context("write each host's rule under [[host]]")
}

fn set_top(file: &mut File, key: &str, item: &Item) -> Result<()> {
    match normal_key(key).as_str() {
        "backend" => file.database.set_backend(&text(key, item)?)?,
        "database_url" => file.database.set_url(&text(key, item)?)?,
        "auto_inject" => file.auto_inject = Some(switch(key, item)?),
        "share_scripts" => file.share_scripts = switch(key, item)?,
        other if HOST_KEYS.contains(&other) => bail!("{key} belongs under a [[host]] line"),
        _ => return Err(unknown("key", key, &TOP_KEYS)),
    }
    Ok(())
}

fn set_rule(rule: &mut Rule, key: &str, item: &Item) -> Result<()> {
    match normal_key(key).as_str() {
        "match" => {
            let list = item.as_array().map(|list| list.iter().collect());
            for value in list.unwrap_or_else(|| Vec::from_iter(item.as_value())) {
                let patterns = value.as_str().context("match must be text in quotes")?;
                let patterns = patterns.split(|c: char| c == ',' || c.is_whitespace());
                (rule.patterns).extend(patterns.filter(|p| !p.is_empty()).map(str::to_owned));
            }
        }
        "send" => {
            let word = text(key, item)?;
            let named = |level: &Level| level.name().eq_ignore_ascii_case(&word);
            let level = Level::ALL.into_iter().find(named);
            let wrong = || unknown("level", &word, &Level::ALL.map(Level::name));
            rule.send = Some(level.ok_or_else(wrong)?);
        }
        "label" => rule.label = Some(text(key, item)?).filter(|label| !label.is_empty()),
        "forward" => rule.forward = switch(key, item)?,
        "syslog" => rule.syslog = switch(key, item)?,
        "reuse" => rule.reuse = seconds(&text(key, item)?)?,
        "guard" => rule.guard = Some(guard_level(&text(key, item)?)?),
        "errors" => rule.errors = switch(key, item)?,
        other if TOP_KEYS.contains(&other) => bail!("{key} belongs above the first [[host]]"),
        _ => return Err(unknown("key", key, &HOST_KEYS)),
    }
    Ok(())
}

fn guard_level(word: &str) -> Result<GuardLevel> {
    let mut levels = GuardLevel::ALL.into_iter();
    let level = levels.find(|level| normal_key(level.name()) == normal_key(word));
    level.ok_or_else(|| unknown("guard", word, &GuardLevel::ALL.map(GuardLevel::name)))
}

fn text(key: &str, item: &Item) -> Result<String> {
    Ok(match item.as_value() {
        Some(Value::String(text)) => text.value().trim().to_owned(),
        Some(Value::Boolean(switch)) => switch.value().to_string(),
        Some(Value::Integer(number)) => number.value().to_string(),
        _ => bail!("{key} must be text in quotes"),
    })
}

fn switch(key: &str, item: &Item) -> Result<bool> {
    parse_switch(&text(key, item)?).with_context(|| format!("{key} must be true or false"))
}

fn seconds(text: &str) -> Result<Option<u32>> {
    let by_unit = || {
        let span: Span = text.to_lowercase().parse().ok()?;
        let total = span.total((Unit::Second, SpanRelativeTo::days_are_24_hours()));
        u32::try_from(total.ok()?.ceil() as i64).ok()
    };
    let by_switch = || parse_switch(text).map(|on| u32::from(on) * DEFAULT_REUSE_SECONDS);
    let seconds = text.parse().ok().or_else(by_switch).or_else(by_unit);
    let seconds = seconds.context("reuse must be a time such as \"30s\" or \"5m\", or false")?;
    Ok(Some(seconds).filter(|seconds| *seconds > 0))
}

/// Turns `send = full`, `forward = True` and `label = “X”` into TOML. Lines stay where they are.
pub fn quote_bare_words(text: &str) -> String {
    let mend = |line: &str| {
        let line = line.replace('\u{a0}', " ");
        let (key, rest) = line.split_once('=').filter(|(key, _)| !key.contains('#'))?;
        let (value, comment) = rest.split_at(rest.find(" #").unwrap_or(rest.len()));
        let value = value.trim();
        if value.is_empty() || value.starts_with(['"', '\'', '[', '{']) || key.contains('{') {
            return Some(line.clone());
        }
        let word = value.trim_matches(['“', '”', '‘', '’']);
        let mended = || format!("{key}= {}{comment}", Value::from(word));
        Some(
            value
                .parse::<Value>()
                .map_or_else(|_| mended(), |_| line.clone()),
        )
    };
    let lines = text
        .split('\n')
        .map(|line| mend(line).unwrap_or_else(|| line.to_owned()));
    lines.collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn case_spacing_and_missing_quotes_change_nothing() {
        let tidy = "[[host]]\nmatch = \"a b\"\nsend = \"full\"\nforward = true\nreuse = \"5m\"\n\
                    [[host]]\nmatch = \"c\"\n[[host]]\nmatch = \"d\"";
        let typed = "[[ Host ]]\n Match=['a','b']\nSEND = Full # all\nforward = True\nreuse = 5 min\n\
                     [[host]]\nmatch = “c”\n[[Host]]\nmatch = d";
        let rules = parse(tidy).unwrap().rules;
        assert_eq!(
            (rules[0].send, rules[0].reuse),
            (Some(Level::Full), Some(300))
        );
        assert_eq!(parse(typed).unwrap().rules, rules);
    }

    #[test]
    fn a_fault_names_its_line_and_its_cure() {
        for (text, expected) in [
            (
                "\n[[host]]\nmatch = 'a'\nsned = 'none'",
                "line 4: unknown key \"sned\"; did you mean \"send\"?",
            ),
            (
                "[[host]]\nmatch = 'a'\nsend = 'ful'",
                "line 3: unknown level \"ful\"; did you mean \"full\"?",
            ),
            (
                "\n[[hosts]]\nmatch = 'a'",
                "line 2: unknown key \"hosts\"; did you mean \"host\"?",
            ),
            (
                "\n\n[[host]]\nsend = 'none'",
                "line 3: [[host]] needs match",
            ),
            (
                "[[host]]\nmatch = 'a'\nsend = 'none'\nSend = 'full'",
                "line 4: Send is set twice",
            ),
            (
                "[[host]]\nmatch = 'a'\nbackend = 'sqlite'",
                "line 3: backend belongs above",
            ),
            (
                "[[host]]\nmatch = 'a'\nreuse = 'soon'",
                "line 3: reuse must be a time",
            ),
            ("send = 'none'", "line 1: send belongs under"),
            ("\nbackend = \"sqlite", "line 2: "),
            (
                "database_url = 'mysql://u:pw@h'",
                "line 1: the URL must start with",
            ),
        ] {
            let error = format!("{:#}", parse(text).err().unwrap());
            assert!(error.starts_with(expected), "{error}");
        }
    }
}
