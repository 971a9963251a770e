use crate::lab::{Accepts, Lab, Mode, Server, ServerSpec};
use crate::{assert_has, assert_lacks, parity};

fn home_state(lab: &Lab, host: &Server) -> String {
    lab.ok(&format!(
        "cd {} && find . ! -path './.local*' ! -path './.cache*' -printf '%p %y %m %l\\n' -type f -exec cksum {{}} + | sort",
        host.home
    ))
}

#[test]
fn uninstall_restores_every_byte_link_and_mode() {
    let lab = Lab::new();
    for (shell, prepare) in [
        (
            "bash",
            r"mkdir dots; printf 'A=1\r\nB=\377' >dots/rc; chmod 640 dots/rc; ln -sf dots/rc .bashrc; : >.bash_profile",
        ),
        ("zsh", "mkdir z; echo 'export ZDOTDIR=~/z' >.zshenv"),
        ("dash", "rm .profile"),
        ("tcsh", "printf 'set a = 1' >.tcshrc"),
        ("fish", "true"),
    ] {
        let host = lab.server_of(shell, Accepts::Locale, shell);
        lab.ok(&format!(
            "cd {} && {{ {prepare}; }} && chown -hR {shell}: . && ssh {shell} true",
            host.home
        ));
        let before = home_state(&lab, &host);
        let logins = host.logins(&lab);
        lab.ok(&format!("hermes-anchor install {shell}"));
        assert_eq!(host.logins(&lab), logins + 1);
        let installed = home_state(&lab, &host);
        assert!(
            shell != "bash"
                || installed.contains("./.bashrc l") && installed.contains("./dots/rc f 640")
        );
        host.write(&lab, ".hermes-ssh/hook.sh", "# an older hook\n");
        lab.ok(&format!("hermes-anchor install {shell}"));
        assert_eq!(home_state(&lab, &host), installed, "{shell}");
        assert_has!(
            lab.ok(&format!("ssh {shell} hermes_context")),
            "[AGENT CONTEXT]"
        );
        lab.ok(&format!("hermes-anchor uninstall {shell}"));
        assert_eq!(home_state(&lab, &host), before, "{shell}");
        assert_lacks!(lab.ok(&format!("ssh {shell} env")), "HERMES");
    }
}

#[test]
fn uninstall_keeps_what_the_user_has_added() {
    let lab = Lab::new();
    let host = lab.server_of("web1", Accepts::Locale, "zsh");
    lab.ok("hermes-anchor install web1");
    host.write(
        &lab,
        ".zshenv",
        &format!("A=1\n{}B=2", host.read(&lab, ".zshenv")),
    );
    lab.ok("hermes-anchor uninstall web1");
    assert_eq!(host.read(&lab, ".zshenv"), "A=1\nB=2");
    assert_has!(lab.ok("hermes-anchor uninstall web1"), "there was no hook");
}

#[test]
fn a_zdotdir_from_the_server_is_followed() {
    let lab = Lab::new();
    let sshd_config = "SetEnv ZDOTDIR=/run/lab/hosts/web1/home/z";
    lab.server_with(
        "web1",
        ServerSpec {
            shell: "zsh",
            sshd_config,
            ..ServerSpec::default()
        },
    );
    assert_has!(lab.ok("hermes-anchor install web1"), "/z/.zshenv");
}

#[test]
fn each_host_is_reported_and_one_failure_stops_no_other() {
    let lab = Lab::new();
    let stuck = lab.server("stuck");
    lab.server("web1");
    lab.ok(&format!("chmod 444 {}/.bashrc", stuck.home));
    let output =
        lab.sh("hermes-anchor install -o BatchMode=yes stuck nowhere.invalid web1 --forward");
    assert_eq!(output.code, 1);
    assert_has!(output.stdout, "web1: the hook is in");
    assert_has!(
        output.stderr,
        "[3/3] web1",
        "first line:\nif [ -r",
        "2 of 3 failed: stuck, nowhere.invalid"
    );
    assert_has!(
        lab.read(".config/hermes-ssh/config.toml"),
        "match = \"web1\"\nforward = true"
    );
}

