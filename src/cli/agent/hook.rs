use std::io::{self, Read};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::thread;

use anyhow::{Result, anyhow, ensure};
use serde_json::Value;

use crate::agent::{Agent, TIME_LIMIT};
use crate::cli::{describe, output};
use crate::context::text;

const LARGEST_EVENT: u64 = 64 << 20;
/// The shell parser recurses. Only the pages that it touches cost anything.
const STACK: usize = 64 << 20;

/// Take one event from an agent, as JSON on stdin; `setup` makes agents call this
///
/// Prints the agent's answer, if there is one. Whatever goes wrong, it ends within 2 seconds
/// with status 0. An event may have 64 MiB.
#[derive(clap::Args)]
#[command(after_help = r#"Example:
  echo '{"hook_event_name":"SessionStart","session_id":"s1"}' | hermes-anchor hook claude-code"#)]
pub struct Hook {
    /// hermes, claude-code or codex
    agent: String,
}

impl Hook {
    /// Agents take a failing status as an order to block the prompt or the tool.
    pub fn run(self) -> Result<()> {
        if let Err(error) = self.in_time().and_then(output::json_lines) {
            output::note(&text::line(&describe(&error), 500));
        }
        Ok(())
    }

    fn in_time(self) -> Result<Option<Value>> {
        let (sender, receiver) = mpsc::channel();
        let work = move || sender.send(self.answer()).is_ok();
        thread::Builder::new().stack_size(STACK).spawn(work)?;
        receiver
            .recv_timeout(TIME_LIMIT)
            .map_err(|error| match error {
                RecvTimeoutError::Timeout => anyhow!("could not finish within {TIME_LIMIT:?}"),
                RecvTimeoutError::Disconnected => anyhow!("could not handle the event"),
            })?
    }

    fn answer(&self) -> Result<Option<Value>> {
        let mut input = Vec::new();
        io::stdin()
            .take(LARGEST_EVENT + 1)
            .read_to_end(&mut input)?;
        ensure!(
            input.len() as u64 <= LARGEST_EVENT,
            "could not read the event: it is larger than 64 MiB"
        );
        let json = crate::sys::files::decode_lossy(&input);
        Agent::parse(&self.agent)?.answer(json.as_bytes())
    }
}
