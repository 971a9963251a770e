//! What is known about one call: its destination, command, script and mistakes.

use super::only_call;
use crate::command::{
    Direction, ExpansionMistake, Kind, Reach, Script, analyse, analyse_remote, driver,
};

#[test]
fn reads_the_user_and_the_port() {
    for (command, user, port) in [
        ("ssh h", None, None),
        ("ssh -p 2 u@h", Some("u"), Some(2)),
        ("ssh -l u -o Port=2 other@h", Some("u"), Some(2)),
        ("ssh -o 'User u' h -p2", Some("u"), Some(2)),
        ("ssh ssh://u@h:2", Some("u"), Some(2)),
        ("scp -P 2 -l 100 f u@h:", Some("u"), Some(2)),
        ("scp f scp://u@h:2/srv", Some("u"), Some(2)),
        ("sftp -oPort=2 u@h", Some("u"), Some(2)),
        ("rsync -ae 'ssh -p 2 -l u' d h:d", Some("u"), Some(2)),
        ("ssh-copy-id -p 2 u@h", Some("u"), Some(2)),
        ("ssh -p $P $U@h", None, None),
    ] {
        let found = only_call(command).destination;
        assert_eq!(found.host.as_deref(), Some("h"), "{command}");
        assert_eq!(
            (found.user.as_deref(), found.port),
            (user, port),
            "{command}"
        );
        assert!(!found.has_config_file, "{command}");
    }
    let found = only_call("ssh -F c -J j -o HostName=n -o BatchMode=yes h").destination;
    assert!(found.has_config_file);
    assert_eq!(
        (found.jump.as_deref(), found.host_name.as_deref()),
        (Some("j"), Some("n"))
    );
}

