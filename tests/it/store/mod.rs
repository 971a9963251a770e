//! The store's file: read-only, moved, restored, copied and shared.

mod read_only;

const STORE: &str = "/run/lab/home/.hermes/persistent/context-anchor.db";
