//! Writes that wait for approval, in Hermes's own queue.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::{Edit, Target};
use crate::sys::{self, files};

/// Hermes would put a host's note in MEMORY.md, so those wait in a folder that it does not read.
const FOLDERS: [&str; 2] = ["pending/memory", "pending/host-notes"];

pub struct Pending {
    pub id: String,
    pub created: Timestamp,
    pub target: Target,
    /// `None` if this release cannot read them.
    pub edits: Option<Vec<Edit>>,
    path: PathBuf,
}

/// Queues a write, and returns its id.
pub fn stage(hermes_home: &Path, target: &Target, edit: &Edit) -> Result<String> {
    let id = sys::random_hex(4);
    let mut payload = serde_json::to_value(edit)?;
    let (folder, name) = match target {
        Target::Memory => (FOLDERS[0], json!("memory")),
        Target::User => (FOLDERS[0], json!("user")),
        Target::Host { alias, address } => {
            (FOLDERS[1], json!({"alias": alias, "address": address}))
        }
    };
    payload["target"] = name;
    let record = json!({
        "id": id,
        "subsystem": "memory",
        "action": payload["action"],
        "summary": format!("{}: {}", target.name(), edit.summary()),
        "origin": "foreground",
        "created_at": Timestamp::now().as_duration().as_secs_f64(),
        "payload": payload,
    });
    let path = hermes_home.join(folder).join(format!("{id}.json"));
    files::write_atomically(&path, format!("{record:#}").as_bytes())
        .with_context(|| format!("could not write {}", path.display()))?;
    Ok(id)
}

/// The waiting writes, oldest first.
pub fn list(hermes_home: &Path) -> Vec<Pending> {
    let folders = FOLDERS
        .iter()
        .flat_map(|folder| fs::read_dir(hermes_home.join(folder)));
    let mut all: Vec<_> = folders
        .flatten()
        .flatten()
        .filter_map(|file| read(file.path()))
        .collect();
    all.sort_by_key(|pending| pending.created);
    all
}

pub fn find(hermes_home: &Path, id: &str) -> Result<Pending> {
    let found = list(hermes_home)
        .into_iter()
        .find(|p| p.id.eq_ignore_ascii_case(id.trim()));
    found.context("no write with that id is waiting; `hermes-anchor memory pending` lists them")
}

fn read(path: PathBuf) -> Option<Pending> {
    let id = path
        .file_name()?
        .to_str()?
        .strip_suffix(".json")?
        .to_owned();
    let record: Value = serde_json::from_str(&files::read_text(&path).ok()??).unwrap_or_default();
    let payload = &record["payload"];
    let edits = match payload["action"].as_str() {
        Some("batch") => payload["operations"].clone(),
        _ => json!([payload]),
    };
    let text = |key: &str| payload["target"][key].as_str().map(str::to_owned);
    let seconds = record["created_at"].as_f64().unwrap_or_default();
    Some(Pending {
        id,
        created: Timestamp::from_millisecond((seconds * 1000.0) as i64).unwrap_or_default(),
        target: match (
            payload["target"].as_str(),
            text("alias").zip(text("address")),
        ) {
            (Some("user"), _) => Target::User,
            (_, Some((alias, address))) => Target::Host { alias, address },
            _ => Target::Memory,
        },
        edits: serde_json::from_value(edits).ok(),
        path,
    })
}

impl Pending {
    pub fn discard(self) -> Result<()> {
        fs::remove_file(&self.path)
            .with_context(|| format!("could not remove {}", self.path.display()))
    }
}
