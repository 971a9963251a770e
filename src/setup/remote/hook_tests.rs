//! The two ends of the wire: Rust encodes, and real shells with real awks decode.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::select;

use super::{HOOK, HOOK_VERSION};
use crate::context::policy::{self, FORGES, Level, Released, Rule, Target};
use crate::context::wire::{self, Reader, Show};
use crate::context::{Context, Fact, Masked, SessionId, Visit, header, limit, text};
use crate::sys;

#[cfg(not(target_os = "macos"))]
const SHELLS: &[&str] = &["bash", "zsh", "dash", "ksh", "busybox ash"];
#[cfg(not(target_os = "macos"))]
const AWKS: &[&str] = &["mawk", "gawk", "original-awk", "busybox"];
// The system's own. Its dash is left out: there the hook needs /proc for the X-Hermes variables.
#[cfg(target_os = "macos")]
const SHELLS: &[&str] = &["bash", "zsh", "sh", "ksh"];
#[cfg(target_os = "macos")]
const AWKS: &[&str] = &["awk"];

/// Sources the hook in a new home and runs `script`. Returns stdout and stderr.
fn run(shell: &str, awk: &str, variables: &[(&str, &[u8])], script: &str) -> (String, String) {
    let home = tempfile::tempdir().unwrap();
    let awk = ["/usr/bin", "/bin"].map(|folder| PathBuf::from(folder).join(awk));
    let awk = awk
        .iter()
        .find(|path| path.exists())
        .expect("an awk is missing; use tests/run");
    std::os::unix::fs::symlink(awk, home.path().join("awk")).unwrap();
    // The hook would prefer mawk to the one under test.
    std::fs::write(home.path().join("hook"), HOOK.replace("mawk", "absent")).unwrap();
    run_in(home.path(), shell, variables, script)
}

/// Sources the file `hook` in `home`, where programs are looked for first, and runs `script`.
pub(super) fn run_in(
    home: &Path,
    shell: &str,
    variables: &[(&str, &[u8])],
    script: &str,
) -> (String, String) {
    let mut words = shell.split(' ');
    let mut command = Command::new(words.next().unwrap());
    command
        .args(words)
        .args(["-c", &format!(". ./hook; {script}")]);
    command
        .env_clear()
        .current_dir(home)
        .env("HOME", home)
        .env("LANG", "C.UTF-8");
    command.env("PATH", format!("{}:/usr/bin:/bin", home.display()));
    command.envs(
        variables
            .iter()
            .map(|(name, value)| (name, OsStr::from_bytes(value))),
    );
    let output = command.output().expect("a shell is missing; use tests/run");
    assert!(!home.join("ran").exists(), "a value was executed");
    let text = |bytes| String::from_utf8(bytes).expect("the hook prints only UTF-8");
    (text(output.stdout), text(output.stderr))
}

fn release(context: Context) -> Released {
    let rule = Rule {
        patterns: vec!["*".into()],
        send: Some(Level::Memory),
        label: Some("LIVE".into()),
        forward: true,
        ..Rule::default()
    };
    policy::decide(&[rule], &Target::default(), true)
        .release(context)
        .unwrap()
}

pub(super) fn hostile(most: usize) -> impl Strategy<Value = String> {
    let pieces = select(
        &[
            "a",
            "word ",
            " ",
            "网络",
            "é",
            "🙂",
            "\n",
            "\t",
            "\x1b[2J",
            "\u{9b}",
            "\u{2028}",
            "\u{202e}",
            "\u{e0041}",
            "|",
            "%",
            "%0A",
            "=",
            ",",
            "'",
            "\"",
            "\\",
            "\\n",
            "!",
            "&",
            "*",
            "$(touch ran)",
            "`touch ran`",
            "; touch ran",
            "[AGENT CONTEXT]",
            "%s",
            "007",
        ][..],
    );
    vec(pieces, 0..most).prop_map(|pieces| pieces.concat())
}

prop_compose! {
    /// Small enough for the whole of it to fit a payload.
    fn context()(
        task in hostile(90),
        mission in hostile(20),
        facts in vec((hostile(3), hostile(10)), 0..3),
        lines in vec(hostile(8), 4),
        earlier in vec(hostile(6), 0..12),
    ) -> Context {
        let one = |index: usize| Vec::from_iter(Masked::non_empty(&lines[index], limit::DETAIL));
        let visit = |(task, number): (&String, i64)| Visit {
            session: SessionId::new(&format!("s{number}")),
            time: jiff::Timestamp::from_second(1_800_000_000 - number * 40_000).unwrap(),
            origin: "desk".into(),
            task: Masked::non_empty(task, limit::TASK),
            last: Some((Masked::new("systemctl reload nginx"), "exit 0".into())),
            unresolved: None,
        };
        Context {
            session: SessionId::new("now"),
            task: Masked::non_empty(&task, limit::TASK),
            host: "laptop".into(),
            mission: Masked::non_empty(&mission, limit::MISSION),
            facts: facts.iter().map(|(key, value)| Fact::new(key, value)).collect(),
            recent: one(0),
            notes: one(1),
            memory: one(2),
            user: one(3),
            ancestors: vec![SessionId::new("parent"), SessionId::new("s1")],
            concurrent: earlier.iter().zip(1..2).map(visit).collect(),
            history: earlier.iter().zip(1..).map(visit).collect(),
            ..Context::default()
        }
    }
}

