//! The lines that an edit adds and removes.

use crate::context::Masked;

/// Each is marked `+` or `-`, with its secrets masked. Our edits leave the other
/// lines in their order, so each old line is matched with its next occurrence.
pub fn lines(old: &str, new: &str) -> Vec<String> {
    // A comma that JSON gains or loses at the end of a line is no news.
    let split = |text| {
        str::lines(text)
            .map(|line| (line, line.trim_end_matches(',')))
            .collect::<Vec<_>>()
    };
    let (old, new) = (split(old), split(new));
    let (short, long, [only_short, only_long]) = match old.len() <= new.len() {
        true => (old, new, ['-', '+']),
        false => (new, old, ['+', '-']),
    };
    let mut shown = Vec::new();
    let mut show = |mark: char, line: &str| {
        let visible = Masked::new(line).replace(|c: char| c.is_control() && c != '\t', " ");
        shown.push(format!("{mark} {visible}"));
    };
    let mut rest = &long[..];
    for (line, key) in short {
        match rest.iter().position(|(_, other)| *other == key) {
            Some(at) => {
                rest[..at]
                    .iter()
                    .for_each(|(line, _)| show(only_long, line));
                rest = &rest[at + 1..];
            }
            None => show(only_short, line),
        }
    }
    rest.iter().for_each(|(line, _)| show(only_long, line));
    shown
}
