//! An authenticated connection: how it is made, kept alive and ended.

use std::io::{ErrorKind, IsTerminal};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use russh::client::{self, DisconnectReason, Handle};
use russh::{AlgorithmKind, Disconnect, Limits, SshId};
use tokio::sync::watch;
use tokio::time::{sleep, timeout};

use super::config::Config;
use super::handler::{Ending, Handler, Handshake};
use super::host_key::HostKeys;
use super::link::{Flow, Link};
use super::terminal::Prompter;
use super::tunnel::Tunnels;
use super::{algorithms, auth, dial, log};

/// For the key exchange on a direct connection, unless `ConnectTimeout` is set.
const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(30);
/// For each answer until the session runs, unless `ServerAliveInterval` is set.
/// The server may be waiting for a second factor.
const ANSWER_TIMEOUT: Duration = Duration::from_secs(120);
const SECOND: Duration = Duration::from_secs(1);
/// Too little for the packet counter to wrap, and more than most servers wait for themselves.
const REKEY_BYTES: u64 = 16 << 30;

/// The server as messages name it, and what became of it.
#[derive(Clone)]
pub struct Peer {
    host: String,
    port: u16,
    timeout: Duration,
    ending: watch::Receiver<Ending>,
}

#[derive(Clone)]
pub struct Connection {
    pub handle: Arc<Handle<Handler>>,
    pub flow: Arc<Flow>,
    pub tunnels: Arc<Tunnels>,
    pub peer: Peer,
}

impl Connection {
    /// Connects, checks the host key and logs in. A doubtful key takes rights from `config`.
    pub async fn establish(config: &mut Config) -> Result<Self> {
        let host_keys = HostKeys::load(config)?;
        let settings = settings(config, &host_keys)?;
        let route = dial::dial(config).await?;

        let flow = Arc::new(Flow::default());
        let tunnels = Arc::new(Tunnels::new(flow.clone()));
        let handshake = Arc::new(Handshake::default());
        let (ending, watcher) = watch::channel(None);
        let peer = Peer::new(config, watcher);
        let handler = Handler {
            handshake: handshake.clone(),
            tunnels: tunnels.clone(),
            ending,
        };
        let link = Link::new(route.reader, route.writer, flow.clone());
        let limit = handshake_limit(config, route.peer.is_some());
        let connecting = client::connect_stream(Arc::new(settings), link, handler);
        let mut handle = match timeout(limit, connecting).await {
            Ok(Ok(handle)) => handle,
            Ok(Err(error)) => return Err(peer.failed_handshake(&error, flow.take_heard())),
            Err(_) => return Err(peer.timed_out(limit, "ConnectTimeout")),
        };

        let key = handshake
            .key
            .get()
            .context("hermes-ssh: the server showed no host key")?;
        host_keys.verify(config, key, route.peer)?;
        warn_of_weak_exchange(config, handshake.exchange.get().map_or("", String::as_str));
        auth::log_in(&mut handle, config, &peer).await?;
        Ok(Self {
            handle: Arc::new(handle),
            flow,
            tunnels,
            peer,
        })
    }

    /// Waits for the server to end the connection.
    pub async fn ended(&self) -> Error {
        self.peer.ended().await
    }

    /// Returns only when the server has missed too many keepalives.
    pub async fn keep_alive(&self, config: &Config) -> Error {
        let interval = config.number("ServerAliveInterval");
        let (mut silence, mut missed) = (0, 0);
        loop {
            sleep(SECOND).await;
            silence += 1;
            let paused = self.flow.is_paused();
            // Output may still be on its way to a slow reader after the connection has ended.
            if self.flow.take_heard() || paused || self.handle.is_closed() {
                (silence, missed) = (0, 0);
            }
            let due = interval > 0 && silence >= interval;
            if due {
                (silence, missed) = (0, missed + 1);
                if missed > config.number("ServerAliveCountMax").max(1) {
                    return anyhow!("Timeout, server {} not responding.", self.peer.host);
                }
            }
            // While paused we cannot see the server's own probes, so it must have no cause for any.
            if due || paused {
                let _ = timeout(SECOND, self.handle.send_keepalive(due)).await;
            }
        }
    }

