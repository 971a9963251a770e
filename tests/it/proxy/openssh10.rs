//! The same with a current OpenSSH as the client.

use super::{SET_UP, TASK, UNLIKE_PLAIN_SSH, assert_nothing_left, prepend_to_config};
use crate::assert_has;
use crate::lab::{Lab, Mode, current_openssh};
use crate::parity::{self, terminal};

/// A parity lab whose `ssh` is OpenSSH 10, if that is installed.
fn lab() -> Option<Lab> {
    let prefix = current_openssh()?;
    let lab = parity::lab(Mode::Proxy);
    let switch = "ln -s \"$1\"/bin/{ssh,scp,sftp} /run/lab/bin && mount --bind /etc/ssh \"$1/etc\" && ssh -V";
    assert_has!(lab.sh_with(switch, &[&prefix]).stderr, "OpenSSH_10.");
    Some(lab)
}

#[test]
fn scripts_behave_as_in_plain_ssh() {
    let Some(lab) = lab() else { return };
    parity::compare_scripts_in(&lab, Mode::Proxy, &UNLIKE_PLAIN_SSH);
}

#[test]
fn the_terminal_behaves_as_in_plain_ssh() {
    let Some(lab) = lab() else { return };
    terminal::login_and_resize(&lab);
    terminal::interrupt_a_command(&lab);
    terminal::password_prompt(&lab);
}

#[test]
fn context_arrives_over_a_post_quantum_local_leg_with_no_warning() {
    let Some(lab) = lab() else { return };
    lab.set_mode(Mode::Plain);
    lab.ok("sed -i /KexAlgorithms/d /etc/ssh/ssh_config");
    prepend_to_config(&lab, "Host web1\n  ProxyJump bastion\n");
    lab.ok(SET_UP);
    let output = lab.sh(&format!("ssh -P tag -o RekeyLimit=100K web1 '{TASK}; head -c 999999 /dev/zero | tr \"\\0\" \"\\n\"' | uniq"));
    assert_eq!((&*output.stdout, &*output.stderr), ("parity\n\n", ""));
    assert_has!(
        lab.sh("ssh -v web1 true").stderr,
        "algorithm: mlkem768x25519-sha256"
    );
    lab.ok("scp .ssh/config web1:");
    assert_nothing_left(&lab);
}

#[test]
fn settings_that_depend_on_the_command_lead_to_the_right_host() {
    let Some(lab) = lab() else { return };
    let to_bastion = "  Port 2202\n  User bastion\n";
    let config = lab.read(".ssh/config");
    for (lines, shows) in [
        (
            format!("Match command \"whoami*\"\n{to_bastion}"),
            "bastion\nparity\n",
        ),
        (format!("Match sessiontype exec\n{to_bastion}"), "bastion\n"),
        (
            "Match sessiontype exec\n  SetEnv LC_A=b\n".into(),
            "web1\nparity\n",
        ),
    ] {
        lab.write(".ssh/config", format!("{lines}{config}"));
        assert_eq!(
            lab.sh(&format!("ssh web1 'whoami; {TASK}'")).stdout,
            shows,
            "{lines}"
        );
    }
}
