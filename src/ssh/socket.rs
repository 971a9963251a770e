//! Control sockets. ssh gives up the whole connection if it cannot create one.

use std::fs;
use std::os::unix::net::UnixListener;
use std::path::Path;

use anyhow::{Context, Result, ensure};

use crate::sys::debug::OrLog;

/// ssh adds 17 bytes to the path while it binds, and macOS allows 104.
const PATH_LIMIT: usize = 86;

/// The option that names `socket`, unless ssh would read the path as another.
pub fn option(socket: &Path) -> Result<String> {
    let path = socket.to_str().unwrap_or_default();
    ensure!(
        (1..=PATH_LIMIT).contains(&path.len()) && !path.contains(['%', '$', '"', '\\']),
        "XDG_RUNTIME_DIR is too long for a socket, or holds one of %$\"\\"
    );
    Ok(format!("-oControlPath=\"{path}\""))
}

/// Creates `socket` and removes it again. A folder may be read-only or full, and a
/// sandbox may forbid sockets.
pub fn try_creating(socket: &Path) -> Result<()> {
    let folder = socket.parent().unwrap_or(socket);
    if socket.exists() {
        fs::remove_file(socket).or_log("remove an old socket");
    }
    UnixListener::bind(socket)
        .and_then(|_| fs::remove_file(socket))
        .with_context(|| format!("no socket can be created in {}", folder.display()))
}
