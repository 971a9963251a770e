//! Storms of faults. `HERMES_TEST_FAULTS=long` runs them at full size.

use std::collections::BTreeSet;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::{RngExt, SeedableRng};
use rusqlite::Connection;

use super::failures::STORE;
use crate::lab::{Lab, Server, wait_until};

const SESSIONS: usize = 20;

fn size(quick: usize, long: usize) -> usize {
    let is_long = std::env::var("HERMES_TEST_FAULTS").is_ok_and(|form| form == "long");
    if is_long { long } else { quick }
}

struct Storm {
    lab: Lab,
    server: Server,
    /// The commands that the caller saw succeed.
    finished: BTreeSet<usize>,
}

impl Storm {
    fn new(install_flags: &str) -> Self {
        let lab = Lab::new();
        let server = lab.server("web1");
        lab.ok(&format!(
            "hermes-anchor install {install_flags} web1 &&
             for n in $(seq 0 {SESSIONS}); do HERMES_SESSION_ID=s$n hermes-anchor task t$n; done"
        ));
        let finished = BTreeSet::new();
        Self {
            lab,
            server,
            finished,
        }
    }

    /// Command `number` notes, on the server, which context it was given.
    fn start(&self, number: usize, before: &[&str], after: &str) -> Child {
        let command =
            format!("echo {number} $HERMES_ANCHOR_SESSION $HERMES_ANCHOR_TASK >>seen{after}");
        let mut ssh = self.lab.command("env");
        ssh.args(before)
            .args(["hermes-ssh", "-q", "web1", &command]);
        ssh.env("HERMES_SESSION_ID", format!("s{}", number % SESSIONS));
        ssh.stdout(Stdio::null()).spawn().unwrap()
    }

    fn run_at_once(&mut self, numbers: std::ops::Range<usize>, before: &[&str]) {
        let running: Vec<_> = numbers.map(|n| (n, self.start(n, before, ""))).collect();
        for (number, mut child) in running {
            assert!(child.wait().unwrap().success(), "command {number} failed");
            self.finished.insert(number);
        }
    }

    fn check(self) {
        let Self {
            lab,
            server,
            finished,
        } = self;
        lab.ok("hermes-anchor connections --close");
        lab.assert_no_client_left();
        let mut ran = BTreeSet::new();
        for line in server.read(&lab, "seen").lines() {
            let words: Vec<&str> = line.split(' ').collect();
            let number: usize = words[0].parse().unwrap();
            assert!(ran.insert(number), "command {number} ran twice");
            let right = [
                format!("s{}", number % SESSIONS),
                format!("t{}", number % SESSIONS),
            ];
            assert!(
                words[1..]
                    .iter()
                    .zip(&right)
                    .all(|(word, right)| word == right),
                "{line}"
            );
            assert!(words.len() > 1, "command {number} had no session");
        }
        let (mut recorded, mut succeeded) = (BTreeSet::new(), BTreeSet::new());
        for record in lab.log() {
            let word = record["command"].as_str().unwrap().split(' ').nth(1);
            let number: usize = word.unwrap().parse().unwrap();
            assert!(
                recorded.insert(number),
                "command {number} is recorded twice"
            );
            assert_eq!(record["session"], format!("s{}", number % SESSIONS));
            assert_ne!(record["status"], "running");
            succeeded.extend((record["exit"] == 0).then_some(number));
        }
        assert!(finished.is_subset(&succeeded) && succeeded.is_subset(&ran));
        let store = Connection::open(STORE).unwrap();
        let verdict = store.query_row("PRAGMA integrity_check", [], |row| row.get::<_, String>(0));
        assert_eq!(verdict.unwrap(), "ok");
        let left = "find ~/.hermes $TMPDIR $XDG_RUNTIME_DIR ! -type d ! -name 'context-anchor.db*' ! -name '*.lock' \
                    ! -path '*/last-valid-settings/*'";
        assert_eq!(lab.ok(left), "");
    }
}

