//! What the server may start: a banner, the end, and only those channels that we asked for.

use std::sync::{Arc, OnceLock};

use russh::client::{self, ChannelOpenHandle, DisconnectReason, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, ChannelId, ChannelOpenFailure, Names};
use tokio::sync::watch;

use super::config::address::ForwardEnd;
use super::messages;
use super::peer::EndReason;
use super::tunnels::{ChannelSource, Tunnels};

/// What the first key exchange showed.
#[derive(Default)]
pub struct Handshake {
    pub key: OnceLock<PublicKeyOrCertificate>,
    pub exchange: OnceLock<String>,
}

pub struct Handler {
    pub handshake: Arc<Handshake>,
    pub tunnels: Arc<Tunnels>,
    pub ending: watch::Sender<EndReason>,
}

type HandlerResult = Result<(), russh::Error>;

async fn refuse(reply: ChannelOpenHandle) -> HandlerResult {
    reply
        .reject(ChannelOpenFailure::AdministrativelyProhibited)
        .await;
    Ok(())
}

impl client::Handler for Handler {
    type Error = russh::Error;

    /// The key is judged after the handshake, before anything more is sent. A question
    /// asked from here would count against the handshake's time limit.
    async fn check_server_key(
        &mut self,
        key: &PublicKeyOrCertificate,
    ) -> Result<bool, russh::Error> {
        let key = match key.certificate() {
            Some(certificate) => certificate.clone().into(),
            None => key.public_key().into(),
        };
        Ok(self.handshake.key.set(key).is_ok())
    }

    async fn kex_done(
        &mut self,
        _: Option<&[u8]>,
        names: &Names,
        _: &mut Session,
    ) -> HandlerResult {
        let (exchange, cipher) = (names.kex.as_ref(), names.client_cipher.as_ref());
        messages::debug(format_args!(
            "kex: algorithm: {exchange}, host key: {}, cipher: {cipher}",
            names.key
        ));
        // In ssh's words, by which scripts count the rekeyings.
        messages::debug("SSH2_MSG_NEWKEYS sent");
        self.handshake.exchange.get_or_init(|| exchange.to_owned());
        Ok(())
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> HandlerResult {
        messages::banner(banner);
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<russh::Error>) -> HandlerResult {
        self.ending.send_replace(Some(reason));
        Ok(())
    }

    async fn channel_open_failure(
        &mut self,
        _: ChannelId,
        reason: ChannelOpenFailure,
        detail: &str,
        _: &str,
        _: &mut Session,
    ) -> HandlerResult {
        let reason = reason.description().to_lowercase();
        messages::info(format_args!("channel: open failed: {reason}: {detail}"));
        Ok(())
    }

    async fn server_channel_open_forwarded_tcpip(
        &mut self,
        channel: Channel<Msg>,
        address: &str,
        port: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> HandlerResult {
        let Ok(port) = port.try_into() else {
            return refuse(reply).await;
        };
        let source = ChannelSource::Listener(ForwardEnd::Tcp(Some(address.into()), port));
        tokio::spawn(self.tunnels.clone().answer(source, channel, reply));
        Ok(())
    }

    async fn server_channel_open_forwarded_streamlocal(
        &mut self,
        channel: Channel<Msg>,
        path: &str,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> HandlerResult {
        let source = ChannelSource::Listener(ForwardEnd::Socket(path.into()));
        tokio::spawn(self.tunnels.clone().answer(source, channel, reply));
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> HandlerResult {
        let source = ChannelSource::Agent;
        tokio::spawn(self.tunnels.clone().answer(source, channel, reply));
        Ok(())
    }

    // russh would accept each of the rest.

    async fn server_channel_open_session(
        &mut self,
        _: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> HandlerResult {
        refuse(reply).await
    }

    async fn server_channel_open_x11(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> HandlerResult {
        refuse(reply).await
    }

    async fn server_channel_open_direct_tcpip(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: u32,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> HandlerResult {
        refuse(reply).await
    }

    async fn server_channel_open_direct_streamlocal(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> HandlerResult {
        refuse(reply).await
    }
}
