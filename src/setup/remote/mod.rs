//! The hook on a remote host.

mod conversation;
#[cfg(test)]
mod hook_tests;

use std::ffi::OsString;
use std::fmt::Write;
use std::os::unix::ffi::OsStringExt;

use anyhow::{Context, Result, ensure};

use crate::app::{self, Caller, LocalState, Request};
use crate::command::ssh_args::CommandLine;
use crate::context::{system, wire};
use crate::ssh::address;
use crate::ssh::keys::Keys;
use crate::ssh::locate::Client;
use crate::ssh::resolve::CLAIMED_VARIABLE;
use crate::ssh::resolve::Resolved;
use crate::store::{Install, ShellFamily, Store};
use crate::sys;
pub use conversation::Report;

/// The number on the hook's second line. It rises whenever the hook changes.
pub const HOOK_VERSION: u32 = 1;
const HOOK: &str = include_str!("../../../contrib/hermes-hook.sh");
const HOOK_FILES: [(&str, &str); 3] = [
    ("hook.sh", HOOK),
    (
        "hook.fish",
        include_str!("../../../contrib/hermes-hook.fish"),
    ),
    ("hook.csh", include_str!("../../../contrib/hermes-hook.csh")),
];

/// Which connection a probe takes.
#[derive(Clone, Copy, PartialEq)]
pub enum Route {
    Fresh,
    UsersMaster,
}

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
        let mut script = format!("{}write_hooks() {{\n", system::SCRIPT);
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
        let system = report.get("system").and_then(system::describe);
        store.set_system(&self.address(), system.as_deref())?;
        Ok((install, report))
    }

    /// Takes back all that [`Remote::install`] did, and the journal.
    pub fn uninstall(&self, store: &Store) -> Result<Report> {
        let report = self.run(include_str!("uninstall.sh"))?;
        store.forget_install(&self.address(), self.resolved.user())?;
        Ok(report)
    }

    /// Looks at the hook and the server, and changes nothing.
    pub fn inspect(&self) -> Result<Report> {
        let hook = format!("current_hook() {{\ncat <<'END_OF_HOOK'\n{HOOK}END_OF_HOOK\n}}");
        self.run(&format!("{hook}\n{}", include_str!("inspect.sh")))
    }

    /// Whether a command, sent as the wrapper would send it, finds the hook's variables set.
    pub fn reaches_hook(&self, caller: &Caller, route: Route) -> Result<bool> {
        let plan = app::before(
            LocalState::load(caller.clone()),
            Request::Probe(&self.resolved),
        );
        let command = plan.delivery.carry(Some(b"env")).unwrap_or(b"env".into());
        let mut ssh = self.client.command();
        ssh.args((route == Route::Fresh).then_some("-oControlPath=none"));
        ssh.args(conversation::COMMAND_ONLY).arg(app::send_option());
        ssh.args(&self.resolved.line.args)
            .arg(OsString::from_vec(command));
        ssh.envs(plan.delivery.variables).env(CLAIMED_VARIABLE, "1");
        let output = ssh.output().context("could not run ssh")?;
        let expected = format!("HERMES_ANCHOR_SESSION={}", wire::PROBE_SESSION);
        Ok(String::from_utf8_lossy(&output.stdout)
            .lines()
            .any(|line| line == expected))
    }

    /// Whether a ControlMaster of the user's is running for this host.
    pub fn has_master(&self) -> bool {
        let mut check = self.client.command();
        check.args(["-O", "check"]).args(&self.resolved.line.args);
        self.resolved.get("controlpath").is_some()
            && check.output().is_ok_and(|o| o.status.success())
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
