use crate::lab::Mode;
use crate::parity;

crate::terminal_parity!(Mode::Wrapper);

#[test]
fn scripts_behave_as_in_plain_ssh() {
    parity::compare_scripts(Mode::Wrapper, &[]);
}
