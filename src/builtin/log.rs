//! Messages for the user, as far as `LogLevel` lets them through.

use std::ffi::OsStr;
use std::fmt::Display;
use std::fs::File;
use std::io::{self, Write};
use std::sync::OnceLock;

use anyhow::{Context, Result};

#[derive(Clone, Copy, PartialEq, PartialOrd)]
enum Level {
    Silent,
    Fatal,
    Error,
    Info,
    Debug,
}

static LEVEL: OnceLock<Level> = OnceLock::new();
static FILE: OnceLock<File> = OnceLock::new();

/// Until this is called, messages go to stderr at the default level.
pub fn start(level: Option<&str>, file: Option<&OsStr>) -> Result<()> {
    if let Some(path) = file {
        let file = crate::sys::files::open_to_append(path.as_ref());
        let _ =
            FILE.set(file.with_context(|| {
                format!("hermes-ssh: could not open the log {}", path.display())
            })?);
    }
    let _ = LEVEL.set(match level {
        Some("SILENT") => Level::Silent,
        Some("FATAL") => Level::Fatal,
        Some("ERROR") => Level::Error,
        Some("INFO") | None => Level::Info,
        Some(_) => Level::Debug,
    });
    Ok(())
}

pub fn fatal(message: impl Display) {
    write(Level::Fatal, message);
}

pub fn error(message: impl Display) {
    write(Level::Error, message);
}

pub fn info(message: impl Display) {
    write(Level::Info, message);
}

pub fn debug(message: impl Display) {
    write(Level::Debug, format_args!("debug1: {message}"));
}

pub fn is_verbose() -> bool {
    LEVEL.get() == Some(&Level::Debug)
}

fn write(level: Level, message: impl Display) {
    if level <= *LEVEL.get().unwrap_or(&Level::Info) {
        // Like ssh's, these lines must look right on a raw terminal.
        let text = format!("{}\n", printable(&message.to_string())).replace('\n', "\r\n");
        let _ = match FILE.get() {
            Some(mut file) => file.write_all(text.as_bytes()),
            None => io::stderr().write_all(text.as_bytes()),
        };
    }
}

/// A server's words, without what could steer a terminal.
pub fn printable(text: &str) -> String {
    text.replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}
