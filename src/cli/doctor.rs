use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::output::say;
use crate::config::Paths;
use crate::context::text;
use crate::setup::remote::{self, Remote};
use crate::setup::{Finding, doctor, local};

/// Check this machine, and a host end to end; exits 1 on a problem
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor doctor -p 2222 web1")]
pub struct Doctor {
    /// ssh's options, and the hosts to probe over a fresh connection
    #[arg(allow_hyphen_values = true, value_name = "HOST")]
    args: Vec<OsString>,
}

impl Doctor {
    pub fn run(self) -> Result<()> {
        let mut hosts = Vec::new();
        if !self.args.is_empty() {
            hosts = remote::command_lines(&self.args)?;
        }
        let (findings, anchor) = doctor::check_machine(&Paths::find()?, &super::caller());
        let mut problems = print(&findings)?;
        if let Some(anchor) = &anchor {
            problems += print(&local::check(&anchor.settings))?;
            for line in &hosts {
                let host = text::name(&line.host().unwrap_or_default());
                say(&format!("\n{host}:"))?;
                problems += print(&doctor::check_host(anchor, &Remote::resolve(line)?)?)?;
            }
        }
        ensure!(
            problems == 0,
            "found {problems} problem{}",
            if problems == 1 { "" } else { "s" }
        );
        Ok(())
    }
}

/// Returns the number of problems.
fn print(findings: &[Finding]) -> Result<usize> {
    for finding in findings {
        let (mark, told) = match finding {
            Finding::Ok(text) => ("ok", text.clone()),
            Finding::Note(text) => ("note", text.clone()),
            Finding::Problem(problem) => (
                "PROBLEM",
                format!("{}\nCure: {}", problem.cause, problem.cure),
            ),
        };
        for (index, line) in told.lines().enumerate() {
            let mark = if index == 0 { mark } else { "" };
            say(&format!("{mark:8}{}", text::line(line, usize::MAX)))?;
        }
    }
    Ok(findings
        .iter()
        .filter(|f| matches!(f, Finding::Problem(_)))
        .count())
}
