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
    pub rows: Vec<SyncRow>,
    /// The id and key of each row of the queue that it covers.
    queued: Vec<(i64, String)>,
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
        if !self.sharing {
            return Ok(());
        }
        let mut next = Some(id.clone());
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
        let item = self.item(key)?;
        item.map(|item| self.version_of_item(&item, key))
            .transpose()
    }

    fn version_of_item(&self, item: &Item, key: &Key) -> Result<i64> {
        Ok(match item {
            Item::Record(_) => self.pruned_version(key)? + item.rank().0,
            _ => item.rank().0,
        })
    }

    /// How many items are yet to be sent.
    pub fn waiting(&self) -> Result<i64> {
        self.number("SELECT count(DISTINCT key) FROM anchor_outbox", [])
    }

    /// The head of the queue, with each item as it is now.
    pub fn outgoing(&self) -> Result<Option<Batch>> {
        self.read(|| {
            let head = "SELECT id, key FROM anchor_outbox ORDER BY id LIMIT ?1";
            let (mut rows, mut queued, mut bytes) = (Vec::new(), Vec::new(), 0);
            for (id, key) in
                self.rows(head, [BATCH as i64], |row| <(i64, String)>::try_from(row))?
            {
                if bytes > BATCH_BYTES {
                    break;
                }
                if let Some(key) = Key::parse(&key)
                    && let Some(row) = self.sync_row(&key)?
                {
                    bytes += row.body.as_ref().map_or(0, String::len);
                    rows.push(row);
                }
                queued.push((id, key));
            }
            if queued.is_empty() {
                return Ok(None);
            }
            // The last mention of a key counts, so that a pruned session follows its records.
            let mut seen = HashSet::new();
            rows.reverse();
            rows.retain(|row| seen.insert(row.key.clone()));
            rows.reverse();
            Ok(Some(Batch { rows, queued }))
        })
    }

    fn sync_row(&self, key: &Key) -> Result<Option<SyncRow>> {
        let Some(mut item) = self.item(key)? else {
            let version = self.pruned_version(key)?;
            let (key, device) = (key.to_string(), String::new());
            if version == 0 {
                return Ok(None);
            }
            return Ok(Some(SyncRow {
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
            if !self.is_in_epoch(epoch)? {
                return Ok(());
            }
            // A backup may have replaced the store since, with other keys under these ids.
            let remove = "DELETE FROM anchor_outbox WHERE id = ?1 AND key = ?2";
            let mut removed = 0;
            for (id, key) in &batch.queued {
                removed += self.run(remove, (id, key))?;
            }
            if removed == batch.queued.len() {
                self.note_sent(&batch.rows, head)?;
            }
            Ok(())
        })
    }
}
