//! The caller's own session: the context goes into it, and its end into the record.

use anyhow::Result;

use crate::app::{self, Outcome, Plan};
use crate::context::wire;
use crate::proxy::transport::message::{Fields, encode, kind};

/// The first session channel. Later ones belong to other clients of the caller, and get no context.
pub struct Session {
    plan: Option<Plan>,
    callers_id: Option<u32>,
    servers_id: Option<u32>,
    exit: Option<i32>,
}

impl Session {
    pub fn new(plan: Plan) -> Self {
        Self {
            plan: Some(plan),
            callers_id: None,
            servers_id: None,
            exit: None,
        }
    }

    /// Gives `send` what the server gets in place of the caller's `payload`.
    pub fn upward(&mut self, payload: &[u8], mut send: impl FnMut(&[u8])) -> Result<()> {
        let mut fields = Fields::of(payload);
        match payload[0] {
            kind::CHANNEL_OPEN if self.callers_id.is_none() && fields.bytes()? == b"session" => {
                self.callers_id = Some(fields.number()?);
            }
            kind::CHANNEL_REQUEST => {
                let (channel, request, reply) = (fields.number()?, fields.bytes()?, fields.flag()?);
                let head = |name: &str, reply| {
                    encode![kind::CHANNEL_REQUEST, channel, name, u8::from(reply)]
                };
                let plan = (self.plan.as_ref()).filter(|_| self.servers_id == Some(channel));
                match (request, plan) {
                    // Whatever the caller has under these names, policy did not release it.
                    (b"env", _) if is_ours(fields.bytes()?) => return Ok(()),
                    (b"exec" | b"shell", Some(plan)) => {
                        for (name, value) in &plan.delivery.variables {
                            send(&[head("env", false), encode![name, value]].concat());
                        }
                        let command = (request == b"exec").then(|| fields.bytes()).transpose()?;
                        if let Some(carried) = plan.delivery.carry(command) {
                            send(&[head("exec", reply), encode![carried[..]]].concat());
                            return Ok(());
                        }
                    }
                    _ => {}
                }
            }
            _ => {}
        }
        send(payload);
        Ok(())
    }

    /// Reads along with the caller.
    pub fn downward(&mut self, payload: &[u8]) -> Result<()> {
        let mut fields = Fields::of(payload);
        if self.callers_id != Some(fields.number()?) || self.plan.is_none() {
            return Ok(());
        }
        match payload[0] {
            kind::OPEN_CONFIRMATION => self.servers_id = Some(fields.number()?),
            kind::CHANNEL_REQUEST if fields.bytes()? == b"exit-status" => {
                fields.flag()?;
                self.exit = Some(fields.number()?.cast_signed() & 0xff);
            }
            // Before the caller hears of it: ssh does not wait for its ProxyCommand.
            kind::CLOSE | kind::OPEN_FAILURE => self.finish(Outcome::Exited(255)),
            _ => {}
        }
        Ok(())
    }

    /// Records the command's exit status, or `otherwise`. Only the first call counts.
    pub fn finish(&mut self, otherwise: Outcome) {
        if let Some(plan) = self.plan.take() {
            app::after(plan, self.exit.map_or(otherwise, Outcome::Exited));
        }
    }
}

fn is_ours(variable: &[u8]) -> bool {
    wire::VARIABLES
        .iter()
        .any(|name| name.as_bytes() == variable)
}
