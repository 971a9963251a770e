//! The parity table against Dropbear.

use super::{LIMITS, dropbear};
use crate::lab::Mode;
use crate::parity::{self, terminal};

#[test]
fn scripts_behave_as_in_plain_ssh() {
    // Plain ssh fails these too: the lab's Dropbear has no IPv6 address, takes no variables,
    // and cannot be told of a closed pipe.
    let inapplicable = ["ipv6", "own-variables", "closed-pipe"];
    let lab = parity::lab_with(Mode::Builtin, dropbear());
    parity::compare_scripts_in(&lab, Mode::Builtin, &[&LIMITS[..], &inapplicable].concat());
    assert_eq!(lab.ok("ssh web1 yes | head -1"), "y\n");
}

#[test]
fn terminals_behave_as_in_plain_ssh() {
    let lab = parity::lab_with(Mode::Builtin, dropbear());
    for scenario in [
        terminal::login_and_resize,
        terminal::interrupt_a_command,
        terminal::interrupt_in_a_login,
        terminal::suspend_a_command,
        terminal::disconnect_by_escape,
        terminal::password_prompt,
        terminal::hang_up,
        terminal::suspend_by_escape,
        terminal::first_contact_prompt,
    ] {
        scenario(&lab);
    }
}
