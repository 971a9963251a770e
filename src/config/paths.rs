//! Where things live.

use std::path::PathBuf;

use anyhow::{Context, Result};
use directories::BaseDirs;

use crate::sys;

#[derive(Clone, Debug)]
pub struct Paths {
    /// The user's true home, also inside a Hermes profile that moves `$HOME`.
    pub home: PathBuf,
    /// The active Hermes profile: its state.db, plugins and memories.
    pub hermes_home: PathBuf,
    /// config.toml.
    pub settings: PathBuf,
}

impl Paths {
    pub fn find() -> Result<Self> {
        let base = BaseDirs::new().context("could not find the home folder; set HOME")?;
        let home = sys::env_os("HERMES_REAL_HOME").map_or(base.home_dir().into(), PathBuf::from);
        let config = base.config_dir();
        let config = home.join(config.strip_prefix(base.home_dir()).unwrap_or(config));
        Ok(Self {
            hermes_home: sys::env_os("HERMES_HOME").map_or(home.join(".hermes"), PathBuf::from),
            settings: config.join("hermes-ssh/config.toml"),
            home,
        })
    }

    /// The context-anchor plugin's folder, the same for every profile.
    pub fn persistent(&self) -> PathBuf {
        self.home.join(".hermes/persistent")
    }

    /// The folder of the copies that stand in for broken settings.
    pub fn last_valid_settings(&self) -> PathBuf {
        self.persistent().join("last-valid-settings")
    }

    /// The folder of what `setup` installs outside the agents' own.
    pub fn data_folder(&self) -> PathBuf {
        self.home.join(".local/share/hermes-ssh")
    }

    pub fn plugins_yaml(&self) -> PathBuf {
        self.home.join(".hermes/plugins.yaml")
    }
}
