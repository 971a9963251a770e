//! The names of one relay's sockets, in a folder that no other user can enter.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};

use crate::ssh::socket;
use crate::sys::debug::OrLog;
use crate::sys::{files, process};

const PREFIX: &str = "proxy-";

/// Removes the sockets when it is dropped, and with them those of relays that were killed.
pub struct RelaySockets {
    folder: PathBuf,
    stem: String,
}

impl RelaySockets {
    /// Fails with words that follow "because".
    pub fn new() -> Result<Self> {
        let folder = files::runtime_dir().context("there is no private folder for a socket")?;
        let stem = format!("{}/{PREFIX}{}-", folder.display(), process::own_token());
        let sockets = Self { folder, stem };
        socket::try_creating(&sockets.control())?;
        Ok(sockets)
    }

    pub fn control(&self) -> PathBuf {
        format!("{}master", self.stem).into()
    }

    pub fn forwarding(&self, number: usize) -> String {
        format!("{}{number}", self.stem)
    }
}

impl Drop for RelaySockets {
    fn drop(&mut self) {
        let own = process::own_token();
        for entry in fs::read_dir(&self.folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            let owner = name
                .strip_prefix(PREFIX)
                .and_then(|rest| rest.split_once('-'));
            if owner.is_some_and(|(owner, _)| owner == own || !process::is_running(owner)) {
                fs::remove_file(entry.path()).or_log("remove a relay's socket");
            }
        }
    }
}
