//! Timing in interleaved pairs, and the rows of the table.

use std::process::{Command, Stdio};
use std::time::Instant;

use crate::lab::{HOME, Lab};

#[derive(Clone, Copy)]
pub enum Goal {
    AtMost(f64),
    AtLeast(f64),
    None,
}

/// A lab with the client's `~/.hermes` on a real disk, and OpenSSH's default key exchange.
pub fn lab() -> (Lab, tempfile::TempDir) {
    let lab = Lab::new();
    let disk = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let link = format!("{HOME}/.hermes");
    std::os::unix::fs::symlink(disk.path(), link).unwrap();
    lab.ok("sed -i /KexAlgorithms/d /etc/ssh/ssh_config");
    (lab, disk)
}

/// A client's command, from words that a shell would split but does not run.
pub fn command(lab: &Lab, line: &str) -> Command {
    let words = shlex::split(line).unwrap();
    let mut command = lab.command(&words[0]);
    command
        .args(&words[1..])
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    command
}

/// The milliseconds that a command takes. It must succeed.
pub fn time(command: &mut Command) -> f64 {
    let start = Instant::now();
    assert!(command.status().unwrap().success(), "{command:?}");
    start.elapsed().as_secs_f64() * 1000.0
}

/// Milliseconds of ours and of the peer's, pair by pair.
pub struct Pairs(Vec<(f64, f64)>);

/// Times two commands in turn, swapping who goes first, after one pair to warm up.
pub fn pairs(count: usize, ours: &mut Command, peer: &mut Command) -> Pairs {
    let pair = |index: usize| {
        if index.is_multiple_of(2) {
            (time(ours), time(peer))
        } else {
            let peers = time(peer);
            (time(ours), peers)
        }
    };
    Pairs((0..=count).map(pair).collect::<Vec<_>>().split_off(1))
}

impl Pairs {
    /// Our time over the peer's.
    pub fn time_ratio(&self, work: &str, goal: Goal) {
        self.row(work, "×", goal, |ours, peer| ours / peer);
    }

    /// Our speed over the peer's.
    pub fn speed_ratio(&self, work: &str, goal: Goal) {
        self.row(work, "×", goal, |ours, peer| peer / ours);
    }

    /// The milliseconds that we take more than the peer.
    pub fn extra_time(&self, work: &str, goal: Goal) {
        self.row(work, " ms", goal, |ours, peer| ours - peer);
    }

    /// Our own milliseconds, with the peer's for scale.
    pub fn own_time(&self, work: &str, goal: Goal) {
        self.row(work, " ms", goal, |ours, _| ours);
    }

    fn row(&self, work: &str, unit: &str, goal: Goal, figure: fn(f64, f64) -> f64) {
        let quartiles = |of: fn(f64, f64) -> f64| {
            let mut values: Vec<f64> = self.0.iter().map(|(ours, peer)| of(*ours, *peer)).collect();
            values.sort_by(f64::total_cmp);
            [1, 2, 3].map(|quarter| values[values.len() * quarter / 4])
        };
        let [low, median, high] = quartiles(figure);
        let (ours, peer) = (quartiles(|ours, _| ours)[1], quartiles(|_, peer| peer)[1]);
        let details = format!("{low:.2}–{high:.2} | {ours:.1} ms | {peer:.1} ms");
        print_row(work, median, unit, &details, goal);
    }
}

/// A row for a figure that is no time.
pub fn figure(work: &str, value: f64, unit: &str, goal: Goal) {
    print_row(work, value, unit, " | | ", goal);
}

/// The most that a process has held in memory so far, in MB.
pub fn peak_memory(pid: impl std::fmt::Display) -> f64 {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"));
    let kibibytes: f64 = line.unwrap().trim_end_matches("kB").trim().parse().unwrap();
    kibibytes * 1024.0 / 1e6
}

fn print_row(work: &str, value: f64, unit: &str, details: &str, goal: Goal) {
    let verdict = |met| if met { "met" } else { "**missed**" };
    let goal = match goal {
        Goal::AtMost(most) => format!("≤ {most}{unit} | {}", verdict(value <= most)),
        Goal::AtLeast(least) => format!("≥ {least}{unit} | {}", verdict(value >= least)),
        Goal::None => " | ".to_owned(),
    };
    let places = if value.fract() == 0.0 {
        0
    } else if unit == "×" {
        3
    } else {
        1
    };
    println!("| {work} | {value:.places$}{unit} | {details} | {goal} |");
}