#[test]
fn windows_and_appliances_are_left_alone_and_stay_usable() {
    let lab = Lab::new();
    for (name, behaviour) in [
        (
            "windows",
            "echo \"'sh' is not recognized as an internal or external command\" >&2; exit 1",
        ),
        (
            "router",
            "echo \"$SSH_ORIGINAL_COMMAND\"; echo '% Invalid input'",
        ),
        ("switch", "printf 'switch# '; cat >>typed"),
    ] {
        let sshd_config = &format!("ForceCommand {}", behaviour.replace('#', ">"));
        let accepts = Accepts::Nothing;
        let host = lab.server_with(
            name,
            ServerSpec {
                accepts,
                sshd_config,
                ..ServerSpec::default()
            },
        );
        assert_has!(
            lab.fails(&format!("hermes-anchor install {name}")),
            "left alone"
        );
        assert_eq!(
            lab.sh(&format!("ssh {name} show version")),
            lab.sh(&format!("/usr/bin/ssh {name} show version"))
        );
        lab.ok(&format!(
            "cd {} && test ! -e .hermes-ssh && test ! -s typed",
            host.home
        ));
    }
}

#[test]
fn the_command_carrier_goes_only_where_it_is_safe() {
    let lab = Lab::new();
    let host = lab.server_of("web1", Accepts::Dropbear, "bash");
    let is_carried = |ssh: &str, padding: usize| {
        let command = format!("'echo \"$BASH_EXECUTION_STRING\" #{}'", "x".repeat(padding));
        lab.ok(&format!("{ssh} web1 {command}")).contains("v=1|")
    };
    assert!(!is_carried("ssh", 0));
    lab.ok("hermes-anchor install web1 && hermes-anchor mission private && ssh-keygen -qt ed25519 -N '' -f other");
    assert!(is_carried("ssh", 0) && is_carried("ssh-agent ssh", 0));
    assert_lacks!(lab.ok("ssh web1 hermes_context"), "private");
    assert!(!is_carried("ssh", 8900));
    lab.append(
        format!("{}/.ssh/authorized_keys", host.home),
        &lab.read("other.pub"),
    );
    assert!(!is_carried("ssh -i other", 0));
    assert!(!is_carried(
        "eval $(ssh-agent) >/dev/null; ssh-add -q other; ssh",
        0
    ));
    lab.settings("[[host]]\nmatch = 'web1'\nsend = 'none'");
    assert!(!is_carried("ssh", 0));
}

#[test]
fn the_command_carrier_changes_no_scenario() {
    let accepts = Accepts::Nothing;
    let lab = parity::lab_with(
        Mode::Wrapper,
        ServerSpec {
            accepts,
            ..ServerSpec::default()
        },
    );
    // This server refuses the variables that the scenario looks for.
    parity::compare_scripts_in(&lab, Mode::Wrapper, &["own-variables"]);
    parity::terminal::login_and_resize(&lab);
    parity::terminal::interrupt_a_command(&lab);
}

#[test]
fn a_command_still_runs_after_the_login_shell_changes() {
    let lab = Lab::new();
    for shell in ["dash", "fish", "tcsh"] {
        lab.server_of(shell, Accepts::Nothing, shell);
        lab.ok(&format!("hermes-anchor install {shell}"));
        let users = lab.read("/etc/passwd");
        for next in ["bash", "dash", "fish", "tcsh"] {
            lab.write(
                "/etc/passwd",
                users.replace(&format!("home:/bin/{shell}"), &format!("home:/bin/{next}")),
            );
            assert_eq!(
                lab.sh(&format!("ssh {shell} echo ran")).stdout,
                "ran\n",
                "{shell} to {next}"
            );
        }
    }
}
