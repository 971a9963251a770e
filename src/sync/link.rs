//! An open connection, on which no step can wait for ever.

use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Row};

use super::connection::ConnectionSettings;
use super::failure;

/// The longest that one step may take.
pub const STALL: Duration = Duration::from_secs(30);

pub struct Link {
    client: Option<Client>,
    runtime: Option<Runtime>,
    deadline: Option<Instant>,
}

impl Link {
    /// Every step fails once `deadline` has passed.
    pub fn open(target: &ConnectionSettings, deadline: Option<Instant>) -> Result<Self> {
        let runtime = Some(Builder::new_current_thread().enable_all().build()?);
        let mut link = Self {
            client: None,
            runtime,
            deadline,
        };
        link.client = Some(link.wait(target.connect())?);
        Ok(link)
    }

    /// Runs a statement in one round trip, as a transaction of its own unless one is open.
    pub fn query(&self, sql: &str, values: &[(&(dyn ToSql + Sync), Type)]) -> Result<Vec<Row>> {
        self.wait(async { Ok(self.client().query_typed(sql, values).await?) })
    }

    /// Like [`Link::query`], for a statement that gives one row.
    pub fn row(&self, sql: &str, values: &[(&(dyn ToSql + Sync), Type)]) -> Result<Row> {
        self.wait(async { Ok(self.client().query_typed_one(sql, values).await?) })
    }

    pub fn script(&self, sql: &str) -> Result<()> {
        self.wait(async { Ok(self.client().batch_execute(sql).await?) })
    }

    fn client(&self) -> &Client {
        self.client.as_ref().expect("an open link has its client")
    }

    fn wait<T>(&self, step: impl Future<Output = Result<T>>) -> Result<T> {
        let left = |deadline: Instant| deadline.saturating_duration_since(Instant::now());
        let limit = self.deadline.map_or(STALL, left);
        let runtime = self.runtime.as_ref().filter(|_| !limit.is_zero());
        let ended = runtime.and_then(|runtime| {
            runtime.block_on(async { tokio::time::timeout(limit, step).await.ok() })
        });
        ended.unwrap_or_else(|| Err(failure::timed_out()))
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        self.client = None;
        if let Some(runtime) = self.runtime.take() {
            // The driver says goodbye, or the server would log a lost connection.
            runtime.block_on(tokio::task::yield_now());
            // A look-up of a name may hang, and cannot be cancelled.
            runtime.shutdown_background();
        }
    }
}
