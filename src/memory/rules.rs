//! The `memory` section of Hermes's config.yaml.

use std::path::Path;

use anyhow::{Context, Result};
use serde_json::Value;

use crate::config;
use crate::sys::{files, parse_switch};

#[derive(Clone, Copy, Debug)]
pub struct MemoryRules {
    pub memory_limit: usize,
    pub user_limit: usize,
    pub write_approval: bool,
}

impl Default for MemoryRules {
    fn default() -> Self {
        Self {
            memory_limit: 2200,
            user_limit: 1375,
            write_approval: false,
        }
    }
}

impl MemoryRules {
    /// A file that cannot be read is an error: it may have asked for approval.
    pub fn load(hermes_home: &Path) -> Result<Self> {
        let path = hermes_home.join("config.yaml");
        let config = read(&path).with_context(|| format!("could not read {}", path.display()))?;
        let (memory, default) = (&config["memory"], Self::default());
        let approval = word(&memory["write_approval"]);
        Ok(Self {
            memory_limit: number(&memory["memory_char_limit"]).unwrap_or(default.memory_limit),
            user_limit: number(&memory["user_char_limit"]).unwrap_or(default.user_limit),
            write_approval: parse_switch(&approval)
                .unwrap_or(approval == "approve" || approval == "enabled"),
        })
    }
}

fn read(path: &Path) -> Result<Value> {
    config::parse_yaml(&files::read_text(path)?.unwrap_or_default())
}

fn word(value: &Value) -> String {
    match value {
        Value::String(text) => text.trim().to_lowercase(),
        other => other.to_string(),
    }
}

fn number(value: &Value) -> Option<usize> {
    word(value).parse().ok()
}
