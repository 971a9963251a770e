//! The server's side of a connection: waiting for its answers, and saying why it ended.

use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Error, Result, anyhow};
use russh::AlgorithmKind;
use russh::client::DisconnectReason;
use tokio::sync::watch;
use tokio::time::sleep;

use super::config::Config;
use crate::sys::debug::OrLog;

/// For each answer until the session runs, unless `ServerAliveInterval` is set.
/// The server may be waiting for a second factor.
pub const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);

/// Why the connection ended, once it has.
pub type EndReason = Option<DisconnectReason<russh::Error>>;

/// The server as messages name it, and what became of it.
#[derive(Clone)]
pub struct Peer {
    host: String,
    port: u16,
    timeout: Duration,
    ending: watch::Receiver<EndReason>,
}

impl Peer {
    pub fn new(config: &Config, ending: watch::Receiver<EndReason>) -> Self {
        let probes = config.number("ServerAliveCountMax").max(1);
        let timeout = config
            .duration("ServerAliveInterval")
            .map(|interval| interval.saturating_mul(probes));
        Self {
            host: config.host_name(),
            port: config.port(),
            timeout: timeout.unwrap_or(ANSWER_TIMEOUT),
            ending,
        }
    }

    /// Waits for an answer, but not for ever. Time spent at a prompt blocks the
    /// runtime, and so counts as one second.
    pub async fn answer<T>(&self, request: impl Future<Output = T>) -> Result<T> {
        let timeout = async {
            for _ in 0..self.timeout.as_secs() {
                sleep(Duration::from_secs(1)).await;
            }
        };
        tokio::select! {
            biased;
            answer = request => Ok(answer),
            () = timeout => Err(self.timed_out(self.timeout, "ServerAliveInterval")),
        }
    }

    /// Waits for the connection to end, and says why it did.
    pub async fn ended(&self) -> Error {
        self.ending
            .clone()
            .wait_for(Option::is_some)
            .await
            .or_log("learn why the connection ended");
        if let Some(message) = self.disconnect_message() {
            return message;
        }
        let host = &self.host;
        match &*self.ending.borrow() {
            Some(DisconnectReason::Error(
                russh::Error::PacketAuth | russh::Error::DecryptionError,
            )) => anyhow!(
                "hermes-ssh: data from {host} was changed on its way: message authentication code incorrect"
            ),
            Some(DisconnectReason::Error(error)) if !is_hang_up(error) => {
                anyhow!("hermes-ssh: the connection to {host} broke: {error}")
            }
            _ => anyhow!("Connection to {host} closed by remote host."),
        }
    }

    fn disconnect_message(&self) -> Option<Error> {
        let Self { host, port, .. } = self;
        match &*self.ending.borrow() {
            Some(DisconnectReason::ReceivedDisconnect(said)) => Some(anyhow!(
                "Received disconnect from {host} port {port}: {}",
                said.message
            )),
            _ => None,
        }
    }

    pub fn timed_out(&self, limit: Duration, setting: &str) -> Error {
        let Self { host, port, .. } = self;
        anyhow!(
            "Connection to {host} port {port} timed out: no answer in {} s; check the server, or raise {setting}",
            limit.as_secs()
        )
    }

    pub fn failed_handshake(&self, error: &russh::Error, has_spoken: bool) -> Error {
        if let Some(message) = self.disconnect_message() {
            return message;
        }
        let Self { host, port, .. } = self;
        let cause = match error {
            russh::Error::NoCommonAlgo { kind, theirs, .. } => {
                let (what, keyword) = match kind {
                    AlgorithmKind::Kex => ("key exchange method", "KexAlgorithms"),
                    AlgorithmKind::Key => ("host key type", "HostKeyAlgorithms"),
                    AlgorithmKind::Cipher => ("cipher", "Ciphers"),
                    AlgorithmKind::Mac => ("MAC", "MACs"),
                    AlgorithmKind::Compression => ("compression method", "Compression"),
                };
                format!(
                    "no matching {what} found; see {keyword}. Their offer: {}",
                    theirs.join(",")
                )
            }
            russh::Error::Version | russh::Error::Disconnect if has_spoken => {
                "it is no SSH 2 server, or it turns connections away; check the port".into()
            }
            _ if is_hang_up(error) => {
                "the connection was closed; check the port and the server's log".into()
            }
            _ => error.to_string(),
        };
        anyhow!("Unable to negotiate with {host} port {port}: {cause}")
    }
}

fn is_hang_up(error: &russh::Error) -> bool {
    match error {
        russh::Error::IO(error) => matches!(
            error.kind(),
            ErrorKind::UnexpectedEof | ErrorKind::ConnectionReset
        ),
        other => matches!(other, russh::Error::Disconnect | russh::Error::HUP),
    }
}