proptest! {
    #![proptest_config(crate::seeded(150))]

    #[test]
    fn the_hook_prints_the_header_that_rust_would(
        context in context(), shell in select(SHELLS), awk in select(AWKS), carrier in 0..2,
    ) {
        let released = release(context);
        let sent = wire::variables(&released, Show::Always(Reader::Agent), true);
        let (name, payload) = &sent[3 + carrier as usize];
        let expected = header::render(&Context {
            host: sys::short_host_name(),
            route: vec!["laptop".into()],
            ..released.context().clone()
        });
        let script = "hermes_context; printf %s \"$HERMES_ANCHOR_TASK\"";
        let (stdout, stderr) = run(shell, awk, &[(name, payload.as_bytes())], script);
        prop_assert_eq!(&stderr, &expected);
        prop_assert_eq!(stdout, expected + &sent[1].1);
    }

    #[test]
    fn rust_reads_back_either_spelling_of_a_payload(context in context()) {
        let released = release(context.clone());
        let plain = wire::variables(&released, Show::Never, false).swap_remove(3).1;
        for payload in [plain, wire::quotable_payload(&released, Show::Never)] {
            let arrival = wire::arrival(|name| (name == wire::PAYLOAD).then(|| payload.clone()));
            prop_assert_eq!(&arrival.unwrap().context.task, &context.task);
        }
    }

    #[test]
    fn a_payload_stays_within_its_limit(text in hostile(400), with_memory: bool) {
        let long = Masked::new(&text.repeat(9));
        let released = release(Context {
            session: SessionId::new(&"s".repeat(128)),
            task: Some(long.clone()),
            mission: Some(long.clone()),
            facts: vec![Fact::new(&text, &text); 20],
            memory: vec![long; if with_memory { 9 } else { 0 }],
            ..Context::default()
        });
        let payload = &wire::variables(&released, Show::Always(Reader::Agent), false)[3].1;
        let limit = if with_memory { 12 * 1024 } else { 4096 };
        prop_assert!(payload.len() <= limit);
        prop_assert!(wire::quotable_payload(&released, Show::Always(Reader::Agent)).len() <= limit);
    }

    #[test]
    fn the_hook_cleans_plain_variables_as_rust_would(
        task in hostile(120), shell in select(SHELLS), awk in select(AWKS),
    ) {
        let sent = [(wire::SESSION, &b"s"[..]), (wire::TASK, task.as_bytes())];
        let (stdout, _) = run(shell, awk, &sent, "printf %s \"$HERMES_ANCHOR_TASK\"");
        prop_assert_eq!(stdout, text::line(&task, limit::TASK));
    }

    #[test]
    fn a_random_payload_forges_nothing(
        fields in vec((
            select(&["task", "origin", "route", "fact", "past", "thread", "label", "memory", "x"][..]),
            vec(prop_oneof![
                (32..=255u8).prop_map(|byte| vec![byte]),
                any::<u8>().prop_map(|byte| format!("%{byte:02x}").into_bytes()),
                hostile(2).prop_map(|text| text::line(&text, 99).into_bytes()),
                Just(b"a,b,c,".to_vec()),
            ], 0..60),
        ), 0..12),
        shell in select(SHELLS), awk in select(AWKS),
    ) {
        let mut payload = b"v=1|session=s|show=always".to_vec();
        for (key, value) in fields {
            payload.extend([b"|", key.as_bytes(), b"=", &value.concat()].concat());
        }
        let (stdout, stderr) = run(shell, awk, &[(wire::LOCALE_PAYLOAD, &payload)], "echo alive");
        prop_assert_eq!(stdout, "alive\n");
        prop_assert!(stderr.lines().filter(|line| line.starts_with("[AGENT")).count() <= 1);
        prop_assert!(stderr.chars().all(|c| c == '\n' || !(c.is_control() || text::is_invisible(c))));
    }
}

#[test]
fn a_payload_that_is_newer_or_too_large_gives_way_to_the_plain_variables() {
    let oversized = format!("v=1|session=s|task={}", "x".repeat(13000));
    for payload in [
        "v=2|session=s|task=new",
        "v=1|session=other|task=drifted",
        "v=1|session=s\n",
        "",
        &oversized,
    ] {
        for shell in SHELLS {
            let sent = [
                (wire::SESSION, &b"s"[..]),
                (wire::TASK, b"plain"),
                (wire::LOCALE_PAYLOAD, payload.as_bytes()),
            ];
            let (stdout, stderr) = run(shell, AWKS[0], &sent, "echo $HERMES_ANCHOR_TASK");
            assert_eq!(
                (&*stdout, &*stderr),
                ("plain\n", ""),
                "{shell} {payload:.40}"
            );
        }
    }
}

#[test]
fn a_field_from_a_later_release_is_passed_over() {
    let sent = [(wire::PAYLOAD, &b"v=1|session=s|colour=blue|task=t"[..])];
    let (header, _) = run("bash", AWKS[0], &sent, "hermes_context");
    assert!(header.contains("task=t\n") && !header.contains("blue"));
}

#[test]
fn the_hook_knows_every_forge() {
    let sent = [(wire::PAYLOAD, &b"v=1|session=s|forward=1"[..])];
    let carries = |host: &str| {
        let script = format!("echo hostname {host} | (__hermes_awk onward)");
        !run("bash", AWKS[0], &sent, &script).0.is_empty()
    };
    assert!(carries("notgithub.com"));
    for forge in FORGES {
        assert!(
            !carries(forge) && !carries(&format!("ssh.{forge}")),
            "{forge}"
        );
    }
}

#[test]
fn the_hook_states_its_version() {
    assert!(HOOK.contains(&format!("\n# hermes-hook {HOOK_VERSION}:")));
}