    /// Lets open tunnels finish, and says goodbye.
    pub async fn close(&self) {
        tokio::select! {
            () = self.tunnels.all_closed() => {}
            _ = self.ended() => return,
        }
        let goodbye = async {
            let _ = self
                .handle
                .disconnect(Disconnect::ByApplication, "disconnected by user", "")
                .await;
            self.ended().await
        };
        let _ = timeout(SECOND, goodbye).await;
    }
}

fn handshake_limit(config: &Config, is_direct: bool) -> Duration {
    match config.duration("ConnectTimeout") {
        Some(limit) => limit,
        None if is_direct => HANDSHAKE_TIMEOUT,
        // The proxy may be waiting for someone to type.
        None if Prompter::open(config).is_some() => Duration::MAX,
        None => ANSWER_TIMEOUT,
    }
}

fn settings(config: &Config, host_keys: &HostKeys) -> Result<client::Config> {
    let mut rekey = config.get("RekeyLimit").unwrap_or_default().split(' ');
    let mut next_limit = || rekey.next()?.parse::<u64>().ok().filter(|limit| *limit > 0);
    let bytes = next_limit().map_or(REKEY_BYTES, |bytes| bytes.min(REKEY_BYTES));
    let bytes = bytes.try_into().unwrap_or(usize::MAX);
    Ok(client::Config {
        client_id: SshId::Standard(
            concat!("SSH-2.0-hermes_ssh_", env!("CARGO_PKG_VERSION")).into(),
        ),
        preferred: algorithms::offer(config, &host_keys.algorithms(config))?,
        limits: Limits {
            rekey_read_limit: bytes,
            rekey_write_limit: bytes,
            rekey_time_limit: Duration::from_secs(next_limit().unwrap_or(86_400)),
        },
        channel_buffer_size: 16,
        gex: client::GexParams::new(2048, 4096, 8192)?,
        ..Default::default()
    })
}

/// It tells a person. A script would get the same line with every command.
fn warn_of_weak_exchange(config: &Config, exchange: &str) {
    let was_chosen = config.is_set("KexAlgorithms") || config.get("WarnWeakCrypto") != Some("yes");
    let has_reader = std::io::stderr().is_terminal() || log::is_verbose();
    if !algorithms::is_post_quantum(exchange) && !was_chosen && has_reader {
        log::info(format_args!(
            "hermes-ssh: {} has no post-quantum key exchange, so {exchange} is used; \
             upgrade its server or set WarnWeakCrypto no",
            config.alias
        ));
    }
}

impl Peer {
    fn new(config: &Config, ending: watch::Receiver<Ending>) -> Self {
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
                sleep(SECOND).await;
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
        let _ = self.ending.clone().wait_for(Option::is_some).await;
        let host = &self.host;
        self.parting_words()
            .unwrap_or_else(|| match &*self.ending.borrow() {
                Some(DisconnectReason::Error(error)) if !is_hang_up(error) => {
                    anyhow!("hermes-ssh: the connection to {host} broke: {error}")
                }
                _ => anyhow!("Connection to {host} closed by remote host."),
            })
    }

    fn parting_words(&self) -> Option<Error> {
        let Self { host, port, .. } = self;
        match &*self.ending.borrow() {
            Some(DisconnectReason::ReceivedDisconnect(said)) => Some(anyhow!(
                "Received disconnect from {host} port {port}: {}",
                said.message
            )),
            _ => None,
        }
    }

    fn timed_out(&self, limit: Duration, setting: &str) -> Error {
        let Self { host, port, .. } = self;
        anyhow!(
            "Connection to {host} port {port} timed out: no answer in {} s; check the server, or raise {setting}",
            limit.as_secs()
        )
    }

    fn failed_handshake(&self, error: &russh::Error, has_spoken: bool) -> Error {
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
        let error = || anyhow!("Unable to negotiate with {host} port {port}: {cause}");
        self.parting_words().unwrap_or_else(error)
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