#[test]
fn knows_the_command_as_ssh_gets_it() {
    for (command, sent, is_exact) in [
        ("ssh h ls  '-l  a' b\\ c", "ls -l  a b c", true),
        (r#"ssh h "echo \"\$X\" \a""#, r#"echo "$X" \a"#, true),
        (r"ssh h 'echo '\''a'\'", "echo 'a'", true),
        (r"ssh h $'a\nb'", "a\nb", true),
        ("D=/srv; ssh h \"ls $D\"", "ls /srv", true),
        (
            "ssh h \"$(cat <<'E'\necho it's )\nE\n)\"",
            "echo it's )",
            true,
        ),
        ("ssh h \"ls $D\"", "ls $D", false),
        ("ssh h ls ~/a", "ls ~/a", false),
    ] {
        let call = only_call(command);
        assert_eq!(call.command.as_deref(), Some(sent), "{command}");
        assert_eq!(call.command_is_exact, is_exact, "{command}");
    }
}

#[test]
fn a_script_is_what_reaches_an_interpreter() {
    let text = |text: &str| Some(Script::Text(text.to_owned()));
    let file = |name: &str| Some(Script::File(name.to_owned()));
    for (command, script) in [
        ("ssh h 'bash -s' <<E\nid\nE", text("id\n")),
        ("ssh h <<-E\n\tid\n\tE", text("id\n")),
        ("ssh h sudo -i <<< id", text("id")),
        ("echo id | ssh h 'cd /srv && sudo sh'", text("id\n")),
        ("cat <<E | ssh h python3 -\nprint(1)\nE", text("print(1)\n")),
        (
            "ssh h 'docker exec -i pg psql' <<E\nselect 1;\nE",
            text("select 1;\n"),
        ),
        ("ssh h 'psql <<E\nselect 1;\nE'", text("select 1;\n")),
        (
            "X=1; ssh h bash <<E\ncat >f <<F\n$X a $X\nF\nid\nE",
            text("cat >f <<F\n…\nF\nid\n"),
        ),
        ("cat harden.sh | ssh h bash", file("harden.sh")),
        ("ssh h mysql < dump.sql", file("dump.sql")),
        ("curl -s localhost/a | ssh h bash", Some(Script::Unreadable)),
        ("ssh h 'curl -s localhost/a | sh'", Some(Script::Unreadable)),
        ("ssh h \"$(cat deploy.sh)\"", Some(Script::Unreadable)),
        ("ssh h 'cat > f' <<E\na\nE", None),
        ("tar c . | ssh h tar x", None),
        ("echo secret | ssh h sudo -S id", None),
        ("ssh -n h <<E\nid\nE", None),
        ("ssh h", None),
    ] {
        assert_eq!(only_call(command).script, script, "{command}");
    }
    assert_eq!(only_call("ssh h").reach, Reach::Login);
    assert_eq!(only_call("ssh h <<< id").reach, Reach::Command);
}

#[test]
fn a_transfer_has_a_direction_and_paths() {
    for (command, direction, path, kind) in [
        (
            "scp -r app h:/srv/app/",
            Direction::Upload,
            "/srv/app/",
            Kind::Change,
        ),
        (
            "scp h:/etc/hosts .",
            Direction::Download,
            "/etc/hosts",
            Kind::Look,
        ),
        (
            "rsync -a --delete d/ h:/srv/data/",
            Direction::Upload,
            "/srv/data/",
            Kind::Destroy,
        ),
        (
            "rsync -an --delete d/ h:/srv/data/",
            Direction::Upload,
            "/srv/data/",
            Kind::Look,
        ),
        (
            "rsync -a --remove-source-files h:out/ in",
            Direction::Download,
            "out/",
            Kind::Change,
        ),
        (
            "sftp h <<E\ncd /srv\nput a\nE",
            Direction::Upload,
            "/srv/a",
            Kind::Change,
        ),
        (
            "sftp -b - h <<< 'get /a b'",
            Direction::Download,
            "/a",
            Kind::Look,
        ),
    ] {
        let call = only_call(command);
        let Reach::Transfer(transfer) = call.reach else {
            panic!("{command} is no transfer");
        };
        assert_eq!(
            (transfer.direction, call.work.kind),
            (direction, kind),
            "{command}"
        );
        assert_eq!(transfer.remote_paths, [path], "{command}");
    }
    assert_eq!(
        analyse("scp h:a /etc/a").here.phrases(),
        ["downloaded /etc/a"]
    );
}

#[test]
fn finds_variables_that_expand_on_the_wrong_side() {
    let assigned = Some(ExpansionMistake::AssignedRemotely);
    let destroyed = Some(ExpansionMistake::StartsDestroyedPath);
    for (command, mistake) in [
        ("ssh h \"D=/srv/a; rm -rf $D/*\"", assigned),
        ("ssh h \"for D in a b; do echo '${D}'; done\"", assigned),
        ("ssh h bash <<E\nD=\\$(pwd)\nls $D\nE", assigned),
        ("ssh h \"rm -rf $D/*\"", destroyed),
        ("ssh h rm -rf ${D}/data", destroyed),
        ("ssh h \"cd $D && rm -rf *\"", destroyed),
        ("ssh h 'D=/srv/a; rm -rf $D/*'", None),
        ("ssh h \"D=/srv/a; rm -rf \\$D/*\"", None),
        ("ssh h bash <<'E'\nD=a\nls $D\nE", None),
        ("D=/srv/a; ssh h \"rm -rf $D/*\"", None),
        ("D=$(cat f); ssh h \"rm -rf $D/*\"", None),
        ("ssh h \"D=$D ./run\"", None),
        ("ssh h \"export D='$D'; ./run\"", None),
        ("ssh h \"ls $D; rm -rf /srv/$D/a\"", None),
    ] {
        let found = only_call(command).local_expansions;
        assert_eq!(
            found.first().map(|found| found.mistake),
            mistake,
            "{command}"
        );
        assert!(found.iter().all(|found| found.variable == "D"), "{command}");
    }
}

#[test]
fn ansibles_steps_are_recognised() {
    let folder = "/root/.ansible/tmp/ansible-tmp-17.2-31-95";
    for (command, module, kind) in [
        ("/bin/sh -c 'echo ~root && sleep 0'".to_owned(), None, Kind::Look),
        (
            format!("/bin/sh -c '( umask 77 && mkdir -p \"` echo /root/.ansible/tmp `\"&& mkdir \"` echo {folder} `\" && echo ansible-tmp-17.2-31-95=\"` echo {folder} `\" ) && sleep 0'"),
            None,
            Kind::Look,
        ),
        (
            r#"/bin/sh -c 'echo PLATFORM; uname; echo FOUND; command -v '"'"'python3'"'"'; echo ENDFOUND && sleep 0'"#.to_owned(),
            None,
            Kind::Look,
        ),
        (format!("/bin/sh -c 'chmod u+x {folder}/ {folder}/AnsiballZ_apt.py && sleep 0'"), None, Kind::Look),
        (format!("dd of={folder}/AnsiballZ_apt.py bs=65536"), None, Kind::Look),
        (format!("/bin/sh -c 'rm -f -r {folder}/ > /dev/null 2>&1 && sleep 0'"), None, Kind::Look),
        (format!("/bin/sh -c '/usr/bin/python3 {folder}/AnsiballZ_setup.py && sleep 0'"), Some("setup"), Kind::Look),
        (
            format!(r#"/bin/sh -c 'sudo -H -S -n -u root /bin/sh -c '"'"'echo BECOME-SUCCESS-x ; /usr/bin/python3 {folder}/AnsiballZ_apt.py'"'"' && sleep 0'"#),
            Some("apt"),
            Kind::Change,
        ),
        ("/bin/sh -c '/usr/bin/python3 && sleep 0'".to_owned(), Some("module"), Kind::Change),
    ] {
        let step = driver(&command).unwrap_or_else(|| panic!("{command}"));
        assert_eq!(step.module.as_deref(), module, "{command}");
        assert_eq!(analyse_remote(&command).here.kind, kind, "{command}");
    }
    for command in [
        "/bin/sh -c 'rm -rf /srv && sleep 0'",
        "/bin/sh -c 'echo ~'",
        "ls ~/.ansible/tmp",
    ] {
        assert_eq!(driver(command), None, "{command}");
    }
}
