//! Processes on Linux, from `/proc`.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileTypeExt, MetadataExt};
use std::path::PathBuf;

use super::{FileKind, OpenFile};

pub fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    parent.trim().parse().ok()
}

/// The name of a process's program or script, as `ps` shows it.
pub fn name(pid: u32) -> Option<String> {
    let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
    Some(name.trim_end().to_owned())
}

/// When a process started, in ticks since boot. It tells a process from a
/// later one with the same id. A zombie has none.
pub fn start_time(pid: u32) -> Option<u64> {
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

/// Each `NAME=VALUE` ends with a NUL.
pub fn initial_variables(pid: u32) -> Option<Vec<u8>> {
    fs::read(format!("/proc/{pid}/environ")).ok()
}

/// The program that a process runs.
pub fn executable(pid: u32) -> Option<PathBuf> {
    let program = fs::read_link(format!("/proc/{pid}/exe")).ok()?;
    // An upgrade may have replaced the file since.
    Some(program.to_str()?.trim_end_matches(" (deleted)").into())
}

pub fn open_file(pid: u32, descriptor: u8) -> Option<OpenFile> {
    let path = PathBuf::from(format!("/proc/{pid}/fd/{descriptor}"));
    let file = fs::metadata(&path).ok()?;
    let kind = if file.file_type().is_char_device() {
        FileKind::of_device(&fs::read_link(&path).ok()?.to_string_lossy())
    } else if file.file_type().is_fifo() {
        FileKind::Pipe
    } else {
        FileKind::Other
    };
    Some(OpenFile {
        kind,
        id: (file.dev(), file.ino()),
        path: Some(path),
    })
}
