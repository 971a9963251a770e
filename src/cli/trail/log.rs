use anyhow::{Context, Result};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::cli::{self, output};
use crate::context::SessionId;
use crate::store::Filter;

/// The records in a table, unless `--limit` says otherwise.
const PAGE: u32 = 50;

/// List the trail, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor log --host web1 --since 2d --failed")]
pub struct Log {
    /// Only this host, as it was typed
    #[arg(long, value_name = "H")]
    host: Option<String>,
    /// Only this session
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Only from this time on: 90m, 2d, today, 2026-12-24, "2026-12-24 10:15"
    #[arg(long, value_name = "T", value_parser = parse_time)]
    since: Option<Timestamp>,
    /// Only what failed or was cut off
    #[arg(long)]
    failed: bool,
    /// Only the newest N; 0 for all [default: 50, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn run(self) -> Result<()> {
        let limit = self.limit.or((!self.json).then_some(PAGE));
        let records = cli::open()?.store.records(&Filter {
            host: self.host,
            session: self.session.as_deref().map(SessionId::new),
            since: self.since,
            failed: self.failed,
            limit: limit.filter(|limit| *limit > 0),
        })?;
        if self.json {
            return output::json_lines(records);
        }
        let rows = records.into_iter().map(|record| {
            let guess = if record.guessed { "?" } else { "" };
            [
                output::local_time(record.time),
                format!("{}{guess}", record.session),
                record.host.to_string(),
                record.result(),
                record.command.as_deref().unwrap_or("(login)").to_owned(),
            ]
        });
        output::table(["TIME", "SESSION", "HOST", "RESULT", "COMMAND"], rows)
    }
}

/// Reads a moment, or a span that reaches back from now.
fn parse_time(typed: &str) -> Result<Timestamp> {
    let (typed, now) = (typed.trim().to_lowercase(), ZonedDateTime::now());
    let local = || {
        Some(
            typed
                .parse::<DateTime>()
                .ok()?
                .to_zoned_datetime(TimeZone::system())
                .ok()?,
        )
    };
    let back = || now.checked_sub(typed.parse::<Span>().ok()?.abs()).ok();
    let zoned = match typed.as_str() {
        "today" => now.start_of_day().ok(),
        "yesterday" => now.yesterday().and_then(|day| day.start_of_day()).ok(),
        _ => local().or_else(back),
    };
    let time = typed.parse().ok().or(zoned.map(|zoned| zoned.timestamp()));
    time.context("give a span such as 90m or 2d, or a date such as 2026-12-24")
}
