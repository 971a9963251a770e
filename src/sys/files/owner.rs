//! Who owns what we create. `sudo -E` runs us as root in another user's home, and a
//! private file of root's there would lock that user out.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::{MetadataExt, fchown, lchown};
use std::path::Path;

use nix::unistd::geteuid;

use super::folder_of;
use crate::sys;

/// For a folder or a link that was just made, or a file that a library made.
pub fn give_to_user(path: &Path) -> io::Result<()> {
    match user_for(path) {
        Some((user, group)) => lchown(path, Some(user), Some(group)),
        None => Ok(()),
    }
}

/// For a file that was just made at `path`.
pub fn give_file_to_user(file: &File, path: &Path) -> io::Result<()> {
    match user_for(path) {
        Some((user, group)) => fchown(file, Some(user), Some(group)),
        None => Ok(()),
    }
}

/// The user and group of the folder that holds `path`, if root works there for that user.
/// A third user's folder does not count: that user must not read what we keep.
fn user_for(path: &Path) -> Option<(u32, u32)> {
    if !geteuid().is_root() {
        return None;
    }
    let folder = fs::metadata(folder_of(path)).ok()?;
    let home = sys::env_os("HOME").and_then(|home| fs::metadata(home).ok());
    let users = [
        home.map(|home| home.uid()),
        sys::env("SUDO_UID").and_then(|id| id.parse().ok()),
    ];
    if folder.uid() == 0 || !users.contains(&Some(folder.uid())) {
        return None;
    }
    Some((folder.uid(), folder.gid()))
}
