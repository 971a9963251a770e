//! `setup` among what the user's shell already has.

use super::lab;
use crate::{assert_has, assert_lacks};

const POSIX: [&str; 3] = [
    "alias ssh='ssh -F ~/work.conf'",
    "alias ssh='TERM=vt100 command ssh -F ~/work.conf'",
    "ssh() { command ssh -F ~/work.conf \"$@\"; }",
];

#[test]
fn the_users_own_ssh_keeps_working_and_reaches_the_wrapper() {
    let lab = lab();
    lab.server("web1");
    lab.ok("mv .ssh/config work.conf; hermes-anchor task deploy");
    let fish = ["alias ssh 'ssh -F ~/work.conf'"];
    let csh = ["alias ssh 'ssh -F ~/work.conf \\!*'"];
    for (shell, file, definitions) in [
        ("bash", ".bashrc", &POSIX[..]),
        ("zsh", ".zshrc", &POSIX),
        ("ksh", ".kshrc", &POSIX),
        ("fish", ".config/fish/config.fish", &fish),
        ("tcsh", ".tcshrc", &csh),
    ] {
        for definition in definitions {
            lab.write(file, format!("{definition}\n"));
            lab.ok(&format!("SHELL=/bin/{shell} hermes-anchor setup --yes"));
            let typed = format!("echo 'ssh -n web1 printenv X-Hermes-Task' | {shell} -i; true");
            assert_has!(lab.ok(&typed), "deploy\n");
            let findings = lab.ok(&format!("SHELL=/bin/{shell} hermes-anchor doctor"));
            assert_has!(findings, "your own `ssh` finds hermes-ssh");
            lab.ok("hermes-anchor setup --undo --yes");
            assert_eq!(lab.read(file), format!("{definition}\n"));
        }
    }
}

#[test]
fn a_later_definition_is_noticed_and_cured() {
    let lab = lab();
    lab.ok("hermes-anchor setup --yes");
    lab.append(".bashrc", "alias ssh='TERM=vt100 ssh'\n");
    lab.fails("hermes-anchor doctor");
    lab.ok("hermes-anchor setup --yes && hermes-anchor doctor");
    // Reading the file again changes nothing.
    let typed =
        "printf '%s\\n' 'old=$PATH; . ~/.bashrc' '[ $old = $PATH ] && ssh --version' | bash -i";
    assert_has!(lab.ok(typed), "hermes-ssh 0.");

    lab.ok("sed -i 's|vt100 ssh|vt100 /usr/bin/ssh|' .bashrc");
    assert_has!(lab.ok("hermes-anchor doctor"), "bypasses hermes-ssh");
    lab.ok("sed -i '1i return' .bashrc");
    assert_has!(
        lab.sh("hermes-anchor doctor").stdout,
        "a new shell does not get it"
    );
}

#[test]
fn doctor_finds_the_alias_in_each_shell() {
    let lab = lab();
    for shell in ["bash", "zsh", "fish", "ksh", "tcsh"] {
        let script =
            format!("export SHELL=/bin/{shell}; hermes-anchor setup -y; hermes-anchor doctor");
        assert_has!(
            lab.ok(&script),
            format!("ok      the ssh alias for {shell} is set up\n")
        );
    }
}

#[test]
fn zsh_is_asked_for_its_folder() {
    let lab = lab();
    let zsh = "SHELL=/bin/zsh hermes-anchor";
    lab.ok(&format!("{zsh} setup --yes"));
    lab.write(".zshenv", "echo hello; ZDOTDIR=~/.config/zsh\n");
    assert_has!(
        lab.ok(&format!("{zsh} doctor")),
        "alias for zsh is not set up"
    );
    lab.ok(&format!("mkdir .codex; {zsh} setup --yes"));
    assert_has!(lab.ok("zsh -ic 'ssh --version'"), "hermes-ssh 0.");
    assert_has!(
        lab.ok("CODEX_THREAD_ID=t zsh -c 'ssh --version'"),
        "hermes-ssh 0."
    );
    assert_has!(lab.ok(&format!("{zsh} doctor")), "alias for zsh is set up");
    lab.ok("hermes-anchor setup --undo --yes");
    assert_lacks!(lab.ok("grep -r hermes-ssh .z* .config; true"), "alias");
}

#[test]
fn a_file_that_only_the_login_profile_names_is_found() {
    for (shell, profile, line) in [
        ("zsh", ".zprofile", "ZDOTDIR=~/login\n"),
        ("ksh", ".profile", "ENV=~/login/rc\n"),
    ] {
        let lab = lab();
        lab.write(profile, line);
        lab.ok(&format!("SHELL=/bin/{shell} hermes-anchor setup --yes"));
        for flags in ["-i", "-l -i"] {
            let typed = format!("echo 'ssh --version' | {shell} {flags}; true");
            assert_has!(lab.ok(&typed), "hermes-ssh 0.");
        }
    }
}
