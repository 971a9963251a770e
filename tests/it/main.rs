//! Every integration test, in one binary with one lab.

mod agents;
mod builtin;
mod lab;
mod parity;
mod proxy;
mod recall;
mod wrapper;
