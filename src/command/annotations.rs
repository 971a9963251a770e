//! `#anchor:` comments. Quoted text and here-documents are data, and hold none.

use super::lexer::lex;
use super::parse::LONGEST;

#[derive(Debug, PartialEq)]
pub enum Annotation {
    /// Blank text removes it.
    Task(String),
    Mission(String),
    /// `KEY=VALUE`.
    Fact(String),
    RemoveFact(String),
    ClearFacts,
}

pub fn annotations(command: &str) -> Vec<Annotation> {
    if !command.to_ascii_lowercase().contains("anchor:") {
        return Vec::new();
    }
    comments(command).into_iter().flat_map(in_comment).collect()
}

fn comments(command: &str) -> Vec<&str> {
    if command.len() <= LONGEST
        && let Some(lexed) = lex(command)
    {
        let ranges = lexed.comments.into_iter();
        return ranges.map(|range| &command[range]).collect();
    }
    // Whatever follows, comments at the start are comments.
    let lines = command.lines().map(str::trim);
    lines
        .take_while(|line| line.is_empty() || line.starts_with('#'))
        .collect()
}

fn in_comment(comment: &str) -> Vec<Annotation> {
    const MARK: &str = "anchor:";
    let mut annotations = Vec::new();
    let mut end = comment.len();
    for (at, _) in comment.rmatch_indices('#') {
        if let Some((mark, text)) = comment[at + 1..end]
            .trim_start()
            .split_at_checked(MARK.len())
            && mark.eq_ignore_ascii_case(MARK)
        {
            annotations.extend(parse(text.trim()));
            end = at;
        }
    }
    annotations.reverse();
    annotations
}

fn parse(text: &str) -> Option<Annotation> {
    let (verb, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let rest = rest.trim();
    let rest = unquoted(rest).to_owned();
    Some(match verb.to_ascii_lowercase().as_str() {
        "task" => Annotation::Task(rest),
        "mission" => Annotation::Mission(rest),
        "fact" => Annotation::Fact(rest),
        "fact-" => Annotation::RemoveFact(rest),
        "facts-clear" => Annotation::ClearFacts,
        _ => return None,
    })
}

fn unquoted(text: &str) -> &str {
    for quote in ['"', '\''] {
        if let Some(inner) = text
            .strip_prefix(quote)
            .and_then(|rest| rest.strip_suffix(quote))
            && !inner.contains(quote)
        {
            return inner;
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::Annotation::*;
    use super::*;

    #[test]
    fn reads_every_annotation_in_comments() {
        let fact = |text: &str| Fact(text.into());
        let cases = [
            (
                "#anchor:mission fix Bob's server",
                vec![Mission("fix Bob's server".into())],
            ),
            (
                "ls #anchor:fact a=1 #anchor:fact b=#2",
                vec![fact("a=1"), fact("b=#2")],
            ),
            (
                "echo 网络 # Anchor:Task \"维护 it\"\r\nls",
                vec![Task("维护 it".into())],
            ),
            (
                "#anchor:facts-clear\nls\n#anchor:fact- a\npwd",
                vec![ClearFacts, RemoveFact("a".into())],
            ),
            ("cd x && #anchor:task\n  ls", vec![Task(String::new())]),
            (
                "cat <<E #anchor:fact a=1\nx\nE\nls #anchor:fact b=2",
                vec![fact("a=1"), fact("b=2")],
            ),
            ("#anchor:fact a=1\necho it's", vec![fact("a=1")]),
        ];
        for (command, expected) in cases {
            assert_eq!(annotations(command), expected, "{command}");
        }
    }

    #[test]
    fn data_holds_none() {
        for command in [
            "echo '#anchor:mission no'",
            "grep \"x\n#anchor:mission no\" file",
            "curl http://site/#anchor:mission no",
            "cat >notes <<'E'\n#anchor:mission no\nE",
            "cat <<A <<-B\n#anchor:mission no\nA\n\t#anchor:mission no\n\tB\n",
            "ls #anchor:unknown no",
        ] {
            assert_eq!(annotations(command), [], "{command}");
        }
    }
}
