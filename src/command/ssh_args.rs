//! ssh's command line, read as ssh reads it. Pure.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;

const BARE_FLAGS: &[u8] = b"1246afgknqstvxACGKMNTVXYyZ";
const VALUE_FLAGS: &[u8] = b"bceilmopBDEFIJLOPQRSwW";
/// Flags with which ssh prints an answer and opens no connection.
const QUERY_FLAGS: &[u8] = b"GQVZ";

/// One option, however it was bundled or attached.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Flag {
    pub letter: u8,
    pub value: Option<OsString>,
}

/// How to read a flag that is not known here.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unknown {
    IsBare,
    TakesValue,
}

/// A parsed command line. `args` is what was typed, without the program's name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct CommandLine {
    pub args: Vec<OsString>,
    pub flags: Vec<Flag>,
    pub destination: Option<OsString>,
    command_start: usize,
}

impl CommandLine {
    /// Parses `args`, taking unknown flags to have no value.
    pub fn parse(args: &[OsString]) -> Self {
        Self::parse_assuming(args, Unknown::IsBare)
    }

    /// Parses `args`. It never fails: judging them is left to ssh.
    pub fn parse_assuming(args: &[OsString], unknown: Unknown) -> Self {
        Self::parse_with(args, |letter| {
            VALUE_FLAGS.contains(&letter) || (unknown == Unknown::TakesValue && !is_known(letter))
        })
    }

    /// Parses `args` as OpenSSH did before 9.4, when `-P` had no value.
    pub fn parse_without_tags(args: &[OsString]) -> Self {
        Self::parse_with(args, |letter| {
            letter != b'P' && VALUE_FLAGS.contains(&letter)
        })
    }

    fn parse_with(args: &[OsString], takes_value: impl Fn(u8) -> bool) -> Self {
        let mut flags = Vec::new();
        let mut next = read_flags(args, 0, &takes_value, &mut flags);
        let destination = args.get(next).cloned();
        if destination.is_some() {
            // Options may follow the host, unless `--` stood right before it.
            let terminated = next > 0 && args[next - 1] == "--";
            next += 1;
            if !terminated {
                next = read_flags(args, next, &takes_value, &mut flags);
            }
        }
        Self {
            args: args.to_vec(),
            flags,
            destination,
            command_start: next,
        }
    }

    pub fn has(&self, letter: u8) -> bool {
        self.flags.iter().any(|flag| flag.letter == letter)
    }

    /// Every value given to a flag, in order.
    pub fn values(&self, letter: u8) -> impl Iterator<Item = &OsStr> {
        self.flags
            .iter()
            .filter(move |flag| flag.letter == letter)
            .filter_map(|flag| flag.value.as_deref())
    }

    /// The first value that `-o` gives to `keyword`.
    pub fn option(&self, keyword: &str) -> Option<String> {
        for option in self.values(b'o') {
            let option = option.to_string_lossy();
            if let Some((name, value)) = option.trim().split_once(is_separator)
                && name.eq_ignore_ascii_case(keyword)
            {
                return Some(value.trim_start_matches(is_separator).to_owned());
            }
        }
        None
    }

    /// Whether ssh only prints an answer or instructs a master, and runs nothing on the host.
    /// `-O proxy` does run a command, through the master.
    pub fn is_query(&self) -> bool {
        QUERY_FLAGS.iter().any(|letter| self.has(*letter))
            || self.values(b'O').any(|request| request != "proxy")
    }

    /// Whether a flag had to be guessed at.
    pub fn has_unknown_flag(&self) -> bool {
        self.flags.iter().any(|flag| !is_known(flag.letter))
    }

    /// The host as typed, without user, scheme, port or brackets.
    pub fn host(&self) -> Option<String> {
        let destination = self.destination.as_ref()?.to_string_lossy();
        let uri = destination.strip_prefix("ssh://");
        let authority = uri.map_or(&*destination, |uri| uri.trim_end_matches('/'));
        let host = authority.rsplit('@').next()?;
        let host = match (uri, host.strip_prefix('[')) {
            (None, _) => host,
            (Some(_), Some(bracketed)) => bracketed.split(']').next()?,
            (Some(_), None) => host.split(':').next()?,
        };
        Some(host.to_owned())
    }

