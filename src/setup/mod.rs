//! Changes to this machine and to remote hosts, and checks of them.

pub mod remote;
