use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, output};

/// Print a shell's completions for hermes-anchor and hermes-ssh
#[derive(clap::Args)]
#[command(after_help = "Example, in ~/.bashrc:\n  eval \"$(hermes-anchor completions bash)\"")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(
            self.shell,
            &mut Cli::command(),
            "hermes-anchor",
            &mut script,
        );
        let like_ssh = match self.shell {
            Shell::Bash => include_str!("../../contrib/completions/hermes-ssh.bash"),
            Shell::Zsh => "compdef hermes-ssh=ssh",
            Shell::Fish => "complete -c hermes-ssh --wraps ssh",
            _ => "",
        };
        output::say(&format!("{}\n{like_ssh}", String::from_utf8_lossy(&script)))
    }
}
