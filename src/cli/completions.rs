mod names;

use std::ffi::OsString;

use anyhow::Result;
use clap::CommandFactory;
use clap_complete::Shell;

use super::{Cli, output};

/// Print a shell's completions for hermes-anchor and hermes-ssh
///
/// In bash, zsh and fish they include your hosts and sessions.
#[derive(clap::Args)]
#[command(after_help = "Example, in ~/.bashrc:\n  eval \"$(hermes-anchor completions bash)\"")]
pub struct Completions {
    #[arg(ignore_case = true)]
    shell: Shell,
    /// The scripts ask for names with the command line up to the cursor
    #[arg(last = true, hide = true)]
    words: Vec<OsString>,
}

impl Completions {
    pub fn run(self) -> Result<()> {
        if self.words.is_empty() {
            return output::say(&script(self.shell));
        }
        let words = self.words.iter().map(|word| word.to_string_lossy().into());
        for name in names::complete(self.shell, &words.collect::<Vec<String>>())? {
            output::say(&name)?;
        }
        Ok(())
    }
}

/// clap's script knows the commands and flags, and ours adds the names. clap's own dynamic
/// completion is unstable, and puts a name on bash's command line without quoting it.
fn script(shell: Shell) -> String {
    // For bash, clap spells a hyphen in the program's name in two ways, and so finds no subcommand.
    let name = match shell {
        Shell::Bash => "hermes_anchor",
        _ => "hermes-anchor",
    };
    let mut generated = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), name, &mut generated);
    let generated = String::from_utf8_lossy(&generated);
    match shell {
        Shell::Bash => {
            let ours = include_str!("../../contrib/completions/hermes-ssh.bash");
            format!("{generated}\n{ours}")
        }
        Shell::Zsh => {
            let ours = include_str!("../../contrib/completions/hermes-ssh.zsh");
            // Inside a function, clap's part only defines things, also when zsh autoloads the file.
            format!("#compdef hermes-anchor hermes-ssh\n() {{\n{generated}}}\n\n{ours}")
        }
        Shell::Fish => {
            let ours = include_str!("../../contrib/completions/hermes-ssh.fish");
            format!("{generated}\n{ours}")
        }
        _ => generated.into_owned(),
    }
}
