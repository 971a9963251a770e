//! Finds what speaks against a tool call. It prevents mistakes, and is no security boundary.

mod allow;
mod own_files;
mod wording;

use anyhow::Result;

use super::hooks::Requests;
use super::places::{Location, Place};
use super::{Anchor, Current, Machine};
use crate::command::{Kind, LocalExpansion, Work};
use crate::config::Settings;
use crate::context::SessionId;
use crate::context::brief::Brief;
use crate::context::policy::GuardLevel;
use crate::sys;
pub use own_files::OwnChange;
pub use wording::{NEW_LOGIN_KEY, Stop, new_login_advice};

/// What the guard finds about one place, whatever the model has been told.
pub struct Review {
    pub location: Location,
    pub level: GuardLevel,
    pub work: Work,
    pub holds: Vec<Hold>,
    pub need: Option<Need>,
}

/// A reason to hold a call once.
pub struct Hold {
    pub reason: Reason,
    /// It no longer counts once the model has read all of these.
    pub keys: Vec<String>,
}

#[derive(Debug)]
pub enum Reason {
    /// The host has a label, notes or company.
    Unseen,
    /// With the hosts that the task is about.
    WrongPlace(Vec<String>),
    LocalExpansion(LocalExpansion),
    DestroyOnLabelledHost,
    UnknownHost,
}

/// Why a call needs a person.
#[derive(Clone, Copy, Debug)]
pub enum Need {
    Destroy,
    UnreadableScript,
    ReadOnly,
    Own(OwnChange),
}

/// One call, as the guard sees it.
pub struct Guard<'a> {
    pub anchor: &'a Anchor,
    pub current: &'a Current,
    /// Whether a host with no `guard` of its own gets the default.
    pub has_default: bool,
    /// A digest of the call.
    pub call: &'a str,
}

