//! Which database the three sources of settings ask for.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail};

use super::{Settings, unknown};
use crate::sys;

/// The Astra knowledge base's instance, for `backend = "postgresql"` with no URL.
const ASTRA_DEFAULT: &str = "dbname=astra_kb user=postgres host=/run/postgresql";

#[derive(Clone, Copy, PartialEq)]
enum Backend {
    Sqlite,
    Postgres,
}

/// What one source says.
#[derive(Default)]
pub struct Choice {
    backend: Option<Backend>,
    file: Option<PathBuf>,
    server: Option<String>,
}

impl Choice {
    pub fn set_backend(&mut self, name: &str) -> Result<()> {
        self.backend = Some(match name.trim().to_lowercase().as_str() {
            "sqlite" | "sqlite3" => Backend::Sqlite,
            "postgresql" | "postgres" => Backend::Postgres,
            _ => return Err(unknown("backend", name, &["sqlite", "postgresql"])),
        });
        Ok(())
    }

    /// An error never repeats the URL, which may hold a password.
    pub fn set_url(&mut self, url: &str) -> Result<()> {
        let url = url.trim();
        let scheme = url
            .split_once("://")
            .filter(|(scheme, _)| !scheme.contains('='));
        match scheme.map(|(scheme, rest)| (scheme.to_lowercase(), rest)) {
            Some((scheme, rest)) => match (scheme.as_str(), rest.strip_prefix('/')) {
                ("postgresql" | "postgres", _) => self.server = Some(format!("{scheme}://{rest}")),
                ("sqlite", Some(path)) if !path.is_empty() => self.file = Some(path.into()),
                _ => bail!("the URL must start with sqlite:/// and a path, or postgresql://"),
            },
            None if url.is_empty() => {}
            None if url.starts_with(['/', '~']) => self.file = Some(url.into()),
            None if url.contains('=') => self.server = Some(url.into()),
            None => bail!("expected sqlite:///PATH, postgresql://… or \"dbname=… host=…\""),
        }
        Ok(())
    }

    /// Makes a relative path start at `folder`.
    pub fn anchor_at(&mut self, folder: &Path) {
        if let Some(file) = self.file.as_mut().filter(|file| !file.starts_with("~")) {
            *file = folder.join(&file);
        }
    }

    fn backend(&self) -> Option<Backend> {
        let by_file = self.file.as_ref().map(|_| Backend::Sqlite);
        let by_server = self.server.as_ref().map(|_| Backend::Postgres);
        self.backend.or(by_file).or(by_server)
    }
}

/// The first source to name a backend decides; the first URL of that kind is used.
pub fn apply(choices: &[Choice], settings: &mut Settings) {
    if choices.iter().find_map(Choice::backend) == Some(Backend::Postgres) {
        let named = choices.iter().find_map(|choice| choice.server.clone());
        let server = named.or_else(|| sys::env("ASTRA_KB_PG_DSN"));
        settings.postgres = Some(server.unwrap_or_else(|| ASTRA_DEFAULT.into()));
    } else if let Some(file) = choices.iter().find_map(|choice| choice.file.as_ref()) {
        let file = file.strip_prefix("~").unwrap_or(file);
        settings.store = settings.paths.home.join(file);
    }
}
