//! What PostgreSQL has yet to hear of. An item is queued in the transaction that
//! changes it, and leaves the queue only after the server has committed it.

use anyhow::Result;

use super::items::Key;
use super::{Scope, Store};
use crate::context::SessionId;

impl Store {
    /// Makes what is written from now on go to PostgreSQL too.
    pub fn start_sharing(&mut self) {
        self.sharing = true;
    }

    pub(super) fn queue_if(&self, shared: bool, key: impl FnOnce() -> Key) -> Result<()> {
        if shared {
            let queue = "INSERT INTO anchor_outbox (key) VALUES (?1)";
            self.run(queue, [key().to_string()])?;
            self.queued.set(true);
        }
        Ok(())
    }

    /// Queues a session that is new, or that began before the switch to PostgreSQL.
    /// Its values go along, and so do the sessions from which it inherits.
    pub(super) fn share_session(&self, id: &SessionId) -> Result<()> {
        let mut next = self.sharing.then(|| id.clone());
        while let Some(id) = next.take() {
            let key = Key::Session(id.clone());
            let share = "UPDATE anchor_sessions
                         SET shared = 1, changed_at = max(changed_at, ?2) + 1
                         WHERE id = ?1 AND NOT shared";
            if self.run(share, (&id, self.pruned_version(&key)?))? == 0 {
                break;
            }
            self.queue_if(true, || key)?;
            let share =
                "UPDATE anchor_values SET shared = 1 WHERE scope = 'session' AND owner = ?1";
            self.run(share, [&id])?;
            for register in self.registers(Scope::Session, &id)? {
                self.queue_if(true, || register.item_key())?;
                if register.key == "parent" {
                    next = register.value.map(|parent| SessionId::new(&parent));
                }
            }
        }
        Ok(())
    }

    /// The version with which a session or a value was pruned, or 0.
    pub(super) fn pruned_version(&self, key: &Key) -> Result<i64> {
        let query = "SELECT version FROM anchor_pruned WHERE key = ?1";
        self.number(query, [key.to_string()])
    }

    pub(super) fn note_pruned(&self, key: &Key, version: i64) -> Result<()> {
        let note = "INSERT INTO anchor_pruned VALUES (?1, ?2)
                    ON CONFLICT DO UPDATE SET version = max(version, ?2)";
        self.run(note, (key.to_string(), version)).map(drop)
    }
}
