//! ssh_config and flags, compared with `ssh -G`.

use std::collections::BTreeMap;

use super::{both, lab_with};
use crate::lab::{Lab, Mode};
use crate::{assert_has, assert_lacks};

const PROXY_BLOCK: &str = "Match exec \"test -z \\\"$HERMES_SSH_CLAIMED\\\"\"
  ProxyCommand /run/lab/bin/hermes-ssh --proxy %h %p\nMatch all\n";

/// A config, and the arguments to try it with.
#[rustfmt::skip]
const TABLE: &[(&str, &[&str])] = &[
    ("", &["h", "u@H.Example", "-l a b@h", "b@h -l a", "-p 1 ssh://u%40x@h:2", "ssh://h:2/ -p 1", "a@b@h",
        "-4ACgnqt h", "-tt h", "-t -T h", "-6 -a -v h", "-N h", "-s h sftp", "-W a:22 -L 1:a:2 h", "-e none h",
        "-e ^] h", "-i .ssh/id_ed25519 -i missing h", "-b 127.0.0.2 h", "-B lo h", "-J a,u@b:2 h", "-J ssh://u@a:2 h", "-J [::1]:2 h",
        "-J 10.0.0.1 h", "-L 1:a:2 -L '*:3:[::1]:4' -L /a:/b -L 5:/c -R 0:a:2 -R /d:a:6 h", "-D 7 -D localhost:8 h",
        "-oPort=1 -p 2 h", "-o 'User a' -o user=b h", "-oClearAllForwardings=yes -L 1:a:2 h",
        "-oControlPath=/a -oControlMaster=auto -oControlPersist=300 h", "-o SendEnv=GIT_PROTOCOL h"]),
    ("Host a b\n Port 1\nHost *.x !no.x\n Port 2\nHost w?b\n Port 3\nHost !a\n Port 4\nHost *\n Port 5\n User u",
        &["a", "b", "A", "y.x", "no.x", "web", "weeb", "-p 9 a", "me@a"]),
    ("# note\n\n  hOsT=h\n\tHOSTNAME = %h.Example.org # why\r\n port 022\n User \"a b\"", &["h", "other"]),
    ("User DOMAIN\\me\nHostKeyAlias Big#1\nIdentityFile '~/my key'\nIdentityFile ~/b\\ c\nCertificateFile ~/c", &["h"]),
    ("Host h\n IdentityFile ~/a\n IdentitiesOnly yes\nHost *\n IdentityFile ~/%h\n IdentityFile ~/a", &["h", "x"]),
    ("Host a\n IdentityAgent none\nHost b\n IdentityAgent ~/%r@%h:%p\nHost c\n IdentityAgent $SOCK\n ForwardAgent ${HOME}/s",
        &["a", "b", "c"]),
    ("Host a\n ProxyJump none\nHost b\n ProxyCommand nc %h %p # all of it\nHost c\n ProxyCommand none\nHost *\n ProxyJump j",
        &["a", "b", "c", "d", "-J k b", "-o ProxyCommand=x d"]),
    ("Host *\n ProxyJump j\n ProxyCommand nc %h %p", &["h"]),
    ("SendEnv A B*\nSendEnv -A BC\nSetEnv X=1 \"Y=two words\" X=3\nSetEnv Z=4", &["h", "-o SetEnv=Q=5 h", "-o 'SendEnv=C D' h"]),
    ("ConnectTimeout 1m30s\nConnectionAttempts 2\nServerAliveInterval 15\nServerAliveCountMax 9\nTCPKeepAlive no
      BatchMode True\nRekeyLimit 1.5M 1h\nLogLevel error\nCompression yes\nRequestTTY force", &["h", "-T -q h"]),
    ("StrictHostKeyChecking accept-new\nUserKnownHostsFile ~/k_%k %d/%C %i%u%L%n%%\nGlobalKnownHostsFile /a /b
      HashKnownHosts yes\nRevokedHostKeys /r\nNoHostAuthenticationForLocalhost yes\nRequiredRSASize 2048",
        &["h", "-o StrictHostKeyChecking=off h", "-o StrictHostKeyChecking=yes -o UserKnownHostsFile=none h"]),
    ("PubkeyAuthentication no\nChallengeResponseAuthentication no\nPasswordAuthentication no
      PreferredAuthentications password\nNumberOfPasswordPrompts 1", &["h"]),
    ("RemoteCommand echo %h  \"%r\"\nLocalForward 1 a:2\nLocalForward ftp a:http\nRemoteForward \"/a b/s\" h:80\nRemoteForward [::1]:3 /s\nExitOnForwardFailure yes",
        &["h", "-oRemoteCommand=none -oClearAllForwardings=yes -T -- h true"]),
    ("Include parts/*.conf missing\nUser after\nHost c\n Include ~/.ssh/only\nHost *\n Port 9", &["a", "b", "c", "d"]),
    ("Host a\n HostName real\nMatch host real user root\n Port 1\nMatch originalhost b,c !user x\n Port 2
      Match localuser root !host d\n Port 3\nMatch all\n Port 4", &["a", "x@a", "b", "x@c", "d", "REAL"]),
    ("Match exec \"test %h = a\"\n Port 1\nMatch !exec false host b\n Port 2", &["a", "b", "c"]),
    ("Host a\n HostName Real\nHost real\n User second\nMatch final host real\n Port 1\n HostName late", &["a", "b"]),
    ("IgnoreUnknown UseKeychain,Odd*\nUseKeychain yes\nOddity 1\nAddKeysToAgent yes\nProtocol 2", &["h"]),
];

/// Keywords whose defaults rightly differ, or that the system's OpenSSH is too old to print.
const OWN: &str = "kexalgorithms ciphers macs hostkeyalgorithms pubkeyacceptedalgorithms casignaturealgorithms warnweakcrypto";
/// What the wrapper reads, and all that is absent when unset: these must agree even in that.
const MAYBE_ABSENT: &str = "host hostname user port requesttty sessiontype remotecommand loglevel proxyjump \
    proxycommand identityfile certificatefile identitiesonly identityagent pubkeyauthentication stdinnull \
    sendenv setenv hostkeyalias revokedhostkeys localforward remoteforward bindaddress preferredauthentications";

fn settings(dump: &str) -> BTreeMap<&str, Vec<&str>> {
    let mut settings = BTreeMap::<_, Vec<_>>::new();
    let is_default_of_openssh_alone = |line: &str| {
        ["_sk", "id_xmss", "id_dsa"]
            .iter()
            .any(|end| line.ends_with(end))
    };
    for line in dump
        .lines()
        .filter(|line| !is_default_of_openssh_alone(line))
    {
        let (keyword, value) = line.split_once(' ').unwrap();
        let values = settings.entry(keyword).or_default();
        // OpenSSH repeats SendEnv after `Match final`.
        if !values.contains(&value) {
            values.push(value);
        }
    }
    settings
}

fn differences(lab: &Lab, args: &str) -> String {
    let [plain, ours] = both(lab, &format!("ssh -G {args}"));
    if (plain.code, ours.code) != (0, 0) {
        return format!("{args}: {:?}, ours {:?}\n", plain.stderr, ours.stderr);
    }
    let (plain, ours) = (settings(&plain.stdout), settings(&ours.stdout));
    let keywords = ours.keys().copied().chain(MAYBE_ABSENT.split(' '));
    keywords
        .filter(|keyword| {
            !OWN.split(' ').any(|own| own == *keyword) && plain.get(keyword) != ours.get(keyword)
        })
        .map(|keyword| {
            format!(
                "{args}: {keyword} is {:?}, not {:?}\n",
                ours.get(keyword),
                plain.get(keyword)
            )
        })
        .collect()
}

#[test]
fn settings_agree_with_openssh() {
    let lab = Lab::new();
    lab.write(".ssh/parts/1.conf", "Host a\n Port 1\n User first\n");
    lab.write(".ssh/parts/2.conf", "Host a b\n Port 2\n");
    lab.write(".ssh/parts/.hidden.conf", "Port 7\n");
    lab.write(".ssh/only", "HostName inner\nHost *\n Port 3\n");
    let mut faults = String::new();
    for (config, tries) in TABLE {
        lab.write(".ssh/config", config);
        faults.extend(tries.iter().map(|args| differences(&lab, args)));
    }
    lab.write("named", "Port 8\n");
    faults
        .extend(["-F named h", "-F none h", "-F /dev/null h"].map(|args| differences(&lab, args)));
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn stock_system_configs_load_and_connect() {
    let (lab, _web1) = lab_with("");
    let fedora = "Match final all\n Include /etc/ssh/policy\n GSSAPIAuthentication yes\n ForwardX11Trusted yes
        Host unix/* vsock/*\n ProxyCommand /usr/lib/systemd/systemd-ssh-proxy %h %p\n ProxyUseFdpass yes\n CheckHostIP no";
    lab.write(
        "/etc/ssh/policy",
        "Ciphers aes256-gcm@openssh.com,aes256-ctr\nMACs umac-128-etm@openssh.com,hmac-sha2-256-etm@openssh.com
         GSSAPIKexAlgorithms gss-curve25519-sha256-\nKexAlgorithms curve25519-sha256,diffie-hellman-group16-sha512
         PubkeyAcceptedAlgorithms sk-ssh-ed25519@openssh.com,ssh-ed25519\nHostbasedAcceptedAlgorithms ssh-ed25519
         CASignatureAlgorithms ssh-ed25519,rsa-sha2-256\nRequiredRSASize 2048\n",
    );
    let debian =
        "Host *\n    SendEnv LANG LC_*\n    HashKnownHosts yes\n    GSSAPIAuthentication yes";
    let macos = "Host *\n    SendEnv LANG LC_*\nHost *\n    IgnoreUnknown UseKeychain\n    UseKeychain yes\n    AddKeysToAgent yes";
    lab.write("/etc/ssh/ssh_config", "Include ssh_config.d/*.conf\n");
    for config in [fedora, debian, macos] {
        lab.write("/etc/ssh/ssh_config.d/50.conf", config);
        assert_eq!(differences(&lab, "web1"), "");
        assert_eq!(lab.ok("ssh web1 whoami"), "web1\n");
    }
}

#[test]
fn what_openssh_rejects_is_rejected_with_its_place() {
    let lab = Lab::new();
    for (config, cause) in [
        (
            "Host other\n Prot 22",
            "config: line 2: Bad configuration option: prot",
        ),
        ("Port 70000", "line 1: bad Port: \"70000\" is no port"),
        ("User", "bad User: it needs a value"),
        ("User a b", "it takes one value"),
        ("User \"a", "a quote is not closed"),
        ("BatchMode perhaps", "use yes or no"),
        ("StrictHostKeyChecking sometimes", "accept-new"),
        ("ConnectTimeout soon", "use a time"),
        ("LocalForward 80", "PORT:HOST:PORT"),
        ("SetEnv A", "NAME=VALUE"),
        ("Include config", "circle"),
        ("Match weather fine", "Match weather"),
        ("RemoteCommand date +%Y", "%Y is no token"),
    ] {
        lab.write(".ssh/config", config);
        let [plain, ours] = both(&lab, "ssh -G h");
        assert_eq!((plain.code, ours.code), (255, 255), "{config}");
        assert_has!(ours.stderr, cause);
    }
    lab.write(".ssh/config", "ProxyCommand echo %h %r\n");
    for (script, cause) in [
        ("ssh -G 'a;b'", "hostname contains invalid"),
        ("ssh -G -l 'a`b`' h", "username contains invalid"),
        ("ssh -G -F missing h", "could not read missing"),
        (
            "chmod 666 .ssh/config; ssh -G h",
            "Bad owner or permissions",
        ),
    ] {
        let [plain, ours] = both(&lab, script);
        assert_eq!((plain.code, ours.code), (255, 255), "{script}");
        assert_has!(ours.stderr, cause);
    }
}

#[test]
fn a_config_may_be_saved_in_any_usual_way() {
    let lab = Lab::new();
    lab.set_mode(Mode::Builtin);
    let utf16: Vec<u8> = "\u{feff}Host h\r\nPort 7\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    for config in [
        &b"\xef\xbb\xbfHost h\r\nPort 7"[..],
        b"# caf\xe9\nHost h\nPort 7\n",
        &utf16,
    ] {
        lab.write(".ssh/config", config);
        assert_has!(lab.ok("ssh -G h"), "\nport 7\n");
    }
}

#[test]
fn what_cannot_be_honoured_is_refused_by_name() {
    let (lab, web1) = lab_with("");
    for (args, name) in [
        ("-o CanonicalizeHostname=yes", "CanonicalizeHostname"),
        ("-o CheckHostIP=yes", "CheckHostIP"),
        ("-o KnownHostsCommand=/bin/true", "KnownHostsCommand"),
        ("-o VerifyHostKeyDNS=yes", "VerifyHostKeyDNS"),
        ("-o ProxyUseFdpass=yes", "ProxyUseFdpass"),
        (
            "-o PermitLocalCommand=yes -o LocalCommand=true",
            "LocalCommand",
        ),
        ("-q -I /lib/card.so", "PKCS11Provider"),
        ("-w 0", "Tunnel"),
        ("-R 1080", "RemoteForward"),
        ("-c aes128-cbc", "Ciphers"),
        ("-M", "-M"),
        ("-O exit", "-O"),
    ] {
        let output = lab.sh(&format!("ssh {args} web1 true"));
        assert_eq!(output.code, 255, "{args}");
        assert_has!(output.stderr, "built-in client", name);
    }
    assert_eq!(web1.logins(&lab), 0);
    lab.append(
        ".ssh/config",
        "Host other\n CheckHostIP yes\nHost *\n KnownHostsCommand none\n Tunnel no\n",
    );
    lab.ok("ssh -o ControlPath=$PWD/socket -o ControlMaster=auto -o ControlPersist=300 web1 true");
}

#[test]
fn algorithm_lists_are_edited_as_in_openssh() {
    let lab = Lab::new();
    lab.set_mode(Mode::Builtin);
    for (option, line) in [
        (
            "Ciphers=-*ctr,aes128*",
            "ciphers aes256-gcm@openssh.com,chacha20-poly1305@openssh.com\n",
        ),
        ("Ciphers=^aes256-ctr", "ciphers aes256-ctr,aes128-gcm"),
        ("HostKeyAlgorithms=+ssh-rsa", "rsa-sha2-256,ssh-rsa\n"),
        (
            "MACs=umac-64@openssh.com,hmac-sha2-512",
            "macs hmac-sha2-512\n",
        ),
    ] {
        assert_has!(lab.ok(&format!("ssh -G -o '{option}' h")), line);
    }
    assert_lacks!(lab.ok("ssh -F none -G h"), "ssh-rsa", "group14-sha1");
}

#[test]
fn our_own_proxy_is_skipped_and_the_bastion_kept() {
    let (lab, _web1) = lab_with("");
    let bastion = lab.server("bastion");
    let hosts = lab.read(".ssh/config") + "Host web1\n ProxyJump bastion\n";
    for (logins, block) in (1..).zip([PROXY_BLOCK, "Host *\n ProxyCommand hermes-ssh\n"]) {
        lab.write(".ssh/config", format!("{block}{hosts}"));
        assert_eq!(lab.ok("HERMES_SSH_DISABLE=1 ssh web1 whoami"), "web1\n");
        assert_eq!(bastion.logins(&lab), logins);
    }
    lab.ok("ssh -o 'ProxyCommand=hermes-ssh -W %h:%p bastion' web1 true");
    assert_eq!(bastion.logins(&lab), 3);
}
