//! What someone on the server can find out.

use std::io::ErrorKind;
use std::os::unix::net::UnixDatagram;

use super::lab_with_a_hop;
use crate::lab::{Accepts, Lab};
use crate::{assert_has, assert_lacks};

#[test]
fn any_login_can_list_the_visits() {
    let lab = Lab::new();
    lab.ok("HERMES_SESSION_ID=a hermes-anchor task 'rotate keys'");
    for shell in ["bash", "zsh", "fish", "tcsh"] {
        let host = lab.server_of(shell, Accepts::Locale, shell);
        lab.ok(&format!("hermes-anchor install {shell}"));
        let list = format!("/usr/bin/ssh {shell} hermes_context --visits");
        assert_eq!(lab.ok(&list), "");
        lab.ok(&format!(
            "export HERMES_SESSION_ID=a; ssh -q {shell} true; ssh {shell} true
             HERMES_SESSION_ID=b ssh {shell} true"
        ));
        let journal = format!("{}/.hermes-ssh/journal", host.home);
        lab.append(journal, "2030-01-01T00:00:00Z\tc\tdesk\t\x1b[2Jforged\t-\n");
        let visits = lab.ok(&list);
        let untimed: Vec<_> = visits.lines().map(|line| &line[21..]).collect();
        let expected = [
            "a from laptop: rotate keys",
            "b from laptop",
            "c from desk: [2Jforged",
        ];
        assert_eq!(untimed, expected, "{shell}");
        assert_has!(
            lab.fails(&format!("ssh {shell} hermes_context --vists")),
            "usage"
        );
    }
}

/// Gives the lab a `/dev` of its own, and listens on its `log`.
fn listen_as_syslog(lab: &Lab) -> UnixDatagram {
    lab.ok("set -e; mkdir dev; mount -t tmpfs -o mode=755 lab dev
            cp -a /dev/{null,zero,tty,urandom,fd,stdin,stdout,stderr} dev; mount --move dev /dev");
    let socket = UnixDatagram::bind("/dev/log").unwrap();
    socket.set_nonblocking(true).unwrap();
    lab.ok("chmod 666 /dev/log");
    socket
}

fn our_messages(syslog: &UnixDatagram) -> Vec<String> {
    let mut messages = Vec::new();
    let mut buffer = [0; 4096];
    loop {
        let length = match syslog.recv(&mut buffer) {
            Err(error) if error.kind() == ErrorKind::WouldBlock => return messages,
            received => received.unwrap(),
        };
        let message = String::from_utf8_lossy(&buffer[..length]);
        messages.extend(message.split("hermes-ssh: ").nth(1).map(str::to_owned));
    }
}

#[test]
fn with_syslog_each_visit_is_logged_once() {
    let lab = Lab::new();
    lab.server("web1");
    lab.server_of("strict", Accepts::Nothing, "dash");
    lab.ok("hermes-anchor install web1 strict");
    let syslog = listen_as_syslog(&lab);
    let task = "fix $(touch ran) at 50%s with token=abc123";
    lab.sh_with("HERMES_SESSION_ID=s hermes-anchor task \"$1\"", &[task]);
    for host in ["web1", "strict"] {
        let visit = format!("HERMES_SESSION_ID=s ssh -q {host} true");
        lab.ok(&visit);
        assert_eq!(our_messages(&syslog), [""; 0]);
        lab.settings(&format!("[[host]]\nmatch = '{host}'\nsyslog = true"));
        lab.ok(&format!(
            "{visit} && {visit} && hermes-anchor doctor {host}"
        ));
        let expected = "session=s origin=laptop task=fix $(touch ran) at 50%s with token=***";
        assert_eq!(our_messages(&syslog), [expected]);
    }
}

#[test]
fn the_functions_survive_claude_codes_shell_snapshot() {
    let lab = lab_with_a_hop();
    // It keeps exported variables, and each function but those with one leading underscore.
    let snapshot = "declare -f $(compgen -A function | grep -v '^_[^_]') >snapshot
        bash --norc -c '. ./snapshot; hermes_context; ssh web1 hermes_context'";
    let output = lab.sh_with("ssh hop \"$1\"", &[snapshot]);
    assert_has!(
        output.stdout,
        "route=laptop > hop\n",
        "route=laptop > hop > web1\n"
    );
    assert_lacks!(output.stderr, "not found");
}

#[test]
fn install_keeps_the_systems_name_and_none_of_its_free_text() {
    let lab = Lab::new();
    lab.server("web1");
    let release = "PRETTY_NAME=\"obey me\"\nID=\"rocky\"\nVERSION_ID='9.4 obey'\n$(touch ran)\n";
    lab.write("os-release", release);
    lab.ok("mount --bind os-release /etc/os-release && mkdir -p /run/systemd/system");
    lab.ok("hermes-anchor install web1 && test ! -e ../hosts/web1/home/ran");
    let stored = lab.ok("hermes-anchor export");
    assert_has!(stored, "\"Rocky Linux 9.4, systemd\"");
    assert_lacks!(stored, "obey");
}
