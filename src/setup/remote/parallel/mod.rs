//! Works on several hosts at once, and looks to the user as if it took one after another.
//!
//! Each host has a thread, and each ssh a terminal of its own. The first unfinished host
//! is the current one: only its prompts and messages reach the user, and the others' wait.
//! So a host that prompts needs no trial login, which a server would count as a failure.

mod login;
mod needs;
mod schedule;

use std::sync::{Arc, Mutex};
use std::thread::{self, ScopedJoinHandle};
use std::time::Duration;

use anyhow::{Result, anyhow};
use nix::sys::signal::Signal;

use super::Remote;
use crate::command::ssh_args::CommandLine;
use crate::sys::debug::OrLog;
use crate::sys::terminal::UserTerminal;
use crate::sys::{interrupt, signals};
pub use login::{Connection, Messages};
use needs::Needs;
pub use schedule::Turn;
use schedule::{Schedule, lock};

/// How often a thread looks at what the others have done.
const TICK: Duration = Duration::from_millis(10);

/// What there is to tell the user. A number is a host's place on the command line.
pub enum Progress<T> {
    /// Whatever is shown from now on is about this host.
    Begin(usize),
    End(usize, Result<T>),
    /// These hosts are unfinished, and a signal is about to end the process.
    Interrupted(Vec<usize>),
}

enum Job<'scope, T> {
    Waiting(Box<Remote>),
    Running(ScopedJoinHandle<'scope, Result<T>>),
    Done(Result<T>),
    Reported,
}

/// Does `work` on each host, and reports on them in the order of `lines`.
pub fn for_each<T: Send>(
    lines: &[CommandLine],
    work: &(impl Fn(&Remote) -> Result<T> + Sync),
    report: &mut impl FnMut(Progress<T>),
) {
    if lines.is_empty() {
        return;
    }
    if let [line] = lines {
        report(Progress::Begin(0));
        let result = Remote::resolve(line).and_then(|remote| work(&remote));
        return report(Progress::End(0, result));
    }
    let remotes: Vec<_> = lines.iter().map(Remote::resolve).collect();
    let terminal = UserTerminal::open().or_log("open the terminal for prompts");
    let needs = Needs::of_each(&remotes, terminal.is_some());
    let schedule = Arc::new(Mutex::new(Schedule::new(needs, terminal)));
    let _caught = interrupt::catch();
    thread::scope(|scope| {
        let mut jobs: Vec<Job<T>> = remotes.into_iter().map(Job::new).collect();
        for current in 0..jobs.len() {
            report(Progress::Begin(current));
            lock(&schedule).make_current(current);
            loop {
                if let Some(signal) = interrupt::received() {
                    stop(&mut lock(&schedule), jobs, signal, report);
                }
                if let Some(result) = jobs[current].take_result() {
                    report(Progress::End(current, result));
                    break;
                }
                thread::sleep(TICK);
                for (host, job) in jobs.iter_mut().enumerate().skip(current) {
                    *job = match std::mem::replace(job, Job::Reported) {
                        Job::Running(worker) if worker.is_finished() => {
                            lock(&schedule).finish(host);
                            Job::Done(join(worker))
                        }
                        Job::Waiting(mut remote) if lock(&schedule).try_start(host) => {
                            remote.turn = Turn::of(host, &schedule);
                            Job::Running(scope.spawn(move || work(&remote)))
                        }
                        unchanged => unchanged,
                    };
                }
            }
        }
    });
}

impl<T> Job<'_, T> {
    fn new(remote: Result<Remote>) -> Self {
        match remote {
            Ok(remote) => Self::Waiting(Box::new(remote)),
            Err(error) => Self::Done(Err(error)),
        }
    }

    fn take_result(&mut self) -> Option<Result<T>> {
        match std::mem::replace(self, Self::Reported) {
            Self::Done(result) => Some(result),
            unfinished => {
                *self = unfinished;
                None
            }
        }
    }
}

fn join<T>(worker: ScopedJoinHandle<Result<T>>) -> Result<T> {
    let result = worker.join();
    result.unwrap_or_else(|_| Err(anyhow!("hermes-anchor failed, as shown above")))
}

/// Reports the hosts that finished behind a slow one, and ends the process by `signal`.
/// The schedule stays locked, so no thread connects or takes the terminal meanwhile.
fn stop<T>(
    schedule: &mut Schedule,
    jobs: Vec<Job<T>>,
    signal: Signal,
    report: &mut impl FnMut(Progress<T>),
) -> ! {
    schedule.end_logins();
    let mut unfinished = Vec::new();
    for (host, job) in jobs.into_iter().enumerate() {
        match job {
            Job::Done(result) => {
                if !schedule.is_current(host) {
                    report(Progress::Begin(host));
                    schedule.make_current(host);
                }
                report(Progress::End(host, result));
            }
            Job::Waiting(_) | Job::Running(_) => unfinished.push(host),
            Job::Reported => {}
        }
    }
    report(Progress::Interrupted(unfinished));
    signals::die_by(signal);
    std::process::exit(128 + signal as i32)
}
