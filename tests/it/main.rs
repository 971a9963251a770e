//! Every integration test, in one binary with one lab.

mod builtin;
mod lab;
mod parity;
mod recall;
mod wrapper;