    /// The options and the destination: all that comes before the remote command.
    pub fn before_command(&self) -> &[OsString] {
        &self.args[..self.command_start]
    }

    pub fn command_words(&self) -> &[OsString] {
        &self.args[self.command_start..]
    }

    /// The remote command as ssh sends it: its words, joined by spaces.
    pub fn command(&self) -> Option<OsString> {
        let command = self.command_words().join(OsStr::new(" "));
        if command.is_empty() {
            return None;
        }
        Some(command)
    }
}

fn is_separator(c: char) -> bool {
    c == '=' || c.is_ascii_whitespace()
}

fn is_known(letter: u8) -> bool {
    BARE_FLAGS.contains(&letter) || VALUE_FLAGS.contains(&letter)
}

/// Reads options from `args[next]` on, and returns the index after them.
fn read_flags(
    args: &[OsString],
    mut next: usize,
    takes_value: &impl Fn(u8) -> bool,
    flags: &mut Vec<Flag>,
) -> usize {
    while let Some([b'-', bundle @ ..]) = args.get(next).map(|arg| arg.as_bytes()) {
        if bundle.is_empty() {
            break;
        }
        next += 1;
        if bundle == b"-" {
            break;
        }
        for (index, &letter) in bundle.iter().enumerate() {
            if !takes_value(letter) {
                flags.push(Flag {
                    letter,
                    value: None,
                });
                continue;
            }
            let attached = &bundle[index + 1..];
            let mut value = None;
            if !attached.is_empty() {
                value = Some(OsStr::from_bytes(attached).to_owned());
            } else if let Some(word) = args.get(next) {
                value = Some(word.clone());
                next += 1;
            }
            flags.push(Flag { letter, value });
            break;
        }
    }
    next
}

#[cfg(test)]
mod tests {
    use super::*;

    fn words(line: &str) -> Vec<OsString> {
        line.split(' ').map(OsString::from).collect()
    }

    #[test]
    fn finds_the_host_and_the_command() {
        for (line, host, command) in [
            ("h", Some("h"), None),
            ("h -p2222 ls -p", Some("h"), Some("ls -p")),
            ("-NfL1:a:2 -vv u@h", Some("h"), None),
            ("-- h -p 1", Some("h"), Some("-p 1")),
            ("h -- -x y", Some("h"), Some("-x y")),
            ("-tp 22 a@b@h - x", Some("h"), Some("- x")),
            ("ssh://u@h:22/ ls", Some("h"), Some("ls")),
            ("ssh://[::1]:22", Some("::1"), None),
            ("u@fe80::1%eth0 id", Some("fe80::1%eth0"), Some("id")),
            ("-j log setup", Some("log"), Some("setup")),
            ("-P tag h id", Some("h"), Some("id")),
            ("h -P h id", Some("h"), Some("id")),
            ("-l h", None, None),
            ("-p", None, None),
        ] {
            let parsed = CommandLine::parse(&words(line));
            assert_eq!(parsed.host().as_deref(), host, "{line}");
            assert_eq!(parsed.command(), command.map(OsString::from), "{line}");
        }
    }

    #[test]
    fn an_unknown_flag_has_two_readings() {
        let parsed = CommandLine::parse_assuming(&words("-j value h id"), Unknown::TakesValue);
        assert!(parsed.has_unknown_flag());
        assert_eq!(parsed.host().as_deref(), Some("h"));
    }

    #[test]
    fn tells_queries_from_connections() {
        for query in ["-G h", "-vZ h id", "-V", "-Q kex", "-O check h", "h -Oexit"] {
            assert!(CommandLine::parse(&words(query)).is_query(), "{query}");
        }
        for connection in ["h ls -Z", "-O proxy h id", "-PGOV h", "-P -G h"] {
            let line = CommandLine::parse(&words(connection));
            assert!(!line.is_query(), "{connection}");
        }
    }

    #[test]
    fn options_ignore_case_and_spacing() {
        let args = ["-o", " controlPATH = /a b", "-oControlPath=/c", "h"].map(OsString::from);
        let path = CommandLine::parse(&args).option("ControlPath");
        assert_eq!(path.as_deref(), Some("/a b"));
    }
}
