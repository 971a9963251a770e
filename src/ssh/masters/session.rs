//! Runs a command over a running master, as `ssh` would, without starting `ssh` again.

use std::ffi::OsString;
use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;
use std::sync::mpsc;
use std::thread;

use anyhow::{Context, Result};
use nix::sys::signal::Signal::{self, SIGHUP, SIGINT, SIGQUIT, SIGTERM};

use super::control::ControlSocket;
use super::slot::MasterSlot;
use super::streams::MasterStreams;
use crate::ssh::resolve::Resolved;
use crate::ssh::supervise::{ENDING, SshExit};
use crate::sys::debug::OrLog;
use crate::sys::{process, signals};

/// ssh exits with 255 on these. Any other signal ends it in the usual way.
const CAUGHT: [Signal; 4] = [SIGHUP, SIGINT, SIGQUIT, SIGTERM];
const FAILURE: i32 = 255;

/// What the server is asked to run.
pub struct SessionRequest {
    /// If it is empty, the user's shell reads its commands from stdin.
    pub command: Vec<u8>,
    pub variables: Vec<(OsString, OsString)>,
}

/// A command that runs on the server. The master reads and writes its streams.
pub struct Session {
    control: ControlSocket,
    socket: PathBuf,
    /// Gets the signal that interrupts the command.
    interruption: Option<mpsc::Receiver<Signal>>,
    /// What to say if the connection is lost.
    loss_message: Option<String>,
}

impl Session {
    /// If this fails, the command has not started and never will, and stdin has not been read.
    pub(super) fn open(
        mut control: ControlSocket,
        slot: &MasterSlot,
        resolved: &Resolved,
        request: &SessionRequest,
        streams: &MasterStreams,
    ) -> Result<Self> {
        io::stderr()
            .write_all(&resolved.messages)
            .or_log("show ssh's warnings");
        let (stdin, stdout, stderr) = (io::stdin(), io::stdout(), io::stderr());
        let streams = streams.or([stdin.as_fd(), stdout.as_fd(), stderr.as_fd()]);
        control.request_session(request, streams)?;
        // Only the master's end takes the request back. It answers before it starts the
        // command, so what it has written by then says whether the command ran.
        while !control.answers_in_time() {
            if slot.end_master_if_alone() {
                break;
            }
        }
        control
            .read_session_answer()
            .context("its server opened no session")?;

        process::release_stdin_and_stdout();
        let mut loss_message = None;
        if !resolved.is_quiet() {
            let host = resolved.host_name();
            loss_message = Some(format!("Shared connection to {host} closed.\r\n"));
        }
        Ok(Self {
            interruption: close_on_signal(&control).or_log("watch for signals"),
            control,
            socket: slot.socket().to_owned(),
            loss_message,
        })
    }

    /// Waits until the command has ended and the master has written all of its output.
    pub fn wait(mut self) -> SshExit {
        let code = self.control.read_exit_code();
        let signal = self.interruption.and_then(|signal| signal.try_recv().ok());
        if let Some(signal) = signal {
            let status = if CAUGHT.contains(&signal) {
                FAILURE << 8
            } else {
                signal as i32
            };
            return SshExit {
                status: ExitStatus::from_raw(status),
                interrupted: true,
                session_is_closed: false,
            };
        }
        // A command that a signal kills on the server has no exit code either.
        let is_lost = code.is_none() && ControlSocket::connect(&self.socket).is_err();
        if is_lost && let Some(message) = self.loss_message {
            io::stderr()
                .write_all(message.as_bytes())
                .or_log("report the lost connection");
        }
        SshExit {
            status: ExitStatus::from_raw(i32::from(code.unwrap_or(FAILURE as u8)) << 8),
            interrupted: false,
            session_is_closed: true,
        }
    }
}

/// The master ends the session when its control socket closes.
fn close_on_signal(control: &ControlSocket) -> io::Result<mpsc::Receiver<Signal>> {
    let (control, (sender, receiver)) = (control.try_clone()?, mpsc::channel());
    let events = signals::Events::watch(&ENDING)?;
    thread::Builder::new().spawn(move || {
        if let Some(signal) = events.next().or_log("wait for a signal") {
            sender.send(signal).or_log("report the signal");
            control.shut_down().or_log("end the session");
        }
    })?;
    Ok(receiver)
}
