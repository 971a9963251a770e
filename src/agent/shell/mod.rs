//! What a shell command says: its annotations, and the ssh in it. Pure.

mod annotations;
mod jumps;
mod launchers;
#[cfg(test)]
mod tests;

use brush_parser::{Token, TokenizerOptions};

pub use annotations::{Annotation, annotations};
pub use jumps::{Jump, jumps};

/// The longest command that is parsed, in bytes.
const LONGEST: usize = 64 << 10;
/// The parser recurses, and backtracks at each level.
const DEEPEST: usize = 8;

/// A command's words and operators. `None` if it is malformed or beyond the limits.
fn tokens(command: &str) -> Option<Vec<Token>> {
    if command.len() > LONGEST || nesting(command) > DEEPEST {
        return None;
    }
    brush_parser::uncached_tokenize_str(command, &TokenizerOptions::default()).ok()
}

/// How deep brackets go, quoted or not.
fn nesting(command: &str) -> usize {
    let depths = command.bytes().scan(0usize, |depth, byte| {
        match byte {
            b'(' | b'{' => *depth += 1,
            b')' | b'}' => *depth = depth.saturating_sub(1),
            _ => {}
        }
        Some(*depth)
    });
    depths.max().unwrap_or(0)
}
