//! Every ssh_config keyword: the shape of its value, its default, and whether it is honoured.

/// How a value is read. It is kept as `ssh -G` would print it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ValueKind {
    /// `yes` or `no`.
    Switch,
    /// `true`, `false`, or one of these words.
    SwitchOr(&'static [&'static str]),
    OneOf(&'static [&'static str]),
    Number,
    Port,
    Seconds,
    Word,
    /// Several words, of which the first line to apply gives all.
    Words,
    /// The rest of the line, as it was typed.
    Command,
    Jump,
    Escape,
    Rekey,
    /// One word, added to those of earlier lines.
    File,
    /// Several words, added to those of earlier lines.
    Patterns,
    Assignments,
    Forward,
}

#[derive(Clone, Copy, Debug)]
pub struct Keyword {
    pub name: &'static str,
    pub kind: ValueKind,
    pub default: Option<&'static str>,
    /// It cannot be honoured and must not be ignored, so it has to stay at its default.
    pub refused: bool,
}

const fn unset(name: &'static str, kind: ValueKind) -> Keyword {
    Keyword {
        name,
        kind,
        default: None,
        refused: false,
    }
}

const fn preset(name: &'static str, kind: ValueKind, default: &'static str) -> Keyword {
    Keyword {
        default: Some(default),
        ..unset(name, kind)
    }
}

const fn refused(keyword: Keyword) -> Keyword {
    Keyword {
        refused: true,
        ..keyword
    }
}

use ValueKind::*;

const LOG_LEVELS: &[&str] = &[
    "SILENT", "FATAL", "ERROR", "INFO", "VERBOSE", "DEBUG", "DEBUG2", "DEBUG3",
];

#[rustfmt::skip]
pub const ALL: &[Keyword] = &[
    unset("User", Word),
    unset("HostName", Word),
    preset("Port", Port, "22"),
    preset("AddressFamily", OneOf(&["any", "inet", "inet6"]), "any"),
    unset("BindAddress", Word),
    unset("BindInterface", Word),
    unset("ProxyCommand", Command),
    unset("ProxyJump", Jump),
    preset("ConnectTimeout", Seconds, "none"),
    preset("ConnectionAttempts", Number, "1"),
    preset("ServerAliveInterval", Seconds, "0"),
    preset("ServerAliveCountMax", Number, "3"),
    preset("TCPKeepAlive", Switch, "yes"),
    preset("Compression", Switch, "no"),
    preset("RekeyLimit", Rekey, "0 0"),
    preset("LogLevel", OneOf(LOG_LEVELS), "INFO"),
    unset("IgnoreUnknown", Word),
    unset("Tag", Word),

    unset("KexAlgorithms", Word),
    unset("Ciphers", Word),
    unset("MACs", Word),
    unset("HostKeyAlgorithms", Word),
    unset("PubkeyAcceptedAlgorithms", Word),
    unset("CASignatureAlgorithms", Word),
    preset("RequiredRSASize", Number, "1024"),
    preset("WarnWeakCrypto", OneOf(&["yes", "no", "no-pq-kex"]), "yes"),

    preset("StrictHostKeyChecking", SwitchOr(&["ask", "accept-new"]), "ask"),
    preset("UserKnownHostsFile", Words, "~/.ssh/known_hosts ~/.ssh/known_hosts2"),
    preset("GlobalKnownHostsFile", Words, "/etc/ssh/ssh_known_hosts /etc/ssh/ssh_known_hosts2"),
    unset("HostKeyAlias", Word),
    unset("RevokedHostKeys", Word),
    preset("HashKnownHosts", Switch, "no"),
    preset("NoHostAuthenticationForLocalhost", Switch, "no"),

    preset("BatchMode", Switch, "no"),
    preset("IdentityFile", File, "~/.ssh/id_rsa ~/.ssh/id_ecdsa ~/.ssh/id_ed25519"),
    unset("CertificateFile", File),
    preset("IdentitiesOnly", Switch, "no"),
    unset("IdentityAgent", Word),
    unset("PreferredAuthentications", Word),
    preset("PubkeyAuthentication", SwitchOr(&["unbound", "host-bound"]), "true"),
    preset("PasswordAuthentication", Switch, "yes"),
    preset("KbdInteractiveAuthentication", Switch, "yes"),
    unset("KbdInteractiveDevices", Word),
    preset("NumberOfPasswordPrompts", Number, "3"),

    preset("RequestTTY", SwitchOr(&["auto", "force"]), "auto"),
    preset("SessionType", OneOf(&["default", "none", "subsystem"]), "default"),
    unset("RemoteCommand", Command),
    preset("StdinNull", Switch, "no"),
    preset("ForkAfterAuthentication", Switch, "no"),
    preset("EscapeChar", Escape, "~"),
    unset("SendEnv", Patterns),
    unset("SetEnv", Assignments),

    preset("ForwardAgent", Word, "no"),
    preset("ForwardX11", Switch, "no"),
    unset("LocalForward", Forward),
    unset("RemoteForward", Forward),
    unset("DynamicForward", Forward),
    preset("ClearAllForwardings", Switch, "no"),
    preset("ExitOnForwardFailure", Switch, "no"),
    preset("GatewayPorts", Switch, "no"),
    preset("StreamLocalBindUnlink", Switch, "no"),
    preset("PermitLocalCommand", Switch, "no"),
    unset("LocalCommand", Command),

    refused(preset("CanonicalizeHostname", SwitchOr(&["always"]), "false")),
    refused(preset("CheckHostIP", Switch, "no")),
    refused(unset("ChannelTimeout", Words)),
    refused(unset("KnownHostsCommand", Command)),
    refused(unset("PKCS11Provider", Word)),
    refused(preset("ProxyUseFdpass", Switch, "no")),
    refused(unset("RefuseConnection", Word)),
    refused(preset("StreamLocalBindMask", Word, "0177")),
    refused(preset("Tunnel", SwitchOr(&["point-to-point", "ethernet"]), "false")),
    refused(preset("VerifyHostKeyDNS", SwitchOr(&["ask"]), "false")),
];

