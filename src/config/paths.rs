//! Where things live.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use directories::BaseDirs;

use crate::sys;

const SETTINGS: &str = "hermes-ssh/config.toml";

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
            settings: settings_file(&config, &home),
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

    /// The links by which agents and ssh_config reach the programs, wherever they are installed.
    pub fn program_links(&self) -> PathBuf {
        self.data_folder().join("bin")
    }

    /// The scripts that look for the programs once those links are broken.
    pub fn launchers(&self) -> PathBuf {
        self.data_folder().join("launchers")
    }

    pub fn plugins_yaml(&self) -> PathBuf {
        self.home.join(".hermes/plugins.yaml")
    }
}

/// `config` is the system's folder for settings. On macOS that is Application Support, where
/// few look for those of a command-line tool, so it counts only if the file is there.
fn settings_file(config: &Path, home: &Path) -> PathBuf {
    let file = config.join(SETTINGS);
    if cfg!(target_os = "macos") && !file.exists() {
        return super::named_folder("XDG_CONFIG_HOME", &home.join(".config")).join(SETTINGS);
    }
    file
}
