use crate::lab::{Accepts, Lab, Mode};
use crate::{assert_has, assert_lacks, parity};

const HOOK: &str = include_str!("../../../contrib/hermes-hook.sh");
const PAYLOAD: &str = "LC_HERMES_CONTEXT='v=1|session=s|task=a b|show=always|forward=1'";

#[test]
fn it_works_by_hand_from_the_three_names_alone() {
    let lab = Lab::new();
    for (shell, file) in [
        ("bash", ".bashrc"),
        ("dash", ".profile"),
        ("ash", ".profile"),
    ] {
        let host = lab.server_of(shell, Accepts::ThreeNames, shell);
        host.write(&lab, "hermes-hook.sh", HOOK);
        lab.append(
            format!("{}/{file}", host.home),
            ". ~/hermes-hook.sh\n. ~/hermes-hook.sh\necho ready\n",
        );
        let mut terminal = lab.terminal();
        for (id, count) in [
            ("one", "1 session\n"),
            ("two", "2 sessions\n"),
            ("one", "2 sessions\n"),
        ] {
            terminal.enter(&format!(
                "export HERMES_SESSION_ID={id}; hermes-anchor task t-{id}; ssh {shell}"
            ));
            let greeting = terminal.expect("ready\n");
            assert_has!(
                greeting,
                count,
                &format!("task=t-{id}\nsession={id}\nroute=laptop > {shell}")
            );
            assert_eq!(greeting.matches("[AGENT").count(), 1);
            assert_lacks!(
                terminal.enter("bash -i </dev/null; exit").prompt(),
                "[AGENT"
            );
        }
    }
}

#[test]
fn no_option_or_alias_disturbs_it_and_it_disturbs_none() {
    let lab = Lab::new();
    lab.write("hook", HOOK);
    let aliases = "alias awk=false printf=false export=false unset=false set=false command=false ssh='ssh -A'";
    for (shell, options) in [
        (
            "bash",
            "shopt -s expand_aliases extglob failglob nocasematch; set -o posix -o pipefail",
        ),
        (
            "bash",
            "shopt -s expand_aliases; awk() { exit 9; }; mawk() { exit 9; }",
        ),
        (
            "zsh",
            "setopt warncreateglobal rcquotes ksharrays shwordsplit extendedglob globsubst",
        ),
        ("dash", ":"),
        ("ksh", ":"),
        ("busybox ash", ":"),
    ] {
        let state = "\\printf '%s\\n' \"$- $IFS $*\"; \\alias; \\umask; \\pwd";
        lab.write("script", format!(
            "{options}; set -euaC -- x y; IFS=a; {aliases}\n{{ {state}; }} >|before\n. ./hook\n. ./hook\n\
             {{ {state}; }} >|after\necho \"$HERMES_ANCHOR_TASK\"\nenv | grep -c _hermes || :\n"
        ));
        let output = lab.sh(&format!("rm -rf .hermes-ssh; {PAYLOAD} {shell} script"));
        assert_eq!(
            (&*output.stdout, output.code),
            ("a b\n0\n", 0),
            "{shell}: {output:?}"
        );
        assert!(
            output.stderr.starts_with("[AGENT") && output.stderr.ends_with("1 session\n"),
            "{output:?}"
        );
        assert_eq!(output.stderr.matches("[AGENT").count(), 1, "{shell}");
        assert_eq!(lab.read("after"), lab.read("before"), "{shell}");

        let without = lab.sh(&format!(
            "rm -r .hermes-ssh; {shell} script; test ! -e .hermes-ssh"
        ));
        assert_lacks!(without.stderr, "[AGENT");
        assert_eq!(without.code, 0);
    }
}

#[test]
fn the_journal_is_private_bounded_and_safe_for_many_at_once() {
    let lab = Lab::new();
    lab.write("hook", HOOK);
    let visits = |range: &str| {
        lab.ok(&format!(
            "seq {range} | xargs -P 8 -I % env LC_HERMES_CONTEXT='v=1|session=s%|task=t' bash -c '. ./hook; : secret'"
        ));
        lab.ok("cat .hermes-ssh/journal*")
    };
    let journal = visits("1 150");
    assert_eq!(journal.lines().count(), 150);
    assert_lacks!(journal, "secret");
    assert!((100..=230).contains(&visits("151 450").lines().count()));
    assert_eq!(
        lab.ok("stat -c %a .hermes-ssh .hermes-ssh/journal.old"),
        "700\n600\n"
    );
    let header = lab.sh(&format!("{PAYLOAD} bash hook")).stderr;
    assert!((1400..=1500).contains(&header.chars().count()), "{header}");
}

