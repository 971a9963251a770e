//! The subcommands that read and keep the trail.

mod export;
mod filters;
mod import;
mod journey;
mod log;
mod progress;
mod prune;
mod search;
mod styled;
mod sync;

use std::time::Duration;

use anyhow::Result;

use crate::app::Anchor;

/// How long a listing waits for PostgreSQL.
const FRESH_WITHIN: Duration = Duration::from_secs(2);

#[derive(clap::Subcommand)]
pub enum Command {
    Log(log::Log),
    Search(search::Search),
    Journey(journey::Journey),
    Export(export::Export),
    Import(import::Import),
    Prune(prune::Prune),
    Sync(sync::Sync),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Log(command) => command.run(),
            Self::Search(command) => command.run(),
            Self::Journey(command) => command.run(),
            Self::Export(command) => command.run(),
            Self::Import(command) => command.run(),
            Self::Prune(command) => command.run(),
            Self::Sync(command) => command.run(),
        }
    }
}

/// Opens the store for a listing, with what PostgreSQL has that is new.
pub fn open_fresh() -> Result<Anchor> {
    let anchor = super::open()?;
    anchor.store.set_timeout(FRESH_WITHIN / 2);
    if let Err(error) = anchor.refresh(FRESH_WITHIN) {
        let cause = super::describe(&error);
        super::output::note(&format!("this device may be behind: {cause}"));
    }
    anchor.store.set_timeout(super::TIMEOUT);
    Ok(anchor)
}

/// `1 record`, `2 records`.
fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
