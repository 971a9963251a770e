//! Finds what on this machine keeps the variables from the server, so that the server is not blamed.

use std::ffi::OsString;

use crate::app::{self, Plan};
use crate::context::wire;
use crate::setup::Finding;
use crate::setup::remote::Report;
use crate::ssh::locate::Client;
use crate::ssh::resolve::Resolved;

/// `None` if the context reaches the server, or if only the server can be the cause.
pub fn check(resolved: &Resolved, report: &Report, plan: &Plan) -> Option<Finding> {
    let may_use_locale = plan.delivery.decision.locale_variable;
    if report
        .all("passes")
        .any(|name| name == "named" || (name == "locale" && may_use_locale))
    {
        return None;
    }
    let client = Client::locate().ok()?;
    let args = &resolved.line.args;
    let (cause, cure) = if let Some(names) = removed_from_send_env(&client, args, may_use_locale) {
        (
            format!("a `SendEnv -PATTERN` line in your ssh_config keeps ssh from sending {names}"),
            "narrow that pattern, or leave this host out of its block",
        )
    } else {
        let script = client.script()?;
        if sees_variables(&client, args) {
            return None;
        }
        (
            format!(
                "the script {} drops the variables before ssh starts",
                script.display()
            ),
            "run it with bash, let it keep the environment, or put the real ssh first on the PATH",
        )
    };
    if plan.delivery.carry(Some(b"")).is_some() {
        return Some(Finding::note(format!(
            "{cause}, so only the basic context is sent, with the command; for all of it, {cure}"
        )));
    }
    Some(Finding::problem(cause, cure))
}

/// Our variables that ssh does not send although the wrapper names them.
fn removed_from_send_env(client: &Client, args: &[OsString], with_locale: bool) -> Option<String> {
    let args = [&[app::send_option().into()], args].concat();
    let resolved = Resolved::ask(client.command(), &args)?;
    let mut names = wire::VARIABLES.to_vec();
    names.retain(|name| !resolved.sends(name) && (with_locale || *name != wire::LOCALE_PAYLOAD));
    if names.is_empty() {
        return None;
    }
    Some(names.join(", "))
}

/// `ssh -G` fails if a path names a variable that is not set.
fn sees_variables(client: &Client, args: &[OsString]) -> bool {
    let mut ssh = client.command();
    ssh.env(wire::PAYLOAD, "set");
    ssh.arg(format!("-oControlPath=/${{{}}}", wire::PAYLOAD));
    Resolved::ask(ssh, args).is_some()
}
