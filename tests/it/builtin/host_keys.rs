//! Both clients' verdicts on the same known_hosts files.

use super::{both, lab_with};
use crate::assert_has;
use crate::lab::Lab;

/// Makes the keys of `many`, which has three types, and of the servers with certificates.
const KEYS: &str = r#"mkdir keys; cd keys
    new() { ssh-keygen -q -N '' -C '' -f "$@"; }
    new ecdsa -t ecdsa; new rsa -t rsa -b 2048; new other -t ed25519; new ca -t ed25519; new ca2 -t ecdsa
    sign() { new "$1" -t ed25519; ssh-keygen -q -s ca -h -I id "${@:2}" "$1.pub"; }
    sign good -n 127.0.0.1,nick; sign expired -n 127.0.0.1 -V -2d:-1d; sign early -n 127.0.0.1 -V +1d:+2d
    sign stranger -n elsewhere; sign critical -n 127.0.0.1 -O critical:odd"#;

/// Gives each key a variable of its name. `$H` is the host as known_hosts names it.
const PRELUDE: &str = r#"for key in keys/*.pub; do name=${key##*/}; name=${name%.pub}
        [[ $name = *-cert ]] || declare "$name=$(cut -d' ' -f1,2 $key)"; done
    ed=$(cut -d' ' -f1,2 /run/lab/hosts/many/host_key.pub)
    hash() { ssh-keygen -q -H -f known >/dev/null 2>&1; }"#;

const ASK: &str = "";
const STRICT: &str = "-o StrictHostKeyChecking=yes";
const NEW: &str = "-o StrictHostKeyChecking=accept-new";
const OFF: &str = "-o StrictHostKeyChecking=no";

/// The server, the lines of known_hosts, options, and whether the client gets in.
#[rustfmt::skip]
const TABLE: &[(&str, &str, &str, bool)] = &[
    ("many", "$H $ed", STRICT, true),
    ("many", "$H $ecdsa", STRICT, true),
    ("many", "$H $rsa", STRICT, true),
    ("many", "# note\n\n  $H\t$ed a comment\r", STRICT, true),
    ("many", "$H ssh-ed25519 broken\n@odd $H $other\n$H $ed", STRICT, true),
    ("many", "$H $other\n$H $ed", STRICT, true),
    ("many", "$H $other\n$H $rsa", NEW, false),
    ("many", "$H $ecdsa", "-o StrictHostKeyChecking=accept-new -o HostKeyAlgorithms=ssh-ed25519", false),
    ("many", "$H $rsa", "-o HostKeyAlgorithms=rsa-sha2-256", true),
    ("many", "$H $rsa", "-o RequiredRSASize=3072", false),
    ("many", "a,$H,b $ed", STRICT, true),
    ("many", "[127.0.?.*]:* $ed", STRICT, true),
    ("many", "*,!$H $ed\n", STRICT, true),
    ("many", "*,!*127.0.0.1* $ed", STRICT, false),
    ("many", "[127.0.0.1]:1 $ed", STRICT, false),
    ("many", "127.0.0.1 $ed", STRICT, true),
    ("many", "127.0.0.1 $other", NEW, true),
    ("many", "127.0.0.1 $ed\n$H $other", NEW, false),
    ("many", "HASHED$H $ed", STRICT, true),
    ("many", "HASHED$H $other", NEW, false),
    ("many", "NICK $ed", "-o HostKeyAlias=Nick", true),
    ("many", "$H $ed", "-o HostKeyAlias=nick", false),
    ("many", "$H $ed", "-o UserKnownHostsFile=/dev/null -o GlobalKnownHostsFile=known", true),
    ("many", "$H $ed", "-o 'UserKnownHostsFile=missing known'", true),
    ("many", "", ASK, false),
    ("many", "", STRICT, false),
    ("many", "", NEW, true),
    ("many", "", OFF, true),
    ("many", "", "-o StrictHostKeyChecking=accept-new -o HostKeyAlias=nick", true),
    ("many", "", "-o StrictHostKeyChecking=no -o UserKnownHostsFile=/dev/null", true),
    ("many", "", "-o StrictHostKeyChecking=no -o UserKnownHostsFile=none", false),
    ("many", "", "-o NoHostAuthenticationForLocalhost=yes", true),
    ("many", "$H $other", ASK, false),
    ("many", "$H $other", STRICT, false),
    ("many", "$H $other", NEW, false),
    ("many", "$H $other", OFF, true),
    ("many", "$H $other", "-o StrictHostKeyChecking=no -o ExitOnForwardFailure=yes -L 3001:127.0.0.1:1", false),
    ("many", "$H $ed\n@revoked * $ed", ASK, false),
    ("many", "@revoked $H $ed", NEW, false),
    ("many", "@revoked $H $ed", OFF, true),
    ("many", "$H $ed\n@revoked * $other\n@revoked elsewhere $ed", STRICT, true),
    ("many", "$H $rsa", "-o RevokedHostKeys=keys/rsa.pub -o StrictHostKeyChecking=no", false),
    ("many", "$H $ed", "-o RevokedHostKeys=keys/other.pub", true),
    ("many", "$H $ed", "-o RevokedHostKeys=missing", false),
    ("many", "@cert-authority * $ed", STRICT, false),
    ("many", "@cert-authority * $ca\n$H $ecdsa", STRICT, true),
    ("good", "@cert-authority * $ca", STRICT, true),
    ("good", "@cert-authority 127.0.0.1 $ca", STRICT, true),
    ("good", "@cert-authority nick $ca", "-o HostKeyAlias=nick", true),
    ("good", "@cert-authority * $ca", "-o HostKeyAlias=unlisted", false),
    ("good", "@cert-authority elsewhere $ca", ASK, false),
    ("good", "@cert-authority * $ca2", ASK, false),
    ("good", "@cert-authority * $ca2", NEW, true),
    ("good", "@cert-authority * $ca\n$H $other", STRICT, true),
    ("good", "@cert-authority * $ca", "-o CASignatureAlgorithms=rsa-sha2-512", false),
    ("good", "@cert-authority * $ca\n@revoked * $ca", NEW, false),
    ("good", "@cert-authority * $ca\n@revoked * $good", NEW, false),
    ("good", "@cert-authority * $ca", "-o RevokedHostKeys=keys/ca.pub", false),
    ("good", "$H $ca", STRICT, false),
    ("good", "$H $good", STRICT, true),
    ("expired", "@cert-authority * $ca", ASK, false),
    ("expired", "@cert-authority * $ca\n$H $expired", STRICT, true),
    ("early", "@cert-authority * $ca", ASK, false),
    ("stranger", "@cert-authority * $ca", ASK, false),
    ("critical", "@cert-authority * $ca", ASK, false),
];

