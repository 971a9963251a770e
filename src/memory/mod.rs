//! Bounded memory: Hermes's MEMORY.md and USER.md, and notes about a host.

mod document;
pub mod pending;
mod rules;
mod storage;
mod validate;

pub use document::{Document, Edit};
pub use rules::Rules;
pub use storage::{Memory, Target};
pub use validate::is_blocked;
