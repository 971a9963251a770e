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

use anyhow::Result;

use crate::anchor::Anchor;

#[derive(clap::Subcommand)]
pub enum Command {
    Log(log::Log),
    Search(search::Search),
    Journey(journey::Journey),
    Export(export::Export),
    Import(import::Import),
    Prune(prune::Prune),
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
        }
    }
}

/// Opens the store for a listing.
pub fn open_fresh() -> Result<Anchor> {
    super::open()
}

/// `1 record`, `2 records`.
fn counted(count: impl ToString, noun: &str) -> String {
    let count = count.to_string();
    format!("{count} {noun}{}", if count == "1" { "" } else { "s" })
}
