//! The store's file: read-only, moved, restored, copied and shared.

mod hermes;
mod moved;
mod read_only;
mod shared;

const STORE: &str = "/run/lab/home/.hermes/persistent/context-anchor.db";
