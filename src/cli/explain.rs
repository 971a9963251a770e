//! `hermes-anchor explain`.

use anyhow::Result;
use clap::Args;
use serde::Serialize;

use super::output;
use crate::command::{self, Kind, Work};
use crate::context::Masked;
use crate::sys;

/// The name of a host that only running the command would tell.
const UNKNOWN_HOST: &str = "?";

/// Say what a shell command would do on each host, without running it
#[derive(Args)]
#[command(after_help = "Example:\n  hermes-anchor explain \"ssh web1 'systemctl restart nginx'\"")]
pub struct Explain {
    /// Print one JSON object for each host
    #[arg(long)]
    json: bool,
    /// The whole command, quoted as one argument
    command: String,
}

#[derive(Serialize)]
struct HostLine {
    host: String,
    kind: Kind,
    effects: Vec<String>,
}

impl HostLine {
    fn new(host: &str, work: &Work) -> Self {
        let effects = work.effects.iter();
        Self {
            host: Masked::line(host, 255).to_string(),
            kind: work.kind,
            effects: effects
                .map(|effect| Masked::line(&effect.phrase, 255).to_string())
                .collect(),
        }
    }
}

impl Explain {
    pub fn run(self) -> Result<()> {
        let analysis = command::analyse(&self.command);
        let mut lines = Vec::new();
        if analysis.works_here() {
            lines.push(HostLine::new(&sys::short_host_name(), &analysis.here));
        }
        for found in analysis.by_host() {
            let host = found.host.as_deref().unwrap_or(UNKNOWN_HOST);
            lines.push(HostLine::new(host, &found.work));
        }
        if self.json {
            return output::json_lines(lines);
        }
        for line in lines {
            let mut text = format!("{}: {}", line.host, line.kind.name());
            if !line.effects.is_empty() {
                text = format!("{text}: {}", line.effects.join("; "));
            }
            output::say(&text)?;
        }
        Ok(())
    }
}
