//! What a shell command does, and where. Pure: no files, environment, clock or processes.

pub mod ssh_args;
mod transfer;

pub use transfer::is_transfer;
