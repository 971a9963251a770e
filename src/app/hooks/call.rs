//! One tool call, before it runs and after.

use anyhow::Result;
use jiff::SignedDuration;

use super::drafts::{self, Drafts};
use super::pending::{self, PendingCall};
use super::{
    Action, AgentSession, CallReport, Compaction, Control, Hook, Reply, ToolCall, Verdict,
};
use crate::app::guard::{self, Guard, NEW_LOGIN_KEY, OwnChange};
use crate::app::places::{Place, Reached};
use crate::app::{LocalState, Machine, Outcome};
use crate::command::{self, Annotation};
use crate::context::{Masked, text};
use crate::store::{self, Record};
use crate::sys::debug::OrLog;

/// Decides whether a call may run, and notes that it is about to.
pub fn before(state: &LocalState, session: &AgentSession, call: &ToolCall) -> Reply {
    let Some(settings) = &state.settings else {
        return Reply::default();
    };
    if !settings.enabled && settings.rules.iter().all(|rule| rule.guard.is_none()) {
        return Reply::default();
    }
    let mut reached = Reached::new(&call.action, session.backend.as_ref());
    let text = match &call.action {
        Action::Shell(text) => text.as_str(),
        _ => "",
    };
    let (annotations, here) = (command::annotations(text), &reached.analysis.here);
    let mut own = None;
    if session.backend.is_none() {
        own = OwnChange::find(here, text, call.cwd.as_deref().unwrap_or("."), settings);
    }
    let is_ordinary = !reached.reaches_a_host() && !guard::alters_system(here) && own.is_none();
    if is_ordinary && annotations.is_empty() {
        log::debug!("the call reaches no host and alters no system");
        if settings.enabled && session.call_history.is_some() && !text.is_empty() {
            let pending =
                PendingCall::new(session, call, drafts::of_local(session, call, &reached));
            let key = pending::key(session, call);
            store::spool_agent_state(&settings.store, &session.current.id, &key, &pending)
                .or_log("note the call");
        }
        return Reply::default();
    }
    let opened = reached.ask_ssh_during(|| super::open(state));
    super::handle(state, session, opened, |hook| {
        hook.before_call(call, &reached, own, &annotations)
    })
}

/// A call that has run, and waits to be recorded.
pub struct FinishedCall {
    pub state: LocalState,
    pub session: AgentSession,
    pub call: ToolCall,
    pub report: CallReport,
}

impl FinishedCall {
    /// Local work, of an agent that need not be reminded of its latest tools.
    fn is_routine(&self) -> bool {
        let reached = Reached::new(&self.call.action, self.session.backend.as_ref());
        self.session.compaction == Compaction::Reported && !reached.reaches_a_host()
    }

    pub fn record(self, outcome: Outcome) -> Reply {
        let opened = if self.is_routine() {
            super::open_for_routine(&self.state)
        } else {
            super::open(&self.state)
        };
        super::handle(&self.state, &self.session, opened, |hook| {
            hook.after_call(&self.call, outcome, &self.report)?;
            Ok(Verdict::NoObjection)
        })
    }
}

