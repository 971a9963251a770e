use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, output};

/// Write the man pages into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor manual ~/.local/share/man/man1")]
pub struct Manual {
    folder: PathBuf,
}

impl Manual {
    pub fn run(self) -> Result<()> {
        let Self { folder } = self;
        fs::create_dir_all(&folder)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &folder))
            .and_then(|()| {
                fs::write(
                    folder.join("hermes-ssh.1"),
                    include_str!("../../contrib/hermes-ssh.1"),
                )
            })
            .with_context(|| format!("could not write to {}", folder.display()))?;
        output::say(&format!("The man pages are in {}.", folder.display()))
    }
}
