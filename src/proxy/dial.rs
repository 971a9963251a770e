//! A TCP connection, made with ssh's settings and failing in ssh's words.

use std::io;
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use nix::errno::Errno;
use nix::ifaddrs::getifaddrs;
use tokio::net::{TcpSocket, TcpStream, lookup_host};
use tokio::time::{sleep, timeout};

use super::caller::Endpoint;
use crate::ssh::resolve::Resolved;

/// What ssh_config says about the socket.
#[derive(Clone, Copy)]
struct Options<'a>(Option<&'a Resolved>);

/// Tries each of the host's addresses in turn. The error is a line for the user.
pub async fn connect(to: &Endpoint, resolved: Option<&Resolved>) -> Result<TcpStream, String> {
    let (Endpoint { host, port }, options) = (to, Options(resolved));
    let unresolved = |why: &str| format!("ssh: Could not resolve hostname {host}: {why}");
    let found = lookup_host((host.as_str(), *port)).await.map_err(|error| {
        let error = error.to_string();
        unresolved(error.rsplit(": ").next().unwrap_or_default())
    })?;
    let addresses: Vec<_> = found.filter(|address| options.allow(address)).collect();
    let mut failure = unresolved("Address family for hostname not supported");
    for attempt in 0..options.number("connectionattempts").unwrap_or(1) {
        if attempt > 0 {
            sleep(Duration::from_secs(1)).await;
        }
        for address in &addresses {
            let seconds = options.number("connecttimeout");
            let patience = seconds.map_or(Duration::MAX, Duration::from_secs);
            let error = match timeout(patience, options.connect(*address)).await {
                Ok(Ok(stream)) => return Ok(stream),
                Ok(Err(error)) => error,
                Err(_) => Errno::ETIMEDOUT.into(),
            };
            let error = error.to_string();
            let why = error.split(" (os error").next().unwrap_or_default();
            failure = format!("ssh: connect to host {host} port {port}: {why}");
        }
    }
    Err(failure)
}

impl<'a> Options<'a> {
    fn get(self, keyword: &str) -> Option<&'a str> {
        self.0?.get(keyword)
    }

    fn number(self, keyword: &str) -> Option<u64> {
        self.get(keyword)?.parse().ok().filter(|number| *number > 0)
    }

    fn allow(self, address: &SocketAddr) -> bool {
        match self.get("addressfamily") {
            Some("inet") => address.is_ipv4(),
            Some("inet6") => address.is_ipv6(),
            _ => true,
        }
    }

    async fn connect(self, address: SocketAddr) -> io::Result<TcpStream> {
        let socket = match address {
            SocketAddr::V4(_) => TcpSocket::new_v4(),
            SocketAddr::V6(_) => TcpSocket::new_v6(),
        }?;
        socket.set_keepalive(self.get("tcpkeepalive") != Some("no"))?;
        socket.set_nodelay(true)?;
        if let Some(own) = self.own_addresses().await? {
            let source = own.into_iter().find(|ip| ip.is_ipv4() == address.is_ipv4());
            socket.bind((source.ok_or(Errno::EADDRNOTAVAIL)?, 0).into())?;
        }
        socket.connect(address).await
    }

    /// The addresses that `BindAddress` or `BindInterface` allows, if either is set.
    async fn own_addresses(self) -> io::Result<Option<Vec<IpAddr>>> {
        if let Some(name) = self.get("bindaddress") {
            return Ok(Some(
                lookup_host((name, 0)).await?.map(|a| a.ip()).collect(),
            ));
        }
        let Some(name) = self.get("bindinterface") else {
            return Ok(None);
        };
        let named = getifaddrs()?.filter(|interface| interface.interface_name == name);
        let addresses = named.filter_map(|interface| {
            let address = interface.address?;
            let v4 = address.as_sockaddr_in().map(|v4| v4.ip().into());
            v4.or_else(|| address.as_sockaddr_in6().map(|v6| v6.ip().into()))
        });
        Ok(Some(addresses.collect()))
    }
}
