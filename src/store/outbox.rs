//! What PostgreSQL has yet to hear of. An item is queued in the transaction that
//! changes it, and leaves the queue only after the server has committed it.

use std::collections::HashSet;

use anyhow::Result;

use super::items;
use super::key::Key;
use super::replica::{BATCH, SyncRow};
use super::{Item, Scope, Store};
use crate::context::{SessionId, keys, text};
use crate::sys;

/// A batch ends once it is this large, so that a slow link can carry it in time.
const BATCH_BYTES: usize = 1 << 20;

pub struct Batch {
    pub parcels: Vec<SyncRow>,
    /// The last row of the queue that it covers.
    last: i64,
}

impl Store {
    /// Makes what is written from now on go to PostgreSQL too.
    pub fn start_sharing(&mut self, on_shared_write: fn(&std::path::Path)) {
        self.on_shared_write = on_shared_write;
        self.sharing = true;
    }

    /// Sets whether records go to PostgreSQL with their scripts. By default they do not.
    pub fn share_scripts(&self, share: bool) {
        self.shares_scripts.set(share);
    }

    pub(super) fn queue_if(&self, shared: bool, key: impl FnOnce() -> Key) -> Result<()> {
        if shared {
            let queue = "INSERT INTO anchor_outbox (key) VALUES (?1)";
            self.run(queue, [key().to_string()])?;
            self.wants_sync.set(self.sharing);
        }
        Ok(())
    }

    /// Queues a session that is new, or that began before the switch to PostgreSQL.
    /// Its values go along, and so do the sessions from which it inherits.
    pub(super) fn share_session(&self, id: &SessionId) -> Result<()> {
        let mut next = self.sharing.then(|| id.clone());
        while let Some(id) = next.take() {
            let share = "UPDATE anchor_sessions SET shared = 1 WHERE id = ?1 AND NOT shared";
            if self.run(share, [&id])? == 0 {
                break;
            }
            self.resend_session(&id)?;
            let share =
                "UPDATE anchor_values SET shared = 1 WHERE scope = 'session' AND owner = ?1";
            self.run(share, [&id])?;
            for register in self.registers(Scope::Session, &id)? {
                self.queue_if(true, || register.item_key())?;
                if register.key == keys::PARENT {
                    next = register.value.map(|parent| SessionId::new(&parent));
                }
            }
        }
        Ok(())
    }

    /// Queues a session's own row again, as a later version than any that was seen.
    pub(super) fn resend_session(&self, id: &SessionId) -> Result<()> {
        let key = Key::Session(id.clone());
        let raise = "UPDATE anchor_sessions SET changed_at = max(changed_at, ?2) + 1 WHERE id = ?1";
        let is_here = self.run(raise, (id, self.pruned_version(&key)?))? > 0;
        self.queue_if(is_here, || key)
    }

    /// The version with which an item was pruned, or 0.
    pub(super) fn pruned_version(&self, key: &Key) -> Result<i64> {
        let query = "SELECT version FROM anchor_pruned WHERE key = ?1";
        self.number(query, [key.to_string()])
    }

    pub(super) fn note_pruned(&self, key: &Key, version: i64) -> Result<()> {
        let note = "INSERT INTO anchor_pruned VALUES (?1, ?2)
                    ON CONFLICT DO UPDATE SET version = max(version, ?2)";
        self.run(note, (key.to_string(), version)).map(drop)
    }

    /// The version of an item that the store has, as the server compares them.
    pub(super) fn version_of(&self, key: &Key) -> Result<Option<i64>> {
        let version = |item| self.version_of_item(&item, key);
        self.item(key)?.map(version).transpose()
    }

    fn version_of_item(&self, item: &Item, key: &Key) -> Result<i64> {
        Ok(match item {
            Item::Record(_) => self.pruned_version(key)? + item.rank().0,
            _ => item.rank().0,
        })
    }

    /// A number that rises with everything that is queued.
    pub fn queued_so_far(&self) -> Result<i64> {
        self.number(
            "SELECT seq FROM sqlite_sequence WHERE name = 'anchor_outbox'",
            [],
        )
    }

    /// How many items are yet to be sent.
    pub fn waiting(&self) -> Result<i64> {
        self.number("SELECT count(DISTINCT key) FROM anchor_outbox", [])
    }

    /// The head of the queue, with each item as it is now.
    pub fn outgoing(&self) -> Result<Option<Batch>> {
        self.read(|| {
            let head = "SELECT id, key FROM anchor_outbox ORDER BY id LIMIT ?1";
            let queued = self.rows(head, [BATCH as i64], |row| <(i64, String)>::try_from(row))?;
            let (mut parcels, mut last, mut bytes) = (Vec::new(), None, 0);
            for (id, key) in queued {
                if bytes > BATCH_BYTES {
                    break;
                }
                last = Some(id);
                let parcel = Key::parse(&key)
                    .map(|key| self.parcel(&key))
                    .transpose()?
                    .flatten();
                bytes += parcel
                    .iter()
                    .flat_map(|parcel| &parcel.body)
                    .map(String::len)
                    .sum::<usize>();
                parcels.extend(parcel);
            }
            // The last mention of a key counts, so that a pruned session follows its records.
            let mut seen = HashSet::new();
            parcels.reverse();
            parcels.retain(|parcel| seen.insert(parcel.key.clone()));
            parcels.reverse();
            Ok(last.map(|last| Batch { parcels, last }))
        })
    }

    fn parcel(&self, key: &Key) -> Result<Option<SyncRow>> {
        let Some(mut item) = self.item(key)? else {
            let version = self.pruned_version(key)?;
            let (key, device) = (key.to_string(), String::new());
            return Ok((version > 0).then_some(SyncRow {
                key,
                version,
                device,
                body: None,
            }));
        };
        let version = self.version_of_item(&item, key)?;
        if let Item::Record(item) = &mut item
            && !self.shares_scripts.get()
        {
            item.record.script = None;
        }
        if let Some(address) = item.address_mut() {
            // The server's index has a limit, and a key that broke it would block the queue.
            *address = text::cut(address, items::LONGEST_NAME);
            items::qualify(address, &sys::short_host_name());
        }
        Ok(Some(SyncRow {
            key: item.key().to_string(),
            version,
            device: item.rank().1,
            body: Some(serde_json::to_string(&item)?),
        }))
    }

    /// Takes a batch off the queue, now that the server has committed it in the places up to `head`.
    pub fn delivered(&self, batch: &Batch, epoch: &str, head: i64) -> Result<()> {
        self.write(|| {
            if self.is_in_epoch(epoch)? {
                self.run("DELETE FROM anchor_outbox WHERE id <= ?1", [batch.last])?;
                self.note_sent(&batch.parcels, head)?;
            }
            Ok(())
        })
    }
}
