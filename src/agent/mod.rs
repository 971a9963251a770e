//! Agents' events in, the header out.
//!
//! Each agent's JSON becomes an [`event::Event`], which is all that the rest knows.

mod event;
mod hermes;
mod hooks;
mod respond;
mod shell;
mod track;

use std::path::PathBuf;

use anyhow::Result;
use serde_json::Value;

use crate::config::{self, Paths};

/// How long a call may take before the hook gives it up.
pub const TIME_LIMIT: std::time::Duration = std::time::Duration::from_secs(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Agent {
    Hermes,
    ClaudeCode,
    Codex,
}

impl Agent {
    pub const ALL: [Self; 3] = [Self::Hermes, Self::ClaudeCode, Self::Codex];
    const NAMES: [&str; 3] = ["hermes", "claude-code", "codex"];

    /// As on the command line and in the store.
    pub fn name(self) -> &'static str {
        Self::NAMES[self as usize]
    }

    pub fn title(self) -> &'static str {
        ["Hermes", "Claude Code", "Codex"][self as usize]
    }

    pub fn parse(typed: &str) -> Result<Self> {
        let name = typed.trim().to_lowercase().replace(['_', ' '], "-");
        let is_it =
            |agent: &Self| agent.name() == name || (name == "claude" && *agent == Self::ClaudeCode);
        let found = Self::ALL.into_iter().find(is_it);
        found.ok_or_else(|| config::unknown("agent", typed, &Self::NAMES))
    }

    /// Where `setup` puts the links and the script that make this agent's `ssh` the wrapper.
    /// Hermes's are in its plugin.
    pub fn support_folder(self, paths: &Paths) -> PathBuf {
        data_folder(paths).join(self.name())
    }

    /// Acts on one call of the hook. Returns what to print, if anything.
    pub fn answer(self, input: &[u8]) -> Result<Option<Value>> {
        match self {
            Self::Hermes => hermes::answer(input),
            Self::ClaudeCode | Self::Codex => hooks::answer(self, input),
        }
    }
}

/// The folder of what `setup` installs outside the agents' own.
pub fn data_folder(paths: &Paths) -> PathBuf {
    paths.home.join(".local/share/hermes-ssh")
}