#[test]
fn verdicts_and_new_lines_agree_with_openssh() {
    let lab = Lab::new();
    lab.ok(KEYS);
    let keys = "/run/lab/home/keys";
    let servers = ["many", "good", "expired", "early", "stranger", "critical"].map(|name| {
        let sshd_config = &match name {
            "many" => format!("HostKey {keys}/ecdsa\nHostKey {keys}/rsa"),
            _ => format!("HostKey {keys}/{name}\nHostCertificate {keys}/{name}-cert.pub"),
        };
        lab.sshd(name, sshd_config)
    });
    let mut faults = String::new();
    for (name, lines, options, gets_in) in TABLE {
        let port = servers
            .iter()
            .find(|server| server.name == *name)
            .unwrap()
            .port;
        let (lines, hash) = lines
            .strip_prefix("HASHED")
            .map_or((*lines, ""), |lines| (lines, "hash"));
        let [plain, ours] = both(
            &lab,
            &format!(
                "{PRELUDE}; H=[127.0.0.1]:{port}; echo \"{lines}\" >known; {hash}
                 cp known before; ssh {options} -o UserKnownHostsFile=known -o UpdateHostKeys=no {name} echo in
                 echo status $?; diff before known"
            ),
        );
        let expected = if *gets_in {
            "in\nstatus 0\n"
        } else {
            "status 255\n"
        };
        let told = |stderr: &str| {
            ["Permanently added", "HAS CHANGED", "REVOKED"].map(|word| stderr.contains(word))
        };
        if !plain.stdout.starts_with(expected)
            || ours.stdout != plain.stdout
            || told(&ours.stderr) != told(&plain.stderr)
        {
            faults +=
                &format!("{name} {lines:?} {options}\n  plain: {plain:?}\n  ours:  {ours:?}\n");
        }
    }
    assert!(faults.is_empty(), "{faults}");
}

#[test]
fn a_hashed_line_is_added_that_openssh_accepts() {
    let (lab, _web1) = lab_with("");
    lab.write(".ssh/known_hosts", "# no newline");
    lab.ok(&format!(
        "ssh {NEW} -o HashKnownHosts=yes web1 true && /usr/bin/ssh {STRICT} web1 true"
    ));
    assert!(
        lab.read(".ssh/known_hosts")
            .starts_with("# no newline\n|1|")
    );
}

#[test]
fn first_contact_takes_only_yes_or_the_fingerprint() {
    let (lab, web1) = lab_with("");
    let fingerprint =
        lab.ok("ssh-keygen -lf .ssh/known_hosts | cut -d' ' -f2; : >.ssh/known_hosts");
    let mut terminal = lab.terminal();
    assert_has!(
        terminal.run("ssh -o BatchMode=yes web1 true"),
        "verification failed"
    );
    assert_has!(
        terminal.enter("ssh web1 true").expect("])? "),
        fingerprint.trim()
    );
    terminal.enter("y").expect("Please type");
    assert_has!(terminal.enter("no").prompt(), "verification failed");
    assert_eq!((web1.logins(&lab), &*lab.read(".ssh/known_hosts")), (0, ""));
    terminal.enter("ssh web1 'echo in-$USER'").expect("])? ");
    terminal.enter(fingerprint.trim()).expect("in-web1");
}

#[test]
fn a_host_in_doubt_gets_no_password_and_no_agent() {
    let (lab, _web1) = lab_with("");
    lab.ok("echo \"* $(cat .ssh/id_ed25519.pub)\" >.ssh/known_hosts");
    let shown = lab
        .terminal()
        .run(&format!("ssh {OFF} -o PubkeyAuthentication=no web1 true"));
    assert_has!(shown, "HAS CHANGED", "known_hosts:1", "Permission denied (");
    assert_eq!(
        lab.ok(&format!(
            "ssh-agent ssh {OFF} -A web1 'echo [$SSH_AUTH_SOCK]'"
        )),
        "[]\n"
    );
}

#[test]
fn a_binary_revocation_list_is_refused() {
    let (lab, _web1) = lab_with("");
    let said = lab
        .fails("ssh-keygen -q -k -f krl .ssh/id_ed25519.pub; ssh -o RevokedHostKeys=krl web1 true");
    assert_has!(said, "RevokedHostKeys", "KRL");
}
