//! `setup`: asking, the alias, the ProxyCommand and undoing.

use super::{lab, snapshot};
use crate::{assert_has, assert_lacks};

#[test]
fn shows_the_changes_and_asks_first() {
    let lab = lab();
    let before = snapshot(&lab);
    assert_has!(
        lab.ok("hermes-anchor setup --dry-run --diff --yes"),
        "Create ~/.bashrc (the ssh alias)\n",
        "+     alias ssh='/usr/bin/env PATH=/run/lab/home/.local/share/hermes-ssh/shell/bin:"
    );
    assert_has!(
        lab.fails("echo y | hermes-anchor setup"),
        "no terminal",
        "--yes"
    );
    assert_has!(
        lab.fails("hermes-anchor setup --agent hermez"),
        "did you mean \"hermes\""
    );
    let mut person = lab.terminal();
    assert_has!(
        person.enter("hermes-anchor setup").expect("[y/N]"),
        "the ssh alias"
    );
    assert_has!(person.enter("").prompt(), "Nothing was changed");
    assert_eq!(snapshot(&lab), before);

    person.enter("hermes-anchor setup").expect("[y/N]");
    assert_has!(person.enter("Y").prompt(), "Open a new shell");
    let after = snapshot(&lab);
    assert_eq!(
        lab.ok("hermes-anchor setup"),
        "There is nothing to change.\n"
    );
    lab.fails("hermes-anchor setup --undo");
    assert_eq!(snapshot(&lab), after);
    lab.ok("hermes-anchor setup --undo --yes");
    assert_eq!(snapshot(&lab), before);
    assert_eq!(
        lab.ok("hermes-anchor setup --undo"),
        "There is nothing to undo.\n"
    );
}

#[test]
fn the_alias_works_in_each_shell_and_from_any_folder() {
    let lab = lab();
    lab.write(".cshrc", "# mine");
    lab.ok("mkdir \"/run/lab/Bob's bin\"; cp /run/lab/bin/hermes-* \"/run/lab/Bob's bin\"");
    for shell in ["bash", "zsh", "fish", "ksh", "tcsh"] {
        let setup = format!("SHELL=/bin/{shell} \"/run/lab/Bob's bin/hermes-anchor\" setup --yes");
        let version = format!("echo 'ssh --version' | PATH=/usr/bin {shell} -i 2>&1; true");
        lab.ok(&setup);
        assert_has!(lab.ok(&version), "hermes-ssh 0.");
        lab.ok("cd /run/lab/Bob*; mv hermes-ssh gone");
        assert_has!(lab.ok(&version), "usage: ssh");
        lab.ok("cd /run/lab/Bob*; mv gone hermes-ssh; hermes-anchor setup --undo --yes");
        assert_has!(lab.ok(&version), "usage: ssh");
    }
    assert_eq!(lab.read(".cshrc"), "# mine");
    assert_has!(
        lab.ok("SHELL=/bin/nu hermes-anchor setup"),
        "\"nu\" is not known"
    );
}

#[test]
fn ssh_keeps_its_completions() {
    let lab = lab();
    lab.append(".ssh/config", "Host zanzibar\n");
    lab.write(".bashrc", "PS1='ready> '; complete -W zanzibar ssh\n");
    lab.write(
        "zsh/.zshrc",
        "PS1='ready> '; autoload compinit; compinit -u\n",
    );
    lab.write(
        ".tcshrc",
        "set prompt='ready> '; complete ssh 'p/1/(zanzibar)/'\n",
    );
    for shell in ["bash", "zsh", "tcsh"] {
        lab.ok(&format!(
            "ZDOTDIR=~/zsh SHELL=/bin/{shell} hermes-anchor setup --yes"
        ));
        let mut person = lab.terminal();
        person
            .enter(&format!("ZDOTDIR=~/zsh {shell}"))
            .expect("ready> ");
        person.press("ssh zan\t").expect("zibar");
    }
    assert_has!(lab.read("zsh/.zshrc"), "alias ssh=");
    lab.ok("SHELL=/bin/fish hermes-anchor setup --yes");
    assert_has!(lab.ok("fish -ic 'complete -C \"ssh zan\"'"), "zanzibar");
}

#[test]
fn the_proxy_block_leaves_each_hosts_bastion_to_be_found() {
    let lab = lab();
    let config = "User me\nHost inner\n  ProxyJump bastion\n";
    lab.write(".ssh/config", config);
    lab.ok("hermes-anchor setup --proxy --yes");
    assert_has!(
        lab.ok("ssh -G inner"),
        "proxycommand /run/lab/home/.local/share/hermes-ssh/bin/hermes-ssh --proxy %h %p\n",
        "user me\n"
    );
    let claimed = lab.ok("HERMES_SSH_CLAIMED=1 ssh -G inner");
    assert_has!(claimed, "proxyjump bastion\n", "user me\n");
    assert_lacks!(claimed, "proxycommand");
    lab.ok("hermes-anchor setup --undo --proxy --yes");
    assert_eq!(lab.read(".ssh/config"), config);
    assert_has!(lab.read(".bashrc"), "alias ssh=");
}

#[test]
fn undo_keeps_links_modes_odd_bytes_and_later_lines() {
    let lab = lab();
    lab.write("dotfiles/bashrc", b"# caf\xe9\r\nexport A=1");
    lab.ok("chmod 640 dotfiles/bashrc; ln -s dotfiles/bashrc .bashrc");
    let before = snapshot(&lab);
    lab.ok("hermes-anchor setup --yes && test -L .bashrc && hermes-anchor setup --undo --yes");
    assert_eq!(snapshot(&lab), before);

    lab.ok(
        "hermes-anchor setup --proxy --yes; echo later >>.bashrc; echo 'Host later' >>.ssh/config",
    );
    // As on a machine that got the files from another.
    lab.ok("rm -r .local; hermes-anchor setup --undo --yes");
    lab.ok("printf '# caf\\351\\r\\nexport A=1\\nlater\\n' | cmp - .bashrc");
    assert_eq!(lab.read(".ssh/config"), "Host later\n");
}

#[test]
fn a_file_that_cannot_be_changed_is_named_and_the_rest_goes_ahead() {
    let lab = lab();
    lab.write(".claude/settings.json", "{\n\"key\": \"sk-secret\",\n}");
    lab.ok("echo mine >.bashrc; chmod 444 .bashrc");
    let output = lab.sh("hermes-anchor setup --proxy --yes");
    assert_eq!(output.code, 1);
    assert_has!(output.stdout, "alias ssh=");
    assert_has!(
        output.stderr,
        "~/.bashrc: it is read-only",
        "settings.json: line 3 is not valid JSON"
    );
    assert_lacks!(output.stderr, "sk-secret");
    assert_eq!(lab.read(".bashrc"), "mine\n");
    assert_has!(lab.read(".ssh/config"), "ProxyCommand");
}
