//! The options with which `log` and `search` choose records.

use anyhow::{Context, Result};
use jiff::civil::DateTime;
use jiff::tz::TimeZone;
use jiff::{Span, Timestamp, ZonedDateTime};

use crate::context::SessionId;
use crate::store::Filter;

#[derive(clap::Args)]
pub struct Filters {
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
    pub failed: bool,
}

impl Filters {
    /// A `limit` of 0 is none.
    pub fn with_limit(self, limit: u32) -> Filter {
        Filter {
            host: self.host,
            session: self.session.as_deref().map(SessionId::new),
            since: self.since,
            failed: self.failed,
            limit: Some(limit).filter(|limit| *limit > 0),
        }
    }
}

/// Reads a moment, or a span that reaches back from now.
pub fn parse_time(typed: &str) -> Result<Timestamp> {
    let (typed, now) = (typed.trim().to_lowercase(), ZonedDateTime::now());
    let local = || {
        let time = typed.parse::<DateTime>().ok()?;
        time.to_zoned_datetime(TimeZone::system()).ok()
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
