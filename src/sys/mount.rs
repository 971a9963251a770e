//! What kind of file system a path is on.

use std::path::Path;

use nix::sys::statfs::{Statfs, statfs};

/// Whether other machines may use the files at `path` too.
pub fn may_be_shared(path: &Path) -> bool {
    statfs(path).is_ok_and(|system| is_network_type(&system))
}

/// False on a file system that is mounted `noexec`.
#[cfg(target_os = "linux")]
pub fn allows_programs(path: &Path) -> bool {
    let noexec = nix::sys::statvfs::FsFlags::ST_NOEXEC;
    !statfs(path).is_ok_and(|system| system.flags().contains(noexec))
}

#[cfg(not(target_os = "linux"))]
pub fn allows_programs(path: &Path) -> bool {
    let noexec = nix::mount::MntFlags::MNT_NOEXEC;
    !statfs(path).is_ok_and(|system| system.flags().contains(noexec))
}

#[cfg(target_os = "linux")]
fn is_network_type(system: &Statfs) -> bool {
    const TYPES: [u32; 12] = [
        0x6969,      // NFS
        0x517b,      // SMB
        0xfe53_4d42, // SMB2
        0xff53_4d42, // CIFS
        0x6573_5546, // FUSE: sshfs, GlusterFS, virtiofs
        0x0102_1997, // 9P
        0x00c3_6400, // Ceph
        0x5346_414f, // AFS
        0x0bd0_0bd0, // Lustre
        0x4750_4653, // GPFS
        0x0116_1970, // GFS2
        0x7461_636f, // OCFS2
    ];
    TYPES.contains(&(system.filesystem_type().0 as u32))
}

#[cfg(not(target_os = "linux"))]
fn is_network_type(system: &Statfs) -> bool {
    let name = system.filesystem_type_name();
    ["nfs", "smbfs", "afpfs", "webdav"].contains(&name) || name.contains("fuse")
}
