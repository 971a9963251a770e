//! Which algorithms exist here, and which of them the settings choose.

use std::borrow::Cow;

use anyhow::{Result, bail, ensure};
use russh::keys::Algorithm;
use russh::{Preferred, cipher, compression, kex, mac};

use super::config::{Config, syntax};

pub const CERTIFICATE_SUFFIX: &str = "-cert-v01@openssh.com";

struct List {
    keyword: &'static str,
    /// Its name for `-Q`, besides the keyword.
    query: &'static str,
    /// Best first.
    default: &'static [&'static str],
    /// Weak ones, used only when they are named.
    on_request: &'static str,
}

const CERTIFICATES: &str = "ssh-ed25519-cert-v01@openssh.com ecdsa-sha2-nistp256-cert-v01@openssh.com \
    ecdsa-sha2-nistp384-cert-v01@openssh.com ecdsa-sha2-nistp521-cert-v01@openssh.com \
    rsa-sha2-512-cert-v01@openssh.com rsa-sha2-256-cert-v01@openssh.com";
const KEYS: &str = "ssh-ed25519 ecdsa-sha2-nistp256 ecdsa-sha2-nistp384 ecdsa-sha2-nistp521 rsa-sha2-512 rsa-sha2-256";
/// Only an agent can sign with these.
const SECURITY_KEYS: &str = "sk-ssh-ed25519@openssh.com sk-ecdsa-sha2-nistp256@openssh.com";
const SECURITY_CERTIFICATES: &str =
    "sk-ssh-ed25519-cert-v01@openssh.com sk-ecdsa-sha2-nistp256-cert-v01@openssh.com";
const SHA1_KEYS: &str = "ssh-rsa-cert-v01@openssh.com ssh-rsa";
const POST_QUANTUM: &str =
    "mlkem768x25519-sha256 sntrup761x25519-sha512 sntrup761x25519-sha512@openssh.com";

const LISTS: &[List] = &[
    List {
        keyword: "KexAlgorithms",
        query: "kex",
        default: &[
            POST_QUANTUM,
            "curve25519-sha256 curve25519-sha256@libssh.org",
            "ecdh-sha2-nistp256 ecdh-sha2-nistp384 ecdh-sha2-nistp521",
            "diffie-hellman-group-exchange-sha256 diffie-hellman-group16-sha512",
            "diffie-hellman-group18-sha512 diffie-hellman-group14-sha256",
        ],
        on_request: "diffie-hellman-group14-sha1 diffie-hellman-group-exchange-sha1",
    },
    List {
        keyword: "Ciphers",
        query: "cipher",
        default: &[
            "aes128-gcm@openssh.com aes256-gcm@openssh.com chacha20-poly1305@openssh.com",
            "aes128-ctr aes192-ctr aes256-ctr",
        ],
        on_request: "",
    },
    List {
        keyword: "MACs",
        query: "mac",
        default: &[
            "hmac-sha2-256-etm@openssh.com hmac-sha2-512-etm@openssh.com hmac-sha1-etm@openssh.com",
            "hmac-sha2-256 hmac-sha2-512 hmac-sha1",
        ],
        on_request: "",
    },
    List {
        keyword: "HostKeyAlgorithms",
        query: "key",
        default: &[CERTIFICATES, KEYS],
        on_request: SHA1_KEYS,
    },
    List {
        keyword: "PubkeyAcceptedAlgorithms",
        query: "key-sig",
        default: &[CERTIFICATES, SECURITY_CERTIFICATES, KEYS, SECURITY_KEYS],
        on_request: SHA1_KEYS,
    },
    List {
        keyword: "CASignatureAlgorithms",
        query: "sig",
        default: &[KEYS, SECURITY_KEYS],
        on_request: "ssh-rsa",
    },
];

