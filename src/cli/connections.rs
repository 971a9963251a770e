use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::json;

use super::output;
use crate::ssh::locate::Client;
use crate::ssh::masters;

/// List or close the connections that the `reuse` setting keeps open
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor connections --close web1")]
pub struct Connections {
    /// Only those to this alias
    host: Option<String>,
    /// Close them; commands that are running finish first
    #[arg(long)]
    close: bool,
    /// Print one JSON object a line
    #[arg(long)]
    json: bool,
}

impl Connections {
    pub fn run(self) -> Result<()> {
        let mut masters = masters::list().context("could not list the connections")?;
        masters.retain(|master| self.host.as_ref().is_none_or(|host| master.is_for(host)));
        if self.close {
            let client = Client::locate()?;
            for master in &masters {
                let failed = || format!("could not close the connection to {}", master.alias);
                master.close(&client).with_context(failed)?;
            }
        }
        let state = if self.close { "closed" } else { "open" };
        let rows = masters.into_iter().map(|master| {
            let since = master
                .started
                .and_then(|time| Timestamp::try_from(time).ok());
            (
                master.alias,
                since.unwrap_or_default(),
                master.socket.display().to_string(),
            )
        });
        if self.json {
            return output::json_lines(rows.map(|(host, since, socket)| {
                json!({"host": host, "since": since, "state": state, "socket": socket})
            }));
        }
        let rows = rows.map(|(host, since, _)| [host, output::local_time(since), state.into()]);
        output::table(["HOST", "SINCE", "STATE"], rows)
    }
}
