//! Sets up the forwarding of ports, sockets and the agent.

mod local;
mod remote;
mod socks;

use std::net::SocketAddr;

use anyhow::{Result, ensure};
use russh::Channel;
use russh::client::Msg;

use super::config::Config;
use super::config::address::ForwardEnd;
use super::connection::Connection;
use super::{keyring, messages};
use crate::ssh::keys::socket_named;

/// Sets up every forwarding that the settings ask for.
pub async fn start(connection: &Connection, config: &Config) -> Result<()> {
    let agent = match config.get("ForwardAgent") {
        None | Some("no") => None,
        Some("yes") => keyring::agent_socket(config),
        Some(named) => socket_named(named),
    };
    if let Some(socket) = agent {
        let binding = connection.handle.agent_session_binding().cloned();
        connection.tunnels.allow_agent(socket, binding);
    }
    let mut results = Vec::new();
    for keyword in ["LocalForward", "DynamicForward"] {
        for forward in config.forwards(keyword)? {
            results.push(local::listen(connection, config, forward));
        }
    }
    for forward in config.forwards("RemoteForward")? {
        let request = remote::request(connection, forward);
        results.push(connection.peer.answer(request).await?);
    }
    for error in results.into_iter().filter_map(Result::err) {
        ensure!(!config.is_on("ExitOnForwardFailure"), "Error: {error:#}");
        messages::error(format_args!("Warning: {error:#}"));
    }
    Ok(())
}

/// Asks the server to connect to `target`.
pub async fn open(
    connection: &Connection,
    target: &ForwardEnd,
    origin: Option<SocketAddr>,
) -> Result<Channel<Msg>, russh::Error> {
    let handle = &connection.handle;
    match target {
        ForwardEnd::Socket(path) => handle.channel_open_direct_streamlocal(path).await,
        ForwardEnd::Tcp(host, port) => {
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
