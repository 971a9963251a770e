//! Starts an ssh, and sees it through its prompts when its host is one of several.

use std::fs::File;
use std::io::Read;
use std::os::fd::AsFd;
use std::os::unix::fs::FileExt;
use std::process::{Child, Command, Output, Stdio};
use std::thread;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::unistd::Pid;

use super::TICK;
use super::schedule::{Restriction, Schedule, Turn};
use crate::sys::debug::OrLog;
use crate::sys::process;
use crate::sys::terminal::{self, PrivateTerminal};

/// sshd's `LoginGraceTime` runs while a prompt waits for its turn. It is seldom under a minute.
const LONGEST_WAIT_AT_PROMPT: Duration = Duration::from_secs(30);
/// A message may be an instruction, such as a link to visit, for which ssh then waits.
const MESSAGE_DELAY: Duration = Duration::from_secs(1);
/// The most bytes of ssh's stderr that are read.
const MESSAGE_LIMIT: u64 = 1 << 20;

/// Whether the user sees ssh's stderr.
#[derive(Clone, Copy, PartialEq)]
pub enum Messages {
    Shown,
    Hidden,
}

/// A running ssh, with a pipe for its stdout. Dropping it ends the connection.
pub struct Connection {
    pub ssh: Child,
    held: Option<HeldOutput>,
}

/// Where an ssh writes while other hosts may have the user's attention.
struct HeldOutput {
    turn: Turn,
    messages: Messages,
    /// A file, since a pipe would fill up, and a jump host's master may keep it open.
    stderr: File,
    bytes_read: u64,
    terminal: Option<PrivateTerminal>,
    /// What is on `terminal` that the user has not seen.
    prompt: Vec<u8>,
    is_relayed: bool,
    /// How many questions about host keys the user had seen when this ssh started.
    earlier_questions: usize,
}

enum LoginOutcome {
    LoggedIn,
    Failed,
    TryAgain(Restriction),
}

impl Connection {
    /// Runs the command that `ssh` makes. With a turn, this returns once that has logged in,
    /// has failed, or has been silent for `timeout`.
    pub fn open(
        turn: Option<&Turn>,
        ssh: impl Fn() -> Result<Command>,
        messages: Messages,
        timeout: Duration,
    ) -> Result<Self> {
        let Some(turn) = turn else {
            let mut ssh = ssh()?;
            if messages == Messages::Hidden {
                ssh.stderr(Stdio::null());
            }
            let ssh = spawn(ssh)?;
            return Ok(Self { ssh, held: None });
        };
        loop {
            while !turn.schedule().try_begin_login(turn.host) {
                thread::sleep(TICK);
            }
            let (mut child, mut held) = HeldOutput::start(turn, ssh()?, messages)?;
            let outcome = held.wait_for_login(&mut child, timeout);
            held.end_login(&outcome);
            let connection = Self {
                ssh: child,
                held: Some(held),
            };
            match outcome? {
                LoginOutcome::LoggedIn | LoginOutcome::Failed => return Ok(connection),
                LoginOutcome::TryAgain(how) => log::debug!("connecting again: {how:?}"),
            }
        }
    }

    /// Like [`Command::output`].
    pub fn output(turn: Option<&Turn>, ssh: impl Fn() -> Result<Command>) -> Result<Output> {
        if turn.is_none() {
            return ssh()?.output().context("could not run ssh");
        }
        let without_input = || {
            let mut ssh = ssh()?;
            ssh.stdin(Stdio::null());
            Ok(ssh)
        };
        let mut connection = Self::open(turn, without_input, Messages::Hidden, Duration::MAX)?;
        let mut pipe = connection.ssh.stdout.take().context("ssh has no stdout")?;
        let mut stdout = Vec::new();
        pipe.read_to_end(&mut stdout)?;
        let status = connection.ssh.wait()?;
        let stderr = connection.held.as_ref().map(|held| held.stderr_from(0));
        Ok(Output {
            status,
            stdout,
            stderr: stderr.unwrap_or_default(),
        })
    }
}

impl Drop for Connection {
    fn drop(&mut self) {
        self.ssh.kill().or_log("end ssh");
        self.ssh.wait().or_log("wait for ssh");
        if let Some(held) = &mut self.held {
            let turn = held.turn.clone();
            held.show_messages(&mut turn.schedule());
        }
    }
}

fn spawn(mut ssh: Command) -> Result<Child> {
    process::tie_to_this_thread(ssh.stdout(Stdio::piped()));
    ssh.spawn().context("could not run ssh")
}

impl HeldOutput {
    fn start(turn: &Turn, mut ssh: Command, messages: Messages) -> Result<(Child, Self)> {
        let stderr = tempfile::tempfile().context("could not create a temporary file")?;
        let mut schedule = turn.schedule();
        let terminal = schedule.terminal.as_ref().map(PrivateTerminal::like);
        let terminal = terminal.transpose().context("could not open a pty")?;
        terminal::start_session(ssh.stderr(stderr.try_clone()?), terminal.as_ref());
        let child = spawn(ssh)?;
        schedule.note_process(turn.host, Pid::from_raw(child.id().cast_signed()));
        let held = Self {
            turn: turn.clone(),
            messages,
            stderr,
            bytes_read: 0,
            terminal,
            prompt: Vec::new(),
            is_relayed: false,
            earlier_questions: schedule.key_questions.len(),
        };
        Ok((child, held))
    }

