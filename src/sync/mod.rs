//! The exchange of a store with PostgreSQL. Any number may run at once, and each may
//! stop anywhere: sending or receiving an item twice changes nothing.

mod connection;
mod failure;
mod link;
mod plugin;
mod remask;
mod schema;
mod server_tables;
pub mod worker;

use std::path::Path;
use std::time::Instant;

use anyhow::{Error, Result, anyhow};

use crate::store::Store;
use connection::ConnectionSettings;
use link::Link;

/// How many items an exchange has moved.
#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub sent: usize,
    pub received: usize,
    /// Rows on the server that are no items. They are passed over.
    pub unreadable: usize,
}

impl std::ops::Add for Tally {
    type Output = Self;
    fn add(self, other: Self) -> Self {
        Self {
            sent: self.sent + other.sent,
            received: self.received + other.received,
            unreadable: self.unreadable + other.unreadable,
        }
    }
}

pub struct Server {
    link: Link,
    /// The database and its host, without the password.
    pub name: String,
}

impl Server {
    /// Connects as `url` says. With a `deadline`, all that is done with the server ends by then.
    pub fn connect(url: &str, home: &Path, deadline: Option<Instant>) -> Result<Self> {
        let target = ConnectionSettings::new(url, home)?;
        let name = crate::context::text::line(&target.name(), 200);
        let open = || {
            let link = Link::open(&target, deadline)?;
            schema::prepare(&link)?;
            Ok(link)
        };
        let link = open().map_err(|error| blame(&name, error))?;
        Ok(Self { link, name })
    }

    /// Sends what is waiting and fetches what is new, the plugin's sessions too.
    /// `progress` hears the tally after each step.
    pub fn exchange(&self, store: &Store, progress: impl FnMut(Tally)) -> Result<()> {
        self.exchange_items(store, progress)?;
        plugin::mirror(&self.link, store).map_err(|error| blame(&self.name, error))
    }

    fn exchange_items(&self, store: &Store, progress: impl FnMut(Tally)) -> Result<()> {
        exchange(&self.link, store, progress).map_err(|error| blame(&self.name, error))
    }
}

fn exchange(link: &Link, store: &Store, mut progress: impl FnMut(Tally)) -> Result<()> {
    let known = store.position()?;
    let mut state = link.state(&known.witnesses())?;
    if known.is_on(&state.id, &state.epoch) && (state.has_lost || state.head < known.place) {
        link.end_epoch(&state.epoch)?;
        state = link.state(&[])?;
    }
    store.follow(&state.id, &state.epoch)?;

    let mut tally = Tally::default();
    // Taking turns gets news in even while a long queue goes out.
    loop {
        let outgoing = store.outgoing()?;
        if let Some(batch) = &outgoing {
            state.head = link.push(&state.epoch, &batch.parcels)?;
            store.delivered(batch, &state.epoch, state.head)?;
            tally.sent += batch.parcels.len();
        }
        let after = store.position()?.place;
        if after < state.head {
            let (parcels, reached) = link.pull(after, state.head)?;
            let (news, unreadable) = store.receive(&parcels, &state.epoch, after..reached)?;
            tally.received += news;
            tally.unreadable += unreadable;
        } else if outgoing.is_none() {
            return Ok(());
        }
        progress(tally);
    }
}

/// Says which server failed and what to do, unless it was the local store.
fn blame(name: &str, error: Error) -> Error {
    if error.is::<rusqlite::Error>() {
        return error;
    }
    let mut problem = failure::explain(&error);
    problem.cause = format!("could not use PostgreSQL ({name}): {}", problem.cause);
    anyhow!(problem)
}
