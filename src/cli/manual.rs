use std::path::{Path, PathBuf};
use std::{fs, io};

use anyhow::{Context, Result};
use clap::CommandFactory;

use super::{Cli, output};
use crate::sys::files;

/// Write the man pages into a folder
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor manual ~/.local/share/man/man1")]
pub struct Manual {
    folder: PathBuf,
}

impl Manual {
    pub fn run(self) -> Result<()> {
        let Self { folder } = self;
        write_pages(&folder).with_context(|| format!("could not write to {}", folder.display()))?;
        output::say(&format!("The man pages are in {}.", folder.display()))
    }
}

fn write_pages(folder: &Path) -> io::Result<()> {
    files::create_public_dir(folder)?;
    clap_mangen::generate_to(Cli::command(), folder)?;
    let wrapper = include_str!("../../contrib/hermes-ssh.1");
    fs::write(folder.join("hermes-ssh.1"), wrapper)?;
    for entry in fs::read_dir(folder)? {
        let entry = entry?;
        let name = entry.file_name();
        if name == "hermes-ssh.1" || name.to_string_lossy().starts_with("hermes-anchor") {
            files::give_to_user(&entry.path())?;
        }
    }
    Ok(())
}
