//! Stands between a master and the pipe that the caller reads stderr from.
//!
//! A master keeps stderr until the remote command ends, even if its client is killed, so
//! `$(timeout 2 ssh host sleep 600 2>&1)` would wait that long. The caller's pipe must close
//! with this process.

use std::fs::File;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::sync::mpsc;
use std::time::Duration;

use nix::poll::{PollFd, PollFlags, PollTimeout};

use crate::sys::debug::OrLog;
use crate::sys::signals;
use crate::sys::streams::wait_for_any;

const BUFFER_SIZE: usize = 64 * 1024;
/// How long the last output of an interrupted command may wait for its reader.
const INTERRUPTED_TIMEOUT: Duration = Duration::from_millis(100);

pub struct OutputPipe {
    /// Closing it tells the copying thread that the command has ended.
    command_runs: PipeWriter,
    copied: mpsc::Receiver<io::Result<()>>,
}

impl OutputPipe {
    /// What is written to the returned end is copied to `stderr`.
    pub fn to(stderr: File) -> io::Result<(Self, PipeWriter)> {
        let (from_master, writer) = io::pipe()?;
        let (ended, command_runs) = io::pipe()?;
        let (done, copied) = mpsc::channel();
        signals::spawn_without_signals(move || done.send(copy(from_master, stderr, &ended)))?;
        let pipe = Self {
            command_runs,
            copied,
        };
        Ok((pipe, writer))
    }

    /// Passes on what is left, once the command has ended.
    pub fn finish(self, was_interrupted: bool) {
        drop(self.command_runs);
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
fn copy(mut from: PipeReader, mut to: File, ended: &PipeReader) -> io::Result<()> {
    let mut buffer = vec![0; BUFFER_SIZE];
    loop {
        let mut watched =
            [from.as_fd(), ended.as_fd()].map(|fd| PollFd::new(fd, PollFlags::POLLIN));
        wait_for_any(&mut watched, PollTimeout::NONE)?;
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
                wait_for_any(
                    &mut [PollFd::new(to.as_fd(), PollFlags::POLLOUT)],
                    PollTimeout::NONE,
                )?;
            }
            Err(error) => return Err(error),
        }
    }
    Ok(())
}
