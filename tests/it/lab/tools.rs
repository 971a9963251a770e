//! The programs that tests/run installs outside the system.

use std::io::Write;

fn path(name: &str) -> String {
    let tools = std::env::var("HERMES_TEST_TOOLS");
    format!(
        "{}/{name}",
        tools.expect("no HERMES_TEST_TOOLS; use tests/run")
    )
}

/// A path among the tools.
pub fn tool(name: &str) -> String {
    let path = path(name);
    assert!(std::fs::exists(&path).unwrap(), "no {path}; use tests/run");
    path
}

/// The folder of OpenSSH 10. Where that cannot be installed, the test run says so, and CI fails.
pub fn current_openssh() -> Option<String> {
    let folder = path("openssh");
    if std::fs::exists(format!("{folder}/bin/ssh")).unwrap() {
        return Some(folder);
    }
    let is_ci = std::env::var("CI").is_ok_and(|value| !value.is_empty());
    assert!(!is_ci, "no OpenSSH 10 in {folder}; install micromamba");
    // Not eprintln!, which the harness hides when a test passes.
    let note =
        "\nNOT TESTED: OpenSSH 10, which tests/run installs only where there is micromamba\n";
    std::io::stderr().write_all(note.as_bytes()).unwrap();
    None
}
