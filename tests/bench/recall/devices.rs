//! 50 devices that write at once, through a crash of the server.

use std::process::Command;
use std::sync::Mutex;
use std::thread;
use std::time::{Duration, Instant};

use nix::sys::signal::{Signal, kill};
use rusqlite::Connection;

use super::server::{Postgres, URL};
use super::{DISK, uid, write_export};
use crate::lab::{Lab, wait_until};
use crate::measure::{self, Goal, figure, time};

pub const RECORDS: u64 = 100_000;
const DEVICES: usize = 50;
/// Each device writes this many records at a time.
const BURST: u64 = 250;
const GIVE_UP: Duration = Duration::from_secs(1200);

/// A command on a device, which has a store of its own.
pub fn command(lab: &Lab, device: usize, line: &str) -> Command {
    let mut command = measure::command(lab, line);
    command.env("HERMES_REAL_HOME", format!("{DISK}/{device}"));
    command.env("CONTEXT_ANCHOR_DATABASE_URL", URL);
    command
}

pub fn stop_couriers(lab: &Lab) {
    for (pid, line) in lab.processes() {
        if line.starts_with("hermes-anchor-sync") {
            let _ = kill(pid, Signal::SIGKILL);
        }
    }
}

fn store(device: usize) -> Connection {
    Connection::open(format!(
        "{DISK}/{device}/.hermes/persistent/context-anchor.db"
    ))
    .unwrap()
}

fn count(store: &Connection, query: &str) -> u64 {
    store
        .query_row(query, [], |row| row.get::<_, i64>(0))
        .unwrap() as u64
}

pub fn many(lab: &Lab, server: &Postgres) {
    let bursts = || (0..RECORDS).step_by(BURST as usize);
    let imports = |device| {
        let import = |first| {
            let export = format!("{DISK}/{first}.jsonl");
            write_export(&export, first..first + BURST);
            (
                first,
                command(lab, device, &format!("hermes-anchor import {export}")),
            )
        };
        time(&mut command(lab, device, "hermes-anchor sync"));
        let imports: Vec<_> = bursts().skip(device).step_by(DEVICES).map(import).collect();
        (imports, command(lab, device, "hermes-anchor sync"))
    };
    let work: Vec<_> = (0..DEVICES).map(imports).collect();
    let (start, on_the_way, mut lags) = (Instant::now(), Mutex::new(Vec::new()), Vec::new());
    // A busy store may turn a command away, and the server is down for a time.
    let insist = |command: &mut Command| {
        while !command.status().unwrap().success() {
            assert!(start.elapsed() < GIVE_UP, "{command:?}");
            thread::sleep(Duration::from_millis(200));
        }
    };
    let written = thread::scope(|scope| {
        for (imports, mut sync) in work {
            let (on_the_way, insist) = (&on_the_way, &insist);
            scope.spawn(move || {
                for (first, mut import) in imports {
                    insist(&mut import);
                    on_the_way
                        .lock()
                        .unwrap()
                        .push((uid(first + BURST - 1), Instant::now()));
                }
                insist(&mut sync);
            });
        }
        let mut has_crashed = false;
        while lags.len() < bursts().count() {
            assert!(
                start.elapsed() < GIVE_UP,
                "some records never reached the server"
            );
            thread::sleep(Duration::from_millis(200));
            let keys: Vec<_> = on_the_way
                .lock()
                .unwrap()
                .iter()
                .map(|(uid, _)| format!("record/{uid}"))
                .collect();
            let query = format!(
                "SELECT key FROM anchor_items WHERE key = ANY ('{{{}}}')",
                keys.join(",")
            );
            let arrived = server.sql(lab, "anchor", &query);
            let mut waiting = on_the_way.lock().unwrap();
            let arrivals = waiting.extract_if(.., |(uid, _)| arrived.contains(&**uid));
            lags.extend(arrivals.map(|(_, written)| written.elapsed().as_secs_f64()));
            drop(waiting);
            if !has_crashed && lags.len() >= bursts().count() / 3 {
                has_crashed = true;
                server.crash(lab);
                server.start(lab);
            }
        }
        start.elapsed().as_secs_f64()
    });
    // Two at a time, as the last ones to write are news to the first.
    let mut syncs: Vec<_> = (0..DEVICES)
        .map(|device| command(lab, device, "hermes-anchor sync"))
        .collect();
    thread::scope(|scope| {
        for half in syncs.chunks_mut(DEVICES / 2) {
            scope.spawn(|| half.iter_mut().for_each(insist));
        }
    });
    let everywhere = start.elapsed().as_secs_f64();

    let (mut lost, mut duplicated) = (0, 0);
    for store in (0..DEVICES).map(store) {
        // Each record that was written has a time of its own.
        let distinct = count(&store, "SELECT count(DISTINCT time) FROM anchor_records");
        lost += RECORDS - distinct;
        duplicated += count(&store, "SELECT count(*) FROM anchor_records") - distinct;
    }
    lags.sort_by(f64::total_cmp);
    let row = |what: &str, value: f64, unit, goal| {
        figure(
            &format!("50 devices, 100,000 records, one crash: {what}"),
            value,
            unit,
            goal,
        );
    };
    row("lost, on all devices", lost as f64, "", Goal::AtMost(0.0));
    row(
        "duplicated, on all devices",
        duplicated as f64,
        "",
        Goal::AtMost(0.0),
    );
    row(
        "written to the server",
        (RECORDS as f64 / written).round(),
        " a second",
        Goal::None,
    );
    let copies = (RECORDS * DEVICES as u64) as f64;
    row(
        "stored on devices",
        (copies / everywhere).round(),
        " a second",
        Goal::None,
    );
    row(
        "median lag to the server",
        lags[lags.len() / 2],
        " s",
        Goal::None,
    );
    row(
        "longest lag to the server",
        lags[lags.len() - 1],
        " s",
        Goal::None,
    );
    stop_couriers(lab);
    quiet_lag(lab);
    stop_couriers(lab);
}

/// From a write on one device until another that is at work has it, with no `sync`.
fn quiet_lag(lab: &Lab) {
    let reader = store(3);
    let lag = |round: u32| {
        time(&mut command(lab, 3, "hermes-anchor task reading"));
        thread::sleep(Duration::from_millis(150) * round);
        time(&mut command(
            lab,
            2,
            &format!("hermes-anchor task round-{round}"),
        ));
        let written = Instant::now();
        let arrived = format!("SELECT count(*) FROM anchor_values WHERE value = 'round-{round}'");
        wait_until("it has arrived", || count(&reader, &arrived) == 1);
        written.elapsed().as_secs_f64()
    };
    let mut lags: Vec<_> = (0..7).map(lag).collect();
    lags.sort_by(f64::total_cmp);
    figure(
        "median lag between two working devices, on a quiet server",
        lags[3],
        " s",
        Goal::None,
    );
}
