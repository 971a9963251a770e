//! A few words put before the user's command, for servers where variables are not enough.
//!
//! They are simple commands that every shell can parse, so the user's command
//! still runs if the hook is deleted or the login shell changes.

use crate::store::ShellFamily;

/// Dropbear refuses a command of more than 9,000 bytes.
const COMMAND_LIMIT: usize = 8900;
const LOGIN: &str = "exec \"$SHELL\" -l";

pub struct CommandPrefix {
    pub shell: ShellFamily,
    /// From `wire::quotable_payload`. Without it, the words only load the hook.
    pub payload: Option<String>,
}

impl CommandPrefix {
    /// What to send in place of `command`, or of a login. `None` means no change.
    pub fn carry(&self, command: Option<&[u8]>) -> Option<Vec<u8>> {
        let (hook, load, set) = match self.shell {
            ShellFamily::Posix => ("hook.sh", ".", "export HERMES_ANCHOR_CARRIED="),
            ShellFamily::Fish => ("hook.fish", "source", "export HERMES_ANCHOR_CARRIED="),
            ShellFamily::Csh => ("hook.csh", "source", "setenv HERMES_ANCHOR_CARRIED "),
        };
        let hook = format!("~/.hermes-ssh/{hook}");
        let set = self
            .payload
            .as_ref()
            .map(|payload| format!(" && {set}'{payload}'"));
        let carried = match command {
            // The login shell's own start-up files load the hook.
            None => format!("test -r {hook}{}; {LOGIN}", set?).into_bytes(),
            Some(command) => {
                let set = set.unwrap_or_default();
                let words = format!("test -r {hook}{set} && {load} {hook}; true; ");
                [words.as_bytes(), command].concat()
            }
        };
        (carried.len() <= COMMAND_LIMIT).then_some(carried)
    }
}
