//! Requests to a master over its control socket, after OpenSSH's PROTOCOL.mux.

use std::io::{self, IoSlice, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use anyhow::{Context, Result, ensure};
use bytes::BufMut;
use nix::poll::{PollFd, PollFlags};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};

use super::session::SessionRequest;
use crate::sys::streams::wait_for_any;
use crate::sys::{files, process};

/// For what the master answers by itself, and for the server, in milliseconds.
const MASTER_TIMEOUT: u16 = 200;
const SERVER_TIMEOUT: u16 = 2000;
const MESSAGE_LIMIT: u32 = 256 * 1024;

const HELLO: [u32; 2] = [1, 4];
const TERMINATE: [u32; 2] = [0x1000_0005, 0];
/// A reserved field; no terminal, X11, agent or subsystem; no escape character; no `$TERM`.
const NEW_SESSION: [u32; 9] = [0x1000_0002, 0, 0, 0, 0, 0, 0, u32::MAX, 0];
const SESSION_OPENED: u32 = 0x8000_0006;
const EXIT_MESSAGE: u32 = 0x8000_0004;
const PROXY: [u32; 2] = [0x1000_000f, 0];
const PROXY_GRANTED: u32 = 0x8000_000f;
/// An SSH packet: no padding, CHANNEL_OPEN, the type, id 0, no window, and packets of 32 KiB.
const OPEN_SESSION: &[u8] = b"\0\x5a\0\0\0\x07session\0\0\0\0\0\0\0\0\0\0\x80\0";
const OPEN_CONFIRMATION: [u8; 2] = [0, 91];

pub struct ControlSocket(UnixStream);

impl ControlSocket {
    /// Fails unless a live master greets in time.
    pub fn connect(path: &Path) -> io::Result<Self> {
        let mut socket = Self(UnixStream::connect(path)?);
        socket.receive(MASTER_TIMEOUT)?;
        socket.request(HELLO)?;
        Ok(socket)
    }

