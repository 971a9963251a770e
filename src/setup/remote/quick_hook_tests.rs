//! The hook's first part, which serves bash and zsh without awk, must do just what awk does.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;
use tempfile::TempDir;

use super::HOOK;
use super::hook_tests::{hostile, run_in};
use crate::context::wire;

const SHELLS: &[&str] = &["bash", "zsh"];
/// All that a command can see of the hook.
const REPORT: &str = "env | grep -a 'HERMES\\|_hermes' | sort; set | grep -a '^_hermes_[a-z]*='; \
    command -v ssh; echo \"$- $IFS ${LC_ALL-unset} ${TZ-unset}\"; x=é; echo ${#x}";

/// A home on a server, in which `mawk` and `logger` note that they ran.
struct Account {
    home: TempDir,
    shell: &'static str,
}

impl Account {
    fn new(shell: &'static str, hook: &str) -> Self {
        let account = Self {
            home: tempfile::tempdir().unwrap(),
            shell,
        };
        account.write("hook", hook);
        account.write("logger", "#!/bin/sh\ncat >>~/syslog\n");
        account.write(
            "mawk",
            "#!/bin/bash\necho >>~/awk-runs; exec /usr/bin/mawk \"$@\"\n",
        );
        account
    }

    fn write(&self, name: &str, content: &str) {
        let path = self.home.path().join(name);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(&path, content).unwrap();
        fs::set_permissions(path, fs::Permissions::from_mode(0o700)).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.home.path().join(name)).unwrap_or_default()
    }

    fn run(&self, variables: &[(&str, String)], script: &str) -> (String, String) {
        let variables = variables
            .iter()
            .map(|(name, value)| (*name, value.as_bytes()));
        let variables = Vec::from_iter(variables);
        run_in(self.home.path(), self.shell, &variables, script)
    }

    #[cfg(target_os = "linux")]
    fn needs_awk(&self, variables: &[(&str, String)]) -> bool {
        let before = self.read("awk-runs");
        self.run(variables, ":");
        self.read("awk-runs") != before
    }

    /// Both files, with each digit of a time as a zero.
    fn journal(&self) -> [String; 2] {
        ["journal.old", "journal"].map(|name| {
            let mut lines = String::new();
            for line in self.read(&format!(".hermes-ssh/{name}")).lines() {
                let (time, rest) = line.split_once('\t').unwrap();
                lines += &format!("{}\t{rest}\n", time.replace(char::is_numeric, "0"));
            }
            lines
        })
    }
}

fn sent(fields: &str) -> Vec<(&'static str, String)> {
    vec![(wire::LOCALE_PAYLOAD, format!("v=1|session={fields}"))]
}

fn other_visits(count: usize) -> String {
    let line = |number| format!("2026-01-01T00:00:00Z\told{number}\tdesk\tt\t-\telsewhere\t-\n");
    (0..count).map(line).collect()
}

/// A value in each spelling that a payload may have, and in some that it may not.
fn spelled() -> impl Strategy<Value = String> {
    let plain = select(&["", "t", "a b", "a  b", " a", "a,b", "%4", "%0A", "%c3%a9"][..]);
    prop_oneof![
        plain.prop_map(String::from),
        select(&[64, 65, 128, 129, 200, 201][..]).prop_map(|length| "x".repeat(length)),
        hostile(6),
        hostile(6).prop_map(|text| text.replace('%', "%25").replace('|', "%7C")),
        hostile(6).prop_map(|text| utf8_percent_encode(&text, NON_ALPHANUMERIC).to_string()),
    ]
}

prop_compose! {
    /// What differs between the commands of one visit.
    fn command()(
        flags in select(&[
            "", "", "|forward=1", "|syslog=1", "|show=never", "|show=login", "|show=always",
            "|show=always|reader=agent", "|forward=1|syslog=1|show=always",
        ][..]),
        carrier in select(&[wire::LOCALE_PAYLOAD, wire::PAYLOAD, "HERMES_ANCHOR_CARRIED"][..]),
        beside in select(&[
            ("UNRELATED", "\nX-Hermes-Session-Id=other"), (wire::SESSION, "s"), (wire::SESSION, "other"),
            ("SSH_TTY", "/dev/pts/9"), ("HERMES_ANCHOR_CONTEXT", "v=1|session=kept"), ("TMUX", "x"),
            ("HERMES_HOOK_FORWARD", "1"), ("HERMES_SSH_QUIET", "1"), ("LC_ALL", "C"), ("TZ", "XYZ-9"),
        ][..]),
    ) -> (&'static str, &'static str, (&'static str, &'static str)) {
        (flags, carrier, beside)
    }
}

