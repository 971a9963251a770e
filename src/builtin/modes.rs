//! The local terminal's settings, in the terms of a pty request (RFC 4254, section 8).

use nix::sys::termios::{
    ControlFlags, InputFlags, LocalFlags, OutputFlags, SpecialCharacterIndices, tcgetattr,
};
use russh::Pty;

/// What the protocol sends for a key that is switched off.
const DISABLED: u32 = 255;

/// None if stdin is no terminal.
pub fn of_stdin() -> Vec<(Pty, u32)> {
    let Ok(settings) = tcgetattr(std::io::stdin()) else {
        return Vec::new();
    };
    let key = |index: SpecialCharacterIndices| match settings.control_chars[index as usize] {
        nix::libc::_POSIX_VDISABLE => DISABLED,
        key => key.into(),
    };
    macro_rules! keys {
        ($($name:ident)+) => { [$((Pty::$name, key(SpecialCharacterIndices::$name))),+] };
    }
    macro_rules! flags {
        ($field:ident, $set:ident: $($name:ident)+) => {
            [$((Pty::$name, u32::from(settings.$field.contains($set::$name)))),+]
        };
    }
    [
        &keys!(VINTR VQUIT VERASE VKILL VEOF VEOL VEOL2 VSTART VSTOP VSUSP VREPRINT VWERASE VLNEXT VDISCARD)[..],
        &flags!(input_flags, InputFlags: IGNPAR PARMRK INPCK ISTRIP INLCR IGNCR ICRNL IXON IXANY IXOFF IMAXBEL IUTF8),
        &flags!(local_flags, LocalFlags: ISIG ICANON ECHO ECHOE ECHOK ECHONL NOFLSH TOSTOP IEXTEN ECHOCTL ECHOKE PENDIN),
        &flags!(output_flags, OutputFlags: OPOST ONLCR OCRNL ONOCR ONLRET),
        &flags!(control_flags, ControlFlags: CS7 CS8 PARENB PARODD),
    ]
    .concat()
}