    /// Ends the master and its connection at once.
    pub fn terminate(mut self) -> io::Result<()> {
        self.request(TERMINATE)?;
        // The socket closes as the master ends, which may be before it has answered.
        match self.receive(SERVER_TIMEOUT) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(()),
            answer => answer.and_then(|_| self.wait(SERVER_TIMEOUT)),
        }
    }

    /// Asks for a command to be run with `streams` as its stdin, stdout and stderr.
    pub fn request_session(
        &mut self,
        request: &SessionRequest,
        streams: [BorrowedFd; 3],
    ) -> io::Result<()> {
        let mut message = NEW_SESSION.map(u32::to_be_bytes).concat();
        put_string(&mut message, &request.command);
        for (name, value) in &request.variables {
            put_string(
                &mut message,
                &[name.as_bytes(), value.as_bytes()].join(&b'='),
            );
        }
        if message.len() > MESSAGE_LIMIT as usize {
            return Err(io::Error::other("the command is too long for a master"));
        }
        self.send(&message)?;
        for stream in streams {
            let (byte, descriptor) = ([IoSlice::new(&[0])], [stream.as_raw_fd()]);
            let rights = [ControlMessage::ScmRights(&descriptor)];
            sendmsg::<()>(self.0.as_raw_fd(), &byte, &rights, MsgFlags::empty(), None)?;
        }
        Ok(())
    }

    /// Whether an answer has come within the time that a live server takes.
    pub fn answers_in_time(&self) -> bool {
        self.wait(SERVER_TIMEOUT).is_ok()
    }

    /// Succeeds if the command has started.
    pub fn read_session_answer(&mut self) -> Result<()> {
        let answer = self.read_message()?;
        // A refusal has a type, an id and a length before its reason.
        let reason = String::from_utf8_lossy(answer.get(12..).unwrap_or_default());
        ensure!(
            answer.starts_with(&SESSION_OPENED.to_be_bytes()),
            "{reason}"
        );
        Ok(())
    }

    /// Reads until the socket closes, which the master does once it has written all output.
    pub fn read_exit_code(&mut self) -> Option<u8> {
        let mut code = None;
        while let Ok(message) = self.read_message() {
            // The code is the last field. Like `exit`, this keeps its lowest byte.
            if message.starts_with(&EXIT_MESSAGE.to_be_bytes()) {
                code = message.last().copied();
            }
        }
        code
    }

    pub fn try_clone(&self) -> io::Result<Self> {
        Ok(Self(self.0.try_clone()?))
    }

    /// Closes the socket for each of its clones.
    pub fn shut_down(&self) -> io::Result<()> {
        self.0.shutdown(Shutdown::Both)
    }

    /// Checks that the server answers and has room, by opening a session that runs nothing.
    /// The master closes that when this socket closes.
    ///
    /// A master crashes if the socket closes before the session has opened. So while it
    /// `has_other_commands`, the socket outlives a failure, and this process too.
    pub fn check_server(mut self, has_other_commands: bool) -> Result<()> {
        self.request(PROXY)?;
        if !self
            .receive(SERVER_TIMEOUT)?
            .starts_with(&PROXY_GRANTED.to_be_bytes())
        {
            log::debug!("this master is too old to check its server");
            return Ok(());
        }
        let holder = if has_other_commands {
            Some(self.start_holder()?)
        } else {
            None
        };
        self.send(OPEN_SESSION)?;
        let answer = self
            .receive(SERVER_TIMEOUT)
            .context("its server does not answer")?;
        ensure!(
            answer.starts_with(&OPEN_CONFIRMATION),
            "its server has no room for a session"
        );
        if let Some(mut holder) = holder {
            holder
                .stdin
                .take()
                .context("the holder has no stdin")?
                .write_all(b"\n")?;
            holder.wait()?;
        }
        Ok(())
    }

    /// Starts a process that keeps this socket open until it is sent a line, or the master ends.
    fn start_holder(&self) -> io::Result<Child> {
        Command::new(process::DEFAULT_SHELL)
            .args(["-c", "read -r line || exec cat <&1 >/dev/null"])
            .stdin(Stdio::piped())
            .stdout(OwnedFd::from(self.0.try_clone()?))
            .stderr(Stdio::null())
            .process_group(0)
            .spawn()
    }

    fn request(&mut self, fields: [u32; 2]) -> io::Result<()> {
        self.send(fields.map(u32::to_be_bytes).as_flattened())
    }

    fn send(&mut self, message: &[u8]) -> io::Result<()> {
        let mut framed = Vec::new();
        put_string(&mut framed, message);
        self.0.write_all(&framed)
    }

    /// Not a timeout on the socket, which the holder would share.
    fn wait(&self, milliseconds: u16) -> io::Result<()> {
        let mut watched = [PollFd::new(self.0.as_fd(), PollFlags::POLLIN)];
        if !wait_for_any(&mut watched, milliseconds)? {
            return Err(io::ErrorKind::TimedOut.into());
        }
        Ok(())
    }

    /// A master writes each of these short messages whole.
    fn receive(&mut self, milliseconds: u16) -> io::Result<Vec<u8>> {
        self.wait(milliseconds)?;
        self.read_message()
    }

    fn read_message(&mut self) -> io::Result<Vec<u8>> {
        let mut length = [0; 4];
        self.0.read_exact(&mut length)?;
        let mut message = vec![0; u32::from_be_bytes(length).min(MESSAGE_LIMIT) as usize];
        self.0.read_exact(&mut message)?;
        Ok(message)
    }
}

fn put_string(message: &mut Vec<u8>, bytes: &[u8]) {
    message.put_u32(bytes.len() as u32);
    message.put_slice(bytes);
}

/// Whether a failure to connect means that there is no master.
pub fn is_gone(error: &io::Error) -> bool {
    files::is_missing(error) || error.kind() == io::ErrorKind::ConnectionRefused
}
