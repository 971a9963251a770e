//! Proves that everything works, or says why not.

mod dropped_variables;
mod host;
mod machine;

pub use host::check as check_host;
pub use machine::check as check_machine;
