//! Reaches the server: by TCP, through a ProxyCommand, or through jump hosts.

use std::io;
use std::net::{SocketAddr, ToSocketAddrs};
use std::process::{Command, Stdio};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use tokio::net::{TcpSocket, TcpStream};
use tokio::process::{ChildStdin, ChildStdout};

use super::config::Config;
use super::link::{Reader, Writer};
use super::{log, process};
use crate::sys;

/// How many proxies stand above this process. It ends a circle of them.
const DEPTH_VARIABLE: &str = "HERMES_SSH_PROXY_DEPTH";
const DEPTH_LIMIT: u32 = 10;

pub struct Route {
    pub reader: Reader,
    pub writer: Writer,
    /// Unknown behind a proxy.
    pub peer: Option<SocketAddr>,
}

pub async fn dial(config: &Config) -> Result<Route> {
    if let Some(command) = proxy_command(config)? {
        return through(command);
    }
    let stream = connect(config).await?;
    let _ = stream.set_nodelay(true);
    let peer = stream.peer_addr().ok();
    let (reader, writer) = stream.into_split();
    Ok(Route {
        reader: Box::new(reader),
        writer: Box::new(writer),
        peer,
    })
}

fn proxy_command(config: &Config) -> Result<Option<Command>> {
    if let Some(command) = config.get("ProxyCommand") {
        return Ok(Some(process::shell(&format!(
            "exec {}",
            config.expand(command)?
        ))));
    }
    let Some((earlier, last)) = config.jump() else {
        return Ok(None);
    };
    let mut client = process::another_client()?;
    client.args(last.user.map(|user| format!("-l{user}")));
    client.args(last.port.map(|port| format!("-p{port}")));
    client.args(earlier.map(|hops| format!("-J{hops}")));
    client.args(log::is_verbose().then_some("-v"));
    client.args(config.is_on("BatchMode").then_some("-oBatchMode=yes"));
    if let Some(file) = &config.named_file {
        client.arg("-F").arg(file);
    }
    client.arg(format!("-W[{}]:{}", config.host_name(), config.port()));
    client.arg("--").arg(config.expand(&last.host)?);
    Ok(Some(client))
}

fn through(mut command: Command) -> Result<Route> {
    let depth: u32 = sys::env(DEPTH_VARIABLE)
        .and_then(|depth| depth.parse().ok())
        .unwrap_or(0);
    ensure!(
        depth < DEPTH_LIMIT,
        "hermes-ssh: could not connect: more than {DEPTH_LIMIT} proxies lead to one another; \
         give the jump host ProxyJump none"
    );
    command.env(DEPTH_VARIABLE, (depth + 1).to_string());
    let child = process::spawn_proxy(command.stdin(Stdio::piped()).stdout(Stdio::piped()));
    let child = child.context("hermes-ssh: could not start the proxy")?;
    let (stdin, stdout) = child
        .stdin
        .zip(child.stdout)
        .context("the proxy has no pipes")?;
    Ok(Route {
        reader: Box::new(ChildStdout::from_std(stdout)?),
        writer: Box::new(ChildStdin::from_std(stdin)?),
        peer: None,
    })
}

async fn connect(config: &Config) -> Result<TcpStream> {
    let (host, port) = (config.host_name(), config.port());
    let addresses = resolve(config, &host, port).map_err(|error| {
        anyhow!(
            "ssh: Could not resolve hostname {host}: {}",
            log::reason(&error)
        )
    })?;
    let mut last_error = io::Error::other("it has no address of the family that was asked for");
    for attempt in 0..config.number("ConnectionAttempts").max(1) {
        if attempt > 0 {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        for address in &addresses {
            log::debug(format_args!(
                "Connecting to {host} [{}] port {port}.",
                address.ip()
            ));
            match connect_to(config, *address).await {
                Ok(stream) => return Ok(stream),
                Err(error) => last_error = error,
            }
        }
    }
    Err(anyhow!(
        "ssh: connect to host {host} port {port}: {}",
        log::reason(&last_error)
    ))
}

/// A name's addresses, as far as `AddressFamily` allows.
pub fn resolve(config: &Config, host: &str, port: u16) -> io::Result<Vec<SocketAddr>> {
    let is_allowed = |address: &SocketAddr| match config.get("AddressFamily") {
        Some("inet") => address.is_ipv4(),
        Some("inet6") => address.is_ipv6(),
        _ => true,
    };
    Ok((host, port).to_socket_addrs()?.filter(is_allowed).collect())
}

pub fn socket_for(address: SocketAddr) -> io::Result<TcpSocket> {
    if address.is_ipv4() {
        TcpSocket::new_v4()
    } else {
        TcpSocket::new_v6()
    }
}

async fn connect_to(config: &Config, address: SocketAddr) -> io::Result<TcpStream> {
    let socket = socket_for(address)?;
    socket.set_keepalive(config.is_on("TCPKeepAlive"))?;
    if let Some(source) = config.get("BindAddress") {
        let mut sources = resolve(config, source, 0)?.into_iter();
        let source = sources.find(|source| source.is_ipv4() == address.is_ipv4());
        socket.bind(source.ok_or_else(|| io::Error::other("BindAddress is of another family"))?)?;
    }
    let limit = config.duration("ConnectTimeout").unwrap_or(Duration::MAX);
    let connected = tokio::time::timeout(limit, socket.connect(address)).await;
    connected.unwrap_or_else(|_| Err(nix::errno::Errno::ETIMEDOUT.into()))
}
