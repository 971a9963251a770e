use anyhow::{Context, Result};
use serde_json::json;

use super::counted;
use super::progress::Progress;
use crate::app::Anchor;
use crate::cli::{self, output};
use crate::sync::{Server, Tally};

/// Exchange with PostgreSQL now, and say what is waiting
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor sync --history")]
pub struct Sync {
    /// Also upload what was recorded before the switch to this database
    #[arg(long)]
    history: bool,
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Sync {
    pub fn run(self) -> Result<()> {
        let anchor = cli::open()?;
        let url = anchor.settings.postgres.as_deref().with_context(|| {
            let file = anchor.settings.paths.settings.display();
            format!(
                "the backend is SQLite, so there is nothing to exchange; set database_url in {file}"
            )
        })?;
        let mut tally = Tally::default();
        let exchanged = self.exchange(&anchor, url, &mut tally);
        let (waiting, history) = (anchor.store.waiting()?, anchor.store.history_size()?);
        let Tally {
            sent,
            received,
            unreadable,
        } = tally;
        if self.json {
            output::json_lines([json!({
                "sent": sent, "received": received, "waiting": waiting, "history": history,
            })])?;
        } else {
            let sent = counted(sent, "item");
            output::say(&format!(
                "Sent {sent} and received {received}; {waiting} waiting."
            ))?;
            if history > 0 {
                output::say(&format!(
                    "From before the switch, on this device only: {}. `sync --history` uploads them.",
                    counted(history, "item")
                ))?;
            }
        }
        if unreadable > 0 {
            let rows = counted(unreadable, "row");
            output::note(&format!(
                "passed over {rows} of anchor_items that could not be read"
            ));
        }
        exchanged
    }

    fn exchange(&self, anchor: &Anchor, url: &str, tally: &mut Tally) -> Result<()> {
        let store = &anchor.store;
        let server = Server::connect(url, &anchor.settings.paths.home, None)?;
        let mut progress = Progress::start();
        let mut exchange = |progress: &mut Progress| {
            let before = *tally;
            server.exchange(store, |so_far| {
                *tally = before + so_far;
                progress.report("items exchanged", tally.sent + tally.received);
            })
        };
        // What counts as history is known only once the server has been met.
        exchange(&mut progress)?;
        if self.history {
            store.queue_history(|count| progress.report("items queued", count))?;
            exchange(&mut progress)?;
        }
        store.scrub()
    }
}
