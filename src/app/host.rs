//! What the store knows of one host.

use std::cmp::Reverse;

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

use super::{Anchor, keys};
use crate::context::{Context, Masked, Visit};
use crate::store::{self, Record, Scope, Value};

/// More earlier sessions than these would not fit in a header.
const EARLIER: u32 = 10;
const CONCURRENT: usize = 3;
/// For how long after it has left a session counts as being on the host.
const JUST_NOW: SignedDuration = SignedDuration::from_mins(10);

impl Anchor {
    /// Adds what is known of the host at `address`.
    pub fn add_host(&self, context: &mut Context, address: &str) -> Result<()> {
        let addresses = self.store.machine_addresses(address)?;
        let notes = self.notes_at(&addresses)?.into_iter();
        context.notes = notes.filter_map(|note| note.text).collect();

        let mut stays = Vec::new();
        for address in &addresses {
            stays.extend(self.store.stays(address, EARLIER + 1)?);
        }
        stays.retain(|stay| stay.record.session != context.session);
        stays.sort_by_key(|stay| Reverse(stay.seen));
        // A session that came by two addresses is told of once.
        let mut earlier: Vec<store::Stay> = Vec::new();
        for stay in stays {
            let session = &stay.record.session;
            match earlier
                .iter_mut()
                .find(|known| known.record.session == *session)
            {
                Some(known) => known.absorb(stay),
                None => earlier.push(stay),
            }
        }
        earlier.truncate(EARLIER as usize);

        let now = store::now();
        let open = self.store.connections(&addresses)?;
        let just_left =
            (earlier.iter()).filter(|stay| now.duration_since(stay.seen).abs() <= JUST_NOW);
        let present = (open.iter().map(|record| (record, now)))
            .chain(just_left.map(|stay| (&stay.record, stay.seen)));
        for (record, time) in present {
            let told = context.concurrent.iter().map(|visit| &visit.session);
            let is_new = context.thread().chain(told).all(|id| *id != record.session);
            if is_new && context.concurrent.len() < CONCURRENT {
                let task = self.own_task(record)?.or(record.task.clone());
                context.concurrent.insert(0, visit(record, time, task));
            }
        }

        for store::Stay { record, seen } in earlier.iter().rev() {
            // The task of that day says why it came; the session may have moved on since.
            let task = record
                .task
                .clone()
                .map_or_else(|| self.own_task(record), |task| Ok(Some(task)))?;
            context
                .history
                .retain(|known| known.session != record.session);
            context.history.push(Visit {
                last: (record.command.clone()).map(|command| (command, record.result())),
                ..visit(record, *seen, task)
            });
        }
        context.history.sort_by_key(|visit| visit.time);
        Ok(())
    }

    /// The notes about a machine with these addresses, oldest first.
    pub(super) fn notes_at(&self, addresses: &[String]) -> Result<Vec<Value>> {
        let mut notes = Vec::new();
        for address in addresses {
            notes.extend(self.store.values(Scope::Host, address)?);
        }
        notes.sort_by_key(|note| note.changed);
        Ok(notes)
    }

    /// The present task of a record's session, without the cost of walking its thread.
    fn own_task(&self, record: &Record) -> Result<Option<Masked>> {
        let values = self.store.values(Scope::Session, &record.session)?;
        let text = |key| values.iter().find(|value| value.key == key)?.text.clone();
        Ok(text(keys::TASK).or_else(|| text(keys::INFERRED_TASK)))
    }
}

fn visit(record: &Record, time: Timestamp, task: Option<Masked>) -> Visit {
    Visit {
        session: record.session.clone(),
        time,
        origin: record.origin.clone(),
        task,
        last: None,
    }
}
