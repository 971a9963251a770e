//! What only Linux has. Elsewhere each function says "unknown" or does nothing.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::fd::BorrowedFd;
use std::os::unix::ffi::OsStrExt;
use std::path::PathBuf;

use nix::sys::signal::Signal;

/// Asks for `signal` when the thread that spawned this process ends.
/// It runs between fork and exec, so it must not log its failure.
pub fn signal_on_parent_death(signal: Signal) {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_pdeathsig(signal);
    #[cfg(not(target_os = "linux"))]
    let _ = signal;
}

/// When a process started, in ticks since boot. It tells a process from a
/// later one with the same id. A zombie has none.
pub fn start_ticks(pid: u32) -> Option<u64> {
    let stat = fs::read(format!("/proc/{pid}/stat")).ok()?;
    let stat = String::from_utf8_lossy(&stat);
    // The name before the fields may hold spaces and brackets.
    let mut fields = stat.rsplit_once(") ")?.1.split(' ');
    if fields.next()? == "Z" {
        return None;
    }
    fields.nth(18)?.parse().ok()
}

/// A process's arguments, its own name first.
pub fn command_line(pid: u32) -> Option<Vec<OsString>> {
    let bytes = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
    let words = bytes.strip_suffix(b"\0")?.split(|byte| *byte == 0);
    Some(words.map(|word| OsStr::from_bytes(word).into()).collect())
}

/// The program that a process runs.
pub fn executable(pid: u32) -> Option<PathBuf> {
    fs::read_link(format!("/proc/{pid}/exe")).ok()
}

/// A path that leads to whatever a process has open as descriptor `number`.
pub fn descriptor(pid: u32, number: u8) -> PathBuf {
    format!("/proc/{pid}/fd/{number}").into()
}

/// Copies the first bytes that wait in a pipe, and leaves them there.
pub fn peek_pipe(pipe: BorrowedFd, start: &mut [u8]) -> Option<usize> {
    #[cfg(target_os = "linux")]
    {
        use nix::libc::{SPLICE_F_NONBLOCK, tee};
        use std::io::Read;
        use std::os::fd::AsRawFd;

        let (mut copy, sink) = std::io::pipe().ok()?;
        let (from, to) = (pipe.as_raw_fd(), sink.as_raw_fd());
        // SAFETY: both descriptors are open, and no memory of ours is passed.
        #[allow(unsafe_code)]
        let copied = unsafe { tee(from, to, start.len(), SPLICE_F_NONBLOCK) };
        nix::errno::Errno::result(copied).ok()?;
        drop(sink);
        copy.read(start).ok()
    }
    #[cfg(not(target_os = "linux"))]
    {
        let _ = (pipe, start);
        None
    }
}

/// Lets a pipe hold `bytes`, so that its two ends wake each other less often.
pub fn widen_pipe(pipe: BorrowedFd, bytes: i32) {
    #[cfg(target_os = "linux")]
    {
        use super::debug::OrLog;
        use nix::fcntl::{FcntlArg, fcntl};

        fcntl(pipe, FcntlArg::F_SETPIPE_SZ(bytes)).or_log("enlarge a pipe");
    }
    #[cfg(not(target_os = "linux"))]
    let _ = (pipe, bytes);
}
