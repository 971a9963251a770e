//! Turns the guard's reviews into an answer, given what this model has read.

use anyhow::Result;

use super::{Action, Control, Hook, ToolCall, Verdict};
use crate::app::guard::{self, NEW_LOGIN_KEY, Reason, Review, Stop};
use crate::app::places::Location;
use crate::app::record::stored_form;
use crate::command::{self, Kind};
use crate::context::Masked;
use crate::store::{self, GuardAction, GuardEvent};

impl Hook<'_> {
    /// `digest` names the call.
    pub(super) fn verdict(
        &mut self,
        call: &ToolCall,
        digest: &str,
        mut reviews: Vec<Review>,
    ) -> Result<Verdict> {
        let can_ask = can_ask(call.control, &reviews);
        for review in &mut reviews {
            // A broken store lets a call go, unless that would loosen `ask` or `read-only`.
            review.holds.retain(|hold| {
                (self.has_store || matches!(hold.reason, Reason::UnknownHost))
                    && !hold.keys.iter().all(|key| self.model.has_read(key))
            });
        }
        reviews.retain(|review| !review.holds.is_empty() || review.need.is_some());
        if reviews.is_empty() {
            return Ok(Verdict::NoObjection);
        }
        let needs_person = reviews.iter().any(|review| review.need.is_some());
        let action = if needs_person && !can_ask {
            GuardAction::Refuse
        } else if reviews.iter().any(|review| !review.holds.is_empty()) {
            GuardAction::Hold
        } else {
            GuardAction::Ask
        };
        log::debug!("guard: the verdict is to {}", action.name());

        let mut stop = Stop::default();
        for review in &reviews {
            let reasons = review.sentences();
            stop.add_place(review, &reasons);
            self.log_stop(call, review, action, &reasons)?;
            self.add_host_to(&mut stop, call, review, action)?;
        }
        if action == GuardAction::Ask {
            return Ok(Verdict::Ask(stop.as_question(&subject(call))));
        }
        let holds = reviews.iter().flat_map(|review| &review.holds);
        for key in holds.flat_map(|hold| &hold.keys) {
            self.model.tell(key, &call.response);
        }
        self.model.note_stopped(&call.response, digest);
        Ok(Verdict::Stop(match action {
            GuardAction::Hold => stop.as_hold(),
            _ => stop.as_refusal(),
        }))
    }

    fn add_host_to(
        &mut self,
        stop: &mut Stop,
        call: &ToolCall,
        review: &Review,
        action: GuardAction,
    ) -> Result<()> {
        let Some(machine) = review.location.machine() else {
            return Ok(());
        };
        let brief = self.anchor.brief_for(machine, &self.session.current.id)?;
        // A question is for the user, and tells the model nothing.
        if action == GuardAction::Ask || !self.has_store {
            stop.add_brief(&brief.render_without_past());
            return Ok(());
        }
        if review.work.effects.iter().any(|effect| effect.way_in) {
            let key = guard::key(&[NEW_LOGIN_KEY, &machine.key]);
            self.model.tell(&key, &call.response);
            stop.add_lines(&guard::new_login_advice(&machine.alias));
        }
        stop.add_brief(&self.use_brief(machine, &brief, &call.response));
        Ok(())
    }

    fn log_stop(
        &self,
        call: &ToolCall,
        review: &Review,
        action: GuardAction,
        reasons: &[String],
    ) -> Result<()> {
        let machine = review.location.machine();
        self.anchor.store.add_guard_event(&GuardEvent {
            time: store::now(),
            session: self.session.current.id.clone(),
            action,
            host: Masked::new(&review.location.name()),
            address: machine.and_then(|machine| machine.addresses.first().cloned()),
            command: stored_form(&subject(call)),
            reason: Some(Masked::new(&reasons.join(" "))),
            until: None,
        })
    }
}

fn subject(call: &ToolCall) -> String {
    match &call.action {
        Action::Shell(text) => command::without_scripts(text).into_owned(),
        Action::Write(paths) => format!("{} {}", call.tool, paths.join(" ")),
        _ => call.tool.clone(),
    }
}

fn can_ask(control: Control, reviews: &[Review]) -> bool {
    match control {
        Control::None | Control::Refuse => false,
        Control::Ask => true,
        Control::AskIfNoLocalChange => !reviews.iter().any(|review| {
            matches!(review.location, Location::ThisMachine) && review.work.kind != Kind::Look
        }),
    }
}
