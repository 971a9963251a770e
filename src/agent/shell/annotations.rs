//! `#anchor:` comments. Quoted text and here-documents are data, and hold none.

use brush_parser::Token;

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
    let comments = match super::tokens(command) {
        Some(tokens) => outside_words(command, &tokens),
        // Whatever follows, comments at the start are comments.
        None => {
            let is_comment = |line: &&str| line.trim().is_empty() || line.trim().starts_with('#');
            command
                .lines()
                .take_while(is_comment)
                .collect::<Vec<_>>()
                .join("\n")
        }
    };
    comments.lines().flat_map(in_comment).collect()
}

/// The command without its words, which leaves operators and comments.
fn outside_words(command: &str, tokens: &[Token]) -> String {
    let mut characters: Vec<char> = command.chars().collect();
    for token in tokens {
        if let Token::Word(_, span) = token {
            let word = characters
                .iter_mut()
                .take(span.end.index)
                .skip(span.start.index);
            word.for_each(|character| *character = '\n');
        }
    }
    characters.into_iter().collect()
}

fn in_comment(line: &str) -> Vec<Annotation> {
    const MARK: &str = "anchor:";
    // Where each annotation's `#` is, and where its words start.
    let marks = line.match_indices('#').filter_map(|(at, _)| {
        let rest = line[at + 1..].trim_start();
        let is_mark = rest.get(..MARK.len())?.eq_ignore_ascii_case(MARK);
        is_mark.then_some((at, line.len() - rest.len() + MARK.len()))
    });
    let marks: Vec<_> = marks.collect();
    let ends = marks.iter().skip(1).map(|(at, _)| *at).chain([line.len()]);
    let texts = marks
        .iter()
        .zip(ends)
        .map(|((_, start), end)| line[*start..end].trim());
    texts.filter_map(parse).collect()
}

fn parse(text: &str) -> Option<Annotation> {
    let (verb, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
    let rest = rest.trim();
    let unquoted = ['"', '\''].iter().find_map(|quote| {
        let inner = rest.strip_prefix(*quote)?.strip_suffix(*quote)?;
        (!inner.contains(*quote)).then_some(inner)
    });
    let rest = unquoted.unwrap_or(rest).to_owned();
    Some(match verb.to_ascii_lowercase().as_str() {
        "task" => Annotation::Task(rest),
        "mission" => Annotation::Mission(rest),
        "fact" => Annotation::Fact(rest),
        "fact-" => Annotation::RemoveFact(rest),
        "facts-clear" => Annotation::ClearFacts,
        _ => return None,
    })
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
