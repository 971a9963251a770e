//! Every way to log in.

use super::lab_with;
use crate::lab::{Lab, PASSWORD, Server};
use crate::{assert_has, assert_lacks};

const PASSPHRASE: &str = "two words";

/// Makes the key `name`, and lets only it in.
fn authorize(lab: &Lab, server: &Server, name: &str, options: &str) {
    lab.ok(&format!("ssh-keygen -q -a 1 -N '' {options} -f {name}"));
    server.write(
        lab,
        ".ssh/authorized_keys",
        &lab.read(format!("{name}.pub")),
    );
}

#[test]
fn keys_of_every_type_and_format_work_from_files_and_the_agent() {
    let (lab, web1) = lab_with("");
    let mut terminal = lab.terminal();
    for (index, options) in [
        "-t ed25519",
        "-t ecdsa -b 256",
        "-t ecdsa -b 384",
        "-t ecdsa -b 521",
        "-t rsa -b 2048",
        "-t rsa -b 2048 -m PEM",
        "-t ecdsa -m PEM",
        "-t rsa -b 2048 -m PKCS8",
        "-t ecdsa -m PKCS8",
    ]
    .into_iter()
    .enumerate()
    {
        let key = format!("key{index}");
        authorize(&lab, &web1, &key, options);
        lab.ok(&format!("rm {key}.pub; ssh -i {key} web1 true"));
        lab.ok(&format!(
            "ssh-agent sh -c 'ssh-add -q {key}; ssh web1 true'"
        ));
        let format = options.find("-m").map_or("", |at| &options[at..]);
        lab.ok(&format!(
            "ssh-keygen -q -p -a 1 {format} -N '{PASSPHRASE}' -f {key}"
        ));
        if options == "-t ecdsa -m PEM" {
            assert_has!(
                lab.fails(&format!("ssh -i {key} web1 true")),
                "old PEM encryption",
                "ssh-keygen -p"
            );
            continue;
        }
        terminal.enter(&format!("ssh -i {key} web1 'echo in-$USER'"));
        terminal.expect(&format!("Enter passphrase for key '{key}': "));
        terminal.enter("wrong").expect("Enter passphrase");
        let shown = terminal.enter(PASSPHRASE).expect("in-web1");
        assert_lacks!(shown, PASSPHRASE);
        terminal.prompt();
    }
}

#[test]
fn a_passphrase_is_asked_for_only_when_it_can_help() {
    let (lab, web1) = lab_with("");
    lab.ok(&format!(
        "ssh-keygen -q -a 1 -t ed25519 -N '{PASSPHRASE}' -f unwanted"
    ));
    let mut terminal = lab.terminal();
    assert_eq!(
        terminal.run("ssh -i unwanted -i .ssh/id_ed25519 web1 whoami"),
        "web1\n"
    );

    authorize(
        &lab,
        &web1,
        "locked",
        &format!("-t ed25519 -N '{PASSPHRASE}'"),
    );
    assert_has!(
        lab.fails("ssh -i locked web1 true"),
        "has a passphrase",
        "Permission denied ("
    );
    assert_has!(
        terminal.run("ssh -o BatchMode=yes -i locked web1 true"),
        "Permission denied ("
    );
    terminal
        .enter("ssh -i locked web1 'echo in-$USER'")
        .expect("Enter passphrase");
    terminal.enter("").expect("'s password: ");
    terminal.enter(PASSWORD).expect("in-web1");
}

#[test]
fn the_agent_is_chosen_and_limited_as_configured() {
    let (lab, web1) = lab_with("");
    authorize(&lab, &web1, "key", "-t ed25519");
    lab.ok("ssh-agent -a $PWD/agent; SSH_AUTH_SOCK=agent ssh-add -q key; rm key");
    for (options, gets_in) in [
        ("", true),
        ("-o IdentityAgent=none", false),
        ("-o IdentitiesOnly=yes", false),
        ("-o IdentitiesOnly=yes -i key.pub", true),
        ("-o PubkeyAcceptedAlgorithms=-ssh-ed25519", false),
    ] {
        let output = lab.sh(&format!("SSH_AUTH_SOCK=agent ssh {options} web1 true"));
        assert_eq!(output.code == 0, gets_in, "{options}: {output:?}");
    }
    lab.ok("ssh -o 'IdentityAgent=~/agent' web1 true && MINE=agent ssh -o 'IdentityAgent=$MINE' web1 true");
}

