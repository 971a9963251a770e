//! What only the PostgreSQL backend has. The scenarios beside this folder run on it too.

mod connections;
mod devices;
mod libpq;
mod outages;
mod released;
mod schema;
pub mod server;
mod worker;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::{World, column};
use crate::lab::wait_until;
use server::Postgres;

/// Makes a script run on another device: one with the same name and settings, and its own store.
pub fn on(device: &str, script: &str) -> String {
    format!("export HERMES_REAL_HOME=/run/lab/devices/{device}\n{script}")
}

impl World {
    fn database(&self) -> &Postgres {
        self.postgres.as_ref().unwrap()
    }

    #[track_caller]
    pub(super) fn sql(&self, sql: &str) -> String {
        self.database().sql(self, "anchor", sql)
    }

    /// A device's commands after an exchange, sorted.
    #[track_caller]
    fn trail_on(&self, device: &str) -> Vec<String> {
        let log = "hermes-anchor sync >/dev/null && hermes-anchor log --json";
        let mut commands = column(self, &on(device, log), "command");
        commands.sort();
        commands
    }

    fn workers(&self) -> Vec<Pid> {
        let processes = self.processes().into_iter();
        let workers = processes.filter(|(_, line)| line.starts_with("hermes-anchor-sync"));
        workers.map(|(pid, _)| pid).collect()
    }

    fn kill_workers(&self) {
        wait_until("no sync worker is left", || {
            let left = self.workers();
            for pid in &left {
                let _ = kill(*pid, Signal::SIGKILL);
            }
            left.is_empty()
        });
    }
}
