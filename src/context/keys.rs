//! The names under which a session's values are stored, exported and synced.

pub const PARENT: &str = "parent";
pub const TASK: &str = "task";
pub const MISSION: &str = "mission";
pub const INFERRED_TASK: &str = "inferred-task";
pub const INFERRED_MISSION: &str = "inferred-mission";
/// Set when an agent's session ends, and removed when it goes on.
pub const ENDED: &str = "ended";
/// Followed by the fact's name.
pub const FACT: &str = "fact.";
