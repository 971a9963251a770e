//! What commands print. Stored text never reaches a terminal raw.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use comfy_table::{ColumnConstraint, ContentArrangement, Table};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::context::text;

/// With fewer columns than these left for it, a row's last cell goes on lines of its own.
const NARROWEST: usize = 20;

/// Prints a line on stdout.
pub fn say(line: &str) -> Result<()> {
    Ok(writeln!(io::stdout(), "{line}")?)
}

/// Prints an error or a remark on stderr.
pub fn note(message: &str) {
    let _ = writeln!(io::stderr(), "hermes-anchor: {message}");
}

/// Prints one JSON object a line.
pub fn json_lines<T: Serialize>(items: impl IntoIterator<Item = T>) -> Result<()> {
    let mut lines = JsonLines::to_stdout();
    items.into_iter().try_for_each(|item| lines.write(&item))?;
    lines.finish()
}

/// Writes one JSON object a line.
pub struct JsonLines<'a>(BufWriter<Box<dyn Write + 'a>>);

impl<'a> JsonLines<'a> {
    pub fn to(output: impl Write + 'a) -> Self {
        Self(BufWriter::with_capacity(1 << 16, Box::new(output)))
    }

    pub fn to_stdout() -> Self {
        Self::to(io::stdout().lock())
    }

    pub fn write(&mut self, item: &impl Serialize) -> Result<()> {
        let json = serde_json::to_string(item)?;
        // JSON escapes the controls below space, but a terminal also acts on these.
        for piece in json.split_inclusive(char::is_control) {
            let plain = piece.trim_end_matches(char::is_control);
            self.0.write_all(plain.as_bytes())?;
            for control in piece[plain.len()..].chars() {
                write!(self.0, "\\u{:04x}", u32::from(control))?;
            }
        }
        Ok(writeln!(self.0)?)
    }

    pub fn finish(mut self) -> Result<()> {
        Ok(self.0.flush()?)
    }
}

/// Prints rows in columns, within the terminal's width.
pub fn table<const N: usize>(
    heading: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> Result<()> {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .set_header(heading);
    for row in rows {
        table.add_row(row.map(|cell| text::line(&cell, usize::MAX)));
    }
    table.column_iter_mut().for_each(|column| {
        column.set_padding((0, 2));
    });
    let widths = table.column_max_content_widths();
    let before_last: usize = widths
        .iter()
        .rev()
        .skip(1)
        .map(|w| usize::from(*w) + 2)
        .sum();
    let Some(width) = terminal_width() else {
        return say(&table.trim_fmt());
    };
    // Only the last column wraps: an id that is broken over lines cannot be copied.
    let room = usize::from(width).saturating_sub(before_last);
    let has_own_lines = room < NARROWEST.min(widths.last().copied().unwrap_or(0).into());
    if !has_own_lines {
        for column in table.column_iter_mut().take(N - 1) {
            column.set_constraint(ColumnConstraint::ContentWidth);
        }
        table.column_iter_mut().skip(N - 1).for_each(|last| {
            last.set_padding((0, 0));
        });
        table
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(width);
        return say(&table.trim_fmt());
    }
    for row in table.row_iter() {
        let mut cells: Vec<_> = row.cell_iter().map(|cell| cell.content()).collect();
        let last = cells.pop().unwrap_or_default();
        cells.retain(|cell| !cell.is_empty());
        say(&wrapped(&cells.join("  "), 0, width))?;
        if !last.is_empty() {
            say(&wrapped(&last, 4, width))?;
        }
    }
    Ok(())
}

fn wrapped(text: &str, indent: u16, width: u16) -> String {
    let mut table = Table::new();
    table
        .load_style(comfy_table::presets::NOTHING)
        .add_row([text]);
    table.column_iter_mut().for_each(|column| {
        column.set_padding((indent, 0));
    });
    table
        .set_content_arrangement(ContentArrangement::Dynamic)
        .set_width(width);
    table.trim_fmt()
}

/// The columns of the terminal on stdout, if that is one.
pub fn terminal_width() -> Option<u16> {
    let size = terminal_size::terminal_size_of(io::stdout()).filter(|_| io::stdout().is_terminal());
    size.map(|(width, _)| width.0)
}

pub fn local_time(time: Timestamp) -> String {
    time.to_zoned_datetime(TimeZone::system())
        .strftime("%F %H:%M")
        .to_string()
}
