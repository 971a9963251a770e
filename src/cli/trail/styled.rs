//! Lines in colour, cut to the terminal's width.

use std::io::{self, Write};

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use anyhow::Result;
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::cli::output;
use crate::context::text;

pub const PLAIN: Style = Style::new();
pub const STRONG: Style = Style::new().bold();
pub const FAINT: Style = Style::new().dimmed();
pub const GOOD: Style = AnsiColor::Green.on_default();
pub const BAD: Style = AnsiColor::Red.on_default();
pub const PLACE: Style = AnsiColor::Cyan.on_default();
pub const NOTABLE: Style = AnsiColor::Yellow.on_default().bold();

/// False for a pipe, and with `NO_COLOR`.
pub fn has_colour() -> bool {
    AutoStream::choice(&io::stdout()) != ColorChoice::Never
}

/// Prints the parts as one line, with nothing in them that a terminal would act on.
pub fn print(parts: &[(Style, &str)]) -> Result<()> {
    let clean = |part: &str| {
        let visible = part.chars().filter(|c| !text::is_invisible(*c));
        let breaks = |c: char| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}');
        visible
            .map(|c| if breaks(c) { ' ' } else { c })
            .collect::<String>()
    };
    let parts: Vec<_> = parts
        .iter()
        .map(|(style, part)| (style, clean(part)))
        .collect();
    let needed: usize = parts.iter().map(|(_, part)| part.width()).sum();
    let width = output::terminal_width()
        .map(usize::from)
        .filter(|width| needed > *width);
    let mut room = width.map_or(usize::MAX, |width| width.saturating_sub(1));
    let mut line = String::new();
    for (style, part) in parts {
        let fits = |letter: &&str| {
            room.checked_sub(letter.width())
                .map(|left| room = left)
                .is_some()
        };
        let kept: String = part.graphemes(true).take_while(fits).collect();
        line += &format!("{style}{kept}{style:#}");
        if kept.len() < part.len() {
            line.push('…');
            break;
        }
    }
    Ok(writeln!(anstream::stdout(), "{line}")?)
}
