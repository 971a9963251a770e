//! Where a caller's standard streams lead.

use std::fs::{self, File, Metadata};
use std::io::{self, IsTerminal};
use std::os::fd::AsFd;
use std::os::unix::fs::{FileTypeExt, MetadataExt};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use super::linux;

#[derive(Clone, Copy, Debug, Default)]
pub struct Streams {
    pub stdin_is_terminal: bool,
    pub stderr: Stderr,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Stderr {
    Terminal,
    /// A file, pipe or socket of its own.
    Separate,
    /// The same file, pipe or socket as stdout.
    WithStdout,
    /// `/dev/null` or another device, or a pipe whose reader has gone.
    #[default]
    Unread,
}

impl Streams {
    pub fn of_this_process() -> Self {
        let stderr = if io::stderr().is_terminal() {
            Stderr::Terminal
        } else {
            Stderr::compare(metadata(io::stderr()), metadata(io::stdout()))
        };
        Self {
            stdin_is_terminal: io::stdin().is_terminal(),
            stderr,
        }
    }

    /// The streams of the ssh that started this ProxyCommand. With `ControlPersist`, not
    /// even its stderr is ours.
    pub fn of_parent(pid: u32) -> Self {
        let stderr = if is_terminal(pid, 2) {
            Stderr::Terminal
        } else {
            let [stderr, stdout] = [2, 1].map(|fd| fs::metadata(linux::descriptor(pid, fd)));
            Stderr::compare(stderr, stdout)
        };
        Self {
            stdin_is_terminal: is_terminal(pid, 0),
            stderr,
        }
    }
}

impl Stderr {
    /// Tells what a stderr that is no terminal is.
    fn compare(stderr: io::Result<Metadata>, stdout: io::Result<Metadata>) -> Self {
        let (Ok(stderr), Ok(stdout)) = (stderr, stdout) else {
            return Self::Unread;
        };
        if stderr.file_type().is_char_device() || stderr_lost_its_reader() {
            return Self::Unread;
        }
        if (stderr.dev(), stderr.ino()) == (stdout.dev(), stdout.ino()) {
            return Self::WithStdout;
        }
        Self::Separate
    }
}

fn metadata(stream: impl AsFd) -> io::Result<Metadata> {
    File::from(stream.as_fd().try_clone_to_owned()?).metadata()
}

fn is_terminal(pid: u32, fd: u8) -> bool {
    let path = fs::read_link(linux::descriptor(pid, fd)).unwrap_or_default();
    let path = path.to_string_lossy();
    let terminals = ["/dev/pts/", "/dev/tty", "/dev/console"];
    terminals.iter().any(|name| path.starts_with(name))
}

fn stderr_lost_its_reader() -> bool {
    let stderr = io::stderr();
    // An error and a hang-up are reported without being asked for.
    let mut watched = [PollFd::new(stderr.as_fd(), PollFlags::empty())];
    poll(&mut watched, PollTimeout::ZERO) == Ok(1)
}
