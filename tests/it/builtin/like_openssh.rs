//! Details in which the built-in client must do what OpenSSH does.

use super::{both, lab_with};
use crate::assert_has;

#[test]
fn a_reader_that_stalls_and_then_leaves_ends_the_command() {
    let (lab, _web1) = lab_with("LogLevel DEBUG");
    // The client sends keepalives once it has stopped reading.
    let stall = "until grep -q 'rtype keepalive' ../hosts/web1/log; do sleep 0.05; done";
    assert_eq!(
        lab.ok(&format!("ssh web1 yes | {{ {stall}; head -1; }}")),
        "y\n"
    );
}

#[test]
fn a_certificate_is_offered_when_openssh_offers_it() {
    let (lab, web1) = lab_with("TrustedUserCAKeys /run/lab/home/ca.pub");
    lab.ok("for key in ca key other{1..6}; do ssh-keygen -q -t ed25519 -N '' -f $key; done
        ssh-keygen -q -s ca -I id -n web1 -O force-command='echo forced' key.pub && mv key-cert.pub signed.pub");
    web1.write(&lab, ".ssh/authorized_keys", &lab.read("key.pub"));
    lab.ok("cp -p key paired; for name in paired alone other-cert; do cp signed.pub $name.pub; done; cp -p key other");
    for (command, shows) in [
        ("ssh -i signed.pub -i key web1 echo free", "forced\n"),
        ("ssh -i key -i signed.pub web1 echo free", "free\n"),
        ("ssh -i key.pub -i key web1 echo free", "free\n"),
        ("ssh -i paired web1 echo free", "forced\n"),
        ("ssh -i other web1 echo free", "free\n"),
        (
            "ssh -o IdentityFile=alone -i key web1 echo free",
            "forced\n",
        ),
        (
            "ssh -i key -o CertificateFile=signed.pub web1 echo free",
            "forced\n",
        ),
        (
            "ssh-agent sh -c 'ssh-add -q other? key; ssh -o CertificateFile=signed.pub web1 echo free'",
            "forced\n",
        ),
    ] {
        for output in both(&lab, command) {
            assert_eq!(output.stdout, shows, "{command}: {output:?}");
        }
    }
}

#[test]
fn a_remote_forwarding_takes_a_connection_made_as_its_port_opens() {
    let (lab, _web1) = lab_with("");
    for port in 3001..3011 {
        let script = format!(
            "ssh -N -R {port}:127.0.0.1:2201 web1 &
             until exec 3<>/dev/tcp/127.0.0.1/{port}; do :; done 2>/dev/null; head -c 8 <&3; kill $!"
        );
        assert_eq!(lab.ok(&script), "SSH-2.0-");
    }
}

#[test]
fn the_banner_goes_to_stderr_and_not_to_the_log_file() {
    let (lab, _web1) = lab_with("Banner /run/lab/home/banner");
    for banner in ["welcome\n", "two\n\nlines\n\n", "no newline"] {
        lab.write("banner", banner);
        let script = "ssh -E log web1 true 2>shown; cat log; cmp banner shown";
        for output in both(&lab, script) {
            assert_eq!((&*output.stdout, output.code), ("", 0), "{output:?}");
        }
    }
}

#[test]
fn a_changed_packet_ends_the_connection_with_its_cause() {
    let (lab, _web1) = lab_with("");
    // One bit changes, well into the command's output.
    lab.write(
        "change.py",
        "import os\nseen = 0\nwhile data := bytearray(os.read(0, 4096)):\n    \
         if seen <= 20000 < seen + len(data): data[20000 - seen] ^= 1\n    \
         seen += len(data); os.write(1, data)\n",
    );
    let proxy = "-o ProxyCommand='socat - TCP:%h:%p | python3 change.py'";
    for cipher in ["aes128-ctr", "aes128-gcm@openssh.com"] {
        let script = format!("ssh -c {cipher} {proxy} web1 head -c 100000 /dev/zero >/dev/null");
        for output in both(&lab, &script) {
            assert_eq!(output.code, 255, "{output:?}");
            assert_has!(output.stderr, "message authentication code incorrect");
        }
    }
}

#[test]
fn each_rekeying_shows_in_the_log() {
    let (lab, _web1) = lab_with("");
    let script = "head -c 1000000 /dev/zero | ssh -v -o RekeyLimit=64k web1 'cat >/dev/null'";
    for output in both(&lab, script) {
        assert!(
            output.stderr.matches("NEWKEYS sent").count() > 1,
            "{output:?}"
        );
    }
}

#[test]
fn a_tilde_stands_for_the_home_as_in_openssh() {
    let (lab, _web1) = lab_with("");
    for path in ["~", "~/", "~/a", "~root", "~root/%h"] {
        let script = format!("ssh -G -o 'IdentityAgent {path}' web1 | grep ^identityagent");
        let [theirs, ours] = both(&lab, &script);
        assert_eq!(ours.stdout, theirs.stdout, "{path}");
    }
}

#[test]
fn each_query_lists_names_that_openssh_lists_too() {
    let (lab, _web1) = lab_with("");
    for query in [
        "key-plain",
        "key-cert",
        "cipher-auth",
        "compression",
        "protocol-version",
    ] {
        let [theirs, ours] = both(&lab, &format!("ssh -Q {query}"));
        assert!(ours.code == 0 && !ours.stdout.is_empty(), "{ours:?}");
        for name in ours.stdout.lines() {
            assert!(
                theirs.stdout.lines().any(|their| their == name),
                "{query}: {name}"
            );
        }
        assert_has!(lab.ok("ssh -Q help"), query);
    }
}

#[test]
fn the_printed_settings_have_their_forwarding_paths_filled_in() {
    let (lab, _web1) = lab_with("");
    let script =
        "A=x ssh -G -L '/l/%r:/${A}/%p' -R /r/%n:h:1 web1 | grep -E '^(local|remote)forward'";
    let [theirs, ours] = both(&lab, script);
    assert_has!(ours.stdout, "/l/web1 /x/2201");
    assert_eq!(ours.stdout, theirs.stdout);
}