proptest! {
    #![proptest_config(crate::seeded(50))]

    #[test]
    fn it_leaves_what_awk_would(
        shell in select(SHELLS),
        session in prop_oneof![3 => Just("s".to_owned()), 1 => spelled()],
        origin in prop_oneof![3 => Just("laptop".to_owned()), 1 => spelled()],
        task in spelled(),
        earlier in select(&[0, 3, 99, 100][..]),
        commands in vec(command(), 4),
    ) {
        let awk_alone = HOOK.replace("__hermes_arrive_quickly false", "false");
        prop_assert_ne!(&awk_alone, HOOK);
        let [quick, slow] = [HOOK, &awk_alone].map(|hook| Account::new(shell, hook));
        for account in [&quick, &slow] {
            account.write(".hermes-ssh/journal", &other_visits(earlier));
        }
        for (flags, carrier, (name, value)) in commands {
            let payload = format!("v=1|session={session}|task={task}|origin={origin}{flags}");
            let variables = [(carrier, payload), (name, value.to_owned())];
            prop_assert_eq!(quick.run(&variables, REPORT), slow.run(&variables, REPORT));
            prop_assert_eq!(quick.journal(), slow.journal());
            prop_assert_eq!(quick.read("syslog"), slow.read("syslog"));
        }
    }

    #[test]
    #[cfg(target_os = "linux")]
    fn any_task_needs_awk_only_once(shell in select(SHELLS), task in hostile(60)) {
        let task = crate::context::text::line(&task, crate::context::limit::TASK);
        let spelled = utf8_percent_encode(&task, NON_ALPHANUMERIC);
        let (account, variables) = (Account::new(shell, HOOK), sent(&format!("s|task={spelled}")));
        prop_assert!(account.needs_awk(&variables) && !account.needs_awk(&variables));
        let (stdout, _) = account.run(&variables, "printf %s \"$HERMES_ANCHOR_TASK\"");
        prop_assert_eq!(stdout, task);
    }
}

#[test]
#[cfg(target_os = "linux")]
fn awk_runs_only_to_show_log_clean_or_rotate() {
    for shell in SHELLS {
        let account = Account::new(shell, HOOK);
        assert!(!account.needs_awk(&[]), "{shell}");
        account.write(".hermes-ssh/journal", &other_visits(93));
        for (fields, at_first) in [
            ("s|task=50%25 done|origin=laptop", false),
            ("s|origin=laptop|forward=1", false),
            ("s|task=é", true),
            ("s|task=é|show=always", true),
            ("s|task=é|show=always|reader=agent", true),
            ("s|task=é|syslog=1", true),
            ("s|task=the hundredth line", false),
            ("s|task=one more", true),
            ("s|task=é|syslog=1|show=always", false),
        ] {
            assert_eq!(
                account.needs_awk(&sent(fields)),
                at_first,
                "{shell} {fields}"
            );
            assert!(!account.needs_awk(&sent(fields)), "{shell} {fields}");
        }
    }
}

#[test]
fn a_new_visit_has_the_time_in_utc() {
    for shell in SHELLS {
        let account = Account::new(shell, HOOK);
        account.write(".hermes-ssh/journal", "");
        let mut variables = sent("s");
        variables.push(("TZ", "XYZ-9".into()));
        assert_eq!(account.run(&variables, "date +%z").0, "+0900\n");
        let time: jiff::Timestamp = account.read(".hermes-ssh/journal")[..20].parse().unwrap();
        assert_eq!(jiff::Timestamp::now().duration_since(time).as_hours(), 0);
    }
}

#[test]
fn the_header_and_the_visits_are_there_when_a_command_asks() {
    for shell in SHELLS {
        let (account, variables) = (Account::new(shell, HOOK), sent("s|task=t"));
        let script = "cd /; set -eu; hermes_context; hermes_context --visits";
        let first = account.run(&variables, script);
        assert!(first.0.contains("task=t\nsession=s\n"), "{first:?}");
        assert_eq!(account.run(&variables, script), first);
    }
}

#[test]
fn a_known_visit_does_not_outlast_uninstall() {
    for shell in SHELLS {
        let (account, variables) = (Account::new(shell, HOOK), sent("s"));
        let script =
            "echo \"[$HERMES_ANCHOR_SESSION]\"; echo removed $(uname -n) x >.hermes-ssh/hosts";
        assert_eq!(account.run(&variables, script).0, "[s]\n");
        assert_eq!(account.run(&variables, script).0, "[]\n");
    }
}

#[test]
fn a_journal_that_another_command_has_just_rotated_is_not_rotated_again() {
    let account = Account::new("bash", HOOK);
    account.write(".hermes-ssh/journal", &other_visits(100));
    // The other command rotates as this one takes the lock, and adds its line a moment later.
    account.write("mkdir", "#!/bin/sh\n/bin/mv journal journal.old\n");
    account.write("mv", "#!/bin/sh\necho other >>journal; /bin/mv \"$@\"\n");
    account.run(&sent("s"), ":");
    assert_eq!(account.read(".hermes-ssh/journal.old"), other_visits(100));
    assert_eq!(account.read(".hermes-ssh/journal").lines().count(), 1);
}

#[test]
fn unusual_settings_of_the_shell_change_nothing() {
    for (shell, setting) in [
        ("bash", "readonly LC_ALL=C"),
        ("bash", "test() { echo mine; }"),
        ("zsh", "readonly LC_ALL=C"),
        ("zsh", "readonly IFS"),
        ("zsh", "test() { echo mine; }"),
        ("zsh", "setopt warncreateglobal"),
    ] {
        for hook in [
            format!("{setting}; . ./real"),
            format!(". ./real; {setting}"),
        ] {
            let (account, variables) = (Account::new(shell, &hook), sent("s|task=t"));
            account.write("real", HOOK);
            // The second visit takes the quick way.
            for _ in 0..2 {
                let (header, errors) = account.run(&variables, "hermes_context");
                assert!(
                    header.starts_with("[AGENT CONTEXT]"),
                    "{setting}: {header}{errors}"
                );
                assert!(
                    header.contains("task=t\n") && errors.is_empty(),
                    "{setting}: {errors}"
                );
            }
        }
    }
}
