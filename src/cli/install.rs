use std::ffi::OsString;

use anyhow::{Result, ensure};

use super::output::{self, say};
use crate::app::Anchor;
use crate::config::{self, Settings};
use crate::context::text;
use crate::setup::remote::{self, Remote};

/// Put the hook on hosts, or upgrade it there; no root is needed
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor install --reuse -p 2222 web1 web2")]
pub struct Install {
    /// Let ssh from these hosts carry the context onward
    #[arg(long)]
    forward: bool,
    /// Share one connection among commands for five minutes. They skip authentication
    #[arg(long)]
    reuse: bool,
    /// ssh's options, and one or more hosts
    #[arg(required = true, allow_hyphen_values = true, value_name = "HOST")]
    args: Vec<OsString>,
}

impl Install {
    pub fn run(mut self) -> Result<()> {
        self.forward |= take_flag(&mut self.args, "--forward");
        self.reuse |= take_flag(&mut self.args, "--reuse");
        let anchor = super::open()?;
        for_each_host(&self.args, "install on", |remote| {
            self.install(&anchor, remote)
        })
    }

    fn install(&self, anchor: &Anchor, remote: &Remote) -> Result<()> {
        let (found, report) = remote.install(anchor)?;
        let (alias, host_name) = (remote.resolved.alias(), remote.resolved.host_name());
        let paths = &anchor.settings.paths;
        config::turn_on(&paths.settings, &alias, host_name, self.forward, self.reuse)?;

        let shell = report.get("shell").unwrap_or_default();
        say(&format!(
            "{alias}: the hook is in ~/.hermes-ssh, for {shell}."
        ))?;
        for file in report.all("changed") {
            say(&format!("  The first line of {file} loads it."))?;
        }
        let takes_prefix = !found.prefix_breaks_commands || !found.prefix_breaks_logins;
        if takes_prefix && !found.payload_passes {
            say(
                "  This server accepts neither payload variable, so the session and task ride on \
                 the command,\n  where its other users can see them in the process list.",
            )?;
        }
        if let Some(limit) = remote::prefix_limit(&found) {
            say(&format!("  Note: {limit}."))?;
        }
        let rules = Settings::load(paths)?.rules;
        let rule = crate::context::policy::rule_for(&rules, &alias, host_name);
        if rule.forward {
            say("  ssh from there carries the context onward.")?;
        }
        say(match rule.reuse {
            Some(_) => "  Commands share a connection, and skip authentication while it lasts.",
            None => {
                "  With --reuse, commands share a connection: much faster, but they skip authentication."
            }
        })?;
        let read_only: Vec<_> = report.all("read-only").collect();
        ensure!(
            read_only.is_empty(),
            "{} is read-only; add this as its first line:\n{}\nThen run install again.",
            read_only.join(" and "),
            report.get("line").unwrap_or_default()
        );
        Ok(())
    }
}

/// Takes one of our flags from among ssh's arguments, where clap leaves it after a host.
pub fn take_flag(args: &mut Vec<OsString>, flag: &str) -> bool {
    args.extract_if(.., |arg| arg == flag).count() > 0
}

/// Does `work` on each host that `args` name. One that fails does not stop the rest.
pub fn for_each_host(
    args: &[OsString],
    verb: &str,
    work: impl Fn(&Remote) -> Result<()>,
) -> Result<()> {
    let lines = remote::command_lines(args)?;
    let mut failed = Vec::new();
    for (line, number) in lines.iter().zip(1..) {
        let host = text::name(&line.host().unwrap_or_default());
        if lines.len() > 1 {
            output::note(&format!("[{number}/{}] {host}", lines.len()));
        }
        if let Err(error) = Remote::resolve(line).and_then(|remote| work(&remote)) {
            if lines.len() == 1 {
                return Err(error.context(format!("could not {verb} {host}")));
            }
            output::note(&format!(
                "could not {verb} {host}: {}",
                super::describe(&error)
            ));
            failed.push(host);
        }
    }
    ensure!(
        failed.is_empty(),
        "{} of {} failed: {}",
        failed.len(),
        lines.len(),
        failed.join(", ")
    );
    Ok(())
}
