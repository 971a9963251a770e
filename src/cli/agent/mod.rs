//! The commands that wire agents up, and that agents call.

mod hook;
mod setup;

#[derive(clap::Subcommand)]
pub enum Command {
    Setup(setup::Setup),
    Hook(hook::Hook),
}

impl Command {
    pub fn run(self) -> anyhow::Result<()> {
        match self {
            Self::Setup(command) => command.run(),
            Self::Hook(command) => command.run(),
        }
    }
}
