//! Every integration test, in one binary with one lab.

mod lab;
mod parity;
mod recall;
mod wrapper;
