//! Adds to and removes from JSON text in place, so that the user's layout stays.

use std::ops::Range;

use serde::Serialize;
use serde::de::IgnoredAny;
use serde_json::ser::PrettyFormatter;
use serde_json::{Deserializer, Serializer, Value};

/// An object or an array in valid JSON text.
pub struct Container {
    /// Between its brackets.
    inside: Range<usize>,
    items: Vec<Item>,
}

struct Item {
    /// The key, or in an array the index.
    name: String,
    start: usize,
    value: Range<usize>,
}

impl Container {
    /// The one that `path` leads to.
    pub fn at(text: &str, path: &[&str]) -> Option<Self> {
        let root = Self::read(text, skip(text, 0, ""))?;
        path.iter().try_fold(root, |container, name| {
            Self::read(text, container.items[container.position(name)?].value.start)
        })
    }

    fn read(text: &str, open: usize) -> Option<Self> {
        let is_object = *text
            .as_bytes()
            .get(open)
            .filter(|byte| b"{[".contains(byte))?
            == b'{';
        let (mut items, mut at) = (Vec::new(), skip(text, open + 1, ""));
        while !text[at..].starts_with(['}', ']']) {
            let (start, mut name) = (at, items.len().to_string());
            if is_object {
                let end = value_end(text, at)?;
                name = serde_json::from_str(&text[at..end]).ok()?;
                at = skip(text, end, ":");
            }
            let value = at..value_end(text, at)?;
            at = skip(text, value.end, ",");
            items.push(Item { name, start, value });
        }
        Some(Self {
            inside: open + 1..at,
            items,
        })
    }

    /// Of two equal keys, the last counts.
    fn position(&self, name: &str) -> Option<usize> {
        self.items.iter().rposition(|item| item.name == name)
    }

    pub fn push(&self, text: &mut String, key: Option<&str>, value: &Value) {
        let unit = text
            .lines()
            .nth(1)
            .map(indent)
            .filter(|unit| !unit.is_empty())
            .unwrap_or("  ");
        let outer = indent(
            text[..self.inside.start]
                .rsplit('\n')
                .next()
                .unwrap_or_default(),
        );
        let mut pretty = Vec::new();
        let formatter = PrettyFormatter::with_indent(unit.as_bytes());
        let _ = value.serialize(&mut Serializer::with_formatter(&mut pretty, formatter));
        let key = key
            .map(|key| format!("{}: ", Value::from(key)))
            .unwrap_or_default();
        let item = format!("\n{key}{}", String::from_utf8_lossy(&pretty));
        let item = item.replace('\n', &format!("\n{outer}{unit}"));
        match self.items.last() {
            Some(last) => text.insert_str(last.value.end, &format!(",{item}")),
            None => {
                let filled = format!("{item}\n{outer}");
                text.replace_range(self.inside.clone(), &filled);
            }
        }
    }

    pub fn remove(&self, text: &mut String, name: &str) {
        let Some(index) = self.position(name) else {
            return;
        };
        let range = match (index, &self.items[..]) {
            (_, [_]) => self.inside.clone(),
            (0, items) => items[0].start..items[1].start,
            (_, items) => items[index - 1].value.end..items[index].value.end,
        };
        text.replace_range(range, "");
    }
}

fn indent(line: &str) -> &str {
    &line[..line.len() - line.trim_start_matches([' ', '\t']).len()]
}

/// The next place that is neither space nor one of `separators`.
fn skip(text: &str, at: usize, separators: &str) -> usize {
    let rest =
        text[at..].trim_start_matches(|c: char| c.is_ascii_whitespace() || separators.contains(c));
    text.len() - rest.len()
}

fn value_end(text: &str, start: usize) -> Option<usize> {
    let mut values = Deserializer::from_str(&text[start..]).into_iter::<IgnoredAny>();
    values.next()?.ok()?;
    Some(start + values.byte_offset())
}
