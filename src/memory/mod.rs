//! Bounded memory: Hermes's MEMORY.md and USER.md, and notes about a host.

mod document;
pub mod pending;
mod rules;
mod storage;
mod validate;

pub use document::{Document, MemoryEdit, Selector};
pub use rules::MemoryRules;
pub use storage::{Memory, MemoryTarget};
pub use validate::is_blocked;