#[test]
fn a_read_only_home_still_shows_the_header() {
    let lab = Lab::new();
    let web1 = lab.server("web1");
    lab.ok(&format!(
        "hermes-anchor install web1 && mount --bind -o ro {0} {0}",
        web1.home
    ));
    let output = lab.sh("HERMES_SESSION_ID=s ssh web1 echo out");
    assert_eq!(output.stdout, "out\n");
    assert!(output.stderr.starts_with("[AGENT") && output.stderr.ends_with("1 session\n"));
}

#[test]
fn only_a_host_with_forward_passes_the_context_on() {
    let lab = Lab::new();
    lab.server("web1");
    let git = lab.server("git");
    git.write(&lab, ".bashrc", "");
    lab.ok("export HERMES_SESSION_ID=s; hermes-anchor install web1; hermes-anchor task t; hermes-anchor mission m");
    for shell in ["bash", "zsh", "dash", "fish", "tcsh"] {
        let hop = lab.server_of(shell, Accepts::Locale, shell);
        lab.ok(&format!(
            "install -o {shell} -m 600 .ssh/* {}/.ssh",
            hop.home
        ));
        let on_hop = |line: &str| {
            lab.sh_with(
                &format!("HERMES_SESSION_ID=s ssh -q {shell} \"$1\""),
                &[line],
            )
            .stdout
        };
        let wrapper = "/run/lab/bin/hermes-ssh";
        lab.ok(&format!("hermes-anchor install {shell}"));
        for ssh in ["ssh", wrapper] {
            assert_lacks!(on_hop(&format!("{ssh} web1 env")), "HERMES", "Hermes");
        }
        lab.ok(&format!("hermes-anchor install --forward {shell}"));
        for ssh in ["ssh", wrapper] {
            let seen = on_hop(&format!("{ssh} web1 'hermes_context; env'"));
            assert_has!(
                seen,
                &format!("task=t\nsession=s\nroute=laptop > {shell} > web1\n[THREAD")
            );
            assert_has!(
                seen,
                &format!("X-Hermes-Host={shell}\n"),
                "X-Hermes-Context=v=1",
                "X-Hermes-Task=t\n"
            );
            assert_lacks!(seen, "forward=1");
            let forge = on_hop(&format!("{ssh} git env"));
            assert_has!(forge, "USER=git");
            assert_lacks!(forge, "HERMES", "Hermes");
        }
    }
}

#[test]
fn a_multiplexer_shows_the_attached_session_or_none() {
    let lab = parity::lab(Mode::Wrapper);
    for (start, attach, detach, expected) in [
        ("tmux", "tmux attach", "\x02d", "session=second"),
        (
            "SCREENDIR=~/screens screen",
            "SCREENDIR=~/screens screen -r",
            "\x01d",
            "no agent context",
        ),
    ] {
        let mut terminal = lab.terminal();
        let mut visit = |session: &str, line: &str, ask: &str, answer: &str| {
            terminal
                .enter(&format!("HERMES_SESSION_ID={session} ssh web1"))
                .expect("~$ ");
            terminal
                .enter(&format!("{line}; exit"))
                .expect("\x1b[?1049h");
            let shown = terminal.enter(ask).expect(answer);
            terminal.press(detach).prompt();
            shown
        };
        // screen opens with a notice that Enter dismisses.
        visit("first", start, "\recho in$((6*7))", "in42");
        let shown = visit(
            "second",
            attach,
            "echo \"[$HERMES_ANCHOR_SESSION]\"; hermes_context",
            expected,
        );
        assert_lacks!(shown, "session=first", "[first]");
    }
}

#[test]
fn under_sudo_the_context_is_absent() {
    let lab = parity::lab(Mode::Wrapper);
    lab.ok("mount -t tmpfs -o mode=755 lab /etc/sudoers.d && echo 'web1 ALL=(ALL) NOPASSWD: ALL' >/etc/sudoers.d/lab");
    let seen = lab.ok("ssh web1 sudo env");
    assert_has!(seen, "SUDO_USER=web1");
    assert_lacks!(seen, "HERMES_", "Hermes");
    let kept = "ssh web1 'sudo --preserve-env=HERMES_ANCHOR_TASK printenv HERMES_ANCHOR_TASK'";
    assert_eq!(lab.ok(kept), "parity\n");
}
