//! Decides which hosts are worked on, which may log in, and whose output is shown.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::needs::{LoginGroup, Needs};
use crate::sys::debug::OrLog;
use crate::sys::terminal::UserTerminal;

/// By default, sshd's `MaxStartups` begins to drop connections at ten.
const MOST_AT_ONCE: usize = 8;

pub struct Schedule {
    hosts: Vec<HostState>,
    groups: HashMap<LoginGroup, GroupState>,
    current: usize,
    pub terminal: Option<UserTerminal>,
    /// The questions about host keys that the user has been shown.
    pub key_questions: Vec<Vec<u8>>,
}

#[derive(Default)]
struct HostState {
    needs: Needs,
    stage: Stage,
    wants_login: bool,
    login: Option<LoginState>,
    restriction: Option<Restriction>,
    /// ssh's stderr, until this host is the current one.
    messages: Vec<u8>,
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Waiting,
    Running,
    Finished,
}

/// On a host whose login is tried again.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Restriction {
    /// No other host of its groups logs in meanwhile.
    Alone,
    /// It waits until it is the current host.
    InTurn,
}

struct LoginState {
    started: Instant,
    process_group: Option<Pid>,
    has_prompted: bool,
    has_overlapped: bool,
}

#[derive(Clone, Copy, Default)]
struct GroupState {
    /// Its latest login needed no prompt.
    is_open: bool,
    prompts_in_a_row: u32,
}

impl LoginGroup {
    /// How long the group's first login goes alone, to show whether there are prompts.
    fn head_start(&self) -> Duration {
        match self {
            Self::Direct => Duration::from_secs(1),
            _ => Duration::from_secs(3),
        }
    }

    /// After so many prompts in a row, no host connects before its turn.
    fn prompt_limit(&self) -> u32 {
        match self {
            Self::Direct => 2,
            _ => 1,
        }
    }
}

impl Schedule {
    /// A host without needs is not worked on.
    pub fn new(needs: Vec<Option<Needs>>, terminal: Option<UserTerminal>) -> Self {
        let direct = GroupState {
            is_open: terminal.is_none(),
            prompts_in_a_row: 0,
        };
        let hosts = needs.into_iter().map(|needs| HostState {
            stage: if needs.is_some() {
                Stage::Waiting
            } else {
                Stage::Finished
            },
            needs: needs.unwrap_or_default(),
            ..HostState::default()
        });
        Self {
            hosts: hosts.collect(),
            groups: HashMap::from([(LoginGroup::Direct, direct)]),
            current: 0,
            terminal,
            key_questions: Vec::new(),
        }
    }

    pub fn is_current(&self, host: usize) -> bool {
        host == self.current
    }

    pub fn make_current(&mut self, host: usize) {
        self.current = host;
        self.show(host, b"");
    }

    /// Writes to stderr, now or when `host` becomes the current one.
    pub fn show(&mut self, host: usize, text: &[u8]) {
        self.hosts[host].messages.extend(text);
        if self.is_current(host) {
            let messages = std::mem::take(&mut self.hosts[host].messages);
            let written = io::stderr().write_all(&messages);
            written.or_log("show ssh's messages");
        }
    }

    /// Whether work on `host` begins now.
    pub fn try_start(&mut self, host: usize) -> bool {
        // The current host never waits, since the others may be waiting for it.
        if !self.is_current(host) && !self.may_start_early(host) {
            return false;
        }
        let state = &mut self.hosts[host];
        state.stage = Stage::Running;
        state.wants_login = !state.needs.real_terminal;
        true
    }

    fn may_start_early(&self, host: usize) -> bool {
        let needs = &self.hosts[host].needs;
        let running = self.hosts.iter().filter(|h| h.stage == Stage::Running);
        if needs.real_terminal || running.count() >= MOST_AT_ONCE {
            return false;
        }
        let earlier = self.hosts[..host].iter();
        let mut taken = earlier
            .filter(|other| other.stage != Stage::Finished)
            .flat_map(|other| &other.needs.exclusive);
        !taken.any(|address| needs.exclusive.contains(address))
    }

    pub fn finish(&mut self, host: usize) {
        let state = &mut self.hosts[host];
        (state.stage, state.wants_login, state.login) = (Stage::Finished, false, None);
    }

    /// Whether `host` may connect now. Of those that may, the earliest goes first.
    pub fn try_begin_login(&mut self, host: usize) -> bool {
        self.hosts[host].wants_login = true;
        let mut hosts = 0..=host;
        let first = hosts.find(|at| self.hosts[*at].wants_login && self.may_log_in(*at));
        if first != Some(host) {
            return false;
        }
        let groups = self.hosts[host].needs.groups.clone();
        let mut has_overlapped = false;
        for other in &mut self.hosts {
            if let Some(login) = &mut other.login
                && other.needs.groups.iter().any(|one| groups.contains(one))
            {
                (login.has_overlapped, has_overlapped) = (true, true);
            }
        }
        self.hosts[host].wants_login = false;
        self.hosts[host].login = Some(LoginState {
            started: Instant::now(),
            process_group: None,
            has_prompted: false,
            has_overlapped,
        });
        true
    }

    fn may_log_in(&self, host: usize) -> bool {
        let state = &self.hosts[host];
        if state.restriction == Some(Restriction::InTurn) && !self.is_current(host) {
            return false;
        }
        let mut groups = state.needs.groups.iter();
        groups.all(|group| self.admits(group, host))
    }

