//! Running the client's commands.

use std::io::{Read, Seek};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};

use serde_json::Value;

use super::{HOME, Lab, wait_until};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Output {
    pub stdout: String,
    pub stderr: String,
    /// The exit code, or minus the number of the fatal signal.
    pub code: i32,
}

impl Lab {
    /// A command with the client's environment, in its home.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().envs(self.environment());
        command.current_dir(HOME).stdin(Stdio::null());
        command
    }

    /// Runs a bash script on the client, away from any terminal.
    #[track_caller]
    pub fn sh(&self, script: &str) -> Output {
        self.sh_with(script, &[])
    }

    /// Like [`Lab::sh`], with `$1` and on.
    #[track_caller]
    pub fn sh_with(&self, script: &str, args: &[&str]) -> Output {
        // Files, not pipes: a process left in the background must not hold the test up.
        let [mut stdout, mut stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
        let mut command = self.command("setsid");
        command.args(["bash", "-c", script, "bash"]);
        command.args(args).stdout(stdout.try_clone().unwrap());
        let mut child = command.stderr(stderr.try_clone().unwrap()).spawn().unwrap();
        wait_until(&format!("this ends: {script}"), || {
            child.try_wait().unwrap().is_some()
        });
        let status = child.wait().unwrap();
        let [stdout, stderr] = [&mut stdout, &mut stderr].map(|file| {
            let mut bytes = Vec::new();
            file.rewind().unwrap();
            file.read_to_end(&mut bytes).unwrap();
            String::from_utf8_lossy(&bytes).into_owned()
        });
        let code = status.code().unwrap_or_else(|| -status.signal().unwrap());
        Output {
            stdout,
            stderr,
            code,
        }
    }

    /// Runs a script that must succeed, and returns its stdout.
    #[track_caller]
    pub fn ok(&self, script: &str) -> String {
        let output = self.sh(script);
        assert_eq!(output.code, 0, "{script}\n{output:#?}");
        output.stdout
    }

    /// Runs a script that must fail, and returns its stderr.
    #[track_caller]
    pub fn fails(&self, script: &str) -> String {
        let output = self.sh(script);
        assert_ne!(output.code, 0, "{script}\n{output:#?}");
        output.stderr
    }

    /// Runs a script that prints one JSON value a line.
    #[track_caller]
    pub fn json(&self, script: &str) -> Vec<Value> {
        let parse = |line| serde_json::from_str(line).unwrap_or_else(|_| panic!("{line}"));
        self.ok(script).lines().map(parse).collect()
    }

    /// The trail, oldest first.
    #[track_caller]
    pub fn log(&self) -> Vec<Value> {
        self.json("hermes-anchor log --json")
    }
}

/// Asserts that a text holds each of some pieces.
#[macro_export]
macro_rules! assert_has {
    ($text:expr, $($piece:expr),+ $(,)?) => {{
        let text = &$text;
        $(assert!(text.contains(&$piece[..]), "{:?} is missing from:\n{text}", $piece);)+
    }};
}

/// Asserts that a text holds none of some pieces.
#[macro_export]
macro_rules! assert_lacks {
    ($text:expr, $($piece:expr),+ $(,)?) => {{
        let text = &$text;
        $(assert!(!text.contains(&$piece[..]), "{:?} is in:\n{text}", $piece);)+
    }};
}