    /// ssh has logged in when the first byte comes on its stdout.
    fn wait_for_login(&mut self, ssh: &mut Child, timeout: Duration) -> Result<LoginOutcome> {
        let (started, turn) = (Instant::now(), self.turn.clone());
        loop {
            let events = poll_stdout(ssh)?;
            if events.contains(PollFlags::POLLHUP) && ssh.wait()?.code() == Some(255) {
                return Ok(self.failure());
            }
            if !events.is_empty() {
                return Ok(LoginOutcome::LoggedIn);
            }
            let mut schedule = turn.schedule();
            self.read_prompt(&mut schedule);
            let (is_current, waited) = (schedule.is_current(turn.host), started.elapsed());
            if self.prompt.is_empty() && !self.is_relayed {
                if waited >= timeout {
                    return Ok(LoginOutcome::Failed);
                }
                if is_current && waited >= MESSAGE_DELAY {
                    self.show_messages(&mut schedule);
                }
            } else if self.is_stale(&schedule, waited) {
                schedule.hang_up(turn.host);
                return Ok(LoginOutcome::TryAgain(Restriction::InTurn));
            } else if is_current {
                self.relay(&mut schedule)
                    .context("could not pass a prompt on")?;
            }
        }
    }

    fn read_prompt(&mut self, schedule: &mut Schedule) {
        let Some(terminal) = &self.terminal else {
            return;
        };
        let text = terminal.read();
        if !text.is_empty() && self.prompt.is_empty() && !self.is_relayed {
            schedule.note_prompt(self.turn.host);
        }
        self.prompt.extend(text);
    }

    /// Whether a prompt that the user has not seen is better dropped, with its connection.
    fn is_stale(&self, schedule: &Schedule, waited: Duration) -> bool {
        if self.is_relayed {
            return false;
        }
        if !schedule.is_current(self.turn.host) {
            return waited >= LONGEST_WAIT_AT_PROMPT;
        }
        // The user has been asked about this key for another host meanwhile.
        let mut asked = schedule.key_questions[self.earlier_questions..].iter();
        asked.any(|question| question.trim_ascii() == self.prompt.trim_ascii())
    }

    fn relay(&mut self, schedule: &mut Schedule) -> Result<()> {
        self.show_messages(schedule);
        let prompt = std::mem::take(&mut self.prompt);
        let (Some(user), Some(private)) = (&mut schedule.terminal, &self.terminal) else {
            return Ok(());
        };
        if !self.is_relayed {
            user.start_relay()?;
            self.is_relayed = true;
        }
        user.write(&prompt)?;
        private.type_keys(&user.read())?;
        if String::from_utf8_lossy(&prompt).contains("key fingerprint is") {
            schedule.key_questions.push(prompt);
        }
        Ok(())
    }

    fn failure(&self) -> LoginOutcome {
        let has_overlapped = self.turn.schedule().has_overlapped(self.turn.host);
        let stderr = self.stderr_from(0);
        if has_overlapped && !self.is_relayed && is_dropped(&String::from_utf8_lossy(&stderr)) {
            return LoginOutcome::TryAgain(Restriction::Alone);
        }
        LoginOutcome::Failed
    }

    fn end_login(&mut self, outcome: &Result<LoginOutcome>) {
        let turn = self.turn.clone();
        let mut schedule = turn.schedule();
        self.prompt
            .extend(self.terminal.iter().flat_map(PrivateTerminal::read));
        if let Ok(LoginOutcome::TryAgain(restriction)) = outcome {
            schedule.restrict(turn.host, *restriction);
            self.messages = Messages::Hidden;
        } else if !self.is_relayed {
            schedule.show(turn.host, &self.prompt);
        } else if let Some(user) = &mut schedule.terminal {
            user.write(&self.prompt).or_log("end the prompt's line");
            user.end_relay();
        }
        schedule.end_login(turn.host, matches!(outcome, Ok(LoginOutcome::LoggedIn)));
    }

    fn show_messages(&mut self, schedule: &mut Schedule) {
        if self.messages == Messages::Shown {
            let new = self.stderr_from(self.bytes_read);
            self.bytes_read += new.len() as u64;
            schedule.show(self.turn.host, &new);
        }
    }

    /// ssh shares the file's offset, which must therefore stay where it is.
    fn stderr_from(&self, start: u64) -> Vec<u8> {
        let end = self.stderr.metadata().map_or(0, |file| file.len());
        let mut bytes = vec![0; end.min(MESSAGE_LIMIT).saturating_sub(start) as usize];
        let count = self.stderr.read_at(&mut bytes, start);
        bytes.truncate(count.or_log("read ssh's messages").unwrap_or(0));
        bytes
    }
}

fn poll_stdout(ssh: &Child) -> Result<PollFlags> {
    let stdout = ssh.stdout.as_ref().context("ssh has no stdout")?;
    let mut watched = [PollFd::new(stdout.as_fd(), PollFlags::POLLIN)];
    match poll(&mut watched, PollTimeout::try_from(TICK)?) {
        Ok(_) | Err(Errno::EINTR) => Ok(watched[0].revents().unwrap_or(PollFlags::empty())),
        Err(error) => Err(error.into()),
    }
}

/// Whether a server closed the connection without refusing a login, as `MaxStartups` makes it do.
fn is_dropped(stderr: &str) -> bool {
    let stderr = stderr.to_lowercase();
    let closed = [
        "exchange_identification",
        "closed by",
        "reset by",
        "connection was closed",
        "turns connections away",
    ];
    let other_causes = [
        "permission denied",
        "authentication failures",
        "verification failed",
        "open failed",
        "timed out",
    ];
    closed.iter().any(|words| stderr.contains(words))
        && !other_causes.iter().any(|words| stderr.contains(words))
}
