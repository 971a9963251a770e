//! Progress reports on stderr, for a long run.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

use crate::sys::debug::OrLog;

/// A run that is over by then says nothing.
const FIRST_DELAY: Duration = Duration::from_secs(1);

pub struct Progress {
    due: Instant,
    /// A terminal shows a line of ours that is yet to be wiped.
    drawn: bool,
}

impl Progress {
    pub fn start() -> Self {
        Self {
            due: Instant::now() + FIRST_DELAY,
            drawn: false,
        }
    }

    /// A terminal gets one line, drawn again and again. A log gets a line now and then.
    pub fn report(&mut self, what: &str, count: impl std::fmt::Display) {
        if Instant::now() < self.due {
            return;
        }
        self.drawn = io::stderr().is_terminal();
        let (line, pause) = if self.drawn {
            (
                format!("\r{:40}", format!("{what}: {count}")),
                FIRST_DELAY / 5,
            )
        } else {
            (format!("hermes-anchor: {what}: {count}\n"), FIRST_DELAY * 5)
        };
        io::stderr()
            .write_all(line.as_bytes())
            .or_log("show progress");
        self.due = Instant::now() + pause;
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn {
            write!(io::stderr(), "\r{:40}\r", "").or_log("clear the progress line");
        }
    }
}
