//! Compares what a server says of itself with what the trail says was done there.

use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;
use wildmatch::WildMatch;

use super::brief::{REPLACED, value_of};
use super::{Anchor, Machine, summary};
use crate::context::Masked;
use crate::store::{Filter, Record, Scope};

/// The most files that are checked, and among how many of the latest changes they are looked for.
pub const MOST_FILES: usize = 200;
const MOST_CHANGES: u32 = 5000;

/// A key of `Scope::Machine`: a checksum of the system's own id, which outlasts a reboot.
const IDENTITY: &str = "identity";

/// What the two ends of a connection may add to a time, and by how much two clocks
/// may drift apart: one part in 10,000.
const LATENCY: SignedDuration = SignedDuration::from_millis(150);
const DRIFT: i32 = 10_000;

/// What to ask a server about.
pub struct CheckPlan {
    pub files: Vec<WrittenFile>,
    /// More were written than are checked.
    is_cut: bool,
    /// Oldest first.
    changes: Vec<Record>,
}

pub struct WrittenFile {
    /// Absolute, or relative to the home folder.
    pub path: String,
    /// As it was written.
    shown: Masked,
    /// When the last command that touched it ended.
    written: Timestamp,
    /// A command that failed may never have made it.
    must_exist: bool,
}

/// What a server said, with its times put on this machine's clock.
pub struct ServerState {
    pub system: Option<String>,
    pub identity: Option<String>,
    pub booted: Option<Timestamp>,
    /// `None` if it has no service manager that says.
    pub failed_services: Option<Vec<String>>,
    /// One for each file of the plan.
    pub files: Vec<FileState>,
    /// How exact its times are.
    pub resolution: SignedDuration,
}

#[derive(Clone, Copy)]
pub enum FileState {
    ChangedAt(Timestamp),
    Folder,
    Missing,
    Unknown,
}

#[derive(Serialize)]
pub struct CheckResult {
    pub system: Option<String>,
    /// It is not the machine that was found here last time.
    pub replaced: bool,
    pub booted: Option<Timestamp>,
    /// Since the last visit. `None` if that cannot be told.
    pub rebooted: Option<bool>,
    pub failed_services: Option<Vec<String>>,
    pub checked: usize,
    pub is_cut: bool,
    pub changed: Vec<ChangedFile>,
    pub removed: Vec<Masked>,
    /// This account may not look at them.
    pub unreadable: Vec<Masked>,
}

#[derive(Serialize)]
pub struct ChangedFile {
    pub path: Masked,
    pub time: Timestamp,
    /// A recorded command that was running then, and does not name the file.
    pub during: Option<String>,
}

impl Anchor {
    pub fn plan_check(&self, machine: &Machine) -> Result<CheckPlan> {
        let changes = self.store.records(&Filter {
            hosts: Some(
                self.store
                    .host_filter(Vec::new(), machine.addresses.clone())?,
            ),
            since: self.replaced_at(&machine.addresses)?,
            changes: true,
            limit: Some(MOST_CHANGES),
            ..Filter::default()
        })?;
        let mut files = Vec::new();
        for record in &changes {
            for path in &record.paths {
                note_touch(&mut files, record, path);
            }
        }
        let is_cut = files.len() > MOST_FILES;
        files.sort_by_key(|file| file.written);
        files.drain(..files.len().saturating_sub(MOST_FILES));
        files.sort_by(|one, other| one.path.cmp(&other.path));
        Ok(CheckPlan {
            files,
            is_cut,
            changes,
        })
    }

