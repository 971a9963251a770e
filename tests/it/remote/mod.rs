//! The hook on real servers.

mod doctor;
mod hook;
mod install;
mod matrix;

use crate::lab::{Accepts, Lab, Server, ServerSpec};

fn server(lab: &Lab, name: &str, accepts: Accepts, shell: &str) -> Server {
    lab.server_with(
        name,
        ServerSpec {
            accepts,
            shell,
            ..ServerSpec::default()
        },
    )
}
