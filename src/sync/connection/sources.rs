//! Where libpq looks for what a connection string leaves out: the service file,
//! the `PG*` variables, and the password file.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::syntax::{self, KEYWORDS, Keywords};
use crate::sys::{self, files};

/// A connection's settings from all sources. It holds the password, so it has no `Debug`.
pub struct Parameters {
    keywords: Keywords,
    home: PathBuf,
}

impl Parameters {
    pub fn gather(text: &str, home: &Path) -> Result<Self> {
        let given = syntax::parse(text).context("could not read the database's URL")?;
        let variables = KEYWORDS.iter();
        let mut keywords: Keywords = variables
            .filter_map(|(key, variable)| Some((*key, sys::env(variable)?)))
            .collect();
        if let Some(name) = given.get("service").or(keywords.get("service")) {
            keywords.extend(service(name, home)?);
        }
        keywords.extend(given);
        let home = home.to_owned();
        Ok(Self { keywords, home })
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        let value = self.keywords.get(key).map(String::as_str);
        value.filter(|value| !value.is_empty())
    }

    /// The value that goes with one of the words that `key` may have. The first is the default.
    pub fn choice<T: Copy>(&self, key: &str, choices: &[(&str, T)]) -> Result<T> {
        let word = self.get(key).unwrap_or(choices[0].0).trim();
        let found = choices
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(word));
        found.map(|(_, value)| *value).with_context(|| {
            let names: Vec<_> = choices.iter().map(|(name, _)| *name).collect();
            format!("{key} must be one of {}", names.join(", "))
        })
    }

    /// The file that `key` names, or else `default` in the home folder.
    pub fn file(&self, key: &str, default: &str) -> PathBuf {
        match self.get(key) {
            Some(path) if !path.starts_with("~/") => path.into(),
            path => self.home.join(path.map_or(default, |path| &path[2..])),
        }
    }

    /// The password for a host, port, database and user. An error says why the file is ignored.
    pub fn password(&self, wanted: [&str; 4]) -> Result<Option<String>> {
        if let Some(password) = self.get("password") {
            return Ok(Some(password.to_owned()));
        }
        let path = self.file("passfile", ".pgpass");
        let (Ok(file), name) = (fs::metadata(&path), path.display()) else {
            return Ok(None);
        };
        ensure!(
            file.is_file() && file.mode() & 0o077 == 0,
            "{name} is ignored, as it is not a private file; run chmod 600 on it"
        );
        let text = files::read_text(&path).with_context(|| format!("could not read {name}"))?;
        Ok(look_up(&text.unwrap_or_default(), wanted))
    }
}

fn look_up(passfile: &str, wanted: [&str; 4]) -> Option<String> {
    let lines = passfile.lines().filter(|line| !line.starts_with('#'));
    lines.map(fields).find_map(|fields| {
        let mut pairs = fields.iter().map(|field| field.trim()).zip(wanted);
        let matches = pairs.all(|(field, wanted)| field == "*" || field == wanted);
        fields.into_iter().nth(4).filter(|_| matches)
    })
}

fn fields(line: &str) -> Vec<String> {
    let (mut fields, mut field) = (Vec::new(), String::new());
    let mut characters = line.chars();
    while let Some(character) = characters.next() {
        match character {
            '\\' => field.push(characters.next().unwrap_or('\\')),
            ':' => fields.push(std::mem::take(&mut field)),
            other => field.push(other),
        }
    }
    fields.push(field);
    fields
}

fn service(name: &str, home: &Path) -> Result<Keywords> {
    let own = sys::env_os("PGSERVICEFILE").map_or(home.join(".pg_service.conf"), PathBuf::from);
    let system = sys::env_os("PGSYSCONFDIR").unwrap_or("/etc/postgresql-common".into());
    for path in [&own, &Path::new(&system).join("pg_service.conf")] {
        let read = || section(&files::read_text(path)?.unwrap_or_default(), name);
        if let Some(found) = read().with_context(|| format!("could not read {}", path.display()))? {
            return Ok(found);
        }
    }
    bail!("there is no service {name:?}; add it to {}", own.display())
}

fn section(file: &str, name: &str) -> Result<Option<Keywords>> {
    let heading = format!("[{name}]");
    let mut lines = (file.lines().map(str::trim).zip(1..))
        .filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    if !lines.any(|(line, _)| line == heading) {
        return Ok(None);
    }
    let mut keywords = Keywords::new();
    for (line, number) in lines.take_while(|(line, _)| !line.starts_with('[')) {
        let pair = line.split_once('=').context("it has no `=`");
        pair.and_then(|(key, value)| syntax::set(&mut keywords, key, value.trim().to_owned()))
            .with_context(|| format!("line {number}"))?;
    }
    Ok(Some(keywords))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_first_line_that_matches_has_the_password() {
        let file =
            "#*:*:*:*:comment\nshort:*\nh:1:d:other:no\n\\:\\:1:*:*:u:a\\:b\\\\:rest\n*:*:*:u: x ";
        let password = |host, user| super::look_up(file, [host, "1", "d", user]);
        assert_eq!(password("::1", "u").as_deref(), Some("a:b\\"));
        assert_eq!(password("h", "u").as_deref(), Some(" x "));
        assert_eq!(password("short", "v"), None);
    }
}