impl Guard<'_> {
    /// A review of each place. `own` is what the call does to our settings or hooks.
    pub fn review(&self, places: &[Place], own: Option<OwnChange>) -> Result<Vec<Review>> {
        let requests = self.anchor.requests(&self.current.id)?;
        let mut reviews = Vec::new();
        for place in places {
            let mut review = Review {
                location: place.location.clone(),
                level: self.level_of(&place.location, &requests)?,
                work: place.work.clone(),
                holds: Vec::new(),
                need: None,
            };
            if review.level != GuardLevel::Off && place.work.kind != Kind::Look {
                review.holds = self.holds(place, &requests)?;
                review.need = self.need(place, review.level)?;
            }
            if matches!(place.location, Location::ThisMachine) {
                review.need = own.map(Need::Own);
            }
            log::debug!(
                "guard: a {} on {}, at level {}: holds {:?}, needs a person: {:?}",
                place.work.kind.name(),
                place.location.name(),
                review.level.name(),
                Vec::from_iter(review.holds.iter().map(|hold| &hold.reason)),
                review.need
            );
            reviews.push(review);
        }
        Ok(reviews)
    }

    fn level_of(&self, location: &Location, requests: &Requests) -> Result<GuardLevel> {
        Ok(match location {
            Location::Host(machine) => self.level_on(machine),
            // Work here is held only for the sake of the hosts that it was meant for.
            Location::ThisMachine => {
                let mut level = GuardLevel::Off;
                for alias in &requests.task_hosts {
                    level = level.max(self.level_on(&self.anchor.machine(alias, None)?));
                }
                level.min(GuardLevel::Brief)
            }
            Location::Unknown if any_host_is_strict(&self.anchor.settings) => GuardLevel::Brief,
            Location::Unknown => self.default_level(),
            Location::Container(_) => GuardLevel::Off,
        })
    }

    /// The strictest that any rule sets, so that a narrower rule for another setting cannot hide it.
    fn level_on(&self, machine: &Machine) -> GuardLevel {
        let written = machine.rules.iter().filter_map(|rule| rule.guard).max();
        written.unwrap_or(self.default_level())
    }

    fn default_level(&self) -> GuardLevel {
        if self.has_default && self.anchor.settings.auto_inject {
            GuardLevel::Brief
        } else {
            GuardLevel::Off
        }
    }

    fn holds(&self, place: &Place, requests: &Requests) -> Result<Vec<Hold>> {
        let mut holds = Vec::new();
        if let Location::Host(machine) = &place.location {
            let thread = self.anchor.thread_ids(&self.current.id)?;
            let brief = self.anchor.brief_without_past(machine, &thread)?;
            let keys = BriefKeys::of(machine, &brief).0;
            if !keys.is_empty() {
                let reason = Reason::Unseen;
                holds.push(Hold { reason, keys });
            }
            if machine.label.is_some() && place.work.kind == Kind::Destroy {
                holds.push(self.hold(place, "destroy", Reason::DestroyOnLabelledHost));
            }
        }
        if self.is_wrong_place(place, requests)? {
            let reason = Reason::WrongPlace(requests.task_hosts.clone());
            holds.push(self.hold(place, "place", reason));
        }
        // Each variable is a mistake of its own, and each unknown host may be another.
        for expansion in place.remotes.iter().flat_map(|call| &call.local_expansions) {
            let name = format!("expansion {}", expansion.variable);
            holds.push(self.hold(place, &name, Reason::LocalExpansion(expansion.clone())));
        }
        if matches!(place.location, Location::Unknown) && any_host_is_strict(&self.anchor.settings)
        {
            let typed = place
                .remotes
                .iter()
                .filter_map(|call| call.destination.line.host());
            let name = format!("unknown {}", typed.collect::<String>());
            holds.push(self.hold(place, &name, Reason::UnknownHost));
        }
        Ok(holds)
    }

    /// A hold clears its reason for the place. For a `destroy`, it does so only for that call.
    fn hold(&self, place: &Place, name: &str, reason: Reason) -> Hold {
        let call = if place.work.kind == Kind::Destroy {
            self.call
        } else {
            ""
        };
        let keys = vec![key(&[name, place.location.key(), call])];
        Hold { reason, keys }
    }

    fn is_wrong_place(&self, place: &Place, requests: &Requests) -> Result<bool> {
        if requests.task_hosts.is_empty() {
            return Ok(false);
        }
        Ok(match &place.location {
            Location::ThisMachine => {
                alters_system(&place.work) && !requests.has_named_this_machine()
            }
            Location::Host(machine) => !requests.has_named(machine) && self.is_known(machine)?,
            _ => false,
        })
    }

    fn is_known(&self, machine: &Machine) -> Result<bool> {
        if machine.rules.iter().any(|rule| !rule.is_catch_all()) {
            return Ok(true);
        }
        let mut known = self.anchor.known_hosts()?.into_iter();
        Ok(known.any(|other| other.key == machine.key || other.aliases.contains(&machine.alias)))
    }

    fn need(&self, place: &Place, level: GuardLevel) -> Result<Option<Need>> {
        let Location::Host(machine) = &place.location else {
            return Ok(None);
        };
        let mut scripts = place.remotes.iter().flat_map(|call| &call.script);
        let need = match level {
            GuardLevel::ReadOnly => Need::ReadOnly,
            GuardLevel::Ask if place.work.kind == Kind::Destroy => Need::Destroy,
            GuardLevel::Ask if scripts.any(|script| !script.is_readable()) => {
                Need::UnreadableScript
            }
            _ => return Ok(None),
        };
        if let Some(until) = self.anchor.allowed_until(machine)? {
            log::debug!(
                "guard: a person has allowed {} until {until}",
                machine.alias
            );
            return Ok(None);
        }
        Ok(Some(need))
    }
}

impl Anchor {
    /// The brief of `machine` for the model of a session.
    pub(super) fn brief_for(&self, machine: &Machine, session: &SessionId) -> Result<Brief> {
        self.brief(machine, &self.thread_ids(session)?)
    }
}

pub fn any_host_is_strict(settings: &Settings) -> bool {
    let mut levels = settings.rules.iter().filter_map(|rule| rule.guard);
    levels.any(|level| level >= GuardLevel::Ask)
}

pub fn alters_system(work: &Work) -> bool {
    work.effects.iter().any(|effect| effect.system)
}

/// A key for the label, each note and each other session in a brief.
pub struct BriefKeys(Vec<String>);

impl BriefKeys {
    pub fn of(machine: &Machine, brief: &Brief) -> Self {
        let label = brief.label.iter().map(|label| format!("label {label}"));
        let notes = brief.notes.iter().map(|note| format!("note {note}"));
        let company = brief.company.iter().map(|other| other.describe());
        let lines = label.chain(notes).chain(company);
        Self(lines.map(|line| key(&[&machine.key, &line])).collect())
    }

    pub fn all(&self) -> &[String] {
        &self.0
    }

    pub fn digest(&self) -> String {
        key(&[&self.0.concat()])
    }
}

/// A short name for one thing that a model is told.
pub fn key(parts: &[&str]) -> String {
    sys::short_hash(parts.join("\0").as_bytes())[..16].to_owned()
}
