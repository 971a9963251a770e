//! Word on stderr that a long run is getting on.

use std::io::{self, IsTerminal, Write};
use std::time::{Duration, Instant};

/// A run that is over by then says nothing.
const SILENCE: Duration = Duration::from_secs(1);

pub struct Progress {
    due: Instant,
    /// A terminal shows a line of ours that is yet to be wiped.
    drawn: bool,
}

impl Progress {
    pub fn start() -> Self {
        Self {
            due: Instant::now() + SILENCE,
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
            (format!("\r{:40}", format!("{what}: {count}")), SILENCE / 5)
        } else {
            (format!("hermes-anchor: {what}: {count}\n"), SILENCE * 5)
        };
        let _ = io::stderr().write_all(line.as_bytes());
        self.due = Instant::now() + pause;
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.drawn {
            let _ = write!(io::stderr(), "\r{:40}\r", "");
        }
    }
}
