//! `ProxyCommand hermes-ssh`. See docs/proxy.md.
//!
//! A ProxyCommand sees only ciphertext. To add context, [`relay`] ends the
//! caller's connection here and has a second OpenSSH make the real one.
//! Otherwise [`copy`] passes the bytes through, and the connection stays end to end.

mod aliases;
mod caller;
mod copy;
mod ending;
mod obstacle;
mod relay;
mod route;
mod transport;
mod trust;

use std::ffi::OsString;
use std::io::Write;
use std::os::fd::AsFd;
use std::process::ExitCode;

use anyhow::{Context, Result};
use nix::sys::signal::Signal;
use wildmatch::WildMatch;

use crate::app::{self, Caller, LocalState, Plan, Request};
use crate::context::wire;
use crate::ssh::locate::Client;
use crate::ssh::resolve::Resolved;
use crate::sys::{self, linux, signals};
use caller::{Call, Endpoint, Parent};
use relay::Relay;
use route::Route;

/// The size of the pipes to the caller, and of one read from either side.
const BATCH: usize = 256 * 1024;
const NO_HOST: &str = "could not tell which host this connection is for; \
    in ssh_config, add `%h %p`: ProxyCommand hermes-ssh --proxy %h %p";

/// Acts as a ProxyCommand, if that is how this process was started.
pub fn run_if_asked(args: &[OsString]) -> Option<ExitCode> {
    let served = Call::recognise(args).transpose()?.and_then(serve);
    Some(served.unwrap_or_else(|error| {
        let reason = format!("hermes-ssh: {error:#}");
        let _ = writeln!(std::io::stderr(), "{reason}");
        copy::refuse(&reason);
        ExitCode::from(255)
    }))
}

fn serve(call: Call) -> Result<ExitCode> {
    signals::reset(Signal::SIGCHLD);
    signals::survive_file_size_limit();
    linux::widen_pipe(std::io::stdin().as_fd(), BATCH as i32);
    linux::widen_pipe(std::io::stdout().as_fd(), BATCH as i32);
    let understood = call.parent.and_then(|parent| {
        let caller = Caller::new(sys::env, parent.streams());
        let gather = || (!caller.wants_plain_ssh).then(|| LocalState::load(caller));
        let (resolved, state) =
            Resolved::ask_during(parent.client.command(), &parent.args, gather)?;
        let plan = state.map(|state| app::before(state, Request::Connection(&resolved)));
        Some((parent, resolved, plan))
    });
    match understood {
        Some((parent, resolved, plan)) => serve_openssh(&parent, &resolved, plan, call.endpoint),
        None => serve_another_program(call.endpoint.context(NO_HOST)?),
    }
}

fn serve_openssh(
    parent: &Parent,
    resolved: &Resolved,
    mut plan: Option<Plan>,
    named: Option<Endpoint>,
) -> Result<ExitCode> {
    let has_context = plan
        .as_ref()
        .is_some_and(|plan| !plan.delivery.variables.is_empty());
    if let Some(planned) = plan.take_if(|_| has_context || would_send_stale_context(resolved)) {
        match Relay::prepare(parent, resolved, named.as_ref()) {
            Ok(relay) => return relay.run(planned),
            Err(obstacle) if has_context => obstacle::say_once(&obstacle, parent, resolved),
            Err(_) => {}
        }
        plan = Some(planned);
    }
    // ssh leaves CanonicalizeHostname to its ProxyCommand.
    let endpoint = match named.filter(|_| !resolved.is_on("canonicalizehostname")) {
        Some(endpoint) => endpoint,
        None => Endpoint::of(resolved)?,
    };
    let route = Route::of(&parent.client, resolved, &endpoint);
    copy::run(route, &endpoint, Some(resolved), plan)
}

fn serve_another_program(endpoint: Endpoint) -> Result<ExitCode> {
    let client = Client::locate()?;
    let resolved = aliases::settings_for(&client, &endpoint)?;
    let route = (resolved.as_ref()).map_or(Route::Direct, |r| Route::of(&client, r, &endpoint));
    copy::run(route, &endpoint, None, None)
}

/// Whether the caller inherited an earlier hop's variables, and its `SendEnv`
/// names them. Only the relay can hold them back.
fn would_send_stale_context(resolved: &Resolved) -> bool {
    let is_sent = |name| (resolved.all("sendenv")).any(|sent| WildMatch::new(sent).matches(name));
    let mut inherited = (wire::VARIABLES.into_iter()).filter(|name| sys::env_os(name).is_some());
    resolved.opens_session() && inherited.any(is_sent)
}
