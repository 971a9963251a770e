//! What commands print. Stored text never reaches a terminal raw.

use std::io::{self, BufWriter, IsTerminal, Write};

use anyhow::Result;
use comfy_table::{ContentArrangement, Table};
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde::Serialize;

use crate::context::text;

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
    let mut stdout = BufWriter::new(io::stdout().lock());
    for item in items {
        let json = serde_json::to_string(&item)?;
        // JSON escapes the controls below space, but a terminal also acts on these.
        let is_raw_control = |c: char| c.is_control();
        for piece in json.split_inclusive(is_raw_control) {
            let plain = piece.trim_end_matches(is_raw_control);
            stdout.write_all(plain.as_bytes())?;
            for control in piece[plain.len()..].chars() {
                write!(stdout, "\\u{:04x}", u32::from(control))?;
            }
        }
        writeln!(stdout)?;
    }
    Ok(stdout.flush()?)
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
    if let Some(width) = terminal_width() {
        table
            .set_content_arrangement(ContentArrangement::Dynamic)
            .set_width(width);
    }
    say(&table.trim_fmt())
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
