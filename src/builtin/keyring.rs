//! The user's keys and certificates, in the agent and in files.

use std::os::unix::fs::MetadataExt;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use russh::keys::agent::client::AgentClient;
use russh::keys::agent::{AgentIdentity, AgentSessionBinding};
use russh::keys::signature::Signer;
use russh::keys::ssh_encoding::Encode;
use russh::keys::ssh_key::public::KeyData;
use russh::keys::{Certificate, HashAlg, PrivateKey, PublicKey, decode_secret_key};
use tokio::net::UnixStream;

use super::config::Config;
use super::log;
use super::terminal::Prompter;
use crate::ssh::tcp;
use crate::sys::{self, files};

/// Something to log in with.
pub enum Offer {
    Public(Box<AgentIdentity>),
    /// A key file, by its index, that shows its public key only once it is unlocked.
    Locked(usize),
}

pub struct Keyring<'a> {
    config: &'a Config,
    agent: Option<AgentClient<UnixStream>>,
    in_agent: Vec<AgentIdentity>,
    files: Vec<KeyFile>,
}

struct KeyFile {
    path: String,
    text: String,
    public: Option<KeyData>,
    private: Option<PrivateKey>,
}

/// The socket of the agent that `IdentityAgent` or the environment names.
pub fn agent_socket(config: &Config) -> Option<String> {
    match config.all("IdentityAgent").first().copied() {
        Some("none") => None,
        None | Some("SSH_AUTH_SOCK") => sys::env("SSH_AUTH_SOCK"),
        Some(named) => socket_named(named),
    }
}

/// A path, or `$VARIABLE`.
pub fn socket_named(name: &str) -> Option<String> {
    name.strip_prefix('$')
        .map_or(Some(name.to_owned()), sys::env)
}

impl<'a> Keyring<'a> {
    pub async fn open(config: &'a Config, binding: Option<&AgentSessionBinding>) -> Result<Self> {
        let mut keyring = Self {
            config,
            agent: None,
            in_agent: Vec::new(),
            files: Vec::new(),
        };
        if let Some(socket) = agent_socket(config)
            && let Ok(mut agent) = AgentClient::connect_uds(socket).await
        {
            // The agent needs this for keys that are limited to some hosts. An old one declines.
            if let Some(binding) = binding {
                let _ = agent.bind_session(binding, false).await;
            }
            keyring.in_agent = agent.request_identities().await.unwrap_or_default();
            keyring.agent = Some(agent);
        }
        for path in config
            .all("IdentityFile")
            .into_iter()
            .filter(|path| *path != "none")
        {
            keyring
                .files
                .extend(KeyFile::read(config.expand_path(path)?));
        }
        Ok(keyring)
    }

    /// In ssh's order: the agent's that are also configured, its others, and then the files.
    pub fn offers(&self) -> Result<Vec<Offer>> {
        let mut configured = Vec::new();
        let public = |identity: AgentIdentity| Offer::Public(Box::new(identity));
        for (index, file) in self.files.iter().enumerate() {
            let key = file.public.clone().map(PublicKey::from);
            configured.push(key.map_or(Offer::Locked(index), |key| public(key.into())));
            if !self.config.is_set("CertificateFile") {
                let beside = format!("{}-cert.pub", file.path.trim_end_matches(".pub"));
                configured.extend(certificate(&beside).map(public));
            }
        }
        for path in self.config.all("CertificateFile") {
            configured.extend(certificate(&self.config.expand_path(path)?).map(public));
        }

        let (mut first, mut others) = (Vec::new(), Vec::new());
        for identity in &self.in_agent {
            let is_same =
                |offer: &Offer| matches!(offer, Offer::Public(own) if blob(own) == blob(identity));
            match configured.iter().position(is_same) {
                Some(index) => first.push(configured.remove(index)),
                None if self.config.is_on("IdentitiesOnly") => {}
                None => others.push(public(identity.clone())),
            }
        }
        Ok(first.into_iter().chain(others).chain(configured).collect())
    }

    /// What to show the server for an offer. It may ask for a passphrase.
    pub fn reveal(&mut self, offer: Offer) -> Result<AgentIdentity> {
        match offer {
            Offer::Public(identity) => Ok(*identity),
            Offer::Locked(index) => Ok(self.files[index]
                .unlock(self.config)?
                .public_key()
                .clone()
                .into()),
        }
    }
}

