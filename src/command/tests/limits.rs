//! No text is fatal, or takes long.

use brush_parser::{Token, TokenizerOptions};
use proptest::prelude::*;

use super::figures::labelled;
use super::only_call;
use crate::command::lexer::lex;
use crate::command::{Kind, analyse, annotations, is_transfer, without_bodies, without_scripts};

/// Half of the smallest stack that the analysis runs on.
const STACK: usize = 1 << 20;

fn nested(open: &str, close: &str, depth: usize) -> String {
    format!("{}ssh a id{}", open.repeat(depth), close.repeat(depth))
}

#[test]
fn what_is_huge_or_deep_is_a_change() {
    let mut commands = vec![
        nested("x; ", "; x", 60_000),
        format!("{}ssh a id", "for i in {1..99}; do ".repeat(5)) + &"; done".repeat(5),
        format!("a=1; {} ssh a id", "a=$a$a$a$a; ".repeat(100)),
        "f() { g; g; }; g() { eval \"$x\"; }; x='f; eval \"$x\"; eval \"$x\"'; f; ssh a id"
            .to_owned(),
        format!("[[ {} a ]]; ssh a id", "! ".repeat(9000)),
        format!("a[{}]=1; ssh a id", "${a[".repeat(10) + &"]}".repeat(10)),
        "ssh a id 99999999999>f".to_owned(),
    ];
    for (open, close) in [
        ("( ", " )"),
        ("$(", ")"),
        ("${x:-", "}"),
        ("\"$(", ")\""),
        ("if ", "; then :; fi"),
        ("eval ", ""),
        ("sudo ", ""),
        ("{ ", "; }"),
        ("cat <(", ")"),
        ("case a in a) ", ";; esac"),
        ("coproc ", ""),
        ("xargs ", ""),
        ("find -exec ", ""),
        ("ssh a ", ""),
        ("if echo fi; then ", "; fi"),
    ] {
        commands.push(nested(open, close, 1500));
    }
    let thread = std::thread::Builder::new()
        .stack_size(STACK)
        .spawn(move || {
            for command in commands {
                let found = analyse(&command);
                assert_eq!(found.here.kind, Kind::Change, "{command:.40}");
                assert!(!found.nothing_else, "{command:.40}");
            }
        });
    thread.unwrap().join().unwrap();
}

#[test]
fn a_long_script_is_followed_to_its_end() {
    let steps = (0..900)
        .map(|n| format!("if [ -d /srv/{n} ]; then echo \"$(date) ((\" > /srv/{n}/a; fi\n"));
    let script: String = steps.collect();
    assert!(script.len() > 50_000);
    let command = format!("ssh h bash <<'E'\n{script}zfs destroy tank/a\nE");
    let work = only_call(&command).work;
    assert_eq!(work.kind, Kind::Destroy);
    assert_eq!(work.phrases().last().unwrap(), "destroyed tank/a");
}

#[test]
fn the_lexer_agrees_with_brush_parsers() {
    for command in labelled().into_iter().map(|row| row.command) {
        let theirs = brush_parser::uncached_tokenize_str(&command, &TokenizerOptions::default());
        let (ours, theirs) = (lex(&command).unwrap().tokens, theirs.unwrap());
        let ours: Vec<&str> = ours.iter().map(Token::to_str).collect();
        let theirs: Vec<&str> = theirs.iter().map(Token::to_str).collect();
        // A here-document's closing tag is repeated with or without its quotes.
        assert_eq!(
            ours.join("\0").replace('\'', ""),
            theirs.join("\0").replace('\'', "")
        );
    }
}

const PIECES: &[&str] = &[
    "ssh ", "a", "网", " ", " ", "\n", "'", "\"", "`", "$(", "(", ")", "{ ", "}", "${", "|", "&&",
    ";", "<<", "<<-", "<<<", "<", ">", "\\", "#anchor:", "fact ", "=", "sudo -u", "if ", "then ",
    "fi", "$((", "[[ ", " ]]", "$", "$'", "{", ",", "..", "[", "]", "~", "-", "--", "1", "''",
    "\nE\n", "<<E ", "cat ", "bash ", "-c ", "psql ", "with ", "scp ", "a:", "find ", "-exec ",
    "sed ", "xargs ", "printf ", "%s", "docker ", "exec ", "read ", "sftp ", "chmod ", "mv ",
];

proptest! {
    #![proptest_config(crate::seeded(4000))]

    #[test]
    fn no_text_is_fatal(pieces in prop::collection::vec(prop::sample::select(PIECES), 0..24)) {
        let command = pieces.concat();
        // Not through `analyse`, which would hide a panic.
        let text = crate::command::text::Text::typed(&command);
        crate::command::walker::Walker::default().script(&text, &Default::default());
        prop_assert!(annotations(&command).len() <= command.matches("#anchor:").count());
        prop_assert!(command.contains("<<") || without_scripts(&command) == command);
        prop_assert!(without_bodies(&command).chars().count() <= command.chars().count());
        prop_assert!(!is_transfer(&command) || command.contains("scp"));
    }
}
