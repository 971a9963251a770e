//! `-R` and `-A`: channels that the server opens.

use std::io;
use std::sync::{Arc, MutexGuard, PoisonError};

use anyhow::{Context, Result};
use russh::client::{ChannelOpenHandle, Msg};
use russh::keys::agent::client::AgentClient;
use russh::{Channel, ChannelOpenFailure};
use tokio::net::{TcpStream, UnixStream};

use super::{Stream, Tunnels};
use crate::builtin::config::address::{End, Forward};
use crate::builtin::connection::Connection;
use crate::builtin::log;
use crate::ssh::tcp;

/// What the server says that a channel is for.
pub enum Source {
    Listener(End),
    Agent,
}

/// Asks the server to listen.
pub async fn request(connection: &Connection, forward: Forward) -> Result<()> {
    let target = forward.target.context("RemoteForward needs a target")?;
    let problem = || {
        format!(
            "remote port forwarding failed for listen port {}",
            forward.listener
        )
    };
    let listener = match forward.listener.clone() {
        End::Socket(path) => {
            connection
                .handle
                .streamlocal_forward(&path)
                .await
                .ok()
                .with_context(problem)?;
            End::Socket(path)
        }
        End::Tcp(host, port) => {
            let host = match host.as_deref() {
                None => "localhost",
                Some("*") => "",
                Some(named) => named,
            };
            let given = connection
                .handle
                .tcpip_forward(host, port.into())
                .await
                .ok()
                .with_context(problem)?;
            if port == 0 {
                log::info(format_args!(
                    "Allocated port {given} for remote forward to {target}"
                ));
            }
            End::Tcp(
                Some(host.into()),
                if port == 0 { given.try_into()? } else { port },
            )
        }
    };
    connection.tunnels.remote().push((listener, target));
    Ok(())
}

impl Tunnels {
    /// Connects a channel to what it is for, if we asked for that.
    pub fn answer(
        self: &Arc<Self>,
        source: Source,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
    ) {
        let tunnels = self.clone();
        tokio::spawn(async move {
            match tunnels.connect(&source).await {
                Some(Ok(stream)) => {
                    reply.accept().await;
                    tunnels.bridge(channel, stream).await;
                }
                Some(Err(error)) => {
                    log::error(format_args!(
                        "hermes-ssh: could not pass a forwarded connection on: {}",
                        tcp::reason(&error)
                    ));
                    reply.reject(ChannelOpenFailure::ConnectFailed).await;
                }
                None => {
                    log::error("Warning: the server tried a forwarding that was not asked for.");
                    reply
                        .reject(ChannelOpenFailure::AdministrativelyProhibited)
                        .await;
                }
            }
        });
    }

    async fn connect(&self, source: &Source) -> Option<io::Result<Stream>> {
        let Source::Listener(listener) = source else {
            let (socket, binding) = self.agent.get()?;
            let mut stream = UnixStream::connect(socket).await;
            // Otherwise the agent would take the server for a local program, free of a key's limits.
            if let (Ok(stream), Some(binding)) = (&mut stream, binding) {
                let _ = AgentClient::connect(stream)
                    .bind_session(binding, true)
                    .await;
            }
            return Some(stream.map(Into::into));
        };
        let target = self
            .remote()
            .iter()
            .find(|(asked, _)| asked == listener)?
            .1
            .clone();
        Some(match target {
            End::Socket(path) => UnixStream::connect(path).await.map(Into::into),
            End::Tcp(host, port) => TcpStream::connect((host.unwrap_or_default(), port))
                .await
                .map(Into::into),
        })
    }

    fn remote(&self) -> MutexGuard<'_, Vec<(End, End)>> {
        self.remote.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
