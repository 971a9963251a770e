//! brush-parser's grammar, behind limits that keep it quick and off the end of the stack.

use brush_parser::ast::Program;
use brush_parser::{ParserOptions, Token};

use super::lexer;

/// The longest command that is parsed, in bytes.
pub const LONGEST: usize = 256 << 10;
/// How deep groups, conditions and loops may nest.
const DEEPEST: usize = 12;
/// The grammar backtracks, so a token costs twice as much at each level.
const HIGHEST_COST: usize = 200_000;

/// The program and what it cost to parse. `None` if it is malformed or beyond the limits.
pub fn parse(text: &str) -> Option<(Program, usize)> {
    if text.len() > LONGEST {
        return None;
    }
    let tokens = lexer::lex(text)?.tokens;
    let cost = cost(&tokens)?;
    let program = brush_parser::parse_tokens(&tokens, &ParserOptions::default()).ok()?;
    Some((program, cost))
}

fn cost(tokens: &[Token]) -> Option<usize> {
    let mut closers: Vec<&str> = Vec::new();
    let mut cost = 0;
    let mut test_start = None;
    let mut previous = None;
    for (index, token) in tokens.iter().enumerate() {
        let text = token.to_str();
        let is_keyword = lexer::starts_command(previous) || text == ")";
        match text {
            "(" => closers.push(")"),
            "{" => closers.push("}"),
            "if" if is_keyword => closers.push("fi"),
            "case" if is_keyword => closers.push("esac"),
            "for" | "while" | "until" if is_keyword => closers.push("done"),
            "coproc" => closers.push(""),
            "[[" => test_start = test_start.or(Some(index)),
            "]]" => test_start = None,
            _ if is_keyword && closers.last() == Some(&text) => drop(closers.pop()),
            _ => {}
        }
        cost += 1 << closers.len();
        // Each operator of a `[[` test is a level of recursion.
        let is_long_test = test_start.is_some_and(|start| index - start > 100);
        let is_too_much = closers.len() > DEEPEST || cost > HIGHEST_COST || is_long_test;
        if is_too_much || breaks_grammar(token, tokens.get(index + 1)) {
            return None;
        }
        previous = Some(token);
    }
    Some(cost)
}

/// The grammar panics on a huge number where it expects a descriptor, and takes
/// exponential time over a deep subscript in what may be an assignment.
fn breaks_grammar(token: &Token, next: Option<&Token>) -> bool {
    let word = token.to_str();
    if let Some(Token::Operator(operator, span)) = next
        && operator.starts_with(['<', '>'])
        && span.start.index == token.location().end.index
        && word.bytes().all(|byte| byte.is_ascii_digit())
    {
        return word.parse::<i32>().is_err();
    }
    let after_name = word.trim_start_matches(|c: char| c.is_ascii_alphanumeric() || c == '_');
    if !after_name.starts_with('[') || word.ends_with('\n') {
        return false;
    }
    let subscript = after_name.split("]=").next().unwrap_or_default();
    let has_name = after_name.len() < word.len();
    has_name && (subscript.matches(['[', '(', '{']).count() > 3 || subscript.contains('~'))
}

/// How much of a command is looked at. One that is too long to parse is still searched for hosts.
pub fn readable_length(command: &str) -> usize {
    let mut ends = (0..=command.len().min(4 * LONGEST)).rev();
    ends.find(|end| command.is_char_boundary(*end)).unwrap_or(0)
}
