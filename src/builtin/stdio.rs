//! stdin, stdout and stderr, each on a thread. They are shared with other
//! processes, so their blocking mode is not ours to change.

use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::sync::mpsc as queue;
use std::thread;

use bytes::Bytes;
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::stat::fstat;
use tokio::sync::mpsc;

use super::escape::{Escapes, Typed};
use super::link::Held;
use super::{FAILED, log, process, terminal};

const READ_SIZE: usize = 64 << 10;
const READ_AHEAD: usize = 8;

/// Escapes to look for, and what to say when one of them disconnects.
pub struct Watch {
    pub escapes: Escapes,
    pub farewell: String,
}

/// Reads stdin until it ends. Escapes act at once, even if the connection is stuck.
pub fn read_stdin(mut watch: Option<Watch>) -> io::Result<mpsc::Receiver<Bytes>> {
    let (sender, receiver) = mpsc::channel(READ_AHEAD);
    thread::Builder::new().spawn(move || -> Option<()> {
        let mut buffer = vec![0; READ_SIZE];
        let send = |data: Vec<u8>| sender.blocking_send(data.into()).ok();
        loop {
            let read = patiently(io::stdin().as_fd(), PollFlags::POLLIN, |fd| {
                nix::unistd::read(fd, &mut buffer)
            });
            let data = &buffer[..read.ok().filter(|count| *count > 0)?];
            let Some(Watch { escapes, farewell }) = &mut watch else {
                send(data.to_vec())?;
                continue;
            };
            for typed in escapes.read(data) {
                match typed {
                    Typed::Keys(keys) => send(keys)?,
                    Typed::Help => drop(io::stderr().write_all(escapes.help().as_bytes())),
                    Typed::Suspend => terminal::suspend(),
                    Typed::Disconnect => {
                        terminal::restore();
                        log::info(farewell);
                        process::exit(FAILED)
                    }
                }
            }
        }
    })?;
    Ok(receiver)
}

enum Job {
    Stdout(Held),
    Stderr(Held),
    CloseStdout,
}

/// Takes output without ever waiting: the link stops reading if too much of it piles up.
pub struct Output {
    stdout: queue::Sender<Job>,
    stderr: queue::Sender<Job>,
}

/// Gives the error that closed stdout, if one does, and ends when all output is written.
pub type Progress = mpsc::UnboundedReceiver<Errno>;

impl Output {
    pub fn start() -> io::Result<(Self, Progress)> {
        let (failures, progress) = mpsc::unbounded_channel();
        let start_writer = || {
            let (sender, jobs) = queue::channel();
            let failures = failures.clone();
            thread::Builder::new().spawn(move || write_jobs(&jobs, &failures))?;
            io::Result::Ok(sender)
        };
        let identity = |fd: BorrowedFd| fstat(fd).ok().map(|file| (file.st_dev, file.st_ino));
        let stdout = start_writer()?;
        // Into one file, the two must keep their order. Into two, neither may hold the other up.
        let is_one_file = identity(io::stdout().as_fd()) == identity(io::stderr().as_fd());
        let stderr = if is_one_file {
            stdout.clone()
        } else {
            start_writer()?
        };
        Ok((Self { stdout, stderr }, progress))
    }

    pub fn stdout(&self, data: Held) {
        let _ = self.stdout.send(Job::Stdout(data));
    }

    pub fn stderr(&self, data: Held) {
        let _ = self.stderr.send(Job::Stderr(data));
    }

    pub fn close_stdout(&self) {
        let _ = self.stdout.send(Job::CloseStdout);
    }
}

fn write_jobs(jobs: &queue::Receiver<Job>, failures: &mpsc::UnboundedSender<Errno>) {
    let mut is_open = true;
    for job in jobs {
        match job {
            Job::Stdout(data) if is_open => {
                if let Err(error) = write_all(io::stdout().as_fd(), &data) {
                    is_open = false;
                    let _ = failures.send(error);
                }
            }
            Job::Stdout(_) => {}
            Job::Stderr(data) => drop(write_all(io::stderr().as_fd(), &data)),
            Job::CloseStdout => {
                if let Ok(null) = File::options().write(true).open("/dev/null") {
                    let _ = nix::unistd::dup2_stdout(null);
                }
            }
        }
    }
}

fn write_all(fd: BorrowedFd, mut data: &[u8]) -> nix::Result<()> {
    while !data.is_empty() {
        data = &data[patiently(fd, PollFlags::POLLOUT, |fd| nix::unistd::write(fd, data))?..];
    }
    Ok(())
}

/// Blocks even on a descriptor that does not: rsync hands over such ones.
fn patiently(
    fd: BorrowedFd,
    ready: PollFlags,
    mut call: impl FnMut(BorrowedFd) -> nix::Result<usize>,
) -> nix::Result<usize> {
    loop {
        match call(fd) {
            Err(Errno::EINTR) => {}
            Err(Errno::EAGAIN) => drop(poll(&mut [PollFd::new(fd, ready)], PollTimeout::NONE)),
            other => return other,
        }
    }
}
