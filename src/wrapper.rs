//! `hermes-ssh`: choose the mode, and run ssh.

use std::ffi::OsString;
use std::io::Write;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};

use nix::sys::signal::Signal;

use crate::app::{self, Caller, LocalState, Outcome, Plan, Request};
use crate::command::ssh_args::CommandLine;
use crate::context::wire;
use crate::ssh::locate::Client;
use crate::ssh::resolve::{CLAIMED_VARIABLE, Resolved};
use crate::ssh::{address, masters, supervise};
use crate::sys::streams::Streams;
use crate::sys::{self, process, signals};

pub const HELP: &str = include_str!("wrapper-help.txt");

/// Flags with which ssh answers a question and opens no connection.
const QUERIES: &[u8] = b"GOQV";

pub fn main(args: &[OsString]) -> ExitCode {
    if let Some(code) = crate::proxy::run_if_asked(args) {
        return code;
    }
    let answer = match args.first().and_then(|first| first.to_str()) {
        Some("--help") => HELP,
        Some("--version") => concat!("hermes-ssh ", env!("CARGO_PKG_VERSION"), "\n"),
        _ => {
            return match Client::locate() {
                Ok(client) => wrap(&client, args),
                Err(error) => fail(&error),
            };
        }
    };
    let _ = std::io::stdout().write_all(answer.as_bytes());
    ExitCode::SUCCESS
}

fn wrap(client: &Client, args: &[OsString]) -> ExitCode {
    let line = CommandLine::parse(args);
    let mut ssh = client.command();
    let streams = Streams::of_this_process();
    let caller = Caller::new(sys::env, streams);
    if caller.wants_plain_ssh || line.destination.is_none() || QUERIES.iter().any(|q| line.has(*q))
    {
        return become_ssh(ssh.args(args));
    }
    signals::reset(Signal::SIGCHLD);
    signals::survive_file_size_limit();
    // Inherited values are an earlier hop's, and the user's SendEnv might pass them on.
    for name in wire::VARIABLES {
        ssh.env_remove(name);
    }
    ssh.env(CLAIMED_VARIABLE, "1");
    let Some((resolved, state)) =
        Resolved::ask_during(client.command(), args, || LocalState::load(caller))
    else {
        return become_ssh(ssh.args(args));
    };

    let mut plan = app::before(state, Request::Connection(&resolved));
    // A master passes on only what its own SendEnv names, also for later commands.
    if !plan.delivery.variables.is_empty() || resolved.is_on("controlmaster") {
        ssh.arg(app::send_option());
    }
    ssh.envs(plan.delivery.variables.iter().cloned());
    ssh.args(proxy_without_context(&resolved).filter(|_| !plan.delivery.variables.is_empty()));
    let pty = resolved.wants_pty(streams.stdin_is_terminal);
    let reuse = plan
        .delivery
        .decision
        .rule
        .reuse
        .filter(|_| plan.is_recorded() && !pty);
    let slot = reuse.and_then(|seconds| masters::take_slot(client, &resolved, seconds));
    ssh.args(slot.iter().flat_map(|slot| &slot.options));
    add_user_arguments(&mut ssh, &resolved, &plan, pty);
    if !plan.is_recorded() {
        drop(plan);
        return become_ssh(&mut ssh);
    }

    let ended = supervise::Child::spawn(ssh).and_then(|child| {
        plan.begin();
        child.wait()
    });
    let ending = match ended {
        Ok(ending) => ending,
        Err(error) => return fail(&anyhow::Error::new(error).context("could not run ssh")),
    };
    app::after(
        plan,
        match ending.status.code() {
            Some(0) if resolved.detaches() => Outcome::Detached,
            Some(code) if !ending.interrupted => Outcome::Exited(code),
            _ => Outcome::Interrupted,
        },
    );
    process::exit_like(ending.status)
}

/// A ProxyCommand inherits ssh's variables, and `ssh bastion nc %h %p` would send them there.
fn proxy_without_context(resolved: &Resolved) -> Option<String> {
    let command = resolved.get("proxycommand");
    let command = command.filter(|command| *command != "-" && !address::is_ours(command))?;
    let names = wire::VARIABLES.join(" -u ");
    Some(format!("-oProxyCommand=/usr/bin/env -u {names} {command}"))
}

fn add_user_arguments(ssh: &mut Command, resolved: &Resolved, plan: &Plan, pty: bool) {
    let line = &resolved.line;
    let command = line.command();
    let Some(carried) = plan
        .delivery
        .carry(command.as_ref().map(|command| command.as_bytes()))
    else {
        ssh.args(&line.args);
        return;
    };
    // A login that has become a command would lose its terminal.
    ssh.args((pty && resolved.get("requesttty") == Some("auto")).then_some("-t"));
    ssh.args(line.before_command())
        .arg(OsString::from_vec(carried));
}

fn become_ssh(ssh: &mut Command) -> ExitCode {
    fail(&anyhow::Error::new(ssh.exec()).context("could not run ssh"))
}

fn fail(error: &anyhow::Error) -> ExitCode {
    let _ = writeln!(std::io::stderr(), "hermes-ssh: {error:#}");
    ExitCode::from(255)
}