impl Hook<'_> {
    fn before_call(
        &mut self,
        call: &ToolCall,
        reached: &Reached,
        own: Option<OwnChange>,
        annotations: &[Annotation],
    ) -> Result<Verdict> {
        let digest = call.digest();
        self.register_session()?;
        self.settle_pending_calls(false)?;
        self.model.begin_call(&call.response, &digest);
        let places = reached.places(self.anchor)?;
        let mut verdict = Verdict::NoObjection;
        if call.control != Control::None {
            let guard = Guard {
                anchor: self.anchor,
                current: &self.session.current,
                has_default: self.session.guards_by_default && self.anchor.settings.enabled,
                call: &digest,
            };
            verdict = self.verdict(call, &digest, guard.review(&places, own)?)?;
        }
        if matches!(verdict, Verdict::Stop(_)) || !self.anchor.settings.enabled {
            return Ok(verdict);
        }
        let replaced = self.annotate(annotations)?;
        let drafts = Drafts::new(self.anchor, self.session, call, reached)?;
        let mut pending = PendingCall::new(self.session, call, drafts);
        pending.replaced = replaced;
        pending.way_in = way_in_hosts(&places);
        // A call that the user turns down may take our context with it.
        if verdict == Verdict::NoObjection {
            let machines = places.iter().filter_map(|place| place.location.machine());
            self.tell_briefs(&Vec::from_iter(machines.cloned()), &call.response)?;
        }
        let key = pending::key(self.session, call);
        let store = &self.anchor.store;
        store.set_agent_state(&self.session.current.id, &key, &pending)?;
        Ok(verdict)
    }

    fn after_call(&mut self, call: &ToolCall, outcome: Outcome, report: &CallReport) -> Result<()> {
        self.register_session()?;
        let key = pending::key(self.session, call);
        let mut pending = match self
            .anchor
            .store
            .agent_state(&self.session.current.id, &key)?
        {
            Some(pending) => pending,
            None => self.call_not_seen_before(call, report)?,
        };
        pending.is_reported = true;
        let records = self.settle(&key, &mut pending, outcome, report)?;
        self.settle_pending_calls(false)?;
        self.take_plan(&call.action)?;
        self.model
            .end_call(&call.response, &self.session.compaction);

        self.tell_header_after_call()?;
        if !self.can_tell() {
            return Ok(());
        }
        let mut machines: Vec<Machine> = Vec::new();
        for record in &records {
            let Some(address) = &record.address else {
                continue;
            };
            let machine = self.anchor.machine_at(&record.host, address)?;
            self.recall_failure(&machine, record, call)?;
            if machines.iter().all(|known| known.key != machine.key) {
                machines.push(machine);
            }
        }
        self.tell_briefs(&machines, &call.response)?;
        for machine in machines
            .iter()
            .filter(|host| pending.way_in.contains(&host.key))
        {
            if self
                .model
                .tell(&guard::key(&[NEW_LOGIN_KEY, &machine.key]), &call.response)
            {
                self.context.push(guard::new_login_advice(&machine.alias));
            }
        }
        Ok(())
    }

    fn call_not_seen_before(&self, call: &ToolCall, report: &CallReport) -> Result<PendingCall> {
        let mut reached = Reached::new(&call.action, self.session.backend.as_ref());
        reached.ask_ssh_during(|| ());
        let drafts = Drafts::new(self.anchor, self.session, call, &reached)?;
        let mut pending = PendingCall::new(self.session, call, drafts);
        pending.way_in = way_in_hosts(&reached.places(self.anchor)?);
        let length = report.duration_ms.map(SignedDuration::from_millis);
        pending.start_was_missed(length);
        Ok(pending)
    }

    /// Says so if a command that has just failed has failed there before.
    fn recall_failure(
        &mut self,
        machine: &Machine,
        record: &Record,
        call: &ToolCall,
    ) -> Result<()> {
        let is_failed_look = !record.is_change() && record.exit == Some(1);
        if !record.went_wrong() {
            return Ok(());
        }
        let Some(earlier) = self.anchor.earlier_failure(machine, record)? else {
            return Ok(());
        };
        // A look that exits 1 has most often just found nothing, unless a change then cured it.
        let is_own_retry = earlier.failure.session == record.session && earlier.passed.is_none();
        if is_own_retry || (is_failed_look && earlier.changes.is_empty()) {
            return Ok(());
        }
        if !self.model.tell(
            &guard::key(&["failure", &earlier.failure.uid]),
            &call.response,
        ) {
            return Ok(());
        }
        let changes: Vec<String> = earlier.changes.iter().map(describe_change).collect();
        let since = match &changes[..] {
            [] if earlier.passed.is_none() => "It has not passed since".to_owned(),
            [] => "It passed later, with no change on record in between".to_owned(),
            [only] => format!("It passed after this change: {only}"),
            _ => format!("It passed after these changes: {}", changes.join(", then ")),
        };
        self.context.push(format!(
            "hermes-ssh: `{}` also failed on {} on {} ({}). {since}.\n",
            text::line(record.command.as_deref().unwrap_or("the script"), 80),
            text::name(&machine.alias),
            earlier.failure.time.strftime("%F"),
            earlier.failure.result(),
        ));
        Ok(())
    }
}

fn describe_change(record: &Record) -> String {
    let effects: Vec<&str> = record.effects.iter().map(|effect| &**effect).collect();
    let command = record.command.as_deref().unwrap_or_default();
    if effects.is_empty() {
        return text::line(command, 120);
    }
    format!(
        "{} (`{}`)",
        text::line(&effects.join("; "), 100),
        text::line(command, 80)
    )
}

/// The keys of the machines where sshd, the firewall or the network is changed.
fn way_in_hosts(places: &[Place]) -> Vec<String> {
    let places = places.iter();
    let risky = places.filter(|place| place.work.effects.iter().any(|effect| effect.way_in));
    let machines = risky.filter_map(|place| place.location.machine());
    machines.map(|machine| machine.key.clone()).collect()
}

impl ToolCall {
    /// The same for a call that is sent again.
    pub(super) fn digest(&self) -> String {
        match &self.action {
            Action::Shell(text) => guard::key(&[text.trim()]),
            Action::Read(paths) | Action::Write(paths) => {
                guard::key(&[&self.tool, &paths.join("\0")])
            }
            _ => guard::key(&[&self.tool]),
        }
    }

    pub(super) fn masked_why(&self) -> Option<Masked> {
        Masked::non_empty(self.why.as_deref()?, crate::context::limit::TASK)
    }
}
