//! Settings and paths.

mod backend;
mod edit;
mod file;
mod paths;
mod plugins;

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::context::policy::Rule;
use crate::sys::{self, files, parse_switch};
use backend::Choice;
pub use edit::turn_on;
pub use paths::Paths;

const DATABASE_VARIABLE: &str = "CONTEXT_ANCHOR_DATABASE_URL";

#[derive(Clone)]
pub struct Settings {
    pub paths: Paths,
    /// The SQLite file that commands read and write, with either backend.
    pub store: PathBuf,
    /// With the PostgreSQL backend, its URL or `key=value` string.
    /// It may hold a password.
    pub postgres: Option<String>,
    /// False when plugins.yaml disables the context-anchor plugin.
    pub enabled: bool,
    pub auto_inject: bool,
    /// Whether the scripts that agents feed to servers go to the shared database too.
    #[allow(dead_code)]
    pub share_scripts: bool,
    pub rules: Vec<Rule>,
}

impl Settings {
    /// Reads the variable, config.toml and plugins.yaml, in that order of rank.
    pub fn load(paths: &Paths) -> Result<Self> {
        let file = read(&paths.settings, file::parse)?;
        let plugin = read(&paths.plugins_yaml(), plugins::parse)?;
        let choices = [Choice::from_environment()?, file.database, plugin.database];
        let mut settings = Self::defaults(paths);
        backend::apply(&choices, &mut settings);
        settings.enabled = plugin.enabled.unwrap_or(true);
        settings.auto_inject = file.auto_inject.or(plugin.auto_inject).unwrap_or(true);
        settings.share_scripts = file.share_scripts;
        settings.rules = file.rules;
        Ok(settings)
    }

    /// The settings without any file: enough to keep a record while a file is broken.
    pub fn without_files(paths: &Paths) -> Self {
        let mut settings = Self::defaults(paths);
        let choice = Choice::from_environment().unwrap_or_default();
        backend::apply(&[choice], &mut settings);
        settings
    }

    fn defaults(paths: &Paths) -> Self {
        Self {
            paths: paths.clone(),
            store: paths.persistent().join("context-anchor.db"),
            postgres: None,
            enabled: true,
            auto_inject: true,
            share_scripts: false,
            rules: Vec::new(),
        }
    }
}

impl Choice {
    fn from_environment() -> Result<Self> {
        let mut choice = Self::default();
        if let Some(url) = sys::env(DATABASE_VARIABLE) {
            choice.set_url(&url).context(DATABASE_VARIABLE)?;
            choice.anchor_at(&std::env::current_dir().unwrap_or_default());
        }
        Ok(choice)
    }
}

fn read<T: Default>(path: &Path, parse: fn(&str) -> Result<T>) -> Result<T> {
    let parsed = || files::read_text(path)?.map_or(Ok(T::default()), |text| parse(&text));
    parsed().with_context(|| format!("could not read {}", path.display()))
}

/// Parses one of Hermes's YAML files.
pub fn parse_yaml(text: &str) -> Result<serde_json::Value> {
    serde_saphyr::from_str(text).map_err(|error| {
        // The library's own message quotes the file, which may hold a password.
        let line = error.location().map_or(1, |place| place.line());
        anyhow::anyhow!("line {line}: this is not valid YAML; check its indentation and quotes")
    })
}

/// A key as it is compared: `Auto-Inject` is `auto_inject`.
fn normal_key(key: &str) -> String {
    key.trim().to_lowercase().replace(['-', ' '], "_")
}

/// For files that may hold other readers' keys: fails if `key` is one slip away from a `known` one.
pub fn check_spelling(key: &str, known: &[&str]) -> Result<()> {
    let distance = |known: &&str| strsim::damerau_levenshtein(known, &normal_key(key));
    match known.iter().map(distance).min() {
        Some(1) => Err(unknown("key", key, known)),
        _ => Ok(()),
    }
}

/// Says that `word` is none of `known`, and which one was probably meant.
pub fn unknown(kind: &str, word: &str, known: &[&str]) -> anyhow::Error {
    let distance = |candidate: &&&str| strsim::damerau_levenshtein(candidate, &normal_key(word));
    match known
        .iter()
        .min_by_key(distance)
        .filter(|best| distance(best) <= 2)
    {
        Some(best) => anyhow::anyhow!("unknown {kind} {word:?}; did you mean {best:?}?"),
        None => anyhow::anyhow!("unknown {kind} {word:?}; use one of {}", known.join(", ")),
    }
}
