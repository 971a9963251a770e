//! Stands between a master and the pipe that the caller reads stderr from.
//!
//! A client hands its streams to its master, which keeps stderr until the remote command
//! ends. If the client is killed, `$(timeout 2 ssh host sleep 600 2>&1)` would wait that long.
//! So the master gets a pipe of ours, and the caller's closes with this process.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::process::Command;
use std::sync::mpsc;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::sys::debug::OrLog;
use crate::sys::signals;

const BUFFER_SIZE: usize = 64 * 1024;
/// How long the last output of an interrupted command may wait for its reader.
const INTERRUPTED_TIMEOUT: Duration = Duration::from_millis(100);

pub struct OutputPipe {
    /// Closing it tells the copying thread that ssh has ended.
    ssh_runs: PipeWriter,
    copied: mpsc::Receiver<io::Result<()>>,
}

impl OutputPipe {
    /// `None` if stderr is a file or a terminal, whose end nobody waits for.
    pub fn insert(ssh: &mut Command) -> io::Result<Option<Self>> {
        let stderr = File::from(io::stderr().as_fd().try_clone_to_owned()?);
        let stdout = File::from(io::stdout().as_fd().try_clone_to_owned()?).metadata()?;
        let file = stderr.metadata()?;
        if !file.file_type().is_fifo() && !file.file_type().is_socket() {
            return Ok(None);
        }
        let (from_ssh, writer) = io::pipe()?;
        let second_writer = writer.try_clone()?;
        let (ssh_ended, ssh_runs) = io::pipe()?;
        let (done, copied) = mpsc::channel();
        signals::spawn_without_signals(move || done.send(copy(from_ssh, stderr, &ssh_ended)))?;
        // Into one pipe, the two must keep their order.
        if (stdout.dev(), stdout.ino()) == (file.dev(), file.ino()) {
            ssh.stdout(second_writer);
        }
        ssh.stderr(writer);
        Ok(Some(Self { ssh_runs, copied }))
    }

    /// Passes on what is left, once ssh has ended.
    pub fn finish(self, was_interrupted: bool) {
        drop(self.ssh_runs);
        let limit = if was_interrupted {
            INTERRUPTED_TIMEOUT
        } else {
            Duration::MAX
        };
        if let Some(copied) = self
            .copied
            .recv_timeout(limit)
            .or_log("wait for the last output")
        {
            copied.or_log("pass the output on");
        }
    }
}

/// When `to` loses its reader, `from` does too, so the command learns of it.
fn copy(mut from: PipeReader, mut to: File, ssh_ended: &PipeReader) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_SIZE];
    loop {
        let mut watched =
            [from.as_fd(), ssh_ended.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        poll(&mut watched, PollTimeout::NONE)?;
        if watched[0].any() == Some(false) {
            return Ok(());
        }
        let count = from.read(&mut buffer)?;
        if count == 0 {
            return Ok(());
        }
        write_all(&mut to, &buffer[..count])?;
    }
}

/// The caller may have made its pipe non-blocking.
fn write_all(to: &mut File, mut data: &[u8]) -> io::Result<()> {
    while !data.is_empty() {
        match to.write(data) {
            Ok(count) => data = &data[count..],
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {
                poll(
                    &mut [PollFd::new(to.as_fd(), PollFlags::POLLOUT)],
                    PollTimeout::NONE,
                )?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