impl russh::Signer for Keyring<'_> {
    type Error = anyhow::Error;

    /// Only called once the server has said that it would take the key.
    async fn auth_sign(
        &mut self,
        identity: &AgentIdentity,
        hash: Option<HashAlg>,
        mut data: Vec<u8>,
    ) -> Result<Vec<u8>> {
        let key = identity.public_key().key_data().clone();
        let held = self
            .in_agent
            .iter()
            .find(|held| *held.public_key().key_data() == key);
        if let Some((agent, held)) = self.agent.as_mut().zip(held) {
            let signed = agent.sign_request(held, hash, data).await;
            return signed.with_context(|| {
                format!(
                    "hermes-ssh: the agent did not sign with {:?}",
                    held.comment()
                )
            });
        }
        let file = self
            .files
            .iter_mut()
            .find(|file| file.public.as_ref() == Some(&key));
        let file = file.context(
            "hermes-ssh: could not use a certificate without its key; add an IdentityFile",
        )?;
        let path = file.path.clone();
        let private = file.unlock(self.config)?;
        ensure!(
            *private.public_key().key_data() == key,
            "hermes-ssh: {path}.pub belongs to another key; remove it"
        );
        let signature = match private.key_data().rsa() {
            Some(rsa) => (rsa, hash).try_sign(&data),
            None => private.try_sign(&data),
        };
        let signature = signature
            .map_err(|_| anyhow!("hermes-ssh: could not sign with {path}; add it to an agent"))?;
        signature.encode_prefixed(&mut data)?;
        Ok(data)
    }
}

impl KeyFile {
    fn read(path: String) -> Option<Self> {
        let text = read(&path);
        let listed = |text: &str| {
            Some(
                PublicKey::from_openssh(text.trim())
                    .ok()?
                    .key_data()
                    .clone(),
            )
        };
        let within = |text: &str| {
            let key = PrivateKey::from_openssh(text.trim())
                .ok()
                .or_else(|| decode_secret_key(text, None).ok());
            Some(key?.public_key().key_data().clone())
        };
        let public = (text
            .as_deref()
            .and_then(|text| listed(text).or_else(|| within(text))))
        .or_else(|| listed(&read(&format!("{path}.pub"))?));
        (text.is_some() || public.is_some()).then(|| Self {
            path,
            text: text.unwrap_or_default(),
            public,
            private: None,
        })
    }

    fn unlock(&mut self, config: &Config) -> Result<&PrivateKey> {
        let private = match self.private.take() {
            Some(private) => private,
            None => self
                .decode(config)
                .with_context(|| format!("Load key {:?}", self.path))?,
        };
        self.public
            .get_or_insert_with(|| private.public_key().key_data().clone());
        Ok(self.private.insert(private))
    }

    fn decode(&self, config: &Config) -> Result<PrivateKey> {
        let file = std::fs::metadata(&self.path)?;
        let is_exposed = file.uid() == nix::unistd::getuid().as_raw() && file.mode() & 0o077 != 0;
        ensure!(
            !is_exposed,
            "bad permissions: others can read it, so it is ignored; run chmod 600 on it"
        );
        let is_readable_pem =
            self.text.contains("BEGIN RSA") && self.text.contains("DEK-Info: AES-128-CBC");
        ensure!(
            is_readable_pem || !self.text.contains("DEK-Info:"),
            "the built-in client cannot read its old PEM encryption; convert it with ssh-keygen -p"
        );
        match decode_secret_key(&self.text, None) {
            Ok(key) => return Ok(key),
            Err(russh::keys::Error::KeyIsEncrypted) => {}
            Err(_) if self.text.contains("ENCRYPTED") => {}
            Err(_) => {
                bail!("it is no Ed25519, ECDSA or RSA private key in OpenSSH's or PEM format")
            }
        }
        let prompter = Prompter::open(config)
            .context("it has a passphrase, and nobody can be asked; add it to an agent")?;
        for _ in 0..config.number("NumberOfPasswordPrompts") {
            let passphrase =
                prompter.ask_secret(&format!("Enter passphrase for key '{}': ", self.path));
            let passphrase = passphrase
                .filter(|typed| !typed.is_empty())
                .context("no passphrase was given")?;
            if let Ok(key) = decode_secret_key(&self.text, Some(&passphrase)) {
                return Ok(key);
            }
        }
        bail!("the passphrase is wrong")
    }
}

fn read(path: &str) -> Option<String> {
    files::read_text(Path::new(path)).unwrap_or_else(|error| {
        log::error(format_args!("Load key {path:?}: {}", tcp::reason(&error)));
        None
    })
}

fn certificate(path: &str) -> Option<AgentIdentity> {
    let parsed = Certificate::from_openssh(read(path)?.trim());
    parsed
        .inspect_err(|_| log::error(format_args!("Load certificate {path:?}: invalid format")))
        .ok()
        .map(Into::into)
}

fn blob(identity: &AgentIdentity) -> Option<Vec<u8>> {
    match identity {
        AgentIdentity::PublicKey { key, .. } => key.to_bytes().ok(),
        AgentIdentity::Certificate { certificate, .. } => certificate.to_bytes().ok(),
    }
}
