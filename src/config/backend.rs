//! Which database the sources of settings ask for.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Paths, Settings, dotenv, unknown};
use crate::sys::debug::OrLog;
use crate::sys::{self, files};

pub const DATABASE_VARIABLE: &str = "CONTEXT_ANCHOR_DATABASE_URL";

/// The Astra knowledge base's instance, for `backend = "postgresql"` with no URL.
const ASTRA_DEFAULT: &str = "dbname=astra_kb user=postgres host=/run/postgresql";

#[derive(Clone, Copy, PartialEq)]
enum Backend {
    Sqlite,
    Postgres,
}

/// What one source says.
#[derive(Default)]
pub struct DatabaseChoice {
    backend: Option<Backend>,
    file: Option<PathBuf>,
    server: Option<String>,
}

impl DatabaseChoice {
    /// What the variable says, here or in Hermes's `.env`. Hermes loads that file for its
    /// own commands only, and the others must use the same store.
    pub fn from_variable(paths: &Paths) -> Result<Self> {
        let mut choice = Self::default();
        match (sys::env(DATABASE_VARIABLE), variable_in_dotenv(paths)) {
            (here, Some((file, url))) if here.as_ref().is_none_or(|here| *here == url) => {
                log::debug!("{} chooses the database", file.display());
                let place = format!("could not read {DATABASE_VARIABLE} in {}", file.display());
                choice.set_url(&url).context(place)?;
            }
            (Some(url), _) => {
                log::debug!("{DATABASE_VARIABLE} chooses the database");
                choice.set_url(&url).context(DATABASE_VARIABLE)?;
                choice.start_path_at(&std::env::current_dir().unwrap_or_default());
            }
            (None, _) => {}
        }
        Ok(choice)
    }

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
        if let Some((scheme, rest)) = url.split_once("://")
            && !scheme.contains('=')
        {
            let scheme = scheme.to_lowercase();
            match (scheme.as_str(), rest.strip_prefix('/')) {
                ("postgresql" | "postgres", _) => self.server = Some(format!("{scheme}://{rest}")),
                ("sqlite", Some(path)) if !path.is_empty() => self.file = Some(path.into()),
                _ => bail!("the URL must start with sqlite:/// and a path, or postgresql://"),
            }
        } else if url.starts_with(['/', '~']) {
            self.file = Some(url.into());
        } else if url.contains('=') {
            self.server = Some(url.into());
        } else if !url.is_empty() {
            bail!("expected sqlite:///PATH, postgresql://… or \"dbname=… host=…\"");
        }
        Ok(())
    }

    /// Makes a relative path start at `folder`.
    fn start_path_at(&mut self, folder: &Path) {
        if let Some(file) = &mut self.file
            && !file.starts_with("~")
        {
            *file = folder.join(&file);
        }
    }

    pub fn backend_is_named(&self) -> bool {
        self.backend().is_some()
    }

    fn backend(&self) -> Option<Backend> {
        match (self.backend, &self.file, &self.server) {
            (Some(named), ..) => Some(named),
            (None, Some(_), _) => Some(Backend::Sqlite),
            (None, None, Some(_)) => Some(Backend::Postgres),
            (None, None, None) => None,
        }
    }
}

/// The `.env` of Hermes's profile, or else its main one, with the URL that it sets.
pub fn variable_in_dotenv(paths: &Paths) -> Option<(PathBuf, String)> {
    let mut folders = vec![paths.hermes_home.clone(), paths.home.join(".hermes")];
    folders.dedup();
    folders.into_iter().find_map(|folder| {
        let file = folder.join(".env");
        let url = url_in(&file)?;
        Some((file, url))
    })
}

/// The variable's value in one `.env`.
fn url_in(file: &Path) -> Option<String> {
    // A password manager may put a pipe there, which would keep us waiting.
    if !file.is_file() {
        return None;
    }
    let text = files::read_lossy(file).or_log("read Hermes's .env")??;
    if !text.contains(DATABASE_VARIABLE) {
        return None;
    }
    dotenv::value(&text, DATABASE_VARIABLE, sys::env).filter(|url| !url.is_empty())
}

/// The first source to name a backend decides; the first URL of that kind is used.
pub fn apply(choices: &[DatabaseChoice], settings: &mut Settings) {
    if choices.iter().find_map(DatabaseChoice::backend) == Some(Backend::Postgres) {
        let named = choices.iter().find_map(|choice| choice.server.clone());
        let server = named.or_else(|| sys::env("ASTRA_KB_PG_DSN"));
        settings.postgres = Some(server.unwrap_or_else(|| ASTRA_DEFAULT.into()));
    } else if let Some(file) = choices.iter().find_map(|choice| choice.file.as_ref()) {
        let file = file.strip_prefix("~").unwrap_or(file);
        settings.store = settings.paths.home.join(file);
    }
}
