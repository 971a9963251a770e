//! `-R`: listening on the server.

use anyhow::{Context, Result};

use crate::builtin::config::address::{Forward, ForwardEnd};
use crate::builtin::connection::Connection;
use crate::builtin::messages;
use crate::sys::debug::OrLog;

/// Asks the server to listen.
pub async fn request(connection: &Connection, forward: Forward) -> Result<()> {
    let target = forward.target.context("RemoteForward needs a target")?;
    let _asking = connection.tunnels.asking_to_listen.lock().await;
    let listener = listen(connection, &forward.listener, &target).await;
    let listener = listener.or_log("listen on the server").with_context(|| {
        format!(
            "remote port forwarding failed for listen port {}",
            forward.listener
        )
    })?;
    connection.tunnels.allow_listener(listener, target);
    Ok(())
}

/// Returns the listener as the server will name it.
async fn listen(
    connection: &Connection,
    listener: &ForwardEnd,
    target: &ForwardEnd,
) -> Result<ForwardEnd> {
    let (host, mut port) = match listener {
        ForwardEnd::Tcp(host, port) => (host.as_deref(), *port),
        ForwardEnd::Socket(path) => {
            connection.handle.streamlocal_forward(path).await?;
            return Ok(listener.clone());
        }
    };
    let host = match host {
        None => "localhost",
        Some("*") => "",
        Some(named) => named,
    };
    let given = connection.handle.tcpip_forward(host, port.into()).await?;
    if port == 0 {
        port = given.try_into()?;
        let target = match target {
            ForwardEnd::Tcp(Some(host), port) => format!("{host}:{port}"),
            other => other.to_string(),
        };
        messages::info(format_args!(
            "Allocated port {port} for remote forward to {target}"
        ));
    }
    Ok(ForwardEnd::Tcp(Some(host.into()), port))
}
