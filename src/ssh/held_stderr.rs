//! Reads the output of `ssh -G`, and shows its stderr only if it seems to wait for the user.
//!
//! The real connection repeats every warning, so showing them here would double them.
//! But a `Match exec` command may print "enter code ABCD" and wait until that is done.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd};
use std::process::{Child, ChildStderr, ChildStdout, Command, Output, Stdio};
use std::time::{Duration, Instant};

use nix::errno::Errno;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};

use crate::sys::debug::OrLog;

/// How long ssh must go on after its first message before that is shown.
const DELAY: Duration = Duration::from_millis(500);
/// How often the delay is checked, in milliseconds.
const CHECK_INTERVAL: u8 = 50;
/// More than this is shown without the delay.
const HELD_LIMIT: usize = 1 << 20;

/// Waits for a child whose stdout and stderr are pipes. The result's stderr is what was not shown.
pub fn wait_with_output(mut child: Child) -> io::Result<Output> {
    let (Some(stdout), Some(mut stderr)) = (child.stdout.take(), child.stderr.take()) else {
        return Err(io::Error::other("ssh was started without pipes"));
    };
    let mut held = Vec::new();
    let stdout = read_output(stdout, &mut stderr, &mut held)?;
    let status = child.wait()?;
    if !read_to_end_without_waiting(&mut stderr, &mut held)? {
        discard_rest(stderr);
    }
    Ok(Output {
        status,
        stdout,
        stderr: held,
    })
}

fn read_output(
    mut stdout: ChildStdout,
    stderr: &mut ChildStderr,
    held: &mut Vec<u8>,
) -> io::Result<Vec<u8>> {
    let mut output = Vec::new();
    let mut first_message: Option<Instant> = None;
    loop {
        let timeout = if held.is_empty() {
            PollTimeout::NONE
        } else {
            CHECK_INTERVAL.into()
        };
        let [has_output, has_message] = wait_for([stdout.as_fd(), stderr.as_fd()], timeout)?;
        if has_output {
            if read_some(&mut stdout, &mut output)? == 0 {
                return Ok(output);
            }
            continue;
        }
        if has_message {
            if read_some(stderr, held)? == 0 {
                stdout.read_to_end(&mut output)?;
                return Ok(output);
            }
            first_message.get_or_insert_with(Instant::now);
        }
        if first_message.is_some_and(|time| time.elapsed() >= DELAY) || held.len() > HELD_LIMIT {
            io::stderr()
                .write_all(held)
                .or_log("show a message from ssh -G");
            held.clear();
        }
    }
}

/// Says for each pipe whether it can be read without a wait.
fn wait_for<const N: usize>(pipes: [BorrowedFd; N], timeout: PollTimeout) -> io::Result<[bool; N]> {
    let mut watched = pipes.map(|pipe| PollFd::new(pipe, PollFlags::POLLIN));
    match poll(&mut watched, timeout) {
        Ok(_) => Ok(watched.map(|pipe| pipe.any().unwrap_or(true))),
        Err(Errno::EINTR) => Ok([false; N]),
        Err(error) => Err(error.into()),
    }
}

fn read_some(pipe: &mut impl Read, into: &mut Vec<u8>) -> io::Result<usize> {
    let mut buffer = [0; 8192];
    let count = pipe.read(&mut buffer)?;
    into.extend_from_slice(&buffer[..count]);
    Ok(count)
}

/// Returns whether the pipe has ended.
fn read_to_end_without_waiting(stderr: &mut ChildStderr, held: &mut Vec<u8>) -> io::Result<bool> {
    while held.len() <= HELD_LIMIT && wait_for([stderr.as_fd()], PollTimeout::ZERO)? == [true] {
        if read_some(stderr, held)? == 0 {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A `Match exec` command may leave a process behind, which a pipe without a reader would kill.
fn discard_rest(stderr: ChildStderr) {
    let mut reader = Command::new("cat");
    reader
        .stdin(stderr)
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    reader
        .spawn()
        .or_log("start a reader for what Match exec left running");
}
