//! The lines of ssh_config, for hints about what to ask `ssh -G`. Nothing here decides.

use std::path::Path;

use super::keys::expand_tilde;
use crate::sys::debug::OrLog;
use crate::sys::files;

/// OpenSSH's own limit on nested `Include`s.
const INCLUDE_LIMIT: usize = 16;

/// Each keyword in lower case with its values, and included files in their place.
pub fn read(file: &Path) -> Vec<(String, Vec<String>)> {
    let mut lines = Vec::new();
    let base = if file.starts_with("/etc/ssh") {
        "/etc/ssh"
    } else {
        "~/.ssh"
    };
    read_into(file, base, INCLUDE_LIMIT, &mut lines);
    lines
}

fn read_into(file: &Path, base: &str, depth_left: usize, lines: &mut Vec<(String, Vec<String>)>) {
    let text = files::read_text(file)
        .or_log("read an ssh_config file")
        .flatten()
        .unwrap_or_default();
    for line in text.lines() {
        let (keyword, rest) = line.trim().split_once(is_separator).unwrap_or_default();
        let values = shlex::split(rest.trim_start_matches(is_separator)).unwrap_or_default();
        if !keyword.eq_ignore_ascii_case("include") {
            lines.push((keyword.to_ascii_lowercase(), values));
            continue;
        }
        if depth_left == 0 {
            continue;
        }
        // An included file's last block ends with that file.
        let block = current_block(lines);
        for pattern in &values {
            let pattern = expand_tilde(base).join(expand_tilde(pattern));
            let paths = glob::glob(&pattern.to_string_lossy()).into_iter().flatten();
            for path in paths.flatten() {
                read_into(&path, base, depth_left - 1, lines);
                lines.push(block.clone());
            }
        }
    }
}

fn is_separator(c: char) -> bool {
    c == '=' || c.is_whitespace()
}

/// The `Host` or `Match` line that is in force after `lines`.
fn current_block(lines: &[(String, Vec<String>)]) -> (String, Vec<String>) {
    let mut lines = lines.iter();
    let start = lines.rfind(|(keyword, _)| keyword == "host" || keyword == "match");
    start.cloned().unwrap_or(("host".into(), vec!["*".into()]))
}
