//! The hook on a remote host.

mod conversation;

use std::ffi::OsString;
use std::fmt::Write;

use anyhow::{Context, Result, ensure};

use crate::ssh::argv::CommandLine;
use crate::ssh::keys::Keys;
use crate::ssh::locate::Client;
use crate::ssh::resolve::Resolved;
use crate::store::{Install, ShellFamily, Store};
use crate::sys;
use crate::trip::address;
pub use conversation::Report;

const HOOK: &str = include_str!("../../../contrib/hermes-hook.sh");
const HOOK_FILES: [(&str, &str); 3] = [
    ("hook.sh", HOOK),
    (
        "hook.fish",
        include_str!("../../../contrib/hermes-hook.fish"),
    ),
    ("hook.csh", include_str!("../../../contrib/hermes-hook.csh")),
];

/// An account on a server.
pub struct Remote {
    client: Client,
    pub resolved: Resolved,
}

/// Splits `[SSH OPTIONS] HOST...` into one command line for each host.
pub fn command_lines(args: &[OsString]) -> Result<Vec<CommandLine>> {
    let (mut options, mut hosts) = (Vec::new(), Vec::new());
    let mut rest = args.to_vec();
    while !rest.is_empty() {
        let line = CommandLine::parse(&rest);
        ensure!(
            !line.has(b'-'),
            "ssh has no long options; see --help for this command's"
        );
        for flag in &line.flags {
            options.push(OsString::from(format!("-{}", char::from(flag.letter))));
            options.extend(flag.value.clone());
        }
        hosts.extend(line.destination.clone());
        rest = line.command_words().to_vec();
    }
    ensure!(!hosts.is_empty(), "name a host, as you would to ssh");
    let line = |host| CommandLine::parse(&[&options[..], &["--".into(), host]].concat());
    Ok(hosts.into_iter().map(line).collect())
}

impl Remote {
    pub fn resolve(line: &CommandLine) -> Result<Self> {
        let client = Client::locate()?;
        let resolved = Resolved::ask(client.command(), &line.args).with_context(|| {
            let said = client.command().arg("-G").args(&line.args).output();
            let said = said.map(|output| output.stderr).unwrap_or_default();
            let said = String::from_utf8_lossy(&said);
            format!(
                "ssh does not accept this: {}",
                said.lines().next().unwrap_or_default()
            )
        })?;
        Ok(Self { client, resolved })
    }

    pub fn address(&self) -> String {
        address::of(&self.resolved)
    }

    /// Installs or upgrades the hook, and remembers how context can reach it.
    pub fn install(&self, store: &Store) -> Result<(Install, Report)> {
        let mut script = String::from("write_hooks() {\n");
        for (name, content) in HOOK_FILES {
            writeln!(
                script,
                "replace \"$folder/{name}\" <<'END_OF_HOOK' || return"
            )?;
            writeln!(script, "{content}END_OF_HOOK")?;
        }
        let report = self.run(&format!("{script}}}\n{}", include_str!("install.sh")))?;
        let install = self.findings(&report);
        let machine = report.get("machine").map(|m| sys::short_hash(m.as_bytes()));
        store.save_install(
            &self.address(),
            self.resolved.user(),
            machine.as_deref(),
            &install,
        )?;
        Ok((install, report))
    }

    /// Takes back all that [`Remote::install`] did, and the journal.
    pub fn uninstall(&self, store: &Store) -> Result<Report> {
        let report = self.run(include_str!("uninstall.sh"))?;
        store.forget_install(&self.address(), self.resolved.user())?;
        Ok(report)
    }

    fn findings(&self, report: &Report) -> Install {
        Install {
            shell: match report.get("family") {
                Some("fish") => ShellFamily::Fish,
                Some("csh") => ShellFamily::Csh,
                _ => ShellFamily::Posix,
            },
            payload_passes: report.all("passes").any(|carrier| carrier != "plain"),
            hook_sees_commands: report.get("commands").is_some(),
            keys: Keys::on_offer(&self.resolved),
        }
    }

    fn run(&self, script: &str) -> Result<Report> {
        conversation::run(&self.client, &self.resolved.line.args, script)
    }
}
