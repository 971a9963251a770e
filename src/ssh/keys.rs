//! Which keys a connection would offer. A server may tie a forced command to a key.

use std::fs;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use bytes::Buf;
use nix::unistd::{User, getuid};
use serde::{Deserialize, Serialize};

use super::resolve::Resolved;
use crate::sys;

const AGENT_TIMEOUT: Duration = Duration::from_millis(100);
const REQUEST_IDENTITIES: [u8; 5] = [0, 0, 0, 1, 11];
const IDENTITIES_ANSWER: u8 = 12;

/// Hashes of public keys; no private key is ever read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Keys {
    files: Vec<String>,
    agent: Vec<String>,
}

impl Keys {
    pub fn on_offer(resolved: &Resolved) -> Self {
        if !resolved.is_on("pubkeyauthentication") {
            return Self::default();
        }
        let named = resolved
            .all("identityfile")
            .chain(resolved.all("certificatefile"));
        let providers = resolved.get("pkcs11provider").map(str::to_owned);
        let files: Vec<_> = named.filter_map(file_hash).chain(providers).collect();
        let socket = match resolved.all("identityagent").next() {
            _ if resolved.is_on("identitiesonly") => None,
            Some("none") => None,
            None | Some("SSH_AUTH_SOCK") => sys::env("SSH_AUTH_SOCK"),
            Some(named) => named.strip_prefix('$').map_or(Some(named.into()), sys::env),
        };
        let mut agent = socket
            .and_then(|path| agent_hashes(&path))
            .unwrap_or_default();
        agent.retain(|key| !files.contains(key));
        Self { files, agent }
    }

    /// Whether the same files are on offer as in `probed`, and the agent has nothing new.
    pub fn are_within(&self, probed: &Self) -> bool {
        self.files == probed.files && self.agent.iter().all(|key| probed.agent.contains(key))
    }
}

/// Expands `~/` as OpenSSH does: by the password file, not by `$HOME`.
pub fn expand_tilde(path: &str) -> PathBuf {
    static HOME: LazyLock<Option<PathBuf>> =
        LazyLock::new(|| Some(User::from_uid(getuid()).ok()??.dir));
    let in_home = |rest| Some(HOME.as_ref()?.join(rest));
    path.strip_prefix("~/")
        .and_then(in_home)
        .unwrap_or_else(|| path.into())
}

fn file_hash(name: &str) -> Option<String> {
    // `ssh -G` leaves a name's `%h` and `${VARIABLE}` as they are.
    if name.contains(['%', '$']) {
        return Some(sys::short_hash(name.as_bytes()));
    }
    let file = fs::metadata(expand_tilde(name)).ok()?;
    let public = fs::read_to_string(expand_tilde(&format!(
        "{}.pub",
        name.trim_end_matches(".pub")
    )));
    let blob = public.ok().and_then(|line| {
        let encoded = line.split_whitespace().nth(1)?;
        data_encoding::BASE64.decode(encoded.as_bytes()).ok()
    });
    let stamp = || format!("{name} {} {:?}", file.len(), file.modified().ok()).into_bytes();
    Some(sys::short_hash(&blob.unwrap_or_else(stamp)))
}

fn agent_hashes(socket: &str) -> Option<Vec<String>> {
    let mut agent = UnixStream::connect(expand_tilde(socket)).ok()?;
    agent.set_read_timeout(Some(AGENT_TIMEOUT)).ok()?;
    agent.write_all(&REQUEST_IDENTITIES).ok()?;
    let (mut length, mut answer) = ([0; 4], Vec::new());
    agent.read_exact(&mut length).ok()?;
    agent
        .take(u32::from_be_bytes(length).into())
        .read_to_end(&mut answer)
        .ok()?;

    let mut rest = answer.strip_prefix(&[IDENTITIES_ANSWER])?;
    let count = rest.try_get_u32().ok()?;
    let mut string = || {
        let length = rest.try_get_u32().ok()? as usize;
        rest.split_off(..length)
    };
    // Each key is followed by its comment.
    (0..count)
        .map(|_| Some(sys::short_hash(string().zip(string())?.0)))
        .collect()
}
