//! Processes on macOS, from libproc.

use std::ffi::{CStr, OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::ptr;

use libproc::file_info::{PIDFDInfo, PIDFDInfoFlavor, pidfdinfo};
use libproc::net_info::{ProcFileInfo, SocketFDInfo, VInfoStat};
use libproc::proc_pid::{kproc_info, kproc_info_raw, pidpath};
use nix::libc;

use super::argument_block::ArgumentBlock;
use super::{FileKind, OpenFile};

/// The kernel's `ARG_MAX`. With less room, it returns the end of the block and not its start.
const LARGEST_BLOCK: usize = 1 << 20;

pub fn parent_of(pid: u32) -> Option<u32> {
    Some(kproc_info(pid.cast_signed()).ok()?.ppid.cast_unsigned())
}

/// The name of a process's program or script, as Linux would show it.
pub fn name(pid: u32) -> Option<String> {
    let name = kproc_info(pid.cast_signed()).ok()?.comm;
    // A script such as ansible-playbook runs under its interpreter's name.
    if name.to_lowercase().starts_with("python")
        && let Some(script) = script_name(pid)
    {
        return Some(script);
    }
    Some(name)
}

fn script_name(pid: u32) -> Option<String> {
    let words = command_line(pid)?;
    let mut arguments = words.iter().skip(1);
    let script = arguments.find(|word| !word.as_bytes().starts_with(b"-"))?;
    Some(Path::new(script).file_name()?.to_str()?.to_owned())
}

/// When a process started, in microseconds since 1970. It tells a process from a
/// later one with the same id. A zombie has none.
pub fn start_time(pid: u32) -> Option<u64> {
    let process = kproc_info_raw(pid.cast_signed()).ok()?.kp_proc;
    if u32::try_from(process.p_stat) == Ok(libc::SZOMB) {
        return None;
    }
    let started = process.p_un;
    u64::try_from(started.tv_sec * 1_000_000 + i64::from(started.tv_usec)).ok()
}

/// A process's arguments, its own name first.
pub fn command_line(pid: u32) -> Option<Vec<OsString>> {
    let bytes = read_argument_block(pid)?;
    let words = ArgumentBlock::parse(&bytes)?.arguments.into_iter();
    Some(words.map(|word| OsStr::from_bytes(word).into()).collect())
}

/// Each `NAME=VALUE` ends with a NUL. Apple's own programs show none.
pub fn initial_variables(pid: u32) -> Option<Vec<u8>> {
    let bytes = read_argument_block(pid)?;
    Some(ArgumentBlock::parse(&bytes)?.variables.to_vec())
}

/// libproc does not offer this. sysinfo does, but it drops each empty argument and takes
/// a variable in its place, which would end up in a record.
#[allow(unsafe_code)]
fn read_argument_block(pid: u32) -> Option<Vec<u8>> {
    let mut name = [libc::CTL_KERN, libc::KERN_PROCARGS2, pid.cast_signed()];
    let mut block = vec![0u8; LARGEST_BLOCK];
    let mut size = block.len();
    let (name, start) = (name.as_mut_ptr(), block.as_mut_ptr().cast());
    // SAFETY: `name` has 3 numbers, and `start` room for `size` bytes. No new value is passed.
    if unsafe { libc::sysctl(name, 3, start, &mut size, ptr::null_mut(), 0) } != 0 {
        return None;
    }
    block.truncate(size);
    Some(block)
}

/// The program that a process runs.
pub fn executable(pid: u32) -> Option<PathBuf> {
    Some(pidpath(pid.cast_signed()).ok()?.into())
}

/// Each kind of descriptor has a call of its own, which fails for the others.
pub fn open_file(pid: u32, descriptor: u8) -> Option<OpenFile> {
    let (pid, descriptor) = (pid.cast_signed(), i32::from(descriptor));
    if let Ok(pipe) = pidfdinfo::<PipeInfo>(pid, descriptor) {
        return Some(unnamed(FileKind::Pipe, pipe.handle));
    }
    if let Ok(socket) = pidfdinfo::<SocketFDInfo>(pid, descriptor) {
        return Some(unnamed(FileKind::Other, socket.psi.soi_so));
    }
    let VnodeInfo { stat, path, .. } = pidfdinfo(pid, descriptor).ok()?;
    let path = CStr::from_bytes_until_nul(path.as_flattened()).ok()?;
    let kind = match stat.vst_mode & libc::S_IFMT {
        libc::S_IFCHR => FileKind::of_device(&path.to_string_lossy()),
        libc::S_IFIFO => FileKind::Pipe,
        _ => FileKind::Other,
    };
    Some(OpenFile {
        kind,
        id: (stat.vst_dev.into(), stat.vst_ino),
        path: Some(OsStr::from_bytes(path.to_bytes()).into()),
    })
}

fn unnamed(kind: FileKind, handle: u64) -> OpenFile {
    OpenFile {
        kind,
        id: (0, handle),
        path: None,
    }
}

/// `struct pipe_fdinfo` of `<sys/proc_info.h>`.
#[repr(C)]
#[derive(Default)]
struct PipeInfo {
    file: ProcFileInfo,
    stat: VInfoStat,
    handle: u64,
    peer_handle: u64,
    status: i32,
    reserved: i32,
}

impl PIDFDInfo for PipeInfo {
    fn flavor() -> PIDFDInfoFlavor {
        PIDFDInfoFlavor::PipeInfo
    }
}

/// `struct vnode_fdinfowithpath` of `<sys/proc_info.h>`.
#[repr(C)]
#[derive(Default)]
struct VnodeInfo {
    file: ProcFileInfo,
    stat: VInfoStat,
    kind: i32,
    padding: i32,
    file_system: [i32; 2],
    /// In rows, as only a short array has a `Default`.
    path: [[u8; 32]; 32],
}

impl PIDFDInfo for VnodeInfo {
    fn flavor() -> PIDFDInfoFlavor {
        PIDFDInfoFlavor::VNodePathInfo
    }
}

// The sizes in Apple's header.
const _: () = assert!(size_of::<PipeInfo>() == 184 && size_of::<VnodeInfo>() == 1200);
