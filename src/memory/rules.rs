//! The `memory` section of Hermes's config.yaml.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::config;
use crate::sys::files;

#[derive(Clone, Copy, Debug)]
pub struct Rules {
    pub memory_limit: usize,
    pub user_limit: usize,
    pub write_approval: bool,
}

impl Default for Rules {
    fn default() -> Self {
        Self {
            memory_limit: 2200,
            user_limit: 1375,
            write_approval: false,
        }
    }
}

impl Rules {
    /// A file that cannot be read is an error: it may have asked for approval.
    pub fn load(hermes_home: &Path) -> Result<Self> {
        let path = hermes_home.join("config.yaml");
        let read = || config::parse_yaml(&files::read_text(&path)?.unwrap_or_default());
        let config = read().with_context(|| format!("could not read {}", path.display()))?;
        let word = |key: &str| match &config["memory"][key] {
            Value::String(text) => text.trim().to_lowercase(),
            other => other.to_string(),
        };
        let approving = ["true", "on", "yes", "1", "approve", "enabled"];
        Ok(Self {
            memory_limit: word("memory_char_limit")
                .parse()
                .unwrap_or(Self::default().memory_limit),
            user_limit: word("user_char_limit")
                .parse()
                .unwrap_or(Self::default().user_limit),
            write_approval: approving.contains(&word("write_approval").as_str()),
        })
    }
}
