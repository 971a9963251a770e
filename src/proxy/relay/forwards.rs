//! Global requests, which a master in proxy mode does not pass on.
//!
//! For a remote forwarding, the master is asked to forward to a socket of ours.
//! Each connection to that socket becomes a channel to the caller.

use std::collections::HashMap;
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::UnixListener;
use tokio::sync::Mutex;
use tokio::task::JoinHandle;
use tokio::time::sleep;

use super::HEARTBEAT;
use super::forwarded::Channels;
use super::mux::{Connection, Forward, PATH_PORT};
use super::sockets::Sockets;
use crate::proxy::transport::message::{Fields, encode, kind};
use crate::proxy::transport::{Closed, Outbox};

pub struct Forwards<'a> {
    pub channels: Arc<Channels>,
    master: Connection,
    sockets: &'a Sockets,
    /// By the address and the port that the server listens on.
    open: HashMap<(Vec<u8>, u32), (Forward, JoinHandle<()>)>,
    asked: usize,
}

impl<'a> Forwards<'a> {
    pub fn new(master: Connection, sockets: &'a Sockets, outbox: Arc<Mutex<Outbox>>) -> Self {
        Self {
            channels: Arc::new(Channels::new(outbox)),
            master,
            sockets,
            open: HashMap::new(),
            asked: 0,
        }
    }

    pub async fn answer(&mut self, request: &[u8]) -> Result<()> {
        let mut fields = Fields::of(request);
        let (name, wants_reply) = (fields.bytes()?, fields.flag()?);
        let success = match name {
            b"tcpip-forward" => self.listen(fields.bytes()?, fields.number()?).await?,
            b"cancel-tcpip-forward" => self.cancel(fields.bytes()?, fields.number()?).await?,
            b"streamlocal-forward@openssh.com" => self.listen(fields.bytes()?, PATH_PORT).await?,
            b"cancel-streamlocal-forward@openssh.com" => {
                self.cancel(fields.bytes()?, PATH_PORT).await?
            }
            // A keepalive takes any answer. The master sends its own to the server.
            _ => None,
        };
        if wants_reply {
            let reply = success.unwrap_or(vec![kind::REQUEST_FAILURE]);
            self.channels.send(&reply).await.context(Closed)?;
        }
        Ok(())
    }

    async fn listen(&mut self, address: &[u8], port: u32) -> Result<Option<Vec<u8>>> {
        self.asked += 1;
        let socket = self.sockets.forwarding(self.asked);
        let Ok(listener) = UnixListener::bind(&socket) else {
            return Ok(None);
        };
        let forward = Forward {
            address: address.to_vec(),
            port,
            socket,
        };
        let Some(bound) = self.master.open_forward(&forward).await? else {
            return Ok(None);
        };
        // The master does not say where a connection came from.
        let (name, details) = match bound {
            PATH_PORT => ("forwarded-streamlocal@openssh.com", encode![address, ""]),
            _ => ("forwarded-tcpip", encode![address, bound, "0.0.0.0", 0u32]),
        };
        let channels = self.channels.clone();
        let accepting = tokio::spawn(async move {
            loop {
                match listener.accept().await {
                    Ok((stream, _)) => drop(tokio::spawn(channels.clone().carry(
                        stream,
                        name,
                        details.clone(),
                    ))),
                    // Out of descriptors, until a connection ends.
                    Err(_) => sleep(HEARTBEAT).await,
                }
            }
        });
        self.open
            .insert((address.to_vec(), bound), (forward, accepting));
        Ok(Some(match port {
            0 => encode![kind::REQUEST_SUCCESS, bound],
            _ => vec![kind::REQUEST_SUCCESS],
        }))
    }

    async fn cancel(&mut self, address: &[u8], port: u32) -> Result<Option<Vec<u8>>> {
        let Some((forward, accepting)) = self.open.remove(&(address.to_vec(), port)) else {
            return Ok(None);
        };
        self.master.close_forward(&forward).await?;
        accepting.abort();
        Ok(Some(vec![kind::REQUEST_SUCCESS]))
    }
}