#[test]
fn many_commands_at_once() {
    for flags in ["", "--reuse"] {
        let mut storm = Storm::new(flags);
        storm.run_at_once(0..size(40, 200), &[]);
        storm.check();
    }
}

#[test]
fn kills_at_random_moments() {
    let mut storm = Storm::new("--reuse");
    storm.run_at_once(0..1, &[]);
    let start = Instant::now();
    storm.run_at_once(1..2, &[]);
    let (usual, mut random) = (start.elapsed(), StdRng::seed_from_u64(40));
    for number in 2..size(80, 1002) {
        let mut child = storm.start(number, &[], "");
        std::thread::sleep(usual.mul_f64(random.random_range(0.0..1.1)));
        child.kill().unwrap();
        storm
            .finished
            .extend(child.wait().unwrap().success().then_some(number));
    }
    storm.check();
}

#[test]
fn a_store_that_stays_locked() {
    let mut storm = Storm::new("--reuse");
    let holder = Connection::open(STORE).unwrap();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    let (start, mut next) = (Instant::now(), 0);
    while start.elapsed() < Duration::from_secs(size(2, 60) as u64) {
        storm.run_at_once(next..next + 4, &[]);
        next += 4;
    }
    drop(holder);
    storm.check();
}

#[test]
fn a_disk_that_fills_up() {
    let mut storm = Storm::new("");
    storm.lab.ok(
        "cp -a .hermes saved && mount -t tmpfs -o size=4m full .hermes && cp -a saved/* .hermes",
    );
    let step = size(4, 50);
    storm.run_at_once(0..step, &[]);
    storm.lab.sh("cat /dev/zero >.hermes/filler");
    storm.run_at_once(step..2 * step, &[]);
    storm.lab.ok("rm .hermes/filler");
    storm.run_at_once(2 * step..3 * step, &[]);
    storm.check();
}

#[test]
fn the_plugin_writing_beside_us() {
    let mut storm = Storm::new("--reuse");
    storm.lab.write("plugin.py", include_str!("plugin.py"));
    let mut plugin = storm.lab.command("python3");
    let mut plugin = plugin
        .args(["plugin.py", STORE])
        .stdin(Stdio::piped())
        .spawn()
        .unwrap();
    for round in 0..size(4, 40) {
        storm.run_at_once(round * 5..round * 5 + 5, &[]);
    }
    drop(plugin.stdin.take());
    assert!(plugin.wait().unwrap().success(), "the plugin lost a write");
    storm.check();
}

#[test]
fn a_clock_that_jumps() {
    let mut storm = Storm::new("");
    for (jump, round) in ["+400d", "-400d", "+1h", "-1m"].into_iter().zip(0..) {
        storm.run_at_once(round * 3..round * 3 + 3, &["faketime", "-f", jump]);
    }
    let lab = &storm.lab;
    lab.ok("faketime -f +1h hermes-anchor session new");
    let latest = lab.ok("hermes-anchor session new");
    assert_eq!(
        lab.json("hermes-anchor show --json")[0]["session"],
        latest.trim()
    );
    assert!(
        lab.log()
            .iter()
            .all(|record| record["duration_ms"].as_i64() >= Some(0))
    );
    storm.check();
}

#[test]
fn a_link_that_is_cut_mid_command() {
    for flags in ["", "--reuse"] {
        let mut storm = Storm::new(flags);
        storm.run_at_once(0..1, &[]);
        let count = size(4, 40);
        let cut: Vec<_> = (1..=count)
            .map(|n| storm.start(n, &[], "; sleep 200"))
            .collect();
        let Storm { lab, server, .. } = &storm;
        wait_until("all have started", || {
            server.read(lab, "seen").lines().count() > count
        });
        server.stop(lab);
        for mut child in cut {
            assert_eq!(child.wait().unwrap().code(), Some(255));
        }
        server.start(lab);
        assert_eq!(lab.json("hermes-anchor log --failed --json").len(), count);
        storm.run_at_once(100..102, &[]);
        storm.check();
    }
}
