//! Shared locks on a range of a file. They work on a read-only mount and across namespaces.

use std::fs::File;
use std::io;

use nix::errno::Errno;
#[cfg(not(target_os = "linux"))]
use nix::fcntl::FcntlArg::{F_GETLK as GET_LOCK, F_SETLK as SET_LOCK};
// Linux has locks that last until this very descriptor is closed, not just any of the file's.
#[cfg(target_os = "linux")]
use nix::fcntl::FcntlArg::{F_OFD_GETLK as GET_LOCK, F_OFD_SETLK as SET_LOCK};
use nix::fcntl::fcntl;
use nix::libc::{F_RDLCK, F_UNLCK, F_WRLCK, SEEK_SET, c_short, flock};

/// Takes a shared lock for as long as `file` is open. False if another has an exclusive one.
pub fn try_share(file: &File, start: i64, length: i64) -> io::Result<bool> {
    match fcntl(file, SET_LOCK(&range(F_RDLCK as c_short, start, length))) {
        Ok(_) => Ok(true),
        Err(Errno::EAGAIN | Errno::EACCES) => Ok(false),
        Err(error) => Err(error.into()),
    }
}

/// Whether another has any lock on the range.
pub fn is_held(file: &File, start: i64, length: i64) -> io::Result<bool> {
    let mut lock = range(F_WRLCK as c_short, start, length);
    fcntl(file, GET_LOCK(&mut lock))?;
    Ok(lock.l_type != F_UNLCK as c_short)
}

fn range(kind: c_short, start: i64, length: i64) -> flock {
    flock {
        l_type: kind,
        l_whence: SEEK_SET as c_short,
        l_start: start,
        l_len: length,
        l_pid: 0,
    }
}
