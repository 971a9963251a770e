//! The store's side of an exchange: where it stands on the server, and taking in what is new.

use std::ops::Range;

use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::items::{self, STAGES};
use super::key::Key;
use super::{Item, Scope, Store, mirror};
use crate::context::SessionId;
use crate::sys;

/// The most items in one step. Commands wait for the store while a step is written.
pub const BATCH: usize = 400;
/// In `anchor_meta`: the [`Position`], as JSON.
const POSITION: &str = "position";

/// An item as the server keeps it. Of two with one key, the greater version and device wins.
pub struct SyncRow {
    pub key: String,
    pub version: i64,
    pub device: String,
    /// `None` says that the item was pruned.
    pub body: Option<String>,
}

/// Something that the server had. Versions only rise, so if it is gone, commits were lost.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Checkpoint {
    pub key: String,
    pub version: i64,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Position {
    hub: String,
    epoch: String,
    /// Every item up to this place has been received.
    pub place: i64,
    sent: Option<Checkpoint>,
    received: Option<Checkpoint>,
}

impl Position {
    pub fn is_on(&self, hub: &str, epoch: &str) -> bool {
        self.hub == hub && self.epoch == epoch
    }

    pub fn witnesses(&self) -> Vec<Checkpoint> {
        self.sent.iter().chain(&self.received).cloned().collect()
    }
}

impl SyncRow {
    fn witness(&self) -> Checkpoint {
        let (key, version) = (self.key.clone(), self.version);
        Checkpoint { key, version }
    }

    /// Anyone with rights on the database may have written it.
    fn open(&self) -> Result<(Key, i64, Option<Item>)> {
        Timestamp::from_microsecond(self.version)?;
        let Some(body) = &self.body else {
            return Ok((Key::parse(&self.key).context("no key")?, self.version, None));
        };
        let mut item: Item = serde_json::from_str(body)?;
        item.admit()?;
        ensure!(self.version > 0, "no version");
        if let Some(address) = item.address_mut() {
            items::localize(address, &sys::short_host_name());
        }
        Ok((item.key(), self.version, Some(item)))
    }
}

impl Store {
    pub fn position(&self) -> Result<Position> {
        Ok(serde_json::from_str(&self.meta::<String>(POSITION)?).unwrap_or_default())
    }

    fn set_position(&self, position: &Position) -> Result<()> {
        self.set_meta(POSITION, serde_json::to_string(position)?)
    }

    /// Starts afresh if the server is not the one, or not in the epoch, that was met last.
    pub fn follow(&self, hub: &str, epoch: &str) -> Result<()> {
        if self.position()?.is_on(hub, epoch) {
            return Ok(());
        }
        self.write(|| {
            let old = self.position()?;
            match &*old.hub {
                _ if old.is_on(hub, epoch) => return Ok(()),
                "" => {}
                same if same == hub => self.queue_everything_shared()?,
                // Other people may read this database, so the past goes there only when asked for.
                _ => self.make_shared_into_history()?,
            }
            self.set_meta(mirror::MARK, 0)?;
            let (hub, epoch) = (hub.to_owned(), epoch.to_owned());
            self.set_position(&Position {
                hub,
                epoch,
                ..Position::default()
            })
        })
    }

    /// Notes that the server has committed `parcels`, in the places up to `head`.
    pub fn note_sent(&self, parcels: &[SyncRow], head: i64) -> Result<()> {
        let mut position = self.position()?;
        position.sent = parcels.last().map(SyncRow::witness).or(position.sent);
        // With nobody's items in between, there is no need to fetch our own back.
        if position.place == head - parcels.len() as i64 {
            position.place = head;
        }
        self.set_position(&position)
    }

    pub fn is_in_epoch(&self, epoch: &str) -> Result<bool> {
        Ok(self.position()?.epoch == epoch)
    }

    /// Takes in all that the server has in `places`. Returns how many were news, and how many unreadable.
    pub fn receive(
        &self,
        parcels: &[SyncRow],
        epoch: &str,
        places: Range<i64>,
    ) -> Result<(usize, usize)> {
        let opened: Vec<_> = parcels
            .iter()
            .filter_map(|parcel| parcel.open().ok())
            .collect();
        let news = self.write(|| {
            let mut position = self.position()?;
            ensure!(
                position.epoch == epoch,
                "it was restored just now; try again"
            );
            let mut news = 0;
            let mut pruned = Vec::new();
            for (key, version, item) in &opened {
                match item {
                    Some(item) => news += usize::from(self.take(key, *version, item)?),
                    None => pruned.push((key, *version)),
                }
            }
            news += self.take_prunes(&pruned)?;
            // Another exchange may have got further meanwhile.
            if places.contains(&position.place) {
                position.place = places.end;
                position.received = parcels
                    .last()
                    .map(SyncRow::witness)
                    .or(position.received.take());
                self.set_position(&position)?;
            }
            Ok(news)
        })?;
        self.index_if_behind()?;
        Ok((news, parcels.len() - opened.len()))
    }

    fn take(&self, key: &Key, version: i64, item: &Item) -> Result<bool> {
        let pruned = self.pruned_version(key)?;
        if version < pruned {
            return Ok(false);
        }
        // A record that was pruned and imported again says so in its version.
        if matches!(key, Key::Record(_)) && version - version % STAGES > pruned {
            self.note_pruned(key, version - version % STAGES)?;
        }
        let is_news = self.merge(item, true)?;
        match item {
            // Two devices that met one session at once each know a part of it.
            Item::Session(theirs) if is_news => {
                let knows_more = self.session(&theirs.session)?.is_some_and(|ours| {
                    ours.created < theirs.created || ours.agent.is_some() && theirs.agent.is_none()
                });
                if knows_more {
                    self.resend_session(&theirs.session)?;
                }
            }
            // The same export may have been imported here before the switch.
            _ if !is_news && self.version_of(key)? == Some(version) => {
                self.set_shared(key, true)?
            }
            _ => {}
        }
        Ok(is_news)
    }

    /// Returns how many items that removed.
    fn take_prunes(&self, pruned: &[(&Key, i64)]) -> Result<usize> {
        let (mut records, mut sessions, mut count) = (Vec::new(), Vec::new(), 0);
        for &(key, version) in pruned {
            let is_outranked = self.version_of(key)?.is_some_and(|ours| ours < version);
            self.note_pruned(key, version)?;
            match key {
                _ if !is_outranked => continue,
                Key::Record(uid) => records.extend(self.stored(uid)?),
                Key::Session(id) => sessions.push(id),
                Key::Value(..) => self.remove_value(key)?,
            }
            count += 1;
        }
        self.remove_records(&records)?;
        for id in sessions {
            if self.has_own_work(id)? {
                self.resend_session(id)?;
            } else {
                self.remove_session(id)?;
            }
        }
        Ok(count)
    }

    /// Whether this device has done something in a session of which its pruner had not heard.
    fn has_own_work(&self, id: &SessionId) -> Result<bool> {
        let record = "SELECT 1 FROM anchor_records WHERE session = ?1 AND device = ?2 AND shared";
        let values = self.registers(Scope::Session, id)?;
        Ok(values.iter().any(|value| value.device == self.device)
            || self.number(record, (id, &self.device))? == 1)
    }
}
