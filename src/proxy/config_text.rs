//! The lines of ssh_config, for hints about what to ask `ssh -G`. Nothing here decides.

use std::path::Path;

use crate::ssh::keys::expand_tilde;
use crate::sys::files;

/// OpenSSH's own limit on nested `Include`s.
const DEEPEST_INCLUDE: usize = 16;

/// Each keyword in lower case with its values, and included files in their place.
pub fn read(file: &Path) -> Vec<(String, Vec<String>)> {
    let mut lines = Vec::new();
    let base = if file.starts_with("/etc/ssh") {
        "/etc/ssh"
    } else {
        "~/.ssh"
    };
    gather(file, base, DEEPEST_INCLUDE, &mut lines);
    lines
}

fn gather(file: &Path, base: &str, depth_left: usize, lines: &mut Vec<(String, Vec<String>)>) {
    let text = files::read_text(file).ok().flatten().unwrap_or_default();
    for line in text.lines() {
        let is_separator = |c: char| c == '=' || c.is_whitespace();
        let (keyword, rest) = line.trim().split_once(is_separator).unwrap_or_default();
        let values = shlex::split(rest.trim_start_matches(is_separator)).unwrap_or_default();
        if !keyword.eq_ignore_ascii_case("include") {
            lines.push((keyword.to_ascii_lowercase(), values));
            continue;
        }
        for pattern in values.iter().filter(|_| depth_left > 0) {
            let pattern = expand_tilde(base).join(expand_tilde(pattern));
            let paths = glob::glob(&pattern.to_string_lossy()).into_iter().flatten();
            for path in paths.flatten() {
                gather(&path, base, depth_left - 1, lines);
            }
        }
    }
}
