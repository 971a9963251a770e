//! Completion of hosts and sessions, by pressing Tab in each shell.

use crate::lab::{Lab, Terminal};
use crate::{assert_has, assert_lacks};

const ODD_HOST: &str = "odd$(touch${IFS}ran);`x`";

fn lab_with_names() -> Lab {
    let lab = Lab::new();
    lab.write(".ssh/config", "Include more\nHost zebra* !zed\n");
    let more = format!("Host zanzibar\nHost \"{ODD_HOST}\"\nHost esc\x1b[2J\n");
    lab.write(".ssh/more", more);
    lab.ok("HERMES_SESSION_ID=cron:nightly-7 ssh -p 1 127.0.0.77 true; test $? = 255");
    lab
}

fn shell(lab: &Lab, start: &str) -> Terminal {
    let mut person = lab.terminal();
    person.enter(start).expect("ready> ");
    person
}

/// Presses `keys`, and then has the shell print the last word of the line.
#[track_caller]
fn last_word(person: &mut Terminal, keys: &str) -> String {
    person.press(keys).press("\x01last \r").expect("word=<");
    let word = person.expect(">\n");
    person.expect("ready> ");
    word
}

#[test]
fn tab_completes_hosts_and_sessions_as_text() {
    let lab = lab_with_names();
    let common = "PS1='ready> '; last() { printf 'word=<%s>\\n' \"${@: -1}\"; }\n";
    let zsh = "bindkey -e; autoload compinit; compinit -u -D\n";
    lab.write(
        ".bashrc",
        format!("{common}eval \"$(hermes-anchor completions bash)\""),
    );
    lab.write(
        "eval/.zshrc",
        format!("{common}{zsh}eval \"$(hermes-anchor completions zsh)\""),
    );
    lab.write(
        "file/.zshrc",
        format!("{common}fpath=(~/file $fpath); {zsh}"),
    );
    lab.ok("hermes-anchor completions zsh >file/_hermes-anchor");
    for start in ["bash", "ZDOTDIR=~/eval zsh", "ZDOTDIR=~/file zsh"] {
        let mut person = shell(&lab, start);
        for (keys, word) in [
            ("hermes-anchor install z\t", "zanzibar"),
            ("hermes-anchor doctor -p 22 a root@zan\t", "root@zanzibar"),
            ("hermes-anchor host 127.0.0.7\t", "127.0.0.77"),
            ("hermes-anchor log --host=z\t", "--host=zanzibar"),
            ("hermes-anchor memory --host \"z\t", "zanzibar"),
            ("hermes-anchor allow od\t", ODD_HOST),
            ("hermes-anchor allow odd\\$\t", ODD_HOST),
            ("hermes-anchor allow es\t", "es"),
            ("hermes-anchor setup --agent gem\t", "gemini"),
            ("hermes-anchor session resume cr\t", "cron:nightly-7"),
            ("hermes-anchor journey --session cron:n\t", "cron:nightly-7"),
            ("hermes-anchor doc\t", "doctor"),
            ("hermes-anchor install --reu\t", "--reuse"),
            ("hermes-ssh -p 1 127.0.0.7\t", "127.0.0.77"),
        ] {
            assert_eq!(last_word(&mut person, keys), word, "{start}: {keys}");
        }
    }
    lab.ok("test ! -e ran");
}

fn in_fish(lab: &Lab, line: &str) -> String {
    let script = "fish -c 'hermes-anchor completions fish | source; complete -C $argv[1]' \"$1\"";
    let output = lab.sh_with(script, &[line]);
    assert_eq!(output.stderr, "");
    let names = output
        .stdout
        .lines()
        .filter_map(|line| line.split('\t').next());
    names.collect::<Vec<_>>().join(" ")
}

#[test]
fn fish_completes_hosts_and_sessions_as_text() {
    let lab = lab_with_names();
    let all = format!("127.0.0.77 {ODD_HOST} zanzibar");
    for (line, names) in [
        ("hermes-anchor install ", &*all),
        ("hermes-anchor log --host ", &*all),
        ("hermes-anchor prune --host=zan", "--host=zanzibar"),
        ("hermes-anchor uninstall root@zan", "root@zanzibar"),
        ("hermes-anchor search --session ", "cron:nightly-7"),
        ("hermes-anchor install --reu", "--reuse"),
    ] {
        assert_eq!(in_fish(&lab, line), names, "{line}");
    }
    assert_has!(in_fish(&lab, "hermes-ssh 127.0.0.7"), "127.0.0.77");
    lab.ok("test ! -e ran");
}

#[test]
fn the_store_is_only_read_and_may_be_missing_or_broken() {
    let lab = lab_with_names();
    let state = "ls -lA --full-time .hermes/persistent; cat .hermes/persistent/*.db | cksum";
    let before = lab.ok(state);
    assert_has!(in_fish(&lab, "hermes-anchor host "), "127.0.0.77");
    assert_eq!(lab.ok(state), before);
    lab.settings("broken = [");
    assert_has!(in_fish(&lab, "hermes-anchor host "), "127.0.0.77");
    let store = ".hermes/persistent/context-anchor.db";
    for damage in [
        format!("echo junk >{store}"),
        format!("rm {store}; mkfifo {store}"),
        "rm -r .hermes".into(),
    ] {
        lab.ok(&damage);
        let names = in_fish(&lab, "hermes-anchor host ");
        assert_has!(names, "zanzibar");
        assert_lacks!(names, "127.0.0.77");
        assert_eq!(in_fish(&lab, "hermes-anchor log --session "), "");
    }
    lab.ok("test ! -e .hermes");
}

#[test]
fn the_alias_keeps_the_completions_of_ssh_in_zsh() {
    let lab = Lab::new();
    lab.write(".ssh/config", "Host zanzibar\n");
    let start = "PS1='ready> '; bindkey -e; autoload compinit; compinit -u -D
        last() { printf 'word=<%s>\\n' \"${@: -1}\"; }\n";
    lab.write(".zshrc", start);
    lab.ok("SHELL=/bin/zsh hermes-anchor setup --yes");
    let mut person = shell(&lab, "zsh");
    assert_eq!(last_word(&mut person, "ssh -p 22 zan\t"), "zanzibar");
}
