//! Which hosts a command reaches.

use crate::command::analyse;

/// The hosts, with `?` for one that is unknown, `a>b` for a hop, and `!` after one that
/// gets past the wrapper, then `+` if the command does other work too.
fn summary(command: &str) -> String {
    let found = analyse(command);
    let mut words = Vec::new();
    for remote in &found.remotes {
        let host = remote.destination.host.as_deref().unwrap_or("?");
        words.push(match remote.through {
            Some(index) => {
                let first = found.remotes[index].destination.host.as_deref();
                format!("{}>{host}", first.unwrap_or("?"))
            }
            None if remote.by_path => host.to_owned(),
            None => format!("{host}!"),
        });
    }
    if !found.nothing_else {
        words.push("+".to_owned());
    }
    words.join(" ")
}

#[test]
fn finds_ssh_wherever_it_runs() {
    for (command, expected) in [
        ("ssh web1", "web1"),
        (
            "ssh -p 2222 -o 'User x' deploy@web1 'ssh db1 uptime'",
            "web1 web1>db1",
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
        ("for h in a b; do ssh \"$h\" uptime; done", "a b"),
        (
            "if ssh web1 true; then (ssh db1); else rm x; fi",
            "web1 db1 +",
        ),
        ("echo \"up: $(ssh web1 uptime)\"", "web1"),
        ("diff <(ssh web1 cat f) <(ssh web2 cat f)", "web1 web2 +"),
        ("bash -lc 'cd x; ssh web1'", "web1"),
        ("sudo sh -c \"ssh web1\"", "web1!"),
        ("cat hosts | xargs -I{} ssh {} uptime", "?"),
        ("ssh web1 bash <<'E'\nssh db1\nE", "web1 web1>db1"),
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
    ] {
        assert!(analyse(command).remotes.is_empty(), "{command}");
    }
}

#[test]
fn expands_what_the_command_itself_spells_out() {
    for (command, expected) in [
        ("for h in web{1..3}; do ssh $h id; done", "web1 web2 web3"),
        (
            "for h in {web,db}0{1,2}; do ssh $h id; done",
            "web01 web02 db01 db02",
        ),
        ("for i in $(seq 2 3); do ssh n$i id; done", "n2 n3"),
        ("H=web1; ssh \"deploy@${H}\" id", "web1"),
        ("export H='a b'; for h in $H; do ssh $h id; done", "a b"),
        (
            "hs=(a 'b'); for h in \"${hs[@]}\"; do ssh $h id; done",
            "a b",
        ),
        ("SSH='ssh -p 22 web1'; $SSH id", "web1"),
        ("on() { ssh \"$1\" \"$2\"; }; on a id; on b id", "a b"),
        ("on() { local h=$1; shift; ssh $h \"$@\"; }; on a id", "a"),
        ("echo a b | xargs -n1 -I{} ssh {} id", "a b"),
        (
            "printf '%s\\n' a b | while read h; do ssh -n $h id; done",
            "a b",
        ),
        ("while read -r h; do ssh -n $h id; done <<E\na\nb\nE", "a b"),
        ("parallel ssh {} id ::: a b", "a b"),
        ("ssh \"$H\" id", "?"),
        ("H=a ssh $H id", "?"),
        ("(H=a); ssh $H id", "?"),
        ("H=a; H=$(cat f); ssh $H id", "? +"),
        ("H=a; read H; ssh $H id", "?"),
        ("if [ -e f ]; then H=a; else H=b; fi; ssh $H id", "?"),
        ("for h in $(cat hosts); do ssh $h id; done", "? +"),
        ("ssh ${H:-web1} id", "?"),
    ] {
        assert_eq!(summary(command), expected, "{command}");
    }
}

#[test]
fn finds_the_programs_that_start_ssh() {
    for (command, expected) in [
        ("hermes-ssh web1 id", "web1"),
        ("autossh -M 0 -N -L 1:a:2 web1", "web1!"),
        ("mosh --ssh='ssh -p 2' web1 -- id", "web1!"),
        ("scp a:/x b:/y", "a! b!"),
        ("scp f root@[::1]:", "::1!"),
        ("rsync -av -e 'ssh -p 2' d/ web1:/srv/", "web1!"),
        ("rsync -av d/ web1::module", "+"),
        ("scp ./a:b c", "+"),
        ("sftp web1", "web1!"),
        ("ssh-copy-id -i k.pub root@web1", "web1!"),
        ("docker -H ssh://root@web1 ps", "web1!"),
        ("DOCKER_HOST=ssh://web1 docker compose up", "web1!"),
        ("ssh a ssh b ssh c id", "a a>b b>c"),
        ("ssh a 'scp f b:/srv/'", "a a>b"),
        ("ssh -J a b id", "b"),
        ("( (ssh a id) )", "a"),
        ("((ssh a id) || (ssh b id))", "a b"),
        ("[[ $(ssh a id) == x ]]", "a"),
        ("echo ${X:-$(ssh a id)} $(( $(ssh b nproc) + 1 ))", "a b"),
        ("x=$(case a in a) ssh a id;; esac)", "a"),
        ("cat <<E\n$(ssh a id)\nE", "a +"),
    ] {
        assert_eq!(summary(command), expected, "{command}");
    }
}

#[test]
fn text_that_does_not_parse_still_names_its_hosts() {
    for (command, expected) in [
        ("ssh web1 echo it's", "web1! +"),
        ("sudo ssh -p 22 'root@web1' \"rm -rf /srv", "web1! +"),
        ("for h in (a); scp f db1:/srv/; end", "db1! +"),
        ("echo it's", "+"),
    ] {
        assert_eq!(summary(command), expected, "{command}");
    }
}
