use anyhow::Result;
use serde_json::{Map, Value, json};

use super::output;
use crate::anchor::Source;
use crate::context::header;

/// Print the current session's header
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor show --json")]
pub struct Show {
    /// Print one JSON object
    #[arg(long)]
    json: bool,
}

impl Show {
    pub fn run(self) -> Result<()> {
        let anchor = super::open()?;
        let current = anchor.current()?;
        // The next command should find the session that was shown.
        if current.source == Source::New {
            anchor.store.touch(&current.activity())?;
        }
        let context = anchor.context(&current)?;
        if !self.json {
            return output::say(header::render(&context).trim_end());
        }
        let facts: Map<String, Value> = (context.facts.iter())
            .map(|fact| (fact.key.to_string(), json!(fact.value)))
            .collect();
        output::json_lines([json!({
            "session": context.session,
            "task": context.task,
            "host": context.host,
            "thread": context.thread().collect::<Vec<_>>(),
            "mission": context.mission,
            "facts": facts,
            "source": current.source.name(),
        })])
    }
}
