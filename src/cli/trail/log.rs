use anyhow::Result;

use super::filters::Filters;
use crate::cli::output::{self, JsonLines};
use crate::context::text;
use crate::store::Record;

/// The records in a table, unless `--limit` says otherwise.
const PAGE: u32 = 50;
/// How much of a command a terminal shows, in characters.
const COMMAND: usize = 200;

/// List the trail, oldest first
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor log --host web1 --since 2d --failed")]
pub struct Log {
    #[command(flatten)]
    filters: Filters,
    /// Only the newest N; 0 for all [default: 50, or all with --json]
    #[arg(short = 'n', long, value_name = "N")]
    limit: Option<u32>,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Log {
    pub fn run(self) -> Result<()> {
        let limit = self.limit.unwrap_or(if self.json { 0 } else { PAGE });
        let (anchor, filter) = (super::open_fresh()?, self.filters.with_limit(limit));
        if self.json {
            let mut lines = JsonLines::to_stdout();
            anchor
                .store
                .each_record(&filter, |record| lines.write(&record))?;
            return lines.finish();
        }
        let longest = output::terminal_width().map_or(usize::MAX, |_| COMMAND);
        let records = anchor.store.records(&filter)?;
        if self.limit.is_none() && records.len() == PAGE as usize {
            output::note(&format!("these are the newest {PAGE}; --limit 0 lists all"));
        }
        let rows = records.into_iter().map(|record| {
            let guess = if record.guessed { "?" } else { "" };
            [
                output::local_time(record.time),
                format!("{}{guess}", record.session),
                record.host.to_string(),
                record.result(),
                text::line(&action(&record), longest),
            ]
        });
        output::table(["TIME", "SESSION", "HOST", "RESULT", "COMMAND"], rows)
    }
}

/// What a record did: a command as it is, another tool's work after the tool's name.
pub fn action(record: &Record) -> String {
    match (&*record.tool, record.command.as_deref()) {
        ("ssh", None) => "(login)".to_owned(),
        ("ssh", Some(command)) => command.to_owned(),
        (tool, subject) => format!("{tool} {}", subject.unwrap_or_default()),
    }
}
