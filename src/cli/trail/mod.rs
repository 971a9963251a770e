//! The subcommands that read and keep the trail.

mod log;

use anyhow::Result;

#[derive(clap::Subcommand)]
pub enum Command {
    Log(log::Log),
}

impl Command {
    pub fn run(self) -> Result<()> {
        match self {
            Self::Log(command) => command.run(),
        }
    }
}