    /// Also remembers the system's name, and which machine this is.
    pub fn finish_check(
        &self,
        machine: &Machine,
        plan: &CheckPlan,
        state: ServerState,
    ) -> Result<CheckResult> {
        let address = &machine.addresses[0];
        let mut replaced = false;
        if !self.store.is_read_only() {
            self.store.set_system(address, state.system.as_deref())?;
            replaced = self.note_identity(address, state.identity.as_deref())?;
        }
        let last_visit = self.last_visit(machine)?;
        let mut result = CheckResult {
            system: state.system,
            replaced,
            booted: state.booted,
            rebooted: state
                .booted
                .zip(last_visit)
                .map(|(boot, visit)| boot > visit),
            failed_services: state.failed_services,
            checked: 0,
            is_cut: plan.is_cut && !replaced,
            changed: Vec::new(),
            removed: Vec::new(),
            unreadable: Vec::new(),
        };
        // The files were written on the old machine.
        if replaced {
            return Ok(result);
        }
        result.checked = plan.files.len();
        for (file, found) in plan.files.iter().zip(state.files) {
            let drift = crate::store::now().duration_since(file.written).abs() / DRIFT;
            let tolerance = LATENCY + state.resolution + drift;
            match found {
                FileState::ChangedAt(time) if time.duration_since(file.written) > tolerance => {
                    result.changed.push(ChangedFile {
                        path: file.shown.clone(),
                        time,
                        during: plan.command_at(time),
                    });
                }
                FileState::Missing if file.must_exist => result.removed.push(file.shown.clone()),
                FileState::Missing => result.checked -= 1,
                FileState::Unknown => result.unreadable.push(file.shown.clone()),
                _ => {}
            }
        }
        Ok(result)
    }

    /// Remembers which machine is at `address`, and returns whether another was there before.
    pub fn note_identity(&self, address: &str, identity: Option<&str>) -> Result<bool> {
        let Some(identity) = identity.map(Masked::new) else {
            return Ok(false);
        };
        self.store.write(|| {
            let values = self.store.values(Scope::Machine, address)?;
            let known = value_of(&values, IDENTITY).and_then(|value| value.text.as_ref());
            if known == Some(&identity) {
                return Ok(false);
            }
            self.store
                .set_value(Scope::Machine, address, IDENTITY, Some(&identity))?;
            if known.is_some() {
                log::debug!("check: another machine is at {address}");
                self.store.set_value(
                    Scope::Machine,
                    address,
                    REPLACED,
                    Some(&Masked::new("yes")),
                )?;
            }
            Ok(known.is_some())
        })
    }
}

impl WrittenFile {
    fn matches(&self, patterns: &[WildMatch]) -> bool {
        patterns.iter().any(|pattern| pattern.matches(&self.path))
    }
}

impl CheckPlan {
    fn command_at(&self, time: Timestamp) -> Option<String> {
        let mut changes = self.changes.iter();
        let found = changes.rfind(|record| record.time <= time && time <= record.end_time())?;
        Some(summary::action(found))
    }
}

/// Updates `files` with one path of a record. Records must come oldest first.
fn note_touch(files: &mut Vec<WrittenFile>, record: &Record, shown: &Masked) {
    let Some(path) = remote_path(shown) else {
        return;
    };
    // What is done to a folder or a pattern may be done to the files within it.
    let patterns = [WildMatch::new(&path), WildMatch::new(&format!("{path}/*"))];
    if record.removed.contains(shown) && !record.went_wrong() {
        return files.retain(|file| !file.matches(&patterns));
    }
    for file in files.iter_mut().filter(|file| file.matches(&patterns)) {
        file.written = file.written.max(record.end_time());
    }
    if record.removed.contains(shown) || path.contains(['*', '?', '[']) {
        return;
    }
    let must_exist = !record.went_wrong();
    match files.iter_mut().find(|file| file.path == path) {
        Some(file) => file.must_exist |= must_exist,
        None => files.push(WrittenFile {
            path,
            shown: shown.clone(),
            written: record.end_time(),
            must_exist,
        }),
    }
    // Each path is compared with every file, so the list is kept short.
    if files.len() > 2 * MOST_FILES {
        files.sort_by_key(|file| file.written);
        files.drain(..MOST_FILES / 2);
    }
}

/// `None` for a path that only the shell of that day could tell, or that holds no stored file.
fn remote_path(written: &str) -> Option<String> {
    let mut path = written.trim_end_matches('/');
    for home in ["~/", "$HOME/", "${HOME}/", "./"] {
        path = path.strip_prefix(home).unwrap_or(path);
    }
    let is_unknown =
        path.contains(['$', '`', '…']) || path.contains("***") || path.starts_with('~');
    let is_virtual = ["/dev/", "/proc/", "/sys/"]
        .iter()
        .any(|folder| path.starts_with(folder));
    if is_unknown || is_virtual || matches!(path, "" | ".") {
        return None;
    }
    Some(path.to_owned())
}
