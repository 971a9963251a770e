//! Opening the file, and bringing its tables up to date.

use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use rusqlite::{Connection, ErrorCode, OpenFlags};

use super::Store;
use crate::sys::files;

/// In order. A released migration never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/0001_anchor.sql")];

impl Store {
    /// Opens the store, creating it on first use. A lock is waited for as long as `timeout`.
    pub fn open(path: &Path, timeout: Duration) -> Result<Self> {
        create_privately(path)?;
        let flags = OpenFlags::SQLITE_OPEN_READ_WRITE | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let mut store = Self {
            db: Connection::open_with_flags(path, flags)?,
            path: path.to_owned(),
            inode: fs::metadata(path)?.ino(),
            device: String::new(),
            sharing: false,
            on_shared_write: |_| {},
            wants_sync: false.into(),
        };
        store.db.set_prepared_statement_cache_capacity(64);
        store.retry_while_busy(timeout, || store.prepare())?;
        let device = "SELECT value FROM anchor_meta WHERE key = 'device'";
        store.device = store.db.query_row(device, [], |row| row.get(0))?;
        Ok(store)
    }

    /// Sets how long each later step waits for a lock.
    pub fn set_timeout(&self, timeout: Duration) {
        let _ = self.db.busy_timeout(timeout);
    }

    /// Repeats `step` while it meets a lock. SQLite itself does not wait for every
    /// lock: not for the switch to WAL, nor for another program's checkpoint.
    /// Later steps get what is left of `timeout`.
    fn retry_while_busy(&self, timeout: Duration, step: impl Fn() -> Result<()>) -> Result<()> {
        let deadline = Instant::now() + timeout;
        loop {
            self.set_timeout(deadline.saturating_duration_since(Instant::now()));
            match step() {
                Err(error) if is_busy(&error) && Instant::now() < deadline => {
                    std::thread::sleep(Duration::from_millis(2));
                }
                result => return result,
            }
        }
    }

    /// Moves the WAL into the database, and empties it.
    pub(super) fn checkpoint(&self) -> Result<()> {
        let timeout = self.number("PRAGMA busy_timeout", [])?.unsigned_abs();
        let timeout = Duration::from_millis(timeout);
        let outcome = self.retry_while_busy(timeout, || {
            let is_blocked = self.number("PRAGMA wal_checkpoint(TRUNCATE)", [])? != 0;
            let busy = rusqlite::ffi::Error::new(rusqlite::ffi::SQLITE_BUSY);
            ensure!(!is_blocked, rusqlite::Error::SqliteFailure(busy, None));
            Ok(())
        });
        self.set_timeout(timeout);
        outcome
    }

    /// False once the file has been deleted or replaced.
    pub fn is_current(&self) -> bool {
        fs::metadata(&self.path).is_ok_and(|file| file.ino() == self.inode)
    }

    /// Reads the whole file, and fails on the first damage that SQLite finds.
    pub fn check_integrity(&self) -> Result<()> {
        let check = "PRAGMA quick_check(1)";
        let verdict: String = self.db.query_row(check, [], |row| row.get(0))?;
        ensure!(
            verdict == "ok",
            "the store {} is damaged ({}); restore it, or move it aside to start a new one",
            self.path.display(),
            crate::context::text::line(&verdict, 200)
        );
        Ok(())
    }

    fn prepare(&self) -> Result<()> {
        // Nothing is written before the version is known to be ours.
        let version = self.version()?;
        self.db
            .execute_batch("PRAGMA journal_mode = WAL; PRAGMA synchronous = NORMAL")?;
        if version == MIGRATIONS.len() {
            return Ok(());
        }
        self.write(|| {
            let create =
                "CREATE TABLE IF NOT EXISTS anchor_migrations (version INTEGER PRIMARY KEY)";
            self.db.execute_batch(create)?;
            for (migration, number) in MIGRATIONS.iter().zip(1..).skip(self.version()?) {
                self.db.execute_batch(migration)?;
                self.db
                    .execute("INSERT INTO anchor_migrations VALUES (?1)", [number])?;
            }
            Ok(())
        })
    }

    fn version(&self) -> Result<usize> {
        if !self.has_table("anchor_migrations")? {
            return Ok(0);
        }
        let latest = "SELECT coalesce(max(version), 0) FROM anchor_migrations";
        let version: u32 = self.db.query_row(latest, [], |row| row.get(0))?;
        ensure!(
            version as usize <= MIGRATIONS.len(),
            "it was written by a newer release (format {version}); upgrade hermes-ssh"
        );
        Ok(version as usize)
    }

    pub(super) fn has_table(&self, name: &str) -> Result<bool> {
        let query = "SELECT 1 FROM sqlite_master WHERE type = 'table' AND name = ?1";
        Ok(self.db.prepare_cached(query)?.exists([name])?)
    }
}

/// SQLite gives the WAL the database's mode and owner, so the database gets its own first.
fn create_privately(path: &Path) -> Result<()> {
    if !path.exists() {
        files::create_private_dir(path.parent().unwrap_or(Path::new(".")))?;
        files::open_private(path)?;
    }
    for suffix in ["", "-wal", "-shm"] {
        let mut name = path.as_os_str().to_owned();
        name.push(suffix);
        let mode = fs::metadata(&name)
            .ok()
            .filter(|f| f.is_file())
            .map(|f| f.mode());
        if let Some(mode) = mode.filter(|mode| mode & 0o077 != 0) {
            let _ = fs::set_permissions(&name, Permissions::from_mode(mode & 0o600));
        }
    }
    Ok(())
}

fn code(error: &anyhow::Error) -> Option<ErrorCode> {
    let mut causes = error.chain();
    causes.find_map(|cause| cause.downcast_ref::<rusqlite::Error>()?.sqlite_error_code())
}

/// Whether another program's lock caused `error`. That passes by itself.
pub fn is_busy(error: &anyhow::Error) -> bool {
    use ErrorCode::{DatabaseBusy, DatabaseLocked, FileLockingProtocolFailed};
    matches!(
        code(error),
        Some(DatabaseBusy | DatabaseLocked | FileLockingProtocolFailed)
    )
}

/// The cause and the cure of a failure of the store at `path`, on one line.
/// `None` if the failure is not SQLite's.
pub fn explain(error: &anyhow::Error, path: &Path) -> Option<String> {
    let advice = match code(error)? {
        _ if is_busy(error) => "another program keeps it locked; try again",
        ErrorCode::NotADatabase | ErrorCode::DatabaseCorrupt => {
            "it is damaged; restore it, or move it aside to start a new one"
        }
        ErrorCode::DiskFull => "the disk is full; free some space",
        ErrorCode::SystemIoFailure => "the disk is full or failing; free some space",
        ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied => {
            "it is read-only or out of reach; make it and its folder writable"
        }
        _ => return None,
    };
    Some(format!(
        "could not use the store {}: {advice}",
        path.display()
    ))
}
