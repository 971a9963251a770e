//! What a master gets in place of this process's stdin, stdout and stderr.
//!
//! A client hands its streams to its master, which then uses them whatever becomes of the
//! client. Where a user would notice that, the master gets a pipe, and this process copies.

use std::fs::File;
use std::io::{self, IsTerminal};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::process::Command;

use super::output_pipe::OutputPipe;
use super::terminal_input::TerminalInput;

/// `None` stands for this process's own stream.
#[derive(Default)]
pub struct MasterStreams {
    stdin: Option<OwnedFd>,
    stdout: Option<OwnedFd>,
    stderr: Option<OwnedFd>,
}

impl MasterStreams {
    /// Puts a pipe in place of stderr, unless that is a file or a terminal, whose end nobody
    /// waits for.
    pub fn pipe_output(&mut self) -> io::Result<Option<OutputPipe>> {
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?).metadata()?;
        let file = stderr.metadata()?;
        if !file.file_type().is_fifo() && !file.file_type().is_socket() {
            return Ok(None);
        }
        let (pipe, writer) = OutputPipe::to(stderr)?;
        // Into one pipe, the two must keep their order.
        if (stdout.dev(), stdout.ino()) == (file.dev(), file.ino()) {
            self.stdout = Some(writer.try_clone()?.into());
        }
        self.stderr = Some(writer.into());
        Ok(Some(pipe))
    }

    /// Puts a pipe in place of stdin, if that is a terminal.
    pub fn pipe_input(&mut self) -> io::Result<Option<TerminalInput>> {
        if !io::stdin().is_terminal() {
            return Ok(None);
        }
        let (input, reader) = TerminalInput::new()?;
        self.stdin = Some(reader.into());
        Ok(Some(input))
    }

    pub fn leave_input_empty(&mut self) -> io::Result<()> {
        self.stdin = Some(File::open("/dev/null")?.into());
        Ok(())
    }

    /// All three, with `own` where there is no other.
    pub fn or<'a>(&'a self, own: [BorrowedFd<'a>; 3]) -> [BorrowedFd<'a>; 3] {
        let replaced = [&self.stdin, &self.stdout, &self.stderr];
        std::array::from_fn(|at| replaced[at].as_ref().map_or(own[at], AsFd::as_fd))
    }

    pub fn give_to(self, ssh: &mut Command) {
        if let Some(stdin) = self.stdin {
            ssh.stdin(stdin);
        }
        if let Some(stdout) = self.stdout {
            ssh.stdout(stdout);
        }
        if let Some(stderr) = self.stderr {
            ssh.stderr(stderr);
        }
    }
}
