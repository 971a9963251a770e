use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::install::{for_each_host, take_flag};
use super::output::say;
use crate::app::Anchor;
use crate::setup::remote::Remote;

/// Take the hook and its journal off hosts, and restore their start-up files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor uninstall web1")]
pub struct Uninstall {
    /// Remove the hook even if other hosts that share the home use it
    #[arg(long)]
    all_hosts: bool,
    /// ssh's options, and one or more hosts
    #[arg(required = true, allow_hyphen_values = true, value_name = "HOST")]
    args: Vec<OsString>,
}

impl Uninstall {
    pub fn run(mut self) -> Result<()> {
        self.all_hosts |= take_flag(&mut self.args, "--all-hosts");
        let anchor = super::open()?;
        for_each_host(&self.args, "uninstall from", |remote| {
            self.uninstall(&anchor, remote)
        })
    }

    fn uninstall(&self, anchor: &Anchor, remote: &Remote) -> Result<()> {
        let report = remote.uninstall(anchor, self.all_hosts)?;
        let others: Vec<_> = report.all("shared-with").collect();
        let outcome = if !others.is_empty() {
            format!(
                "the hook is off there. Its files stay, as this home is shared with {}; \
                 --all-hosts removes them",
                others.join(", ")
            )
        } else if report.get("found").or(report.get("changed")).is_some() {
            "the hook is gone".to_owned()
        } else {
            "there was no hook".to_owned()
        };
        say(&format!("{}: {outcome}.", remote.resolved.alias()))?;
        let read_only: Vec<_> = report.all("read-only").collect();
        ensure!(
            read_only.is_empty(),
            "{} is read-only; remove its line that ends in \"hermes-anchor install\"",
            read_only.join(" and ")
        );
        Ok(())
    }
}
