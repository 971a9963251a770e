use proptest::prelude::*;

use super::{annotations, jumps};

/// The hosts, with `?` for one that is unknown and `!` after one that gets past
/// the wrapper, then `+` if the command does other work too.
fn summary(command: &str) -> String {
    let found = jumps(command);
    let hosts = found.jumps.iter().map(|jump| {
        let host = jump.host.as_deref().unwrap_or("?");
        format!("{host}{}", if jump.by_path { "" } else { "!" })
    });
    let more = (!found.nothing_else).then(|| "+".to_owned());
    hosts.chain(more).collect::<Vec<_>>().join(" ")
}

#[test]
fn finds_ssh_wherever_it_runs() {
    for (command, expected) in [
        ("ssh web1", "web1"),
        (
            "ssh -p 2222 -o 'User x' deploy@web1 'ssh db1 uptime'",
            "web1",
        ),
        ("cd /srv && ssh web1 uptime", "web1"),
        ("make && ssh web1 deploy", "web1 +"),
        ("timeout -k 1 5 ssh web1 true", "web1"),
        ("sudo -u deploy ssh web1", "web1!"),
        ("sudo -Eu deploy A=1 nice -n5 ssh web1", "web1!"),
        ("env -u X A=b ssh web1", "web1"),
        ("env -i ssh web1", "web1!"),
        ("A=b ssh web1", "web1"),
        ("PATH=/usr/bin ssh web1", "web1!"),
        ("/usr/bin/ssh web1", "web1!"),
        ("sshpass -p ssh ssh web1", "web1"),
        ("tar c . | ssh web1 tar x | tail -1", "web1"),
        ("ssh web1 a; ssh 'db1' b || echo failed", "web1 db1"),
        ("for h in a b; do ssh \"$h\" uptime; done", "?"),
        (
            "if ssh web1 true; then (ssh db1); else rm x; fi",
            "web1 db1 +",
        ),
        ("echo \"up: $(ssh web1 uptime)\"", "web1"),
        ("diff <(ssh web1 cat f) <(ssh web2 cat f)", "web1 web2 +"),
        ("bash -lc 'cd x; ssh web1'", "web1"),
        ("sudo sh -c \"ssh web1\"", "web1!"),
        ("cat hosts | xargs -I{} ssh {} uptime", "?"),
        ("ssh web1 bash <<'E'\nssh db1\nE", "web1"),
        ("ssh ssh://root@[::1]:22 true # it's fine", "::1"),
    ] {
        assert_eq!(summary(command), expected, "{command}");
    }
}

#[test]
fn finds_none_where_none_runs() {
    for command in [
        "echo ssh web1",
        "echo '$(ssh web1)'",
        "grep -r 'ssh web1' .",
        "command -v ssh web1",
        "ssh -G web1",
        "ssh -V",
        "ssh-keygen -R web1",
        "systemctl restart ssh",
        "cat <<E\nssh web1\nE",
        "ls # ssh web1",
        "ssh web1 echo it's",
    ] {
        assert!(jumps(command).jumps.is_empty(), "{command}");
    }
}

#[test]
fn gives_up_on_what_is_huge_or_deep() {
    let nested =
        |open: &str, close: &str| format!("{}ssh a{}", open.repeat(1500), close.repeat(1500));
    for command in [
        nested("( ", " )"),
        nested("$(", ")"),
        nested("${x:-", "}"),
        nested("if ", "; then :; fi"),
        nested("eval ", ""),
        nested("x; ", "; x").repeat(10),
    ] {
        assert_eq!(summary(&command), "+", "{command:.20}");
    }
}

proptest! {
    #![proptest_config(crate::seeded(2000))]

    #[test]
    fn no_text_is_fatal(pieces in prop::collection::vec(prop::sample::select(&[
        "ssh ", "a", "网", " ", "\n", "'", "\"", "`", "$(", "(", ")", "{ ", "}", "${", "|", "&&", ";",
        "<<", "<<-", "<", "\\", "#anchor:", "fact ", "=", "sudo -u", "if ", "then ", "fi", "$((", "[[ ",
    ][..]), 0..24)) {
        let command = pieces.concat();
        prop_assert!(jumps(&command).jumps.len() <= command.matches("ssh").count());
        prop_assert!(annotations(&command).len() <= command.matches("#anchor:").count());
    }
}
