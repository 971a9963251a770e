//! Ends the caller's connection here, and passes its channels' packets one to
//! one to an OpenSSH master that holds the real one.
//!
//! Windows stay between the caller and the server, so nothing piles up here
//! and one stalled channel holds up no other.

mod forwarded;
mod forwards;
mod master;
mod mux;
mod session;
mod sockets;

use std::cell::RefCell;
use std::io;
use std::os::fd::AsFd;
use std::process::{Command, ExitCode};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use tokio::net::unix::pipe;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};

use super::caller::{Endpoint, Parent};
use super::ending::{self, Ending};
use super::obstacle;
use super::transport::message::{encode, kind};
use super::transport::{self, Closed, HostKey, Inbox, Outbox, Suite};
use super::trust::{self, Voucher};
use crate::app::{Outcome, Plan};
use crate::ssh::resolve::Resolved;
use forwards::Forwards;
use master::Master;
use mux::Lost;
use session::Session;
use sockets::Sockets;

/// Shorter than the shortest ServerAliveInterval.
const HEARTBEAT: Duration = Duration::from_millis(400);
const PARTING_TIMEOUT: Duration = Duration::from_secs(1);

/// A relay that has all it needs, and has not said a word yet.
pub struct Relay {
    ending: Ending,
    ssh: Command,
    suite: Suite,
    host_key: HostKey,
    voucher: Voucher,
    sockets: Sockets,
}

impl Relay {
    /// Fails with words that follow "because". The connection can then still be copied.
    pub fn prepare(parent: &Parent, resolved: &Resolved, named: Option<&Endpoint>) -> Result<Self> {
        obstacle::check(parent, resolved, named)?;
        let suite = Suite::choose(resolved)?;
        let sockets = Sockets::new()?;
        let (host_key, voucher) = trust::establish(resolved, parent.pid)?;
        Ok(Self {
            ending: Ending::watch(resolved.detaches())?,
            ssh: master::command(&parent.client, resolved, &sockets.control()),
            suite,
            host_key,
            voucher,
            sockets,
        })
    }

    pub fn run(self, plan: Plan) -> Result<ExitCode> {
        ending::block_on(self.serve(plan))
    }

    async fn serve(mut self, mut plan: Plan) -> Result<ExitCode> {
        self.ending.restore_signals_in(&mut self.ssh);
        let stdin = pipe::Receiver::from_owned_fd(io::stdin().as_fd().try_clone_to_owned()?)?;
        let stdout = pipe::Sender::from_owned_fd(io::stdout().as_fd().try_clone_to_owned()?)?;
        let mut inbox = Inbox::new(stdin, self.suite, self.host_key);
        let outbox = Arc::new(Mutex::new(Outbox::new(stdout)));
        let mut master = Master::start(self.ssh)?;
        plan.begin();
        let session = RefCell::new(Session::new(plan));

        // No signal cuts this short. A caller that had our key but found no
        // voucher might add the key to known_hosts.
        let greeted = inbox.greet(&outbox).await;
        drop(self.voucher);
        let relaying = async {
            greeted?;
            inbox.await_login(&outbox).await?;
            let control = self.sockets.control();
            let (packets, requests) = with_heartbeat(master.connect(&control), &outbox).await?;
            let success = [kind::USERAUTH_SUCCESS];
            outbox.lock().await.send(&success).await.context(Closed)?;
            let mut forwards = Forwards::new(requests, &self.sockets, outbox.clone());
            let (from, to) = packets.into_halves();
            tokio::select! {
                ended = upward(&mut inbox, &outbox, to, &mut forwards, &session) => ended,
                ended = downward(from, &outbox, &session) => ended,
            }
        };
        let failure = (self.ending.or(relaying).await)
            .and_then(Result::err)
            .filter(|error| !error.is::<Closed>());
        let outcome = failure
            .as_ref()
            .map_or(Outcome::Interrupted, |_| Outcome::Exited(255));
        session.borrow_mut().finish(outcome);
        master.end().await;
        let Some(error) = failure else {
            return Ok(ExitCode::SUCCESS);
        };
        // A master that is lost has given its own reason.
        if !error.is::<Lost>() {
            let goodbye = transport::disconnect(&format!("hermes-ssh: {error:#}"));
            let _ = timeout(PARTING_TIMEOUT, async {
                outbox.lock().await.send(&goodbye).await
            })
            .await;
        }
        Ok(ExitCode::from(255))
    }
}

/// Keeps the caller's keepalive from giving up while someone types a password.
async fn with_heartbeat<T>(
    work: impl Future<Output = Result<T>>,
    outbox: &Mutex<Outbox>,
) -> Result<T> {
    let mut work = std::pin::pin!(work);
    loop {
        tokio::select! {
            done = &mut work => return done,
            () = sleep(HEARTBEAT) => {
                outbox.lock().await.send(&encode![kind::IGNORE, ""]).await.context(Closed)?;
            }
        }
    }
}

/// From the caller to the server. It ends only with an error.
async fn upward(
    inbox: &mut Inbox,
    outbox: &Mutex<Outbox>,
    mut master: mux::Writer,
    forwards: &mut Forwards<'_>,
    session: &RefCell<Session>,
) -> Result<()> {
    loop {
        let Some(payload) = inbox.take()? else {
            master.flush().await?;
            inbox.fill().await?;
            continue;
        };
        match payload[0] {
            kind::KEXINIT => inbox.exchange_keys(&payload, outbox).await?,
            // Later packets wait: a command may count on its forwarding being there.
            kind::GLOBAL_REQUEST => {
                master.flush().await?;
                forwards.answer(&payload).await?;
            }
            kind::CHANNEL_OPEN..=kind::CHANNEL_FAILURE => {
                if !forwards.channels.deliver(&payload)? {
                    (session.borrow_mut())
                        .upward(&payload, |packet| master.queue_packet(packet))?;
                }
            }
            other => bail!("ssh sent message {other}, which the relay does not know"),
        }
    }
}

/// From the server to the caller. It ends only with an error.
async fn downward(
    mut master: mux::Reader,
    outbox: &Mutex<Outbox>,
    session: &RefCell<Session>,
) -> Result<()> {
    loop {
        master.fill().await?;
        let mut outbox = outbox.lock().await;
        while let Some(payload) = master.take_packet()? {
            session.borrow_mut().downward(&payload)?;
            outbox.queue(&payload);
        }
        outbox.flush().await.context(Closed)?;
    }
}
