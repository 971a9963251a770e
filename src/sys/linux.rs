//! What only Linux has. Elsewhere each function says "unknown" or does nothing.

use std::os::fd::BorrowedFd;

use nix::sys::signal::Signal;

/// Asks for `signal` when the thread that spawned this process ends.
/// It runs between fork and exec, so it must not log its failure.
pub fn signal_on_parent_death(signal: Signal) {
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_pdeathsig(signal);
    #[cfg(not(target_os = "linux"))]
    let _ = signal;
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
