//! The hook on real servers.

mod doctor;
mod hook;
mod install;
mod matrix;
