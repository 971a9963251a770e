//! hermes-ssh carries an AI agent's context over SSH, and keeps the record.
//!
//! The product is two programs. This library is their shared code, and offers
//! only their entry points.

mod anchor;
mod cli;
mod config;
mod context;
mod memory;
mod setup;
mod ssh;
mod store;
mod sys;
mod trip;
mod wrapper;

use std::ffi::OsString;
use std::process::ExitCode;

/// Runs `hermes-ssh` with this process's arguments.
pub fn hermes_ssh() -> ExitCode {
    let args: Vec<OsString> = std::env::args_os().skip(1).collect();
    wrapper::main(&args)
}

/// Runs `hermes-anchor` with this process's arguments.
pub fn hermes_anchor() -> ExitCode {
    cli::main()
}

/// Settings for a property test that is quick and the same on every run.
#[cfg(test)]
fn seeded(cases: u32) -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        cases,
        rng_seed: proptest::test_runner::RngSeed::Fixed(40),
        failure_persistence: None,
        ..Default::default()
    }
}
