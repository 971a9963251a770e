use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::install::for_each_host;
use super::output::say;

/// Take the hook and its journal off hosts, and restore their start-up files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor uninstall web1")]
pub struct Uninstall {
    /// ssh's options, and one or more hosts
    #[arg(required = true, allow_hyphen_values = true, value_name = "HOST")]
    args: Vec<OsString>,
}

impl Uninstall {
    pub fn run(self) -> Result<()> {
        let anchor = super::open()?;
        for_each_host(&self.args, "uninstall from", |remote| {
            let report = remote.uninstall(&anchor.store)?;
            let had_hook = report.get("found").or(report.get("changed")).is_some();
            let outcome = if had_hook {
                "the hook is gone"
            } else {
                "there was no hook"
            };
            say(&format!("{}: {outcome}.", remote.resolved.alias()))?;
            let stuck: Vec<_> = report.all("read-only").collect();
            ensure!(
                stuck.is_empty(),
                "{} is read-only; remove its line that ends in \"hermes-anchor install\"",
                stuck.join(" and ")
            );
            Ok(())
        })
    }
}
