//! Finds the client that makes the connection, and never finds hermes-ssh itself.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail};
use nix::unistd::{AccessFlags, access};

use crate::sys;

/// Started under this name, either of our programs is the built-in client.
pub const BUILTIN_NAME: &str = "hermes-ssh-builtin";

/// Programs called `ssh` that may lead back here: copies of ours, and scripts.
const PASSED_VARIABLE: &str = "HERMES_SSH_PASSED";

/// A program that speaks ssh's command line, `-G` included.
#[derive(Clone, Debug)]
pub enum Client {
    OpenSsh(PathBuf),
    /// Our own executable, run as [`BUILTIN_NAME`].
    Builtin(PathBuf),
}

impl Client {
    /// OpenSSH from the PATH if there is one, unless `HERMES_SSH_ENGINE` chooses.
    pub fn locate() -> Result<Self> {
        let engine = sys::env("HERMES_SSH_ENGINE").unwrap_or_default();
        match engine.trim().to_ascii_lowercase().as_str() {
            "" | "auto" => {
                find_openssh().map_or_else(Self::builtin, |path| Ok(Self::OpenSsh(path)))
            }
            "builtin" => Self::builtin(),
            "openssh" => find_openssh()
                .map(Self::OpenSsh)
                .context("no ssh on the PATH; install OpenSSH or unset HERMES_SSH_ENGINE"),
            _ => bail!("HERMES_SSH_ENGINE is {engine:?}; use openssh or builtin"),
        }
    }

    pub fn builtin() -> Result<Self> {
        let program = std::env::current_exe().context("could not find this program's file")?;
        Ok(Self::Builtin(program))
    }

    /// A command that runs this client, with no arguments yet.
    pub fn command(&self) -> Command {
        match self {
            Self::Builtin(program) => {
                let mut command = Command::new(program);
                command.arg0(BUILTIN_NAME);
                command
            }
            Self::OpenSsh(program) => {
                let mut command = Command::new(program);
                if let Some(passed) = passed_after(program) {
                    command.env(PASSED_VARIABLE, passed);
                }
                command
            }
        }
    }
}

fn find_openssh() -> Option<PathBuf> {
    let path = sys::env_os("PATH").unwrap_or_else(|| "/usr/bin:/bin".into());
    let identity = |path: &Path| fs::metadata(path).ok().map(|file| (file.dev(), file.ino()));
    let ours: Vec<_> = passed_so_far().iter().map(|path| identity(path)).collect();
    let is_ours = |candidate: &Path| {
        ours.contains(&identity(candidate))
            || fs::canonicalize(candidate).is_ok_and(|real| real.ends_with("hermes-ssh"))
            || script_text(candidate).is_some_and(|text| text.contains("hermes-ssh"))
    };
    std::env::split_paths(&path)
        .map(|folder| Path::new(".").join(folder).join("ssh"))
        .filter(|candidate| candidate.is_file() && access(candidate, AccessFlags::X_OK).is_ok())
        .find(|candidate| !is_ours(candidate))
}

fn passed_so_far() -> Vec<PathBuf> {
    let inherited = sys::env_os(PASSED_VARIABLE).unwrap_or_default();
    (std::env::split_paths(&inherited))
        .filter(|path| !path.as_os_str().is_empty())
        .chain(std::env::current_exe())
        .collect()
}

fn passed_after(program: &Path) -> Option<OsString> {
    let script = script_text(program).map(|_| program.to_owned());
    std::env::join_paths(passed_so_far().into_iter().chain(script)).ok()
}

/// The start of a program, if it is a script.
fn script_text(program: &Path) -> Option<String> {
    let mut start = [0; 4096];
    let length = File::open(program).ok()?.read(&mut start).ok()?;
    let text = start[..length].strip_prefix(b"#!")?;
    Some(String::from_utf8_lossy(text).into_owned())
}
