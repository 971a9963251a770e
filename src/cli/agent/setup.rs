use std::io::{self, IsTerminal, Write};

use anyhow::{Result, bail, ensure};

use crate::agent::Agent;
use crate::cli::output;
use crate::config::Paths;
use crate::setup::local::{Part, Plan};

/// Wire up this machine: the ssh alias, and the agents that it has
///
/// Shows the changes and asks first. It can be run again, as after an upgrade.
#[derive(clap::Args)]
#[command(after_help = "Example:
  hermes-anchor setup
  hermes-anchor setup --agent hermes --yes
  hermes-anchor setup --undo")]
pub struct Setup {
    /// Also put the ProxyCommand in ~/.ssh/config, for programs that run ssh themselves
    #[arg(long)]
    proxy: bool,
    /// Only this agent, and no alias: hermes, claude-code or codex. May be repeated
    #[arg(long = "agent", value_name = "NAME", value_parser = Agent::parse, value_delimiter = ',')]
    agents: Vec<Agent>,
    /// Do not ask
    #[arg(long, short)]
    yes: bool,
    /// Show the changes, and make none
    #[arg(long)]
    dry_run: bool,
    /// Take back everything, or only what --agent and --proxy name
    #[arg(long)]
    undo: bool,
}

impl Setup {
    pub fn run(self) -> Result<()> {
        let paths = Paths::find()?;
        let parts = self.parts(&paths);
        let mut plan = match self.undo {
            true => Plan::to_undo(&parts, &paths)?,
            false => Plan::to_set_up(&parts, &paths)?,
        };
        let changes = plan.describe();
        for (heading, lines) in &changes {
            output::say(heading)?;
            lines
                .iter()
                .try_for_each(|line| output::say(&format!("  {line}")))?;
        }
        let ending = if self.dry_run {
            "Nothing was changed: this was a dry run."
        } else if changes.is_empty() || self.yes || confirm()? {
            plan.carry_out();
            plan.notes.iter().try_for_each(|note| output::say(note))?;
            match (changes.is_empty(), self.undo) {
                (true, true) => "There is nothing to undo.",
                (true, false) => "There is nothing to change.",
                (false, true) => "Undone.",
                (false, false) => "Done. `hermes-anchor doctor` checks it all.",
            }
        } else {
            "Nothing was changed."
        };
        if let Some((last, others)) = plan.problems.split_last() {
            others.iter().for_each(|problem| output::note(problem));
            bail!("{last}");
        }
        output::say(ending)
    }

    fn parts(&self, paths: &Paths) -> Vec<Part> {
        let by_default = match (self.agents.is_empty(), self.undo) {
            (true, false) => Part::found(paths),
            (true, true) if !self.proxy => Part::all(),
            _ => Vec::new(),
        };
        let is_named = |part: &Part| match part {
            Part::Alias => false,
            Part::Proxy => self.proxy,
            Part::Agent(agent) => self.agents.contains(agent),
        };
        let parts = Part::all().into_iter();
        parts
            .filter(|part| is_named(part) || by_default.contains(part))
            .collect()
    }
}

fn confirm() -> Result<bool> {
    ensure!(
        io::stdin().is_terminal(),
        "changed nothing, as there is no terminal to ask at; add --yes to go ahead"
    );
    write!(io::stderr(), "Make these changes? [y/N] ")?;
    let mut answer = String::new();
    io::stdin().read_line(&mut answer)?;
    Ok(["y", "yes"].contains(&answer.trim().to_lowercase().as_str()))
}
