//! Connecting to PostgreSQL as libpq would.

mod certificate;
mod sources;
mod syntax;
mod tls;

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use nix::unistd::{User, geteuid};
use tokio_postgres::config::{ChannelBinding, SslMode, TargetSessionAttrs};
use tokio_postgres::{Client, Config};

use super::failure::{self, Cause};
use sources::Parameters;

/// Where Debian's, Red Hat's and the original builds of libpq look for the socket.
const SOCKET_FOLDERS: [&str; 3] = ["/var/run/postgresql", "/run/postgresql", "/tmp"];
/// libpq would wait for ever.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

/// A database, and the servers that may have it.
pub struct Target {
    parameters: Parameters,
    servers: Vec<Server>,
    user: String,
    dbname: String,
}

struct Server {
    /// A name, an address, or the folder of a socket.
    host: String,
    address: Option<IpAddr>,
    port: u16,
}

impl Server {
    fn is_socket(&self) -> bool {
        self.host.starts_with('/') && self.address.is_none()
    }
}

impl Target {
    pub fn new(text: &str, home: &Path) -> Result<Self> {
        let parameters = Parameters::gather(text, home)?;
        // To ignore one of these would drop a protection that was asked for.
        let mut lacking = ["sslcrldir", "requirepeer", "require_auth"].into_iter();
        if let Some(key) = lacking.find(|key| parameters.get(key).is_some()) {
            bail!("{key} is not supported; leave it out");
        }
        parameters.choice("gssencmode", &[("prefer", ()), ("disable", ())])?;
        let own_name = || Some(User::from_uid(geteuid()).ok()??.name);
        let user = (parameters.get("user").map(String::from).or_else(own_name))
            .context("this account has no name; give `user` in the database's URL")?;
        Ok(Self {
            servers: servers(&parameters)?,
            dbname: parameters.get("dbname").unwrap_or(&user).to_owned(),
            user,
            parameters,
        })
    }

    /// Names the database in a message.
    pub fn name(&self) -> String {
        let place = |server: &Server| format!("{}:{}", server.host, server.port);
        let places: Vec<_> = self.servers.iter().map(place).collect();
        format!("{} at {}", self.dbname, places.join(","))
    }

    /// Tries each server in turn, until one lets us in or turns us away.
    pub async fn connect(&self) -> Result<Client> {
        let seconds = self
            .parameters
            .get("connect_timeout")
            .map(str::parse::<i32>);
        let seconds = seconds.transpose().ok();
        let limit = match seconds.context("connect_timeout must be a number of seconds")? {
            Some(seconds @ 1..) => Duration::from_secs(seconds.unsigned_abs().into()),
            _ => CONNECT_TIMEOUT,
        };
        let mut last = anyhow!("no server is named");
        for server in &self.servers {
            last = match tokio::time::timeout(limit, self.connect_to(server)).await {
                Ok(Ok(client)) => return Ok(client),
                Ok(Err(error)) if failure::cause(&error) == Cause::Login => return Err(error),
                Ok(Err(error)) => error,
                Err(_) => failure::silence(),
            };
        }
        Err(last)
    }

    async fn connect_to(&self, server: &Server) -> Result<Client> {
        let is_default_socket = server.is_socket() && SOCKET_FOLDERS.contains(&&*server.host);
        let look_up = |host: &str| {
            let wanted = [host, &server.port.to_string(), &self.dbname, &self.user];
            self.parameters.password(wanted)
        };
        let password = match look_up(&server.host) {
            Ok(None) if is_default_socket => look_up("localhost"),
            found => found,
        };
        let mut config = self.config(server)?;
        if let Ok(Some(password)) = &password {
            config.password(password);
        }
        let policy = tls::Policy::new(&self.parameters, &server.host)?;
        let mut failed = None;
        for &mode in if server.is_socket() {
            &[SslMode::Disable]
        } else {
            policy.attempts()
        } {
            let attempt = async {
                let (client, connection) = config
                    .ssl_mode(mode)
                    .connect(policy.connector(mode)?)
                    .await?;
                tokio::spawn(connection);
                anyhow::Ok(client)
            };
            let error = match attempt.await {
                Ok(client) => return Ok(client),
                Err(error) => error,
            };
            // The other way of connecting helps only where this way was the trouble.
            match failure::cause(&error) {
                Cause::NoPassword => return Err(password.err().unwrap_or(error)),
                Cause::Tls => failed = failed.or(Some(error)),
                Cause::Rule => failed = Some(error),
                _ => return Err(error),
            }
        }
        Err(failed.unwrap_or_else(failure::silence))
    }

    fn config(&self, server: &Server) -> Result<Config> {
        use {ChannelBinding as Binding, TargetSessionAttrs as Session};
        let parameters = &self.parameters;
        let bindings = [
            ("prefer", Binding::Prefer),
            ("disable", Binding::Disable),
            ("require", Binding::Require),
        ];
        let sessions = [
            ("any", Session::Any),
            ("read-write", Session::ReadWrite),
            ("primary", Session::ReadWrite),
        ];
        let mut config = Config::new();
        config
            .host(&server.host)
            .port(server.port)
            .user(&self.user)
            .dbname(&self.dbname)
            .application_name(
                parameters
                    .get("application_name")
                    .unwrap_or("hermes-anchor"),
            )
            .channel_binding(parameters.choice("channel_binding", &bindings)?)
            .target_session_attrs(parameters.choice("target_session_attrs", &sessions)?);
        if let Some(address) = server.address {
            config.hostaddr(address);
        }
        if let Some(options) = parameters.get("options") {
            config.options(options);
        }
        Ok(config)
    }
}

fn servers(parameters: &Parameters) -> Result<Vec<Server>> {
    let lists = ["host", "hostaddr", "port"].map(|key| {
        let items = parameters
            .get(key)
            .into_iter()
            .flat_map(|list| list.split(','));
        items.map(str::trim).collect::<Vec<_>>()
    });
    let [hosts, addresses, ports] = &lists;
    let count = hosts.len().max(addresses.len()).max(1);
    ensure!(
        [hosts, addresses]
            .iter()
            .all(|list| [0, count].contains(&list.len()))
            && [0, 1, count].contains(&ports.len()),
        "host, hostaddr and port must list the same number of servers"
    );
    let server = |index: usize| {
        let [host, address, port] = [
            hosts.get(index),
            addresses.get(index),
            ports.get(index).or(ports.first()),
        ]
        .map(|item| item.copied().filter(|item| !item.is_empty()));
        let port = port.map_or(Some(5432), |port| port.parse().ok());
        let port = port.context("the port must be a number up to 65535")?;
        let has_socket = |folder: &&str| Path::new(&format!("{folder}/.s.PGSQL.{port}")).exists();
        // Anyone can put a socket in /tmp, so it counts only where the system has no folder for them.
        let folder = match SOCKET_FOLDERS
            .into_iter()
            .find(|folder| Path::new(folder).is_dir())
        {
            Some(folder) if folder != "/tmp" || has_socket(&folder) => folder,
            _ => SOCKET_FOLDERS[0],
        };
        Ok(Server {
            host: host.or(address).unwrap_or(folder).to_owned(),
            address: (address.map(str::parse).transpose().ok())
                .context("hostaddr must be an IP address")?,
            port,
        })
    };
    (0..count).map(server).collect()
}
