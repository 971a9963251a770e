//! The process that exchanges in the background. A write starts it, one runs for
//! each store, and it ends by itself soon after the last write.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::ExitCode;
use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};

use super::Server;
use crate::config::{Paths, Settings};
use crate::store::Store;
use crate::sys::{detached, files};

/// Either program is the sync worker when it is started under this name.
pub const NAME: &str = "hermes-anchor-sync";

/// How often it looks for writes, and asks the server for news.
const LOOK: Duration = Duration::from_millis(100);
const ASK: Duration = Duration::from_secs(1);
/// How long it stays after the last write, so that a run of commands costs one connection.
const LINGER: Duration = Duration::from_secs(10);
/// How long after the last write it keeps trying a server that fails.
const PERSIST: Duration = Duration::from_secs(60);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// A new write cuts a longer pause down to this.
const PAUSE_WHEN_BUSY: Duration = Duration::from_secs(2);
const TIMEOUT: Duration = Duration::from_secs(5);

/// Starts the sync worker of the store at `path`, unless it runs. Never waits, and never fails.
pub fn start(path: &Path) {
    if claim(path).is_some() {
        let _ = detached::start(NAME, path);
    }
}

fn claim(store: &Path) -> Option<File> {
    files::lock(&store.with_extension("sync"), Duration::ZERO).ok()
}

pub fn main(args: &[OsString]) -> ExitCode {
    detached::leave_parent();
    let served = args.first().and_then(|path| serve(Path::new(path)).ok());
    served.map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

fn serve(path: &Path) -> Result<()> {
    while let Some(lock) = claim(path) {
        ensure!(path.exists(), "the store is gone");
        let mut store = Store::open(path, TIMEOUT)?;
        store.start_sharing(|_| {});
        let seen = Worker::new(&store).run()?;
        drop(lock);
        // A write of the last moment found the lock taken, and started nobody.
        if store.queued_so_far()? == seen {
            break;
        }
    }
    Ok(())
}

struct Worker<'a> {
    store: &'a Store,
    /// The open connection, and the URL that led to it.
    server: Option<(String, Server)>,
    /// What [`Store::queued_so_far`] said last, and when that changed.
    seen: i64,
    written: Instant,
    plugin_due: Instant,
}

impl<'a> Worker<'a> {
    fn new(store: &'a Store) -> Self {
        let now = Instant::now();
        Self {
            store,
            server: None,
            seen: 0,
            written: now,
            plugin_due: now,
        }
    }

    /// Returns what [`Store::queued_so_far`] said before the last exchange.
    fn run(mut self) -> Result<i64> {
        let mut pause = FIRST_PAUSE;
        loop {
            // The settings may have been mended since, or no longer ask for PostgreSQL.
            let settings = Settings::load(&Paths::find()?)?;
            self.store.share_scripts(settings.share_scripts);
            let url = settings.postgres.context("PostgreSQL is no longer used")?;
            let queued = self.store.queued_so_far()?;
            if std::mem::replace(&mut self.seen, queued) != queued {
                self.written = Instant::now();
            }
            let (stay, soonest, latest) = match self.exchange(url, &settings.paths.home) {
                Ok(()) => {
                    pause = FIRST_PAUSE;
                    (LINGER, LOOK, ASK)
                }
                Err(_) => {
                    pause = (2 * pause).min(PERSIST / 4);
                    (PERSIST, pause.min(PAUSE_WHEN_BUSY), pause)
                }
            };
            if self.written.elapsed() > stay {
                return Ok(self.seen);
            }
            self.rest(soonest, latest)?;
        }
    }

    fn exchange(&mut self, url: String, home: &Path) -> Result<()> {
        let _ = self.store.catch_up(usize::MAX);
        let server = match self.server.take().filter(|(old, _)| *old == url) {
            Some((_, server)) => server,
            None => Server::connect(&url, home, None)?,
        };
        if Instant::now() < self.plugin_due {
            server.exchange_items(self.store, drop)?;
        } else {
            self.plugin_due = Instant::now() + 2 * ASK;
            server.exchange(self.store, drop)?;
        }
        self.server = Some((url, server));
        // Another device's prune is owed here too. If a reader is in the way, the next round does it.
        let _ = self.store.scrub();
        Ok(())
    }

    /// Waits until `latest`, or after a write only until `soonest`.
    fn rest(&self, soonest: Duration, latest: Duration) -> Result<()> {
        let start = Instant::now();
        loop {
            sleep(LOOK);
            ensure!(self.store.is_current(), "the store is gone");
            let has_work = self.store.queued_so_far()? != self.seen;
            if start.elapsed() >= if has_work { soonest } else { latest } {
                return Ok(());
            }
        }
    }
}
