//! "It is ssh": one table of scenarios, run through plain ssh and through each
//! of our ways to connect, with the results compared.

mod scripts;
pub mod terminal;

use crate::lab::{Lab, Mode, Output, ServerSpec};

/// A lab whose `web1` has the hook installed, and whose `bastion` has not.
pub fn lab(mode: Mode) -> Lab {
    lab_with(mode, ServerSpec::default())
}

/// Like [`lab`], with another kind of server as `web1`.
pub fn lab_with(mode: Mode, web1: ServerSpec) -> Lab {
    let lab = Lab::new();
    lab.server_with("web1", web1);
    lab.server("bastion");
    lab.ok("hermes-anchor task parity && hermes-anchor install web1");
    lab.set_mode(mode);
    lab
}

/// Runs every script in plain ssh and in `mode`. Those named in `except` are
/// that mode's documented limits.
pub fn compare_scripts(mode: Mode, except: &[&str]) {
    compare_scripts_in(&lab(mode), mode, except);
}

/// Like [`compare_scripts`], in a lab from [`lab_with`].
pub fn compare_scripts_in(lab: &Lab, mode: Mode, except: &[&str]) {
    compare_scripts_after("", lab, mode, except);
}

/// Like [`compare_scripts_in`], with `prelude` at the start of every script.
pub fn compare_scripts_after(prelude: &str, lab: &Lab, mode: Mode, except: &[&str]) {
    for name in except {
        assert!(scripts::ALL.iter().any(|s| s.name == *name), "no {name}");
    }
    lab.ok("head -c 20000000 /dev/urandom >big");
    let mut faults = String::new();
    for script in scripts::ALL.iter().filter(|s| !except.contains(&s.name)) {
        let name = script.name;
        let [plain, ours] = [Mode::Plain, mode].map(|mode| {
            lab.set_mode(mode);
            let output = lab.sh(&format!("{prelude}\n{}\n{}", scripts::PRELUDE, script.text));
            lab.assert_no_client_left();
            output
        });
        // Two equal failures of the scenario itself would prove nothing.
        let Output { stdout, stderr, .. } = &plain;
        let seen = format!("{stdout}{stderr}exit {}", plain.code);
        if !seen.contains(script.shows) || ours != plain {
            faults += &format!("{name}\n  plain: {plain:?}\n  ours:  {ours:?}\n");
        }
    }
    assert!(faults.is_empty(), "in {mode:?}:\n{faults}");
}

/// Declares a test for each scenario at a terminal.
#[macro_export]
macro_rules! terminal_parity {
    ($mode:expr) => {
        $crate::terminal_parity!($mode; login_and_resize, interrupt_a_command,
            interrupt_in_a_login, suspend_a_command, suspend_by_escape, disconnect_by_escape,
            password_prompt, first_contact_prompt, hang_up);
    };
    ($mode:expr; $($scenario:ident),+) => {$(
        #[test]
        fn $scenario() {
            $crate::parity::terminal::$scenario(&$crate::parity::lab($mode));
        }
    )+};
}

mod plain {
    crate::terminal_parity!(crate::lab::Mode::Plain);
}
