//! Copies what is typed to a master.
//!
//! A master that read the terminal itself would go on after Ctrl-Z or `&`, and take what
//! the user types for the shell. This process is subject to job control, as ssh is.

use std::fs::File;
use std::io::{self, ErrorKind, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};
use std::thread;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout};
use nix::sys::signal::{SigSet, Signal};

use crate::sys::debug::OrLog;
use crate::sys::signals;
use crate::sys::streams::wait_for_any;

const CHECK_INTERVAL: Duration = Duration::from_millis(20);

pub struct TerminalInput {
    terminal: File,
    to_master: PipeWriter,
}

impl TerminalInput {
    pub fn new() -> io::Result<(Self, PipeReader)> {
        let terminal = File::from(io::stdin().as_fd().try_clone_to_owned()?);
        let (reader, to_master) = io::pipe()?;
        let input = Self {
            terminal,
            to_master,
        };
        Ok((input, reader))
    }

    /// Starts to copy once the master's socket exists. Until then, the user may be typing a password.
    pub fn start(self, socket: PathBuf) -> io::Result<()> {
        signals::spawn_without_signals(move || self.copy(&socket).or_log("pass the input on"))?;
        Ok(())
    }

    fn copy(mut self, socket: &Path) -> io::Result<()> {
        while !socket.exists() {
            thread::sleep(CHECK_INTERVAL);
        }
        // While this is blocked, a read in the background fails and does not stop the job.
        SigSet::from(Signal::SIGTTIN).thread_unblock()?;
        let mut buffer = [0; 4096];
        while self.wait_for_input()? {
            match self.terminal.read(&mut buffer) {
                Ok(0) => break,
                Ok(count) => self.to_master.write_all(&buffer[..count])?,
                Err(error) if error.kind() == ErrorKind::WouldBlock => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// False once the master has closed its end.
    fn wait_for_input(&self) -> io::Result<bool> {
        let mut watched = [
            PollFd::new(self.terminal.as_fd(), PollFlags::POLLIN),
            PollFd::new(self.to_master.as_fd(), PollFlags::empty()),
        ];
        wait_for_any(&mut watched, PollTimeout::NONE)?;
        Ok(watched[1].any() == Some(false))
    }
}
