//! What a newcomer meets first.

use crate::assert_has;
use crate::lab::Lab;

const QUICKSTART: &str = include_str!("../../contrib/quickstart");

#[test]
fn the_quickstart_shows_a_growing_thread_and_leaves_nothing() {
    let lab = Lab::new();
    lab.server("user");
    lab.write("/run/lab/quickstart", QUICKSTART);
    let files = "find . ../hosts/user/home $TMPDIR /tmp/hermes-ssh-0 | sort";
    for account in ["", "setpriv --reuid=user --regid=user --clear-groups"] {
        let before = lab.ok(files);
        let shown = lab.ok(&format!("{account} sh ../quickstart"));
        assert_has!(
            shown,
            "[AGENT CONTEXT]",
            "1 session\n",
            "2 sessions\n",
            "upgrade-nginx; last: touch ~/nginx.conf",
            "$ hermes-anchor host demo\n[HOST demo] PRODUCTION\n",
            "Held by hermes-ssh: nothing ran.\n",
            "note=never delete ~/data\n"
        );
        assert_eq!(lab.ok(files), before);
        assert!(
            !lab.processes()
                .iter()
                .any(|(_, line)| line.contains("/run/lab/tmp"))
        );
    }
    let mut terminal = lab.terminal();
    terminal
        .enter("HERMES_SSH_PROGRAMS=/run/lab/bin sh ../quickstart user")
        .expect("[AGENT CONTEXT]\nhost=user");
}

#[test]
fn every_help_has_an_example_and_a_man_page() {
    let lab = Lab::new();
    let pages = lab.ok("hermes-anchor manual man >/dev/null && ls man");
    assert_has!(pages, "hermes-ssh.1", "hermes-anchor-memory-add.1");
    for page in pages.lines() {
        let (program, rest) = page
            .trim_end_matches(".1")
            .split_at(page.find("ssh").map_or(13, |_| 10));
        assert_has!(
            lab.ok(&format!("{program}{} --help", rest.replace('-', " "))),
            "Example"
        );
    }
}

#[test]
fn completions_load_in_each_shell() {
    let lab = Lab::new();
    for (line, expected) in [
        (
            "eval \"$(hermes-anchor completions bash)\"; complete -p hermes-anchor hermes-ssh",
            "_hermes_ssh",
        ),
        (
            "fish -c 'hermes-anchor completions fish | source; complete -C \"hermes-anchor doc\"'",
            "doctor",
        ),
        (
            "zsh -c 'autoload compinit; compinit -u; eval \"$(hermes-anchor completions zsh)\"; echo $_comps[hermes-ssh]'",
            "_ssh",
        ),
    ] {
        assert_has!(lab.ok(line), expected);
    }
}
