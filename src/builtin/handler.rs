//! What the server may start: a banner, the end, and only those channels that we asked for.

use std::sync::{Arc, OnceLock};

use russh::client::{self, ChannelOpenHandle, DisconnectReason, Msg, Session};
use russh::keys::PublicKeyOrCertificate;
use russh::{Channel, ChannelId, ChannelOpenFailure, Names};
use tokio::sync::watch;

use super::config::address::End;
use super::log;
use super::tunnel::{Source, Tunnels};

/// What the first key exchange showed.
#[derive(Default)]
pub struct Handshake {
    pub key: OnceLock<PublicKeyOrCertificate>,
    pub exchange: OnceLock<String>,
}

pub type Ending = Option<DisconnectReason<russh::Error>>;

pub struct Handler {
    pub handshake: Arc<Handshake>,
    pub tunnels: Arc<Tunnels>,
    pub ending: watch::Sender<Ending>,
}

type Outcome = Result<(), russh::Error>;

async fn refuse(reply: ChannelOpenHandle) -> Outcome {
    reply
        .reject(ChannelOpenFailure::AdministrativelyProhibited)
        .await;
    Ok(())
}

impl client::Handler for Handler {
    type Error = russh::Error;

    /// `Connection::establish` judges the key before it sends anything more. A question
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

    async fn kex_done(&mut self, _: Option<&[u8]>, names: &Names, _: &mut Session) -> Outcome {
        let (exchange, cipher) = (names.kex.as_ref(), names.client_cipher.as_ref());
        log::debug(format_args!(
            "kex: algorithm: {exchange}, host key: {}, cipher: {cipher}",
            names.key
        ));
        let _ = self.handshake.exchange.set(exchange.to_owned());
        Ok(())
    }

    async fn auth_banner(&mut self, banner: &str, _: &mut Session) -> Outcome {
        log::info(banner.strip_suffix('\n').unwrap_or(banner));
        Ok(())
    }

    async fn disconnected(&mut self, reason: DisconnectReason<russh::Error>) -> Outcome {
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
    ) -> Outcome {
        let reason = reason.description().to_lowercase();
        log::info(format_args!("channel: open failed: {reason}: {detail}"));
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
    ) -> Outcome {
        let Ok(port) = port.try_into() else {
            return refuse(reply).await;
        };
        self.tunnels.answer(
            Source::Listener(End::Tcp(Some(address.into()), port)),
            channel,
            reply,
        );
        Ok(())
    }

    async fn server_channel_open_forwarded_streamlocal(
        &mut self,
        channel: Channel<Msg>,
        path: &str,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Outcome {
        self.tunnels
            .answer(Source::Listener(End::Socket(path.into())), channel, reply);
        Ok(())
    }

    async fn server_channel_open_agent_forward(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Outcome {
        self.tunnels.answer(Source::Agent, channel, reply);
        Ok(())
    }

    // russh would accept each of the rest.

    async fn server_channel_open_session(
        &mut self,
        _: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Outcome {
        refuse(reply).await
    }

    async fn server_channel_open_x11(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        _: u32,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Outcome {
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
    ) -> Outcome {
        refuse(reply).await
    }

    async fn server_channel_open_direct_streamlocal(
        &mut self,
        _: Channel<Msg>,
        _: &str,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Outcome {
        refuse(reply).await
    }
}
