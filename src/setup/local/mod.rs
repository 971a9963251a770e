//! Wires up this machine, and takes that back.
//!
//! Each [`Part`] names the [`Step`]s that it needs. Comparing them with the disk
//! gives the changes to show and make, and also `doctor`'s findings.

mod agents;
mod change;
mod check;
mod diff;
mod edit;
mod journal;
mod plan;
mod shell;

use std::path::PathBuf;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::agent::Agent;
use crate::config::Paths;
use crate::sys;
pub use check::check;
use edit::Edit;
pub use plan::Plan;

/// What can be set up, and undone, on its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Part {
    Alias,
    Proxy,
    Agent(Agent),
}

impl Part {
    pub fn all() -> Vec<Self> {
        let agents = Agent::ALL.map(Self::Agent);
        [Self::Alias, Self::Proxy]
            .into_iter()
            .chain(agents)
            .collect()
    }

    /// The alias, and the agents that are on this machine.
    pub fn found(paths: &Paths) -> Vec<Self> {
        let agents = Agent::ALL
            .into_iter()
            .filter(|agent| agents::is_found(*agent, paths));
        [Self::Alias]
            .into_iter()
            .chain(agents.map(Self::Agent))
            .collect()
    }

    /// As the journal has it.
    fn name(self) -> &'static str {
        match self {
            Self::Alias => "alias",
            Self::Proxy => "proxy",
            Self::Agent(agent) => agent.name(),
        }
    }

    fn steps(self, machine: &Machine) -> Vec<Step> {
        match self {
            Self::Alias => shell::alias(machine).into_iter().collect(),
            Self::Proxy => vec![shell::proxy(machine)],
            Self::Agent(agent) => agents::steps(agent, machine),
        }
    }
}

/// One thing that must be so at one path.
#[derive(Clone, Debug)]
struct Step {
    path: PathBuf,
    want: Want,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Want {
    Edited(Edit),
    LinkTo(PathBuf),
    /// What is there now is another's, and makes way.
    MovedTo(PathBuf),
}

impl Step {
    fn edit(path: PathBuf, edit: Edit) -> Self {
        let want = Want::Edited(edit);
        Self { path, want }
    }
}

struct Machine {
    paths: Paths,
    /// The absolute paths of hermes-ssh and hermes-anchor.
    wrapper: String,
    anchor: String,
}

impl Machine {
    fn find(paths: &Paths) -> Result<Self> {
        let own = std::env::current_exe().context("could not find this program's file")?;
        let search_path = sys::env_os("PATH").unwrap_or_default();
        let program = |name: &str| {
            let beside = own.with_file_name(name);
            let real = beside.canonicalize().ok();
            // A package manager's link outlasts the version that it leads to.
            let candidates = std::env::split_paths(&search_path).map(|folder| folder.join(name));
            let mut stable =
                candidates.filter(|path| path.is_absolute() && !agents::is_our_link(path, paths));
            let on_path = stable
                .find(|path| path.exists() && (real.is_none() || path.canonicalize().ok() == real));
            let path = on_path.or(real.map(|_| beside)).with_context(|| {
                format!(
                    "could not find {name} beside {} or on the PATH; install both programs",
                    own.display()
                )
            })?;
            let text = path
                .to_str()
                .filter(|text| !text.contains(|c: char| c.is_control() || "\\!".contains(c)));
            text.map(str::to_owned).with_context(|| {
                format!("could not use the path {path:?}; move the programs to a plainer one")
            })
        };
        ensure!(
            paths.home.is_absolute(),
            "could not use {} as the home folder; set HOME to an absolute path",
            paths.home.display()
        );
        Ok(Self {
            paths: paths.clone(),
            wrapper: program("hermes-ssh")?,
            anchor: program("hermes-anchor")?,
        })
    }
}

/// One word for sh, fish and tcsh, which agree only on single quotes.
fn quote(word: &str) -> String {
    match word
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || "/._-".contains(c))
    {
        true => word.to_owned(),
        false => format!("'{}'", word.replace('\'', r"'\''")),
    }
}
