//! A store that stays open for a moment, and closes by itself if it is not wanted by then.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;
use std::time::Duration;

use super::Store;
use super::database::Database;
use crate::sys::signals;

pub struct IdleStore {
    wanted: Sender<()>,
    holder: JoinHandle<Option<Database>>,
    path: PathBuf,
    device: String,
    sharing: bool,
    on_shared_write: fn(&Path),
}

impl Store {
    /// Closes the store after `delay`, unless [`IdleStore::take_back`] comes first.
    /// It must be one that was written to.
    pub fn close_after(self, delay: Duration) -> io::Result<IdleStore> {
        let (wanted, asked) = mpsc::channel();
        let db = self.db;
        let holder = signals::spawn_without_signals(move || {
            asked.recv_timeout(delay).ok()?;
            Some(db)
        })?;
        Ok(IdleStore {
            wanted,
            holder,
            path: self.path,
            device: self.device,
            sharing: self.sharing,
            on_shared_write: self.on_shared_write,
        })
    }
}

impl IdleStore {
    /// `None` if it has closed, or its file has been moved or replaced.
    pub fn take_back(self) -> Option<Store> {
        let was_open = self.wanted.send(()).is_ok();
        log::debug!("store: still open: {was_open}");
        let db = self.holder.join().ok()??;
        let store = Store {
            device: self.device,
            sharing: self.sharing,
            on_shared_write: self.on_shared_write,
            ..Store::new(db, &self.path)
        };
        store.is_current().then_some(store)
    }
}