#[test]
fn a_forwarded_agent_keeps_a_keys_limits() {
    let (lab, _web1) = lab_with("");
    let script = "ssh-keygen -q -t ed25519 -N '' -C limited -f key
        echo \"elsewhere $(cat key.pub)\" >hosts
        ssh-agent sh -c 'ssh-add -q -H hosts -h elsewhere key; ssh-add -q; ssh-add -l >&2; ssh -A web1 ssh-add -l'";
    let output = lab.sh(script);
    assert_has!(output.stderr, "limited");
    assert_has!(output.stdout, "root@laptop");
    assert_lacks!(output.stdout, "limited");
}

#[test]
fn certificates_work_beside_the_key_by_name_and_in_the_agent() {
    let (lab, _web1) = lab_with("TrustedUserCAKeys /run/lab/home/ca.pub\nAuthorizedKeysFile none");
    lab.ok("ssh-keygen -q -t ed25519 -N '' -f ca");
    for kind in ["ed25519", "ecdsa", "rsa"] {
        lab.ok(&format!(
            "ssh-keygen -q -t {kind} -N '' -f {kind}; ! ssh -i {kind} web1 true"
        ));
        lab.ok(&format!(
            "ssh-keygen -q -s ca -I id -n web1 {kind}.pub; ssh -i {kind} web1 true"
        ));
        lab.ok(&format!(
            "ssh-agent sh -c 'ssh-add -q {kind}; ssh web1 true'"
        ));
        lab.ok(&format!(
            "mv {kind}-cert.pub cert; ssh -i {kind} -o CertificateFile=cert web1 true"
        ));
        lab.ok(&format!(
            "ssh-agent sh -c 'ssh-add -q {kind}; ssh -o CertificateFile=cert web1 true'"
        ));
    }
}

#[test]
fn a_key_that_others_can_read_is_not_used() {
    let (lab, _web1) = lab_with("");
    assert_has!(
        lab.fails("chmod 644 .ssh/id_ed25519; ssh web1 true"),
        "bad permissions",
        "chmod 600"
    );
}

#[test]
fn keyboard_interactive_follows_a_key_as_second_factor() {
    let (lab, _web1) = lab_with("UsePAM yes\nAuthenticationMethods publickey,keyboard-interactive");
    assert_has!(
        lab.fails("ssh web1 true"),
        "Permission denied (keyboard-interactive)."
    );
    let mut terminal = lab.terminal();
    terminal
        .enter("ssh web1 'echo in-$USER'")
        .expect("(web1@127.0.0.1) Password: ");
    assert_lacks!(terminal.enter(PASSWORD).expect("in-web1"), PASSWORD);
}

#[test]
fn a_prompt_outlasts_time_limits_and_gives_the_echo_back() {
    let (lab, _web1) = lab_with("");
    let mut terminal = lab.terminal();
    // Under sh, as an interactive bash would repair the terminal itself.
    let ssh = "ssh -o PubkeyAuthentication=no web1 true";
    terminal.enter(&format!(
        "sh -c 'trap : INT; a=$(stty -g); {ssh}; [ $a = $(stty -g) ] && echo same-$?'"
    ));
    terminal.expect("password: ");
    assert_has!(terminal.press("\x03").prompt(), "same-0");

    lab.ok(&format!(
        "ssh-keygen -q -p -a 1 -N '{PASSPHRASE}' -f .ssh/id_ed25519"
    ));
    terminal.enter("ssh -o ServerAliveInterval=3 -o ServerAliveCountMax=1 web1 'echo in-$USER'");
    terminal.expect("Enter passphrase");
    // No event shows that the keepalive's time is up: that nothing happens is the test.
    std::thread::sleep(std::time::Duration::from_secs(4));
    terminal.enter(PASSPHRASE).expect("in-web1");
}

#[test]
fn a_banner_is_shown_without_its_escapes() {
    let (lab, _web1) = lab_with("Banner /run/lab/home/banner");
    lab.write("banner", "Keep\x1b[2J out\n");
    assert_eq!(lab.sh("ssh web1 true").stderr, "Keep[2J out\n");
    assert_eq!(lab.sh("ssh -q web1 true").stderr, "");
}
