//! Bounded memory: Hermes's MEMORY.md and USER.md, and notes about a host.

mod document;
pub mod pending;
mod rules;
mod screen;
mod shelf;

pub use document::{Document, Edit};
pub use rules::Rules;
pub use screen::is_blocked;
pub use shelf::{Memory, Target};
