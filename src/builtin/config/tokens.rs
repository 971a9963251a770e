//! Fills in `%h`, `${VARIABLE}` and `~`.

use std::path::PathBuf;

use anyhow::{Context, Result, bail};
use nix::unistd::{User, gethostname, getuid};
use ring::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};

use super::Config;
use crate::sys;

/// The local user.
#[derive(Debug)]
pub struct Account {
    pub name: String,
    pub home: PathBuf,
}

impl Account {
    /// From the password file, as in OpenSSH. A container's user may be missing from it.
    pub fn find() -> Self {
        match User::from_uid(getuid()) {
            Ok(Some(user)) => Self {
                name: user.name,
                home: user.dir,
            },
            _ => Self {
                name: sys::env("USER").unwrap_or_else(|| getuid().to_string()),
                home: sys::env_os("HOME").unwrap_or_else(|| "/".into()).into(),
            },
        }
    }
}

impl Config {
    /// Fills in the tokens of a command. Its variables are left to the shell.
    pub fn expand(&self, text: &str) -> Result<String> {
        self.fill_in(text, false)
    }

    pub fn expand_path(&self, text: &str) -> Result<String> {
        let Some(rest) = text.strip_prefix('~') else {
            return self.fill_in(text, true);
        };
        let (user, rest) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let home = if user.is_empty() {
            self.account.home.clone()
        } else {
            let found = User::from_name(user).ok().flatten();
            found
                .with_context(|| format!("hermes-ssh: could not expand {text}: no such user"))?
                .dir
        };
        let rest = self.fill_in(rest.strip_prefix('/').unwrap_or(rest), true)?;
        let home = home.to_string_lossy();
        Ok(format!("{}/{rest}", home.trim_end_matches('/')))
    }

    pub(super) fn fill_in(&self, text: &str, variables: bool) -> Result<String> {
        self.replace_tokens(text, variables)
            .with_context(|| format!("hermes-ssh: could not expand {text:?}"))
    }

    fn replace_tokens(&self, text: &str, variables: bool) -> Result<String> {
        let mut filled = String::new();
        let mut chars = text.chars();
        while let Some(c) = chars.next() {
            if c == '%' {
                filled += &self.token(chars.next().unwrap_or(' '))?;
            } else if variables
                && c == '$'
                && let Some(rest) = chars.as_str().strip_prefix('{')
            {
                let (name, rest) = rest.split_once('}').context("} is missing")?;
                filled += &std::env::var(name)
                    .ok()
                    .with_context(|| format!("{name} is not set"))?;
                chars = rest.chars();
            } else {
                filled.push(c);
            }
        }
        Ok(filled)
    }

    fn token(&self, letter: char) -> Result<String> {
        Ok(match letter {
            '%' => "%".into(),
            'C' => {
                let hash = digest(
                    &SHA1_FOR_LEGACY_USE_ONLY,
                    self.expand("%l%h%p%r%j")?.as_bytes(),
                );
                data_encoding::HEXLOWER.encode(hash.as_ref())
            }
            'd' => self.account.home.display().to_string(),
            'h' => self.host_name(),
            'i' => getuid().to_string(),
            'j' => self.jump().map(|(_, last)| last.host).unwrap_or_default(),
            'k' => self.get("HostKeyAlias").unwrap_or(&self.alias).into(),
            'L' => sys::short_host_name(),
            'l' => gethostname()?.to_string_lossy().into(),
            'n' => self.alias.clone(),
            'p' => self.port().to_string(),
            'r' => self.user().into(),
            'u' => self.account.name.clone(),
            _ => bail!("%{letter} is no token; write %% for a percent sign"),
        })
    }
}
