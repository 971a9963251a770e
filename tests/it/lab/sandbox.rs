//! What agents' sandboxes do to a command.

/// Makes a script run with a read-only home, and in a PID namespace of its own.
pub fn sandboxed(script: &str) -> String {
    let script = format!("mount --bind -o ro ~ ~ && cd && {{\n{script}\n}}");
    in_pid_namespace(&script)
}

pub fn in_pid_namespace(script: &str) -> String {
    let script = shlex::try_quote(script).unwrap();
    format!("unshare --mount --pid --fork --mount-proc bash -c {script}")
}
