//! A person at a terminal.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::AsFd;
use std::time::{Duration, Instant};

use nix::fcntl::{FcntlArg, FdFlag, fcntl};
use nix::poll::{PollFd, PollFlags, poll};
use nix::pty::{Winsize, openpty};
use nix::unistd::ttyname;

use super::{Lab, TIMEOUT};

/// The prompt of the client's shell.
const PROMPT: &str = "local> ";
const KEY_REPEAT: Duration = Duration::from_secs(5);

/// An interactive bash on the client, with job control, on a pty of 80 by 24.
pub struct Terminal {
    master: File,
    device: String,
    unread: String,
}

impl Lab {
    pub fn terminal(&self) -> Terminal {
        let size = Winsize {
            ws_row: 24,
            ws_col: 80,
            ws_xpixel: 0,
            ws_ypixel: 0,
        };
        let pty = openpty(&size, None).unwrap();
        for end in [&pty.master, &pty.slave] {
            fcntl(end, FcntlArg::F_SETFD(FdFlag::FD_CLOEXEC)).unwrap();
        }
        let end = || pty.slave.try_clone().unwrap();
        let mut shell = self.command("setsid");
        shell.args(["--fork", "--ctty", "env", "--default-signal"]);
        shell.arg(format!("PS1={PROMPT}"));
        shell.args(["bash", "--norc", "--noediting", "-i"]);
        shell.stdin(end()).stdout(end()).stderr(end());
        assert!(shell.status().unwrap().success());
        let mut terminal = Terminal {
            device: ttyname(&pty.slave).unwrap().display().to_string(),
            master: pty.master.into(),
            unread: String::new(),
        };
        terminal.prompt();
        terminal
    }
}

impl Terminal {
    /// Presses keys.
    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.master.write_all(keys.as_bytes()).unwrap();
        self
    }

    /// Types a line and presses Enter.
    pub fn enter(&mut self, line: &str) -> &mut Self {
        self.press(&format!("{line}\r"))
    }

    /// Waits for `text`, and returns what came before it, without carriage returns.
    #[track_caller]
    pub fn expect(&mut self, text: &str) -> String {
        match self.wait_for(text, TIMEOUT) {
            Some(before) => before,
            None => panic!("no {text:?} in:\n{}", self.unread),
        }
    }

    /// Presses `keys` again and again until `text` shows.
    #[track_caller]
    pub fn press_until(&mut self, keys: &str, text: &str) {
        let start = Instant::now();
        while self.press(keys).wait_for(text, KEY_REPEAT).is_none() {
            let unread = &self.unread;
            assert!(start.elapsed() < TIMEOUT, "no {text:?} in:\n{unread}");
        }
    }

    fn wait_for(&mut self, text: &str, limit: Duration) -> Option<String> {
        let start = Instant::now();
        loop {
            if let Some((before, after)) = self.unread.split_once(text) {
                let before = before.to_owned();
                self.unread = after.to_owned();
                return Some(before);
            }
            if start.elapsed() >= limit {
                return None;
            }
            let mut ready = [PollFd::new(self.master.as_fd(), PollFlags::POLLIN)];
            if poll(&mut ready, 100u8) == Ok(1) {
                let mut bytes = [0; 65536];
                let read = self.master.read(&mut bytes);
                let unread = &self.unread;
                let count = read.unwrap_or_else(|_| panic!("closed, with no {text:?}:\n{unread}"));
                self.unread += &String::from_utf8_lossy(&bytes[..count]).replace('\r', "");
            }
        }
    }

    /// Waits for the client's prompt.
    #[track_caller]
    pub fn prompt(&mut self) -> String {
        self.expect(PROMPT)
    }

    /// Runs a line on the client, and returns what it showed.
    #[track_caller]
    pub fn run(&mut self, line: &str) -> String {
        let shown = self.enter(line).prompt();
        shown.split_once('\n').unwrap_or_default().1.to_owned()
    }

    pub fn resize(&mut self, rows: u16, columns: u16) {
        let (rows, columns) = (rows.to_string(), columns.to_string());
        let mut stty = std::process::Command::new("stty");
        stty.args(["-F", &self.device, "rows", &rows, "cols", &columns]);
        assert!(stty.status().unwrap().success());
    }
}
