//! The agents that can be set up, and where their files are.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;

use super::Paths;
use crate::sys;

/// How long a call of the hook may take before it gives up.
pub const HOOK_TIME_LIMIT: Duration = Duration::from_secs(2);
/// Within a Hermes profile.
pub const PLUGIN_FOLDER: &str = "plugins/context-anchor";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Hermes,
    ClaudeCode,
    Codex,
}

impl Agent {
    /// In order of rank, for a command that has the variables of several.
    pub const ALL: [Self; 3] = [Self::Hermes, Self::ClaudeCode, Self::Codex];

    /// As on the command line and in the store.
    pub fn name(self) -> &'static str {
        match self {
            Self::Hermes => "hermes",
            Self::ClaudeCode => "claude-code",
            Self::Codex => "codex",
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Hermes => "Hermes",
            Self::ClaudeCode => "Claude Code",
            Self::Codex => "Codex",
        }
    }

    pub fn program(self) -> &'static str {
        match self {
            Self::Hermes => "hermes",
            Self::ClaudeCode => "claude",
            Self::Codex => "codex",
        }
    }

    /// The variable in which its commands find their session.
    pub fn session_variable(self) -> &'static str {
        match self {
            Self::Hermes => "HERMES_SESSION_ID",
            Self::ClaudeCode => "CLAUDE_CODE_SESSION_ID",
            Self::Codex => "CODEX_THREAD_ID",
        }
    }

    pub fn parse(typed: &str) -> Result<Self> {
        let name = typed.trim().to_lowercase().replace(['_', ' '], "-");
        let mut agents = Self::ALL.into_iter();
        let found = agents.find(|agent| agent.name() == name || agent.program() == name);
        found.ok_or_else(|| super::unknown("agent", typed, &Self::ALL.map(Self::name)))
    }

    /// The agent's own folder.
    pub fn home(self, paths: &Paths) -> PathBuf {
        match self {
            Self::Hermes => named_folder("HERMES_HOME", &paths.hermes_home),
            Self::ClaudeCode => named_folder("CLAUDE_CONFIG_DIR", &paths.home.join(".claude")),
            Self::Codex => named_folder("CODEX_HOME", &paths.home.join(".codex")),
        }
    }

    /// Where `setup` puts the links and the script that make this agent's `ssh` the wrapper.
    /// Hermes's are in its plugin.
    pub fn support_folder(self, paths: &Paths) -> PathBuf {
        paths.data_folder().join(self.name())
    }

    /// `setup` writes this when it announces the guard's default, which then applies.
    pub fn guard_notice(self, paths: &Paths) -> PathBuf {
        self.support_folder(paths).join("guard.txt")
    }

    /// The files without which the agent would not call the guard.
    pub fn hook_files(self, paths: &Paths) -> Vec<PathBuf> {
        let home = self.home(paths);
        match self {
            Self::Hermes => {
                let in_plugin = ["plugin.yaml", "__init__.py", "bin/hermes-anchor"];
                let plugin = in_plugin.map(|file| home.join(PLUGIN_FOLDER).join(file));
                [home.join("config.yaml")]
                    .into_iter()
                    .chain(plugin)
                    .collect()
            }
            Self::ClaudeCode => vec![home.join("settings.json"), self.guard_notice(paths)],
            Self::Codex => vec![
                home.join("hooks.json"),
                home.join("config.toml"),
                self.guard_notice(paths),
            ],
        }
    }
}

/// The folder that `variable` names, or else `usual`.
pub fn named_folder(variable: &str, usual: &Path) -> PathBuf {
    let named = sys::env_os(variable).and_then(|path| std::path::absolute(path).ok());
    named.unwrap_or_else(|| usual.to_owned())
}
