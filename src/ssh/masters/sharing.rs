//! One command's use of a shared connection.

use std::io;
use std::path::Path;
use std::process::Command;

use anyhow::{Result, bail, ensure};

use super::control::{ControlSocket, is_gone};
use super::output_pipe::OutputPipe;
use super::session::{Session, SessionRequest};
use super::slot::MasterSlot;
use super::streams::MasterStreams;
use super::{identity, in_file_name};
use crate::ssh::locate::Client;
use crate::ssh::resolve::Resolved;
use crate::ssh::socket;
use crate::ssh::supervise::{self, SshExit};
use crate::sys::debug::OrLog;
use crate::sys::files;

/// A command that may share a connection.
pub struct SharedCommand<'a> {
    pub client: &'a Client,
    pub resolved: &'a Resolved,
    pub request: SessionRequest,
    /// For how long a new master outlives its last command.
    pub seconds: u32,
    /// An option for a new master. It passes on only the variables that its own `SendEnv` names.
    pub send_option: String,
    /// The server cannot be trusted with several commands on one connection.
    pub one_at_a_time: bool,
}

/// Held while the command runs.
pub struct MasterUse {
    slot: MasterSlot,
    output: Option<OutputPipe>,
}

impl SharedCommand<'_> {
    /// Starts the command on its master and returns its session, or else sets `ssh` up to use
    /// or start that master. After a failure `ssh` is unchanged, and can connect by itself.
    pub fn start(&self, ssh: &mut Command) -> Result<(MasterUse, Option<Session>)> {
        let identity = identity::of(self.client, self.resolved)?;
        let alias = in_file_name(&self.resolved.alias());
        let socket = files::runtime_dir()?.join(format!("{}-{alias}.sock", &identity[..20]));
        let path_option = socket::option(&socket)?;
        let slot = MasterSlot::take(&socket, &identity)?;
        if self.one_at_a_time && slot.has_other_commands() {
            slot.release();
            bail!("another command is using it, and its server takes one at a time");
        }
        let mut streams = MasterStreams::default();
        let output = streams.pipe_output().or_log("keep stderr from the master");
        let used = MasterUse {
            slot,
            output: output.flatten(),
        };

        match ControlSocket::connect(&socket) {
            Ok(master) if self.can_do_without_ssh() => {
                return self.open_session(master, used, streams);
            }
            Ok(master) => {
                master.check_server(used.slot.has_other_commands())?;
                log::debug!("ssh reuses the connection at {}", socket.display());
            }
            Err(failure) => {
                if let Err(error) = check_can_start(&used.slot, &socket, &failure) {
                    used.slot.release();
                    return Err(error);
                }
                log::debug!("ssh starts a shared connection at {}", socket.display());
                if !self.resolved.ignores_stdin()
                    && let Some(input) = streams.pipe_input()?
                {
                    input.start(socket)?;
                }
                ssh.args([&self.send_option, "-oControlMaster=auto"]);
                ssh.arg(format!("-oControlPersist={}", self.seconds));
            }
        }
        ssh.arg(path_option);
        streams.give_to(ssh);
        Ok((used, None))
    }

    /// Whether all that ssh would ask of the master is known.
    fn can_do_without_ssh(&self) -> bool {
        self.client.script().is_none()
            && !self.resolved.line.has_unknown_flag()
            && self.resolved.get("remotecommand").is_none()
    }

    fn open_session(
        &self,
        mut master: ControlSocket,
        used: MasterUse,
        mut streams: MasterStreams,
    ) -> Result<(MasterUse, Option<Session>)> {
        let socket = used.slot.socket();
        // A request to a dead server is taken back by ending the master, which others may need.
        if used.slot.has_other_commands() {
            master.check_server(true)?;
            master = ControlSocket::connect(socket)?;
        }
        let mut input = None;
        if self.resolved.ignores_stdin() {
            streams.leave_input_empty()?;
        } else {
            input = streams.pipe_input()?;
        }
        let session = Session::open(master, &used.slot, self.resolved, &self.request, &streams)?;
        log::debug!("the command runs over {}", socket.display());
        if let Some(input) = input {
            input.start(socket.to_owned()).or_log("read the terminal");
        }
        Ok((used, Some(session)))
    }
}

fn check_can_start(slot: &MasterSlot, socket: &Path, failure: &io::Error) -> Result<()> {
    ensure!(is_gone(failure), "its master does not answer: {failure}");
    ensure!(slot.claim_start(), "another command is starting it");
    socket::try_creating(&socket.with_extension("test"))
}

impl MasterUse {
    /// Gives the command's place back, and passes on the last of its output.
    pub fn finish(self, exit: &SshExit) {
        if exit.session_is_closed {
            self.slot.release();
        } else {
            drop(self.slot);
        }
        if let Some(output) = self.output {
            if !exit.interrupted {
                supervise::unblock_ending_signals();
            }
            output.finish(exit.interrupted);
        }
    }
}
