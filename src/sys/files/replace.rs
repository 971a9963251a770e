//! Replacing a file's content, and nothing else about it.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use super::{create_private_dir, folder_of, follow_links, is_missing};
use crate::sys::debug::OrLog;

/// Replaces a file's content as [`Draft::commit`] does, and creates its folder if need be.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    create_private_dir(folder_of(path))?;
    let draft = Draft::new(path)?;
    draft.file().write_all(content)?;
    draft.commit()
}

/// A file's next content. If this is dropped, the file stays as it was.
pub struct Draft {
    temporary: NamedTempFile,
    path: PathBuf,
}

impl Draft {
    pub fn new(path: &Path) -> io::Result<Self> {
        let path = follow_links(path);
        let temporary = tempfile::Builder::new().make_in(folder_of(&path), super::create_new)?;
        Ok(Self { temporary, path })
    }

    pub fn file(&self) -> &File {
        self.temporary.as_file()
    }

    /// Puts the content in place. The file keeps its owner, its mode and its links; a
    /// new one is private.
    ///
    /// A reader sees all of the old content or all of the new, but for a file that has
    /// hard links or an owner that we cannot set. That one is overwritten where it is.
    pub fn commit(self) -> io::Result<()> {
        sync(self.file())?;
        match fs::metadata(&self.path) {
            Err(error) if is_missing(&error) => {}
            Err(error) => return Err(error),
            Ok(old) if !old.is_file() => return Err(io::Error::other("it is not a regular file")),
            Ok(old) if old.nlink() > 1 || !self.take_owner_of(&old) => return self.overwrite(),
            Ok(old) => self.file().set_permissions(old.permissions())?,
        }
        self.temporary.persist(&self.path)?;
        Ok(())
    }

    fn take_owner_of(&self, old: &Metadata) -> bool {
        let owner = (old.uid(), old.gid());
        if (self.file().metadata()).is_ok_and(|new| (new.uid(), new.gid()) == owner) {
            return true;
        }
        let changed = fchown(self.file(), Some(old.uid()), Some(old.gid()));
        changed.or_log("give a draft its file's owner").is_some()
    }

    fn overwrite(self) -> io::Result<()> {
        let mut draft = self.temporary.reopen()?;
        let mut file = File::options().write(true).open(&self.path)?;
        let (old_size, new_size) = (file.metadata()?.len(), draft.metadata()?.len());
        // The file grows first, so that a full disk shows while the old content is whole.
        draft.seek(SeekFrom::Start(old_size))?;
        file.seek(SeekFrom::Start(old_size))?;
        if let Err(error) = io::copy(&mut draft, &mut file) {
            file.set_len(old_size)?;
            return Err(error);
        }
        let Err(error) = copy_start(&draft, &file, old_size, new_size) else {
            return Ok(());
        };
        let (_, kept) = self.temporary.keep()?;
        let problem = format!("{error}; its new content is in {}", kept.display());
        Err(io::Error::new(error.kind(), problem))
    }
}

/// Copies the first `count` bytes, and cuts `to` down to `size`.
fn copy_start(mut from: &File, mut to: &File, count: u64, size: u64) -> io::Result<()> {
    from.rewind()?;
    to.rewind()?;
    io::copy(&mut from.take(count), &mut to)?;
    to.set_len(size)?;
    sync(to)
}

fn sync(file: &File) -> io::Result<()> {
    // There, `sync_data` is F_FULLFSYNC, which empties the disk's whole cache and which
    // not every file system has.
    if cfg!(target_os = "macos") {
        return Ok(nix::unistd::fsync(file)?);
    }
    file.sync_data()
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::{PermissionsExt, symlink};

    use super::*;

    #[test]
    fn the_mode_and_both_kinds_of_link_are_kept() {
        let folder = tempfile::tempdir().unwrap();
        let [file, hard, soft] = ["file", "hard", "soft"].map(|name| folder.path().join(name));
        symlink("file", &soft).unwrap();
        write_atomically(&soft, b"first").unwrap();
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o600);

        fs::set_permissions(&file, fs::Permissions::from_mode(0o640)).unwrap();
        write_atomically(&soft, b"second").unwrap();
        fs::hard_link(&file, &hard).unwrap();
        for content in ["a longer third", "4", ""] {
            write_atomically(&soft, content.as_bytes()).unwrap();
            assert_eq!(fs::read_to_string(&hard).unwrap(), content);
        }
        assert!(soft.is_symlink());
        assert_eq!(fs::metadata(&file).unwrap().mode() & 0o777, 0o640);
        assert_eq!(fs::read_dir(folder.path()).unwrap().count(), 3);
    }

    #[test]
    fn what_is_no_regular_file_is_left_alone() {
        let folder = tempfile::tempdir().unwrap();
        let pipe = folder.path().join("pipe");
        nix::unistd::mkfifo(&pipe, nix::sys::stat::Mode::S_IRWXU).unwrap();
        let error = write_atomically(&pipe, b"text").unwrap_err();
        assert_eq!(error.to_string(), "it is not a regular file");
        assert!(!pipe.is_file());
    }
}
