//! What the agents' hooks do: follow the task, tell the model, and guard and record its calls.

mod annotations;
mod call;
mod drafts;
mod event;
mod model;
mod pending;
mod requests;
mod results;
mod settle;
mod telling;
mod verdict;

use std::time::Duration;

use anyhow::{Context, Result};

use super::{Anchor, LocalState, keys};
use crate::context::{Masked, SessionId, topic};
use crate::store::{self, Store, spool};
use crate::sys::debug::OrLog;
pub use call::{FinishedCall, before};
pub use event::{
    Action, AgentSession, Backend, CallHistory, CallReport, Compaction, Control, Event, Notice,
    PlanStep, Reply, Response, ToolCall, Verdict,
};
use model::Model;
pub use requests::Requests;

/// How long the hook waits for another program's lock on the store.
pub(super) const TIMEOUT: Duration = Duration::from_millis(300);
/// How many waiting files one event stores.
const CATCH_UP: usize = 200;
/// How many routine events may wait before one stores them all.
const ROUTINE_BATCH: usize = 8;
const MODEL: &str = "model";

/// The handling of one event, within one transaction.
struct Hook<'a> {
    anchor: &'a Anchor,
    session: &'a AgentSession,
    model: Model,
    /// False while the store is broken. Only what the settings say is known then.
    has_store: bool,
    /// What the model is to be told.
    context: Vec<String>,
}

/// Takes in an event that is not about one tool call.
pub fn notify(state: &LocalState, session: &AgentSession, notice: &Notice) -> Reply {
    if matches!(notice, Notice::Prompt(text) if topic::is_background_review(text)) {
        return Reply::default();
    }
    let opened = match notice {
        Notice::CallsEnded => open_for_routine(state),
        _ => open(state),
    };
    handle(state, session, opened, |hook| {
        hook.take_notice(notice)?;
        Ok(Verdict::NoObjection)
    })
}

/// Opens the store, with what was waiting for it.
fn open(state: &LocalState) -> Result<Anchor> {
    let settings = state.settings.as_ref().context("there is no home folder")?;
    let anchor = Anchor::open(settings, &state.caller, TIMEOUT)?;
    if anchor
        .store
        .catch_up(CATCH_UP)
        .or_log("store the spool")
        .is_none()
    {
        anchor.store.defer_writes();
    }
    Ok(anchor)
}

/// Opens the store for an event that is frequent and that nobody waits to read. Its writes go
/// to the spool, which saves waiting for the disk, until a few have gathered there.
fn open_for_routine(state: &LocalState) -> Result<Anchor> {
    let settings = state.settings.as_ref().context("there is no home folder")?;
    // Only a write to the store starts the sync.
    if settings.postgres.is_some() || spool::waiting(&settings.store).count() >= ROUTINE_BATCH {
        return open(state);
    }
    let anchor = Anchor::open(settings, &state.caller, TIMEOUT)?;
    anchor.store.defer_writes();
    Ok(anchor)
}

/// Runs `work` on the store. If that is locked, the writes wait in the spool. If it is
/// broken, `work` runs on a stand-in, so that the task is kept and the guard's rules hold.
fn handle(
    state: &LocalState,
    session: &AgentSession,
    opened: Result<Anchor>,
    work: impl Fn(&mut Hook) -> Result<Verdict>,
) -> Reply {
    let Some(settings) = &state.settings else {
        return Reply::default();
    };
    let handled = opened.and_then(|anchor| {
        let run = || {
            anchor
                .store
                .write(|| Hook::run(&anchor, session, true, &work))
        };
        run().or_else(|error| {
            log::debug!("could not write to the store, so the writes wait: {error:#}");
            anchor.store.defer_writes();
            run()
        })
    });
    handled.unwrap_or_else(|error| {
        let mut reply = Reply::default();
        if let Some(store) = Store::stand_in(&settings.store).or_log("do without the store") {
            let anchor = Anchor::new(settings, &state.caller, store);
            // The verdict stands even if the spool cannot be written either.
            let kept = anchor.store.write(|| {
                reply = Hook::run(&anchor, session, false, &work)?;
                Ok(())
            });
            kept.or_log("keep the event");
        }
        reply.problem = Some(error);
        reply
    })
}

impl<'a> Hook<'a> {
    fn run(
        anchor: &'a Anchor,
        session: &'a AgentSession,
        has_store: bool,
        work: impl Fn(&mut Hook) -> Result<Verdict>,
    ) -> Result<Reply> {
        let (id, key) = (&session.current.id, model_key(session.subagent.as_ref()));
        let mut hook = Self {
            anchor,
            session,
            model: anchor.store.agent_state(id, &key)?.unwrap_or_default(),
            has_store,
            context: Vec::new(),
        };
        hook.model.check_compaction(&session.compaction);
        let verdict = work(&mut hook)?;
        anchor.store.set_agent_state(id, &key, &hook.model)?;
        let context = hook.context.concat().trim_end().to_owned();
        log::debug!("the model is told {} characters", context.chars().count());
        Ok(Reply {
            verdict,
            context: Some(context).filter(|context| !context.is_empty()),
            problem: None,
        })
    }

    fn register_session(&self) -> Result<()> {
        let AgentSession {
            current, parent, ..
        } = self.session;
        self.anchor.register_session(current, parent.as_ref())
    }

    fn take_notice(&mut self, notice: &Notice) -> Result<()> {
        // These come often, and most have nothing to write.
        if !matches!(notice, Notice::CallsEnded | Notice::TurnEnded) {
            self.register_session()?;
        }
        match notice {
            Notice::Start | Notice::Resume => {
                if matches!(notice, Notice::Start) {
                    self.model = Model::default();
                }
                self.tell_header_at_start()?;
            }
            Notice::Delegated(text) | Notice::Prompt(text) => {
                self.settle_pending_calls(!matches!(notice, Notice::Delegated(_)))?;
                let named = match notice {
                    Notice::Delegated(_) => self.take_goal(text)?,
                    _ => self.take_request(text)?,
                };
                self.tell_header_with_message()?;
                self.tell_briefs(&named, &Response::Unknown)?;
            }
            Notice::CallsEnded | Notice::TurnEnded => self.settle_pending_calls(true)?,
            Notice::End => {
                self.settle_pending_calls(true)?;
                let time = Masked::new(&store::now().to_string());
                self.anchor
                    .set(&self.session.current, keys::ENDED, Some(&time))?;
            }
            Notice::Show => {
                self.show_header()?;
                return Ok(());
            }
        }
        self.model.mark_all_read();
        Ok(())
    }
}

fn model_key(subagent: Option<&SessionId>) -> String {
    match subagent {
        Some(id) => format!("{MODEL} {id}"),
        None => MODEL.to_owned(),
    }
}

impl Anchor {
    /// Whether an agent's hooks have been heard from in this session.
    pub(super) fn has_hooks(&self, session: &SessionId) -> Result<bool> {
        let models = self
            .store
            .agent_states::<serde::de::IgnoredAny>(session, MODEL)?;
        Ok(!models.is_empty())
    }
}
