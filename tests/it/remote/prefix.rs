//! Servers where words before the command could change a login or a command.

use super::{HEADER, change_shell, log_in};
use crate::lab::{Accepts, Lab, Mode};
use crate::{assert_has, assert_lacks};

#[track_caller]
fn assert_as_plain_ssh(lab: &Lab, line: &str) {
    lab.set_mode(Mode::Plain);
    let plain = lab.sh(line);
    for mode in [Mode::Proxy, Mode::Builtin, Mode::Wrapper] {
        lab.set_mode(mode);
        assert_eq!(lab.sh(line), plain, "{mode:?}: {line}");
    }
}

#[test]
fn a_restricted_shell_keeps_its_logins_commands_and_restrictions() {
    let lab = Lab::new();
    lab.server_of("web1", Accepts::Nothing, "rbash");
    assert_has!(
        lab.ok("hermes-anchor install web1"),
        "commands there do not work"
    );
    assert_as_plain_ssh(&lab, "ssh web1 'echo out; cd /'");
    assert_has!(lab.ok("hermes-anchor doctor web1"), "go without it");
    let mut terminal = lab.terminal();
    assert_has!(terminal.enter("ssh web1").expect("~$ "), HEADER);
    assert_lacks!(
        terminal.enter("hermes_context").expect(HEADER),
        "restricted"
    );
    terminal.enter("cd /").expect("cd: restricted");
}

#[test]
fn a_bashrc_that_starts_another_shell_is_read_as_at_a_plain_login() {
    let lab = Lab::new();
    let host = lab.server_of("web1", Accepts::Nothing, "bash");
    host.write(&lab, ".profile", "echo profile is read\n. ~/.bashrc\n");
    host.write(
        &lab,
        ".bashrc",
        "export SHELL=/bin/zsh\nif [ -t 1 ]; then exec zsh; fi\n",
    );
    for engine in ["builtin", "openssh"] {
        let installed = lab.ok(&format!(
            "HERMES_SSH_ENGINE={engine} hermes-anchor install web1"
        ));
        assert_has!(installed, "for bash");
        assert_lacks!(installed, "Note");
    }
    for mode in [Mode::Wrapper, Mode::Proxy, Mode::Builtin] {
        lab.set_mode(mode);
        let shown = log_in(&lab, "ssh web1");
        assert_has!(shown, "profile is read", "web1% ");
        assert_eq!(shown.matches(HEADER).count(), 1, "{shown}");
        assert_has!(lab.ok("ssh web1 hermes_context"), HEADER);
        let started = log_in(&lab, "ssh -t web1 bash -l");
        assert_eq!(started.matches(HEADER).count(), 1, "{started}");
    }
}

#[test]
fn a_login_that_the_words_would_change_goes_without_them() {
    let lab = Lab::new();
    let host = lab.server_of("web1", Accepts::Nothing, "tcsh");
    host.write(
        &lab,
        ".tcshrc",
        "if ($?SSH_TTY && ! $?loginsh) exec echo no login\n",
    );
    let logins = host.logins(&lab);
    assert_has!(
        lab.ok("hermes-anchor install web1"),
        "Note: logins there do not work"
    );
    assert_eq!(host.logins(&lab), logins + 1);
    assert_lacks!(log_in(&lab, "ssh web1"), "no login");
    assert_has!(lab.ok("ssh web1 hermes_context"), HEADER);
}

#[test]
fn after_chsh_commands_and_logins_are_as_in_plain_ssh() {
    let lab = Lab::new();
    for first in ["bash", "dash", "fish", "tcsh"] {
        let host = lab.server_of(first, Accepts::Nothing, first);
        lab.ok(&format!("hermes-anchor install {first}"));
        for next in ["rbash", "zsh", "fish", "tcsh"] {
            change_shell(&lab, &host, next);
            let output = lab.sh(&format!("ssh {first} 'echo out; exit 3'"));
            let seen = (&*output.stdout, &*output.stderr, output.code);
            assert_eq!(seen, ("out\n", "", 3), "{first} to {next}");
            let shown = log_in(&lab, &format!("ssh {first}"));
            assert_lacks!(shown, "restricted", "not found", "Unknown command");
        }
        change_shell(&lab, &host, if first == "fish" { "tcsh" } else { "fish" });
        assert_has!(
            lab.sh(&format!("hermes-anchor doctor {first}")).stdout,
            "shell has changed"
        );
        assert_has!(
            lab.ok(&format!("hermes-anchor uninstall {first}")),
            "the hook is gone"
        );
        lab.fails(&format!("grep -r 'added by hermes-anchor' {}", host.home));
    }
}

#[test]
fn after_a_forced_command_both_install_and_uninstall_take_the_words_off() {
    let lab = Lab::new();
    let host = lab.server_of("web1", Accepts::Nothing, "bash");
    let key = host.read(&lab, ".ssh/authorized_keys");
    let forced = format!("command=\"echo asked for $SSH_ORIGINAL_COMMAND\" {key}");
    for (verb, said) in [
        ("install", "forced command"),
        ("uninstall", "has forgotten"),
    ] {
        host.write(&lab, ".ssh/authorized_keys", &key);
        lab.ok("hermes-anchor install web1");
        host.write(&lab, ".ssh/authorized_keys", &forced);
        assert_has!(
            lab.sh("hermes-anchor doctor web1").stdout,
            "hermes-anchor uninstall web1"
        );
        assert_has!(lab.fails(&format!("hermes-anchor {verb} web1")), said);
        assert_eq!(lab.ok("ssh web1 uptime"), "asked for uptime\n");
    }
}

#[test]
fn a_forced_command_that_allows_only_some_commands_gets_no_words() {
    let lab = Lab::new();
    let host = lab.server_of("web1", Accepts::Nothing, "bash");
    let filter = "case $SSH_ORIGINAL_COMMAND in sh\\ * | env* | echo*) eval \"$SSH_ORIGINAL_COMMAND\" ;;\n\
                  *) echo denied >&2; exit 1 ;; esac\n";
    host.write(&lab, "filter", filter);
    let key = host.read(&lab, ".ssh/authorized_keys");
    host.write(
        &lab,
        ".ssh/authorized_keys",
        &format!("command=\"sh filter\" {key}"),
    );
    assert_has!(
        lab.ok("hermes-anchor install web1"),
        "commands and logins there do not work"
    );
    assert_as_plain_ssh(&lab, "ssh web1 echo allowed");
}

#[test]
fn uninstall_forgets_a_host_that_is_down() {
    let lab = Lab::new();
    let host = lab.server_of("web1", Accepts::Nothing, "bash");
    lab.ok("hermes-anchor install web1");
    host.stop(&lab);
    assert_has!(
        lab.fails("hermes-anchor uninstall web1"),
        "could not connect",
        "has forgotten"
    );
    host.start(&lab);
    assert_lacks!(lab.ok("ssh web1 'echo $BASH_EXECUTION_STRING'"), "hook.sh");
}
