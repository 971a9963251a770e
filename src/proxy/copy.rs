//! Passes a connection through unread, so that it stays end to end.

use std::fs::{self, File};
use std::io::{self, IoSlice, Read, Write};
use std::net::{Shutdown, TcpStream};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, Result};
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::signal::{Signal, kill};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use nix::unistd::Pid;
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::caller::{self, Endpoint};
use super::ending::{self, Ending};
use super::route::Route;
use super::{BATCH, transport};
use crate::app::{self, Outcome, Plan};
use crate::ssh::resolve::Resolved;
use crate::ssh::tcp::Dialer;

/// How long the caller's last bytes may take, in milliseconds.
const PARTING_TIMEOUT: u16 = 1000;
const CANNOT_START: &str = "could not run the host's own ProxyCommand or ProxyJump";
/// The exit status is encrypted like all else.
const UNKNOWN: Outcome = Outcome::Detached;
const FAILED: Outcome = Outcome::Exited(255);

/// `caller` is the configuration of the ssh that started us, if one did.
pub fn run(
    route: Route,
    endpoint: &Endpoint,
    caller: Option<&Resolved>,
    plan: Option<Plan>,
) -> Result<ExitCode> {
    let mut plan = plan.filter(Plan::is_recorded);
    plan.iter_mut().for_each(Plan::begin);
    let mut passage = Passage { caller, plan };
    let outcome = match route {
        Route::Direct => ending::block_on(passage.direct(endpoint)),
        Route::Through(command) => ending::block_on(passage.through(*command)),
    };
    passage.record(*outcome.as_ref().unwrap_or(&FAILED));
    Ok(ExitCode::from(if outcome? == FAILED { 255 } else { 0 }))
}

struct Passage<'a> {
    caller: Option<&'a Resolved>,
    plan: Option<Plan>,
}

impl Passage<'_> {
    fn record(&mut self, outcome: Outcome) {
        if let Some(plan) = self.plan.take() {
            app::after(plan, outcome);
        }
    }

    fn outlives_its_command(&self) -> bool {
        (self.caller).is_some_and(|ssh| ssh.detaches() || super::obstacle::persists(ssh))
    }

    fn wants_the_socket(&self) -> bool {
        self.caller.is_some_and(|ssh| ssh.is_on("proxyusefdpass"))
    }

    async fn direct(&mut self, endpoint: &Endpoint) -> Result<Outcome> {
        let ending = Ending::watch(false)?;
        let caller = self.caller;
        let dialer = Dialer::new(|keyword| caller?.get(&keyword.to_ascii_lowercase()));
        let server = match ending
            .or(dialer.connect(&endpoint.host, endpoint.port))
            .await
        {
            None => return Ok(Outcome::Interrupted),
            Some(Ok(server)) => server.into_std()?,
            Some(Err(reason)) => {
                self.record(FAILED);
                self.report(&reason.to_string());
                return Ok(FAILED);
            }
        };
        server.set_nonblocking(false)?;
        if self.wants_the_socket() {
            let rights = [ControlMessage::ScmRights(&[server.as_raw_fd()])];
            let (to, byte) = (io::stdout().as_raw_fd(), [IoSlice::new(&[0])]);
            sendmsg::<()>(to, &byte, &rights, MsgFlags::empty(), None)?;
            return Ok(UNKNOWN);
        }
        if self.outlives_its_command() {
            self.record(UNKNOWN);
            leave_the_terminal();
        }
        both_ways(server, &ending).await?;
        Ok(UNKNOWN)
    }

    fn report(&self, reason: &str) {
        if !self.caller.is_some_and(Resolved::is_quiet) {
            let _ = write!(io::stderr(), "{reason}\r\n");
        }
        // Under ControlPersist, ssh gives its ProxyCommand no stderr.
        let device = |path| fs::metadata(path).ok().map(|file| file.rdev());
        if self.caller.is_none() || device("/dev/stderr") == device("/dev/null") {
            refuse(reason);
        }
    }

    async fn through(&mut self, mut command: Command) -> Result<Outcome> {
        if self.plan.is_none() || self.outlives_its_command() || self.wants_the_socket() {
            self.record(UNKNOWN);
            return Err(command.exec()).context(CANNOT_START);
        }
        let ending = Ending::watch(false)?;
        ending.restore_signals_in(&mut command);
        let mut child = command.spawn().context(CANNOT_START)?;
        let pid = Pid::from_raw(child.id().cast_signed());
        match ending.or(spawn_blocking(move || child.wait())).await {
            Some(Ok(Ok(status))) if status.success() => Ok(UNKNOWN),
            Some(_) => Ok(FAILED),
            None => {
                // As ssh does to a ProxyCommand.
                let _ = kill(pid, Signal::SIGHUP);
                Ok(UNKNOWN)
            }
        }
    }
}

/// As the caller will. A script may be waiting for the end of stderr.
fn leave_the_terminal() {
    let _ = nix::unistd::setsid();
    if let Ok(null) = File::options().write(true).open("/dev/null") {
        let _ = nix::unistd::dup2_stderr(null);
    }
}

/// Blocking threads, as stdin and stdout may be anything, and shared with the caller.
async fn both_ways(server: TcpStream, ending: &Ending) -> io::Result<()> {
    let stdin = File::from(io::stdin().as_fd().try_clone_to_owned()?);
    let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    let to_server = server.try_clone()?;
    let upward = spawn_blocking(move || {
        let _ = pour(stdin, &to_server);
        to_server.shutdown(Shutdown::Write)
    });
    let downward = spawn_blocking(move || pour(server, stdout));
    if ending.or(downward).await.is_none() {
        let _ = timeout(Duration::from_millis(PARTING_TIMEOUT.into()), upward).await;
    }
    Ok(())
}

/// Not `io::copy`: its splice keeps a pipe locked while the network stalls, and the caller with it.
fn pour(mut from: impl Read, mut to: impl Write) -> io::Result<()> {
    let mut buffer = vec![0; BATCH];
    loop {
        match from.read(&mut buffer) {
            Ok(0) => return Ok(()),
            Ok(count) => to.write_all(&buffer[..count])?,
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            Err(error) => return Err(error),
        }
    }
}

/// Tells an SSH client why it gets no connection, in its own protocol: it may show nothing else.
pub fn refuse(reason: &str) {
    let (mut stdin, mut stdout) = (io::stdin(), io::stdout());
    let is_spoken_to = |stdin: &io::Stdin| {
        let mut watched = [PollFd::new(stdin.as_fd(), PollFlags::POLLIN)];
        poll(&mut watched, PARTING_TIMEOUT) == Ok(1)
    };
    let mut heard = [0; 1 << 16];
    if caller::piped_stdin().is_some()
        && is_spoken_to(&stdin)
        && stdin.read(&mut heard).is_ok()
        && heard.starts_with(b"SSH-")
    {
        let _ = stdout.write_all(&transport::refusal(reason));
        let _ = stdout.flush();
        // It writes before it reads, and would report only the broken pipe.
        while is_spoken_to(&stdin) && stdin.read(&mut heard).is_ok_and(|count| count > 0) {}
    }
}
