//! Private folders, atomic writes, and text files as people save them.

use std::fs::{self, DirBuilder, File, Permissions};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use nix::unistd::geteuid;

/// The most that [`read_text`] reads.
const TEXT_LIMIT: u64 = 1 << 20;

/// Creates a folder and its parents, for this user alone.
pub fn create_private_dir(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Opens a file for this user alone, creating it if need be. It is not emptied.
pub fn open_private(path: &Path) -> io::Result<File> {
    (File::options().read(true).write(true).create(true))
        .truncate(false)
        .mode(0o600)
        .open(path)
}

/// A folder for sockets and locks that no other user can enter.
pub fn runtime_dir() -> io::Result<PathBuf> {
    // `$TMPDIR/hermes-ssh` belongs to Hermes; the user id keeps ours apart.
    let name = format!("hermes-ssh-{}", geteuid());
    let claim = |base: PathBuf| {
        let path = base.join(&name);
        let _ = DirBuilder::new().mode(0o700).create(&path);
        let found = fs::symlink_metadata(&path)?;
        if found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0 {
            Ok(path)
        } else {
            let problem = format!("{} is not private to this user", path.display());
            Err(io::Error::other(problem))
        }
    };
    // Not `$TMPDIR`: on macOS it is too long for a socket's path.
    let session = super::env_os("XDG_RUNTIME_DIR").and_then(|base| claim(base.into()).ok());
    session.map_or_else(|| claim("/tmp".into()), Ok)
}

/// Replaces a file's content in one step. A symbolic link is followed and the
/// mode is kept; a new file is private.
pub fn write_atomically(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = fs::canonicalize(path).unwrap_or_else(|_| path.to_owned());
    let folder = path.parent().unwrap_or(Path::new("."));
    create_private_dir(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(content)?;
    if let Ok(existing) = fs::metadata(&path) {
        let mode = Permissions::from_mode(existing.mode() & 0o7777);
        file.as_file().set_permissions(mode)?;
    }
    file.as_file().sync_data()?;
    file.persist(&path)?;
    Ok(())
}

/// Reads a file that a person may have saved, of 1 MiB at most: UTF-8 or UTF-16,
/// with or without a byte-order mark. Lines come back ending in `\n`.
/// A missing file is `None`.
pub fn read_text(path: &Path) -> io::Result<Option<String>> {
    let file = match File::open(path) {
        Err(error) if is_missing(&error) => return Ok(None),
        other => other?,
    };
    let mut bytes = Vec::new();
    file.take(TEXT_LIMIT + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > TEXT_LIMIT {
        return Err(io::Error::other("it is larger than 1 MiB"));
    }
    decode_text(&bytes).map(Some)
}

/// Decodes bytes as [`read_text`] does.
pub fn decode_text(bytes: &[u8]) -> io::Result<String> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let units: Vec<u16> = bytes.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16(&units).map_err(|_| io::Error::other("it is not valid UTF-16"))
    };
    let text = match bytes {
        [0xff, 0xfe, ..] => utf16(u16::from_le_bytes)?,
        [0xfe, 0xff, ..] => utf16(u16::from_be_bytes)?,
        _ => String::from_utf8(bytes.to_vec()).map_err(|error| {
            let valid = &bytes[..error.utf8_error().valid_up_to()];
            let line = valid.split(|byte| *byte == b'\n').count();
            io::Error::other(format!("line {line} is not UTF-8; save the file as UTF-8"))
        })?,
    };
    let text = text.trim_start_matches('\u{feff}');
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Whether an error only says that there is no such file.
pub fn is_missing(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory
    )
}
