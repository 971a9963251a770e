//! The processes above this one. Where there is no `/proc`, none is known.

use std::fs;

/// More than this would be a loop of reused ids.
const DEEPEST: usize = 64;

/// This process's parent, then that one's, and so on.
pub fn ancestors() -> impl Iterator<Item = u32> {
    let first = Some(std::os::unix::process::parent_id());
    std::iter::successors(first, |pid| parent_of(*pid)).take(DEEPEST)
}

fn parent_of(pid: u32) -> Option<u32> {
    let status = fs::read(format!("/proc/{pid}/status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let parent = status.lines().find_map(|line| line.strip_prefix("PPid:"))?;
    parent.trim().parse().ok()
}

/// The name of a process's program, as `ps` shows it.
pub fn name(pid: u32) -> Option<String> {
    let name = fs::read_to_string(format!("/proc/{pid}/comm")).ok()?;
    Some(name.trim_end().to_owned())
}

/// The value that a variable had when a process started.
pub fn initial_variable(pid: u32, name: &str) -> Option<String> {
    let variables = fs::read(format!("/proc/{pid}/environ")).ok()?;
    let prefix = format!("{name}=");
    let mut variables = variables.split(|byte| *byte == 0);
    let value = variables.find_map(|variable| variable.strip_prefix(prefix.as_bytes()))?;
    Some(String::from_utf8_lossy(value).into_owned())
}