const ALIASES: &[(&str, &str)] = &[
    (
        "challengeresponseauthentication",
        "kbdinteractiveauthentication",
    ),
    ("dsaauthentication", "pubkeyauthentication"),
    ("identityfile2", "identityfile"),
    ("keepalive", "tcpkeepalive"),
    ("protocolkeepalives", "serveraliveinterval"),
    ("pubkeyacceptedkeytypes", "pubkeyacceptedalgorithms"),
    ("setuptimeout", "serveraliveinterval"),
    ("smartcarddevice", "pkcs11provider"),
];

/// A connection without these goes to the same place and is checked as strictly. They are
/// conveniences, further ways to log in, details of what is refused, or obsolete in OpenSSH.
const IGNORED: &str = "addkeystoagent applemultipath canonicaldomains \
    canonicalizefallbacklocal canonicalizemaxdots canonicalizepermittedcnames cipher \
    compressionlevel controlmaster controlpath controlpersist enableescapecommandline \
    enablesshkeysign fallbacktorsh fingerprinthash forwardx11timeout forwardx11trusted \
    globalknownhostsfile2 gssapiauthentication gssapiclientidentity gssapidelegatecredentials \
    gssapikexalgorithms gssapikeyexchange gssapirenewalforcesrekey gssapiserveridentity \
    gssapitrustdns hostbasedacceptedalgorithms hostbasedauthentication hostbasedkeytypes ipqos \
    logverbose nohostauthenticationforproxycommand \
    obscurekeystroketiming permitremoteopen protocol rhostsauthentication \
    rhostsrsaauthentication rsaauthentication securitykeyprovider syslogfacility tunneldevice \
    updatehostkeys useblacklistedkeys usekeychain useprivilegedport userknownhostsfile2 \
    useroaming usersh versionaddendum visualhostkey xauthlocation";

pub fn find(name: &str) -> Option<&'static Keyword> {
    let alias = ALIASES
        .iter()
        .find(|(old, _)| old.eq_ignore_ascii_case(name));
    let name = alias.map_or(name, |(_, current)| current);
    ALL.iter()
        .find(|keyword| keyword.name.eq_ignore_ascii_case(name))
}

pub fn is_ignored(name: &str) -> bool {
    IGNORED
        .split(' ')
        .any(|known| known.eq_ignore_ascii_case(name))
}
