//! Where a caller's standard streams lead.

use std::fs;
use std::io::{self, IsTerminal};

use super::linux;

#[derive(Clone, Copy, Debug, Default)]
pub struct Streams {
    pub stdin_is_terminal: bool,
    pub stderr_is_terminal: bool,
}

impl Streams {
    pub fn of_this_process() -> Self {
        Self {
            stdin_is_terminal: io::stdin().is_terminal(),
            stderr_is_terminal: io::stderr().is_terminal(),
        }
    }

    /// The streams of the ssh that started this ProxyCommand. Only its stderr is ours too.
    pub fn of_parent(pid: u32) -> Self {
        let stdin = fs::read_link(linux::descriptor(pid, 0)).unwrap_or_default();
        let stdin = stdin.to_string_lossy();
        let terminals = ["/dev/pts/", "/dev/tty", "/dev/console"];
        Self {
            stdin_is_terminal: terminals.iter().any(|name| stdin.starts_with(name)),
            stderr_is_terminal: io::stderr().is_terminal(),
        }
    }
}