impl List {
    fn defaults(&self) -> impl Iterator<Item = &'static str> {
        self.default
            .iter()
            .flat_map(|names| names.split_whitespace())
    }

    fn supported(&self) -> impl Iterator<Item = &'static str> {
        self.defaults().chain(self.on_request.split_whitespace())
    }

    /// Names that are unknown here are left out: a system's policy lists more than any client has.
    fn choose(&self, setting: &str) -> Vec<&'static str> {
        let named = |patterns: &str| -> Vec<_> {
            let fitting = |pattern| {
                self.supported()
                    .filter(move |name| syntax::fits(name, pattern))
            };
            patterns.split(',').flat_map(fitting).collect()
        };
        let names: Vec<_> = match setting.split_at_checked(1) {
            Some(("+", more)) => self.defaults().chain(named(more)).collect(),
            Some(("^", first)) => named(first).into_iter().chain(self.defaults()).collect(),
            Some(("-", less)) => self
                .defaults()
                .filter(|name| !syntax::fits_any(name, less.split(',')))
                .collect(),
            _ => named(setting),
        };
        let is_first = |(index, name): &(usize, &&str)| !names[..*index].contains(name);
        names
            .iter()
            .enumerate()
            .filter(is_first)
            .map(|(_, name)| *name)
            .collect()
    }
}

pub fn is_list(keyword: &str) -> bool {
    LISTS.iter().any(|list| list.keyword == keyword)
}

/// The algorithms that a keyword such as `Ciphers` allows, best first.
pub fn chosen(config: &Config, keyword: &str) -> Vec<&'static str> {
    let setting = config.all(keyword).first().copied().unwrap_or("+");
    let list = LISTS.iter().find(|list| list.keyword == keyword);
    list.map(|list| list.choose(setting)).unwrap_or_default()
}

/// What `-Q` prints.
pub fn query(name: &str) -> Result<String> {
    let is_meant = |list: &&List| list.query == name || list.keyword.eq_ignore_ascii_case(name);
    let names: Vec<_> = match LISTS.iter().find(is_meant) {
        Some(list) => list.supported().collect(),
        None if name == "help" => LISTS.iter().map(|list| list.query).collect(),
        None => bail!("Unsupported query {name:?}; -Q help lists the queries"),
    };
    Ok(names.join("\n") + "\n")
}

pub fn is_post_quantum(exchange: &str) -> bool {
    POST_QUANTUM.split(' ').any(|name| name == exchange)
}

/// The signature algorithm of a host key algorithm, be that for keys or for certificates.
pub fn plain(name: &str) -> Option<Algorithm> {
    Algorithm::new(name.trim_end_matches(CERTIFICATE_SUFFIX)).ok()
}

/// What to offer the server. `host_keys` are the host key algorithms, best first.
pub fn offer(config: &Config, host_keys: &[&str]) -> Result<Preferred> {
    for keyword in ["KexAlgorithms", "Ciphers", "HostKeyAlgorithms"] {
        ensure!(
            !chosen(config, keyword).is_empty(),
            "hermes-ssh: the built-in client has none of these {keyword}: {}; -Q {keyword} lists its own",
            config.all(keyword).concat()
        );
    }
    fn names<T: TryFrom<&'static str>>(config: &Config, keyword: &str) -> impl Iterator<Item = T> {
        chosen(config, keyword)
            .into_iter()
            .filter_map(|name| T::try_from(name).ok())
    }
    let extensions = [
        kex::EXTENSION_SUPPORT_AS_CLIENT,
        kex::EXTENSION_OPENSSH_STRICT_KEX_AS_CLIENT,
    ];
    let is_certificate = |name: &&&str| name.ends_with(CERTIFICATE_SUFFIX);
    Ok(Preferred {
        kex: names(config, "KexAlgorithms").chain(extensions).collect(),
        // russh puts all certificates first, so those that rank below a key are left out.
        host_key_certificates: host_keys
            .iter()
            .take_while(is_certificate)
            .filter_map(|name| plain(name))
            .collect(),
        key: host_keys
            .iter()
            .filter(|name| !is_certificate(name))
            .filter_map(|name| plain(name))
            .collect(),
        cipher: names::<cipher::Name>(config, "Ciphers").collect(),
        mac: names::<mac::Name>(config, "MACs").collect(),
        compression: Cow::Borrowed(if config.is_on("Compression") {
            &[compression::ZLIB_LEGACY, compression::NONE]
        } else {
            &[compression::NONE, compression::ZLIB_LEGACY]
        }),
    })
}