    fn admits(&self, group: &LoginGroup, host: usize) -> bool {
        let state = self.groups.get(group).copied().unwrap_or_default();
        if state.prompts_in_a_row >= group.prompt_limit() && !self.is_current(host) {
            return false;
        }
        let mut longest_silence = None;
        for other in self.hosts.iter().filter(|h| h.needs.groups.contains(group)) {
            let Some(login) = &other.login else {
                continue;
            };
            let restrictions = [other.restriction, self.hosts[host].restriction];
            if *group == LoginGroup::Askpass || restrictions.contains(&Some(Restriction::Alone)) {
                return false;
            }
            if !login.has_prompted {
                longest_silence = longest_silence.max(Some(login.started.elapsed()));
            }
        }
        state.is_open || longest_silence.is_none_or(|time| time >= group.head_start())
    }

    pub fn note_process(&mut self, host: usize, process_group: Pid) {
        if let Some(login) = &mut self.hosts[host].login {
            login.process_group = Some(process_group);
        }
    }

    pub fn note_prompt(&mut self, host: usize) {
        let state = &mut self.hosts[host];
        if let Some(login) = &mut state.login {
            login.has_prompted = true;
        }
        for group in &state.needs.groups {
            let group = self.groups.entry(group.clone()).or_default();
            group.is_open = false;
            group.prompts_in_a_row += 1;
        }
    }

    /// Whether another host of its groups has been logging in at the same time.
    pub fn has_overlapped(&self, host: usize) -> bool {
        let login = self.hosts[host].login.as_ref();
        login.is_some_and(|login| login.has_overlapped)
    }

    pub fn end_login(&mut self, host: usize, has_succeeded: bool) {
        let state = &mut self.hosts[host];
        let has_prompted = state.login.take().is_some_and(|login| login.has_prompted);
        if !has_succeeded || has_prompted {
            return;
        }
        for group in &state.needs.groups {
            let open = GroupState {
                is_open: true,
                prompts_in_a_row: 0,
            };
            self.groups.insert(group.clone(), open);
        }
    }

    pub fn restrict(&mut self, host: usize, restriction: Restriction) {
        self.hosts[host].restriction = Some(restriction);
    }

    /// Ends ssh and its jump hosts. One whose terminal just closed would send an empty password.
    pub fn hang_up(&self, host: usize) {
        let login = self.hosts[host].login.as_ref();
        if let Some(group) = login.and_then(|login| login.process_group) {
            killpg(group, Signal::SIGKILL).or_log("end a login");
        }
    }

    /// Ends every login that is under way, and gives the terminal back.
    pub fn end_logins(&mut self) {
        for host in 0..self.hosts.len() {
            self.hang_up(host);
        }
        if let Some(terminal) = &mut self.terminal {
            terminal.end_relay();
            terminal.write(b"\n").or_log("end the prompt's line");
        }
    }
}

pub fn lock(schedule: &Mutex<Schedule>) -> MutexGuard<'_, Schedule> {
    schedule.lock().unwrap_or_else(PoisonError::into_inner)
}

/// One host's place among several.
#[derive(Clone)]
pub struct Turn {
    pub(super) host: usize,
    schedule: Arc<Mutex<Schedule>>,
}

impl Turn {
    /// `None` for a host that connects just as a single one does.
    pub(super) fn of(host: usize, schedule: &Arc<Mutex<Schedule>>) -> Option<Self> {
        if lock(schedule).hosts[host].needs.real_terminal {
            return None;
        }
        let schedule = schedule.clone();
        Some(Self { host, schedule })
    }

    pub(super) fn schedule(&self) -> MutexGuard<'_, Schedule> {
        lock(&self.schedule)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn started(groups: &[LoginGroup]) -> Schedule {
        let needs = groups.iter().map(|group| {
            Some(Needs {
                groups: vec![group.clone()],
                ..Needs::default()
            })
        });
        let mut schedule = Schedule::new(needs.collect(), None);
        for host in 0..groups.len() {
            assert_eq!(schedule.try_start(host), host < MOST_AT_ONCE);
        }
        schedule
    }

    #[test]
    fn after_a_prompt_of_their_jump_host_the_others_wait_for_a_login_without_one() {
        let mut schedule = started(&vec![LoginGroup::Proxy("bastion".into()); 10]);
        assert!(!schedule.try_begin_login(1));
        assert!(schedule.try_begin_login(0));
        schedule.note_prompt(0);
        schedule.end_login(0, true);
        assert!(!schedule.try_begin_login(1));
        schedule.make_current(1);
        assert!(schedule.try_begin_login(1));
        assert!(!schedule.try_begin_login(2));
        schedule.end_login(1, true);
        assert!(schedule.try_begin_login(2) && schedule.try_begin_login(3));
        assert!(schedule.has_overlapped(2));
    }

    #[test]
    fn a_second_try_goes_alone_or_in_turn() {
        let mut schedule = started(&vec![LoginGroup::Direct; 4]);
        schedule.restrict(1, Restriction::Alone);
        schedule.restrict(2, Restriction::InTurn);
        assert!(schedule.try_begin_login(0) && !schedule.try_begin_login(1));
        schedule.end_login(0, true);
        assert!(schedule.try_begin_login(1) && !schedule.try_begin_login(3));
        schedule.end_login(1, true);
        assert!(!schedule.try_begin_login(2) && schedule.try_begin_login(3));
        schedule.make_current(2);
        assert!(schedule.try_begin_login(2));
    }
}
