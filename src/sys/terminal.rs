//! A terminal of its own for a child, and the user's terminal while it is relayed to one.
#![allow(unsafe_code)]

use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::errno::Errno;
use nix::fcntl::{FcntlArg, FdFlag, OFlag, fcntl};
use nix::libc;
use nix::sys::termios::SpecialCharacterIndices::{VERASE, VMIN, VSUSP, VTIME};
use nix::sys::termios::{self, LocalFlags, SetArg, Termios, tcgetattr, tcsetattr};

use super::debug::OrLog;

/// A pty that a child gets as its `/dev/tty`, so that its prompts can be held back.
pub struct PrivateTerminal {
    master: File,
    slave: OwnedFd,
}

impl PrivateTerminal {
    /// It has the same key for Backspace as `user`.
    pub fn like(user: &UserTerminal) -> io::Result<Self> {
        let pty = nix::pty::openpty(None, None)?;
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC))?;
        }
        fcntl(&pty.master, FcntlArg::F_SETFL(OFlag::O_NONBLOCK))?;
        let mut settings = tcgetattr(&pty.slave)?;
        let erase = VERASE as usize;
        settings.control_chars[erase] = tcgetattr(&user.device)?.control_chars[erase];
        tcsetattr(&pty.slave, SetArg::TCSANOW, &settings)?;
        Ok(Self {
            master: pty.master.into(),
            slave: pty.slave,
        })
    }

    /// What the child has written since the last call. It does not wait.
    pub fn read(&self) -> Vec<u8> {
        read_available(&self.master)
    }

    pub fn type_keys(&self, keys: &[u8]) -> io::Result<()> {
        (&self.master).write_all(keys)
    }
}

/// Takes the child away from the user's terminal, into a process group that has its id.
pub fn start_session(command: &mut Command, terminal: Option<&PrivateTerminal>) {
    let slave = terminal.map(|terminal| terminal.slave.as_raw_fd());
    // SAFETY: setsid and ioctl are async-signal-safe, and the closure allocates nothing.
    unsafe {
        command.pre_exec(move || {
            nix::unistd::setsid()?;
            if let Some(slave) = slave {
                Errno::result(libc::ioctl(slave, libc::TIOCSCTTY as _, 0))?;
            }
            Ok(())
        });
    }
}

/// This process's controlling terminal.
pub struct UserTerminal {
    device: File,
    /// The settings to go back to, while keys are passed on.
    saved: Option<Termios>,
}

impl UserTerminal {
    pub fn open() -> io::Result<Self> {
        let device = File::options().read(true).write(true).open("/dev/tty")?;
        Ok(Self {
            device,
            saved: None,
        })
    }

    /// Leaves echo and line editing to the private terminal. Ctrl-C still interrupts.
    pub fn start_relay(&mut self) -> io::Result<()> {
        // This waits for the foreground, where the settings are the ones to come back to.
        termios::tcdrain(&self.device)?;
        let saved = tcgetattr(&self.device)?;
        let mut settings = saved.clone();
        settings.local_flags -= LocalFlags::ICANON | LocalFlags::ECHO | LocalFlags::ECHONL;
        settings.control_chars[VMIN as usize] = 0;
        settings.control_chars[VTIME as usize] = 0;
        // After Ctrl-Z the shell would turn the echo on again, and a password would show.
        settings.control_chars[VSUSP as usize] = termios::_POSIX_VDISABLE;
        tcsetattr(&self.device, SetArg::TCSANOW, &settings)?;
        self.saved.get_or_insert(saved);
        Ok(())
    }

    pub fn end_relay(&mut self) {
        if let Some(saved) = self.saved.take() {
            // Half a password must not be left for the shell to read.
            tcsetattr(&self.device, SetArg::TCSAFLUSH, &saved).or_log("restore the terminal");
        }
    }

    /// The keys that have been pressed. During a relay it does not wait.
    pub fn read(&self) -> Vec<u8> {
        read_available(&self.device)
    }

    pub fn write(&self, text: &[u8]) -> io::Result<()> {
        (&self.device).write_all(text)
    }
}

fn read_available(mut device: &File) -> Vec<u8> {
    let mut buffer = [0; 4096];
    // The usual error is that there is nothing to read yet.
    let count = device.read(&mut buffer).unwrap_or(0);
    buffer[..count].to_vec()
}
