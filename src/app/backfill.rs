//! The process that backfills a store of the first release, so that no command waits for that.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::ExitCode;
use std::time::{Duration, Instant};

use anyhow::Result;

use crate::store::Store;
use crate::sys::debug::OrLog;
use crate::sys::{detached, files};

/// Either program does the backfill when it is started under this name.
pub const NAME: &str = "hermes-anchor-backfill";

const LOCK_TIMEOUT: Duration = Duration::from_secs(5);

/// Starts the backfill of the store at `path`, unless it is done or under way. Never waits.
pub fn start_if_needed(store: &Store, path: &Path) {
    let is_needed = store.needs_backfill().or_log("ask about the backfill");
    if is_needed == Some(true) && lock(path).is_some() {
        log::debug!("starting the backfill of {}", path.display());
        detached::start(NAME, path).or_log("start the backfill");
    }
}

pub fn main(args: &[OsString]) -> ExitCode {
    let Some(path) = args.first() else {
        return ExitCode::FAILURE;
    };
    match run(Path::new(path)).or_log("finish the backfill") {
        Some(()) => ExitCode::SUCCESS,
        None => ExitCode::FAILURE,
    }
}

fn run(path: &Path) -> Result<()> {
    let Some(_lock) = lock(path) else {
        return Ok(());
    };
    if !path.exists() {
        return Ok(());
    }
    let store = Store::open(path, LOCK_TIMEOUT)?;
    loop {
        let start = Instant::now();
        if !store.is_current() || !store.backfill_batch()? {
            return Ok(());
        }
        // SQLite has no queue for its lock, so other writers get in only during a pause.
        std::thread::sleep(start.elapsed().min(Duration::from_millis(20)));
    }
}

fn lock(store: &Path) -> Option<File> {
    files::lock(&store.with_extension("backfill"), Duration::ZERO).or_log("lock the backfill")
}
