//! Other programs' data, which is read and never changed: the context-anchor
//! plugin's rows, its older state.json, and Hermes's state.db.
//! What cannot be read counts as absent.

use std::path::Path;
use std::time::Duration;

use jiff::Timestamp;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value;

use super::Store;
use crate::context::{Fact, Masked, SessionId, limit};
use crate::sys::files;

/// What the context-anchor plugin knows of a session.
#[derive(Clone, Debug, Default)]
pub struct PluginState {
    pub session: SessionId,
    pub updated: Option<Timestamp>,
    pub task: Option<Masked>,
    pub mission: Option<Masked>,
    pub facts: Vec<Fact>,
    pub last_tool: Option<Masked>,
}

impl PluginState {
    pub fn parse(session: SessionId, state: &Value, updated: &str) -> Self {
        let text = |key: &str, limit| {
            let text = state[key]
                .as_str()
                .filter(|t| *t != "awaiting-user-input")?;
            Masked::non_empty(text, limit)
        };
        let facts = state["key_facts"].as_object().into_iter().flatten();
        let facts = facts.take(limit::FACTS).map(|(key, value)| match value {
            Value::String(text) => Fact::new(key, text),
            other => Fact::new(key, &other.to_string()),
        });
        Self {
            session,
            // A time with no zone is UTC.
            updated: (updated.parse().or_else(|_| format!("{updated}Z").parse())).ok(),
            task: text("current_task", limit::TASK),
            mission: text("current_mission", limit::MISSION),
            facts: facts.collect(),
            last_tool: text("last_tool", limit::DETAIL),
        }
    }
}

impl Store {
    pub fn plugin_state(&self, session: &SessionId) -> Option<PluginState> {
        let tables = ["sessions"]
            .into_iter()
            .chain(self.sharing.then_some("anchor_plugin_sessions"));
        let rows = |table| self.plugin_rows(&format!("{table} WHERE session_id = ?1"), &[session]);
        tables.flat_map(rows).max_by_key(|state| state.updated)
    }

    /// The `most` rows that the plugin wrote last on this device.
    pub fn latest_plugin_states(&self, most: u32) -> Vec<PluginState> {
        self.plugin_rows(
            "sessions ORDER BY updated_at DESC, rowid DESC LIMIT ?1",
            &[&most],
        )
    }

    fn plugin_rows(&self, source: &str, values: &[&dyn rusqlite::ToSql]) -> Vec<PluginState> {
        let query = format!("SELECT session_id, state_json, updated_at FROM {source}");
        // Without the plugin there is no table, which is no failure worth logging.
        let rows = self.rows(&query, values, |row| Ok(read_plugin_row(row)));
        rows.unwrap_or_default().into_iter().flatten().collect()
    }
}

fn read_plugin_row(row: &rusqlite::Row) -> Option<PluginState> {
    let (session, json, updated): (SessionId, String, String) = row.try_into().ok()?;
    if session.is_empty() {
        return None;
    }
    let state = serde_json::from_str(&json).unwrap_or_default();
    Some(PluginState::parse(session, &state, &updated))
}

/// The plugin's older single file.
pub struct StateFile {
    /// Oldest first. `state` speaks of the last.
    pub thread: Vec<SessionId>,
    pub state: PluginState,
}

impl StateFile {
    pub fn read(path: &Path) -> Option<Self> {
        let json: Value = serde_json::from_str(&files::read_text(path).ok()??).ok()?;
        let ids = json["thread_session_ids"].as_array()?.iter();
        let thread: Vec<_> = ids
            .filter_map(|id| SessionId::non_empty(id.as_str()?))
            .collect();
        let updated = json["updated_at"].as_str().unwrap_or_default();
        let mut state = PluginState::parse(thread.last()?.clone(), &json, updated);
        let modified = || path.metadata().ok()?.modified().ok()?.try_into().ok();
        state.updated = state.updated.or_else(modified);
        Some(Self { thread, state })
    }
}

/// Hermes's own state.db.
pub struct HermesState {
    pub(super) db: Connection,
}

#[derive(Clone, Debug, Default)]
pub struct HermesSession {
    pub parent: Option<SessionId>,
    pub title: Option<Masked>,
}

impl HermesState {
    pub fn open(path: &Path) -> Option<Self> {
        let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
        let db = Connection::open_with_flags(path, flags).ok()?;
        db.busy_timeout(Duration::from_millis(10)).ok()?;
        // One wait for a locked file is enough.
        db.prepare("SELECT id FROM sessions").ok()?;
        Some(Self { db })
    }

    pub fn session(&self, id: &SessionId) -> Option<HermesSession> {
        let query = "SELECT parent_session_id, title FROM sessions WHERE id = ?1";
        let mut query = self.db.prepare_cached(query).ok()?;
        let (parent, title): (Option<String>, Option<String>) =
            query.query_row([id], |row| row.try_into()).ok()?;
        Some(HermesSession {
            parent: parent.and_then(|id| SessionId::non_empty(&id)),
            title: title.and_then(|title| Masked::non_empty(&title, limit::TASK)),
        })
    }
}
