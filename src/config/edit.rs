//! Turns a host's settings on in config.toml, and keeps all else there.

use std::path::Path;

use anyhow::{Context, Result};
use toml_edit::{DocumentMut, Table, Value, value};

use super::{file, normal_key};
use crate::context::policy::Rule;
use crate::sys::files;

/// Makes `forward` or `reuse`, or both, hold for the host called `alias`.
pub fn turn_on(
    path: &Path,
    alias: &str,
    host_name: &str,
    forward: bool,
    reuse: bool,
) -> Result<()> {
    let edit = || {
        let text = files::read_text(path)?.unwrap_or_default();
        let Some(mut edited) = edited(&text, alias, host_name, forward, reuse)? else {
            return Ok(());
        };
        if std::fs::read(path).is_ok_and(|bytes| bytes.contains(&b'\r')) {
            edited = edited.replace('\n', "\r\n");
        }
        anyhow::Ok(files::write_atomically(path, edited.as_bytes())?)
    };
    edit().with_context(|| format!("could not update {}", path.display()))
}

fn edited(
    text: &str,
    alias: &str,
    host: &str,
    forward: bool,
    reuse: bool,
) -> Result<Option<String>> {
    let rules = file::parse(text)?.rules;
    let index = rules.iter().position(|rule| rule.matches(alias, host));
    let current = index.map(|index| rules[index].clone()).unwrap_or_default();
    let mut settings: Vec<(&str, Value)> = Vec::new();
    settings.extend((forward && !current.forward).then(|| ("forward", true.into())));
    settings.extend((reuse && current.reuse.is_none()).then(|| ("reuse", "5m".into())));
    if settings.is_empty() {
        return Ok(None);
    }

    let text = file::quote_bare_words(text);
    let mut document: DocumentMut = text.parse()?;
    let mut tables: Vec<&mut Table> = (document.iter_mut())
        .filter_map(|(_, item)| item.as_array_of_tables_mut())
        .flat_map(|array| array.iter_mut())
        .collect();
    tables.sort_by_key(|table| table.position());
    let result = match index.and_then(|index| tables.get_mut(index)) {
        Some(table) if current.patterns == [alias] => {
            for (key, setting) in settings {
                table.retain(|existing, _| normal_key(existing) != key);
                table.insert(key, value(setting));
            }
            document.to_string()
        }
        // The first match wins, so the host's own rule goes before the wider one, and repeats it.
        _ => {
            let mut lines: Vec<&str> = text.lines().collect();
            let is_heading = |at: &usize| lines[*at].trim_start().starts_with("[[");
            let heading = index.and_then(|index| (0..lines.len()).filter(is_heading).nth(index));
            let mut at = heading.unwrap_or(lines.len());
            while heading.is_some() && at > 0 && lines[at - 1].trim_start().starts_with('#') {
                at -= 1;
            }
            let rule = own_rule(alias, &current, settings);
            lines.insert(at, &rule);
            lines.join("\n") + "\n"
        }
    };
    let holds = |rule: &Rule| (rule.forward || !forward) && (rule.reuse.is_some() || !reuse);
    let rules = file::parse(&result)
        .map(|file| file.rules)
        .unwrap_or_default();
    let first = rules.iter().find(|rule| rule.matches(alias, host));
    first
        .filter(|rule| holds(rule))
        .context("write its rules as [[host]] tables first")?;
    Ok(Some(result))
}

fn own_rule(alias: &str, wider: &Rule, settings: Vec<(&str, Value)>) -> String {
    let inherited = [
        Some(("match", alias.into())),
        wider.send.map(|level| ("send", level.name().into())),
        wider.label.as_ref().map(|label| ("label", label.into())),
        wider.forward.then(|| ("forward", true.into())),
        wider
            .reuse
            .map(|seconds| ("reuse", format!("{seconds}s").into())),
    ];
    let table: Table = inherited.into_iter().flatten().chain(settings).collect();
    format!("[[host]]\n{table}")
}

#[cfg(test)]
mod tests {
    use super::edited;

    #[test]
    fn a_wider_rule_is_copied_and_left_as_it_is() {
        let wide = "# Careful.\n[[host]]\nmatch = \"prod-*\"\nlabel = \"LIVE\"\n";
        let own = "[[host]]\nmatch = \"prod-1\"\nlabel = \"LIVE\"\nforward = true\n";
        let once = edited(wide, "prod-1", "h", true, false).unwrap().unwrap();
        assert_eq!(once, format!("{own}\n{wide}"));
        assert_eq!(edited(&once, "prod-1", "h", true, false).unwrap(), None);
        let twice = edited(&once, "prod-1", "h", false, true).unwrap().unwrap();
        assert_eq!(twice, format!("{own}reuse = \"5m\"\n\n{wide}"));
    }
}
