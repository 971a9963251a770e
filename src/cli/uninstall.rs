use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::each_host::{Advice, HostList, OncePerAccount, take_flag};
use super::output::say;
use crate::setup::remote::{Remote, Report};

/// Take the hook and its journal off hosts, and restore their start-up files
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor uninstall web1")]
pub struct Uninstall {
    /// Remove the hook even if other hosts that share the home use it
    #[arg(long)]
    all_hosts: bool,
    /// ssh's options, and one or more hosts
    #[arg(required = true, allow_hyphen_values = true, value_name = "HOST")]
    ssh_args: Vec<OsString>,
}

/// How one host turned out.
struct Removed {
    alias: String,
    report: Report,
}

impl Uninstall {
    pub fn run(mut self) -> Result<()> {
        self.all_hosts |= take_flag(&mut self.ssh_args, "--all-hosts");
        // A broken store is reported once, before any connection.
        let _anchor = super::open()?;
        let mut hosts = HostList::new(&self.ssh_args, "uninstall from")?;
        let (accounts, mut done) = (OncePerAccount::new(), Vec::new());
        hosts.for_each(
            |remote| self.uninstall(remote, &accounts),
            |removed| {
                let shown = removed.show();
                done.push(removed);
                shown
            },
        );
        hosts.finish(&advise(&done))
    }

    fn uninstall(&self, remote: &Remote, accounts: &OncePerAccount<Report>) -> Result<Removed> {
        let anchor = super::open()?;
        let report = accounts.run(remote, || remote.uninstall(&anchor, self.all_hosts))?;
        let alias = remote.resolved.alias();
        Ok(Removed { alias, report })
    }
}

impl Removed {
    fn show(&self) -> Result<()> {
        let Self { alias, report } = self;
        if report.get("found").or(report.get("changed")).is_some() {
            say(&format!("{alias}: the hook is gone."))?;
        } else {
            say(&format!("{alias}: there was no hook."))?;
        }
        let read_only: Vec<_> = report.all("read-only").collect();
        ensure!(
            read_only.is_empty(),
            "{} is read-only; remove its line that ends in \"hermes-anchor install\"",
            read_only.join(" and ")
        );
        Ok(())
    }
}

/// Says where files stay. A host that shares the home may have been done in this run too.
fn advise(done: &[Removed]) -> Advice {
    let gone: Vec<_> = done
        .iter()
        .filter_map(|one| one.report.get("host"))
        .collect();
    let mut advice = Advice::default();
    for Removed { alias, report } in done {
        let mut others: Vec<_> = report.all("shared-with").collect();
        others.retain(|other| !gone.contains(other));
        others.sort_unstable();
        if !others.is_empty() {
            let text = format!(
                "Its files stay, as this home is shared with {}; --all-hosts removes them.",
                others.join(", ")
            );
            advice.add(alias, &text);
        }
    }
    advice
}
