//! Private copies of the settings files, as they were when last read without fault.
//! A copy may hold a PostgreSQL password, so it goes as soon as its original does.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::Paths;
use crate::sys::debug::OrLog;
use crate::sys::{self, files};

pub struct ValidCopy {
    path: PathBuf,
}

impl ValidCopy {
    pub fn of(original: &Path, paths: &Paths) -> Self {
        let name = sys::short_hash(original.as_os_str().as_bytes());
        let path = paths.last_valid_settings().join(name);
        Self { path }
    }

    pub fn read(&self) -> Option<String> {
        files::read_text(&self.path).or_log("read the last valid settings")?
    }

    /// Writes only if `text` is new. `None` means that there are no settings.
    pub fn refresh(&self, text: Option<&str>) {
        if self.read().as_deref() == text {
            return;
        }
        let result = match text {
            Some(text) => files::write_atomically(&self.path, text.as_bytes()),
            None => fs::remove_file(&self.path),
        };
        result.or_log("update the last valid settings");
    }
}
