//! Masks secrets and keeps the text around them.

mod rules;
#[cfg(test)]
mod tests;

use std::sync::OnceLock;

use regex::bytes::{Captures, Regex, RegexBuilder};

use rules::{RULES, Rule, Unless};

pub const MASK: &str = "***";

/// A shell word or a quoted string. A quote that is never closed runs to the end.
const VALUE: &str = r#"(?P<secret>\\"[^"]*"?|\$?"(?:[^"\\]|\\.)*"?|\$?'[^']*'?|(?:\\[^"]|[^\s;&|'"\\])+(?:['"][^\s;&|'",)}\]]+)*)"#;
/// The rest of a simple command, up to the flag that follows.
const ARGUMENTS: &str = r"(?:[ \t](?:[^\n;&|]|\\\n)*?)?[ \t]";

/// The patterns never backtrack, and [`super::Masked`] bounds the text's length.
pub fn mask(text: &str) -> String {
    // Compiling a pattern costs more than all else here, and most text needs none.
    static COMPILED: [OnceLock<Regex>; RULES.len()] = [const { OnceLock::new() }; RULES.len()];
    let lower = text.to_ascii_lowercase();
    let mut bytes = text.as_bytes().to_vec();
    for (rule, compiled) in RULES.iter().zip(&COMPILED) {
        if rule.triggers.split(',').any(|word| lower.contains(word)) {
            let regex = compiled.get_or_init(|| compile(rule));
            let replace = |found: &Captures| replacement(rule, found);
            bytes = regex.replace_all(&bytes, replace).into_owned();
        }
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

/// Whether `value` is a secret, given that it is called `name`.
pub fn is_secret_value(name: &str, value: &str) -> bool {
    let word = value.split_whitespace().next().unwrap_or_default();
    let named = format!("{}=", name.replace(' ', "_"));
    !word.is_empty() && mask(&format!("{named}\"{word}\"")).ends_with(&format!("=\"{MASK}\""))
}

fn compile(rule: &Rule) -> Regex {
    let pattern = rule.pattern.replace("<VALUE>", VALUE);
    let mut builder = RegexBuilder::new(&pattern.replace("<ARGS>", ARGUMENTS));
    builder.unicode(false).dot_matches_new_line(true);
    builder.build().expect("each rule's example compiles it")
}

fn replacement(rule: &Rule, found: &Captures) -> Vec<u8> {
    let whole = found.get_match();
    // A branch without the group is there to let something pass.
    let Some(secret) = found.name("secret") else {
        return whole.as_bytes().to_vec();
    };
    let value = String::from_utf8_lossy(secret.as_bytes());
    let (open, inner, close) = unquote(&value);
    if is_harmless(rule.unless, open, inner) {
        return whole.as_bytes().to_vec();
    }
    let before = &whole.as_bytes()[..secret.start() - whole.start()];
    let after = &whole.as_bytes()[secret.end() - whole.start()..];
    [before, format!("{open}{MASK}{close}").as_bytes(), after].concat()
}

fn unquote(value: &str) -> (&str, &str, &str) {
    for open in ["\\\"", "$'", "\"", "'"] {
        if let Some(rest) = value.strip_prefix(open) {
            let close = open.trim_start_matches('$');
            return (rest.strip_suffix(close))
                .map_or((open, rest, ""), |inner| (open, inner, close));
        }
    }
    ("", value, "")
}

fn is_harmless(unless: Unless, quote: &str, value: &str) -> bool {
    const SWITCHES: [&str; 8] = ["yes", "no", "true", "false", "on", "off", "none", "null"];
    let is_variable = |name: &str| {
        let name = name.trim_matches(['{', '}']);
        name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
    };
    let refers = !quote.ends_with('\'')
        && (value.starts_with("$(") || value.strip_prefix('$').is_some_and(is_variable));
    let is_word = |text: &str| text.chars().all(|c| c.is_alphabetic() || "-/".contains(c));
    let is_path = ["/", "~/", "./", "../", "$HOME/"]
        .iter()
        .any(|p| value.starts_with(p));
    value.is_empty()
        || refers
        || SWITCHES.iter().any(|word| value.eq_ignore_ascii_case(word))
        || match unless {
            Unless::Nothing => false,
            Unless::Path => is_path || value.ends_with(".pem") || value.ends_with(".key"),
            Unless::Prose => {
                let word = value.trim_end_matches(['.', ',', ':', '?', '!', ')']);
                quote.is_empty() && (is_path || is_word(word) || word.len() < 4)
            }
        }
}
