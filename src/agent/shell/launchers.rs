//! Programs that run another, such as `timeout 5 ssh …`.

struct Launcher {
    name: &'static str,
    /// The short options that take a value, and the long ones.
    valued: &'static str,
    long_valued: &'static [&'static str],
    /// How many operands come before the program.
    operands: usize,
}

const fn launcher(
    name: &'static str,
    valued: &'static str,
    long_valued: &'static [&'static str],
    operands: usize,
) -> Launcher {
    Launcher {
        name,
        valued,
        long_valued,
        operands,
    }
}

const LAUNCHERS: &[Launcher] = &[
    launcher("command", "", &[], 0),
    launcher("doas", "uC", &[], 0),
    launcher("env", "uC", &["unset", "chdir"], 0),
    launcher("exec", "a", &[], 0),
    launcher("flock", "wE", &["timeout"], 1),
    launcher("ionice", "cn", &["class", "classdata"], 0),
    launcher("nice", "n", &["adjustment"], 0),
    launcher("nohup", "", &[], 0),
    launcher("setsid", "", &[], 0),
    launcher("sshpass", "pfdP", &[], 0),
    launcher("stdbuf", "ioe", &["input", "output", "error"], 0),
    launcher(
        "sudo",
        "ugCDhprtTUR",
        &["user", "group", "chdir", "prompt"],
        0,
    ),
    launcher("time", "fo", &["format", "output"], 0),
    launcher("timeout", "sk", &["signal", "kill-after"], 1),
    launcher("xargs", "adEILnPs", &["max-args", "max-procs"], 0),
];

/// The program that a simple command comes down to.
#[derive(Default)]
pub struct Launched<'a> {
    /// The program and its arguments.
    pub words: &'a [String],
    pub as_other_user: bool,
    /// The PATH is not the one that the command began with.
    pub other_path: bool,
}

pub fn see_through(words: &[String]) -> Launched<'_> {
    let mut launched = Launched {
        words,
        ..Launched::default()
    };
    while let Some((first, mut rest)) = launched.words.split_first() {
        let Some(launcher) = LAUNCHERS
            .iter()
            .find(|known| known.name == base_name(first))
        else {
            break;
        };
        while let Some((word, after)) = rest.split_first() {
            let is_assignment = word.contains('=') && ["env", "sudo"].contains(&launcher.name);
            if !word.starts_with('-') && !is_assignment {
                break;
            }
            // `command -v ssh` only looks it up.
            if launcher.name == "command" && word.eq_ignore_ascii_case("-v") {
                return Launched::default();
            }
            launched.other_path |= launcher.name == "env"
                && (word == "-i" || word == "-" || word.starts_with("PATH="));
            rest = after
                .get(usize::from(launcher.takes_next(word))..)
                .unwrap_or_default();
        }
        launched.as_other_user |= ["sudo", "doas"].contains(&launcher.name);
        launched.words = rest.get(launcher.operands..).unwrap_or_default();
    }
    launched
}

impl Launcher {
    fn takes_next(&self, word: &str) -> bool {
        match (word.strip_prefix("--"), word.strip_prefix('-')) {
            (Some(long), _) => self.long_valued.contains(&long),
            (_, Some(bundle)) => bundle
                .find(|c| self.valued.contains(c))
                .is_some_and(|at| at + 1 == bundle.len()),
            _ => false,
        }
    }
}

pub fn base_name(program: &str) -> &str {
    program.rsplit('/').next().unwrap_or_default()
}
