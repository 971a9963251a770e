//! Hosts, scripts and secrets that reach ssh through a variable, a file or git.

use super::only_call;
use crate::command::{ExpansionMistake, Kind, Reach, Script, analyse, without_bodies};

fn summary(command: &str) -> String {
    let hosts = analyse(command).by_host().into_iter();
    let hosts = hosts.map(|found| {
        let host = found.host.unwrap_or("?".to_owned());
        format!("{host}:{}", found.work.kind.name())
    });
    hosts.collect::<Vec<_>>().join(" ")
}

#[test]
fn options_in_a_variable_do_not_hide_the_host() {
    for (command, expected) in [
        (
            r#"ssh "${SSH_OPTS[@]}" shop 'rm -rf /srv/data'"#,
            "shop:destroy",
        ),
        ("ssh $SSH_OPTS shop 'rm -rf /srv/data'", "shop:destroy"),
        ("ssh $SSH_OPTS prod1 uptime", "prod1:look"),
        ("ssh $SSH_OPTS node1 uptime", "node1:look"),
        ("ssh $opts -p 2 ${EXTRA_ARGS:-} $USER@shop id", "shop:look"),
        ("ssh shop $SSH_OPTS reboot", "shop:destroy"),
        ("ssh $SSH_OPTS \"$H\" uptime", "?:look"),
        ("ssh $SSH_ARGS systemctl restart x", "?:change"),
        ("$SSH shop 'rm -rf /srv/data'", "shop:destroy"),
        (r#""${SSH[@]}" shop uptime"#, "shop:look"),
        ("$SSH 'rm -rf /srv/data'", "?:destroy"),
        ("$SSH_ORIGINAL_COMMAND", ""),
        ("$SSH_KEYGEN -R shop", ""),
        ("$SCP f shop:/srv/", "shop:change"),
        (r#"scp "${SSH_OPTS[@]}" shop:/a ."#, "shop:look"),
        ("scp ${F:-a} shop:/srv/", "shop:change"),
        ("sftp $SSH_OPTS shop <<< 'put a'", "shop:change"),
        (
            r#"rsync -e "ssh $SSH_OPTS" --delete d/ shop:/srv/"#,
            "shop:destroy",
        ),
        (
            r#"rsync $OPTS -e "ssh ${O[*]} -p 2" d/ shop:/srv/"#,
            "shop:change",
        ),
        ("ssh \"$H\" uptime", "?:look"),
        ("ssh $H systemctl restart x", "?:change"),
        ("ssh $HOST myctl reload", "?:change"),
        ("ssh \"${HOSTS[@]}\" uptime", "?:look"),
        ("ssh \"$USER@web1\" uptime", "web1:look"),
        ("ssh $X uptime", "?:look"),
        ("ssh $X shop reboot", "?:change shop:destroy"),
    ] {
        assert_eq!(summary(command), expected, "{command}");
    }
}

#[test]
fn an_empty_variable_may_widen_a_destroyed_path() {
    use ExpansionMistake::{EndsDestroyedPath, StartsDestroyedPath};
    for (command, expected) in [
        ("ssh h \"rm -rf /$D\"", Some(StartsDestroyedPath)),
        ("rsync -a --delete d/ h:$D/", Some(StartsDestroyedPath)),
        ("ssh h \"rm -rf /srv/$D/\"", Some(EndsDestroyedPath)),
        ("ssh h \"rm -rf /srv/${D}/*\"", Some(EndsDestroyedPath)),
        ("rsync -a --delete d/ h:/srv/$D", Some(EndsDestroyedPath)),
        ("ssh h \"rm -rf /srv/${D:?}/\"", None),
        ("ssh h \"rm -rf /srv/app-$D\"", None),
        ("ssh h 'rm -rf /srv/$D'", None),
        ("rsync -a d/ h:$D/", None),
        ("D=/srv; rsync -a --delete d/ h:$D/", None),
    ] {
        let found = only_call(command).local_expansions;
        let found = found.first().map(|found| found.mistake);
        assert_eq!(found, expected, "{command}");
    }
}

#[test]
fn a_file_that_is_written_and_run_is_judged_but_not_kept() {
    let body = "rm -rf /srv/data # private\npsql <<F\nselect 'private';\nF\nssh db1 echo private";
    for command in [
        "ssh h 'cat > /tmp/c.sh && bash /tmp/c.sh' <<'E'\nBODY\nE",
        "ssh h 'cd /tmp; tee c.sh; chmod +x c.sh; sudo ./c.sh' <<'E'\nBODY\nE",
        "ssh h 'cat > c.sh' <<'E'\nBODY\nE\nssh h '. ~/c.sh'",
        "ssh h 'cat > a; mv a b; sh < b' <<'E'\nBODY\nE",
        "ssh h bash <<'A'\ncat > c.sh <<'E'\nBODY\nE\nsh c.sh\nA",
        "cat > c.sh <<'E'\nBODY\nE\nscp c.sh u@h:/tmp/ && ssh h 'bash /tmp/c.sh'",
        "cat > c.sh <<'E'\nBODY\nE\nssh h bash < c.sh",
    ] {
        let typed = command.replace("BODY", body);
        assert_eq!(summary(&typed), "h:destroy db1:look", "{typed}");
        assert!(!without_bodies(&typed).contains("private"), "{typed}");
        for call in analyse(&typed).remotes {
            let kept = format!("{:?} {:?}", call.command, call.script);
            assert!(!kept.contains("private"), "{typed}");
            assert!(call.script.iter().all(Script::is_readable), "{typed}");
        }
    }
    let elsewhere = "ssh a 'cat > c.sh' <<< reboot; ssh b sh c.sh";
    assert_eq!(summary(elsewhere), "a:change b:change");
    let sql = "ssh h 'cat > q.sql; psql -f q.sql' <<< 'drop table a'";
    assert_eq!(summary(sql), "h:destroy");
}

#[test]
fn what_cannot_be_followed_is_an_unreadable_script() {
    for (command, is_unreadable) in [
        ("CMD=$(cat clean.sh); ssh h \"$CMD\"", true),
        ("ssh h \"$CMD\"", true),
        ("ssh h \"cd /srv && sudo $CMD\"", true),
        ("scp c.sh h:/tmp && ssh h bash /tmp/c.sh", true),
        ("gen | ssh h 'cat > c.sh; sh c.sh'", true),
        ("ssh h 'curl -o c.sh localhost/c; sh c.sh'", true),
        ("ssh h 'cat > c; sed -i s/a/b/ c; sh c' <<< id", true),
        ("ssh h 'chmod +x deploy.sh; ./deploy.sh'", false),
        ("ssh h \"ls $D\"", false),
    ] {
        let script = analyse(command).remotes.pop().unwrap().script;
        let found = script.is_some_and(|script| !script.is_readable());
        assert_eq!(found, is_unreadable, "{command}");
    }
}

#[test]
fn git_reaches_the_host_in_its_address() {
    for (command, expected) in [
        ("git push db1:/srv/app.git main", "db1:change"),
        ("git -C a push -u ssh://u@db1:22/srv/app.git", "db1:change"),
        ("git push -f db1:app.git main", "db1:destroy"),
        ("git push -n db1:app.git main", "db1:look"),
        ("git clone -b main u@db1:app.git", "db1:look"),
        ("git pull db1:app.git main", "db1:look"),
        ("git push origin main:main", ""),
        ("git push ${R:-origin} main", ""),
        ("git clone https://localhost/a.git", ""),
    ] {
        assert_eq!(summary(command), expected, "{command}");
    }
    let call = only_call("git push db1:/srv/app.git main");
    assert_eq!(call.work.phrases(), ["pushed main to /srv/app.git"]);
    assert!(call.program == "git" && matches!(call.reach, Reach::Transfer(_)));
    assert_eq!(analyse("git clone db1:a").here.kind, Kind::Change);
}

#[test]
fn a_secret_or_a_body_does_not_expand() {
    for command in [
        "DB_PASSWORD=private; ssh h bash <<E\n./setup.sh $DB_PASSWORD\nE",
        "export TOKEN=private; ssh h \"touch ${TOKEN}\"",
        "TOKEN=private; U=a/$TOKEN; ssh h touch $U",
        "ssh h ./login $API_KEY",
        "C=$(cat <<'E'\nprivate\nE\n); ssh h \"echo '$C' > v.conf\"",
        "C=$(cat <<'E'\nit's private\nE\n); ssh h \"echo '$C' > v.conf\"",
        "C=$(cat <<'E'\nprivate\nE\n); ssh h \"cat > v <<'F'\n$C\nF\"",
        "ssh h \"echo '$(cat <<'E'\na private\nE\n)' | base64 -d | sudo tee v\"",
    ] {
        let call = only_call(command);
        assert!(call.expands_secret, "{command}");
        assert!(!call.command_is_exact || call.script.is_some(), "{command}");
        let kept = format!("{:?} {:?} {:?}", call.command, call.script, call.work);
        assert!(!kept.contains("private"), "{command}");
        if command.starts_with("C=") {
            assert!(!without_bodies(command).contains("private"), "{command}");
        }
    }
    for command in [
        "ssh -i $SSH_KEY h 'echo $TOKEN'",
        "SSH_KEY=/srv/key; ssh h ls $SSH_KEY",
        "ssh h \"$(cat <<'E'\necho a > f\nE\n)\"",
    ] {
        let call = only_call(command);
        assert!(!call.expands_secret && call.command_is_exact, "{command}");
    }
}
