//! OpenSSH as a tool. Nothing here knows about context.

pub mod address;
pub mod config_hosts;
pub mod config_text;
pub mod keys;
pub mod locate;
pub mod masters;
pub mod resolve;
pub mod supervise;
pub mod tcp;
