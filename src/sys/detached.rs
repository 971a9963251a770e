//! A copy of this program that outlives the command that starts it.

use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::{fs, io};

use nix::sys::signal::SigSet;

/// Starts this program under `name`. It must call [`leave_parent`] first of all.
pub fn start(name: &str, argument: &Path) -> io::Result<()> {
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(name).arg(argument);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(Stdio::null());
    let mut child = command.spawn()?;
    // Without the wait, a long login would keep a zombie.
    super::signals::spawn_without_signals(move || child.wait()).map(drop)
}

/// Lets go of the parent's terminal, blocked signals and open files: whoever reads
/// a pipe that the parent was given would wait for us too.
pub fn leave_parent() {
    let _ = nix::unistd::setsid();
    let _ = SigSet::empty().thread_set_mask();
    let entries = fs::read_dir("/dev/fd").into_iter().flatten().flatten();
    let open: Vec<i32> =
        (entries.filter_map(|entry| entry.file_name().to_str()?.parse().ok())).collect();
    for descriptor in open.into_iter().filter(|descriptor| *descriptor > 2) {
        // SAFETY: this process has opened nothing yet, so no value owns the descriptor.
        #[allow(unsafe_code)]
        let _ = unsafe { nix::libc::close(descriptor) };
    }
}
