//! OpenSSH as a tool. Nothing here knows about context.

pub mod argv;
pub mod keys;
pub mod locate;
pub mod masters;
pub mod resolve;
pub mod supervise;
pub mod tcp;
