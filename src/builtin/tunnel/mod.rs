//! Forwarded ports, sockets and the agent.

mod local;
mod remote;
mod socks;

use std::net::SocketAddr;
use std::pin::pin;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Result, ensure};
use russh::client::Msg;
use russh::keys::agent::AgentSessionBinding;
use russh::{Channel, ChannelMsg};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::{TcpStream, UnixStream};
use tokio::sync::{mpsc, watch};

use super::config::Config;
use super::config::address::End;
use super::connection::Connection;
use super::link::{Flow, Held, Reader, Writer};
use super::{keyring, log};
pub use remote::Source;

const READ_SIZE: usize = 32 << 10;
/// How long the server may take to close a channel that has ended both ways.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Tunnels {
    flow: Arc<Flow>,
    /// Each open tunnel holds a receiver.
    open: watch::Sender<()>,
    /// Where the server listens for us, and where each of those leads here.
    remote: Mutex<Vec<(End, End)>>,
    agent: OnceLock<(String, Option<AgentSessionBinding>)>,
}

/// Sets up every forwarding that the settings ask for.
pub async fn start(connection: &Connection, config: &Config) -> Result<()> {
    let agent = match config.get("ForwardAgent") {
        None | Some("no") => None,
        Some("yes") => keyring::agent_socket(config),
        Some(named) => keyring::socket_named(named),
    };
    if let Some(socket) = agent {
        let _ = connection
            .tunnels
            .agent
            .set((socket, connection.handle.agent_session_binding().cloned()));
    }
    let mut results = Vec::new();
    for forward in [
        config.forwards("LocalForward")?,
        config.forwards("DynamicForward")?,
    ]
    .concat()
    {
        results.push(local::listen(connection, config, forward));
    }
    for forward in config.forwards("RemoteForward")? {
        results.push(
            connection
                .peer
                .answer(remote::request(connection, forward))
                .await?,
        );
    }
    for error in results.into_iter().filter_map(Result::err) {
        ensure!(!config.is_on("ExitOnForwardFailure"), "Error: {error:#}");
        log::error(format_args!("Warning: {error:#}"));
    }
    Ok(())
}

/// Asks the server to connect to `target`.
pub async fn open(
    connection: &Connection,
    target: &End,
    origin: Option<SocketAddr>,
) -> Result<Channel<Msg>, russh::Error> {
    let handle = &connection.handle;
    match target {
        End::Socket(path) => handle.channel_open_direct_streamlocal(path).await,
        End::Tcp(host, port) => {
            let origin = origin.unwrap_or_else(|| ([127, 0, 0, 1], u16::MAX).into());
            let host = host.as_deref().unwrap_or_default();
            handle
                .channel_open_direct_tcpip(
                    host,
                    (*port).into(),
                    origin.ip().to_string(),
                    origin.port().into(),
                )
                .await
        }
    }
}

/// This machine's end of one tunnel.
struct Stream(Reader, Writer);

impl From<TcpStream> for Stream {
    fn from(stream: TcpStream) -> Self {
        let _ = stream.set_nodelay(true);
        let (reader, writer) = stream.into_split();
        Self(Box::new(reader), Box::new(writer))
    }
}

impl From<UnixStream> for Stream {
    fn from(stream: UnixStream) -> Self {
        let (reader, writer) = stream.into_split();
        Self(Box::new(reader), Box::new(writer))
    }
}

impl Tunnels {
    pub fn new(flow: Arc<Flow>) -> Self {
        Self {
            flow,
            open: watch::Sender::new(()),
            remote: Mutex::default(),
            agent: OnceLock::new(),
        }
    }

    pub fn forwards_agent(&self) -> bool {
        self.agent.get().is_some()
    }

    pub async fn all_closed(&self) {
        self.open.closed().await;
    }

    /// Moves data both ways, passing each side's end on to the other.
    async fn bridge(&self, channel: Channel<Msg>, Stream(mut reader, mut writer): Stream) {
        let _counted = self.open.subscribe();
        let (mut messages, sender) = channel.split();
        let (queue, mut queued) = mpsc::unbounded_channel::<Held>();
        // It never waits for the reader, as that would hold up the whole of russh.
        let mut receive = pin!(async {
            let mut queue = Some(queue);
            while let Some(message) = messages.wait().await {
                match (message, &queue) {
                    (ChannelMsg::Data { data }, Some(queue)) => {
                        drop(queue.send(self.flow.hold(data)))
                    }
                    (ChannelMsg::Eof, _) => queue = None,
                    _ => {}
                }
            }
        });
        let mut deliver = pin!(async {
            while let Some(data) = queued.recv().await {
                writer.write_all(&data).await?;
            }
            writer.shutdown().await
        });
        let mut send = pin!(async {
            let mut buffer = vec![0; READ_SIZE];
            while let Ok(count @ 1..) = reader.read(&mut buffer).await {
                self.flow.room().await;
                sender.data_bytes(buffer[..count].to_vec()).await?;
            }
            sender.eof().await
        });
        let (mut closed, mut delivered, mut sent) = (false, false, false);
        while !(closed && delivered) {
            tokio::select! {
                () = &mut receive, if !closed => closed = true,
                _ = &mut send, if !sent && !closed => sent = true,
                result = &mut deliver, if !delivered => match result {
                    Ok(()) => delivered = true,
                    Err(_) => break,
                },
                () = tokio::time::sleep(CLOSE_TIMEOUT), if sent && delivered => break,
            }
        }
        if !closed {
            tokio::select! {
                _ = sender.close() => {}
                () = receive => {}
            }
        }
    }
}
