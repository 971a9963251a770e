//! How the context that policy releases gets to the server.

use super::command_prefix::CommandPrefix;
use super::{HostState, header_reader};
use crate::app::{Caller, Source};
use crate::context::policy::{self, Decision, Level, Target};
use crate::context::wire;
use crate::ssh::keys::Keys;
use crate::ssh::resolve::Resolved;
use crate::store::Install;

pub struct Delivery {
    /// The variables to send. Any other of [`wire::VARIABLES`] must not go.
    pub variables: Vec<(&'static str, String)>,
    pub decision: Decision,
    prefix: Option<CommandPrefix>,
}

/// The option that lets ssh send our variables. Unlike `SetEnv`, it adds to the user's own.
pub fn send_option() -> String {
    format!("-oSendEnv={}", wire::VARIABLES.join(" "))
}

impl Default for Delivery {
    fn default() -> Self {
        let mut decision = policy::decide(&[], &Target::default(), false);
        decision.cap(Level::None, "no session is opened");
        Self::empty(decision)
    }
}

impl Delivery {
    pub(super) fn empty(decision: Decision) -> Self {
        Self {
            variables: Vec::new(),
            decision,
            prefix: None,
        }
    }

    pub(super) fn new(host: &HostState, resolved: &Resolved, caller: &Caller) -> Self {
        let mut decision = host.decision.clone();
        if let Source::Arrived(arrival) = &host.current.source {
            if arrival.forward {
                decision.cap(Level::Basic, "the context is being forwarded");
            } else {
                decision.cap(Level::None, "this login arrived without `forward`");
            }
        }
        let show = header_reader::choose(&host.current.source, resolved, caller);
        let mut delivery = Self::empty(decision.clone());
        if let Some(released) = decision.release(host.context.clone()) {
            delivery.variables = wire::variables(&released, show, decision.locale_variable);
        }

        let Some(install) = &host.install else {
            return delivery;
        };
        let variables_suffice = install.payload_passes && install.hook_sees_commands;
        if variables_suffice || !can_take_prefix(resolved, install) {
            return delivery;
        }
        decision.cap(Level::Basic, "other users can read a command");
        if let Some(released) = decision.release(host.context.clone()) {
            delivery.prefix = Some(CommandPrefix {
                shell: install.shell,
                payload: (!install.payload_passes).then(|| wire::quotable_payload(&released, show)),
            });
        }
        delivery
    }

    /// What to ask the server to run in place of `command`, or of a login.
    /// `None` means no change.
    pub fn carry(&self, command: Option<&[u8]>) -> Option<Vec<u8>> {
        self.prefix.as_ref()?.carry(command)
    }
}

/// Whether the command is sure to reach the shell that `install` met.
fn can_take_prefix(resolved: &Resolved, install: &Install) -> bool {
    resolved.get("remotecommand").is_none()
        && !resolved.line.has_unknown_flag()
        && Keys::on_offer(resolved).are_within(&install.keys)
}
