//! What `doctor` says about the guard in an agent whose hooks are in order.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};

use crate::agent;
use crate::config::{Agent, Paths};
use crate::setup::Finding;
use crate::sys::files;

const PROBE_SETTINGS: &str = "[[host]]\nmatch = 'hermes-probe.invalid'\nguard = 'read-only'\n";
const PROBE_COMMAND: &str = "ssh hermes-probe.invalid touch probe";

/// `program` is the `hermes-anchor` that the agent calls, and `home` the agent's own folder.
pub fn check(agent: Agent, program: &Path, home: &Path, paths: &Paths) -> Vec<Finding> {
    let title = agent.title();
    if let Err(error) = probe(agent, program, paths) {
        return vec![Finding::problem(
            format!("{title}: the guard does not hold commands: {error:#}"),
            format!("run `hermes-anchor setup --agent {}`", agent.name()),
        )];
    }
    let adapter = agent::adapter(agent);
    let held = format!("{title}: holding works; {}", (adapter.asking)(home));
    let advice = (adapter.advice)(home).map(|text| Finding::note(format!("{title}: {text}")));
    [Finding::ok(held)].into_iter().chain(advice).collect()
}

/// Gives the hook a change on a read-only host, in a home of its own. Nothing connects.
fn probe(agent: Agent, program: &Path, paths: &Paths) -> Result<()> {
    let home = tempfile::tempdir()?;
    let usual = paths.settings.strip_prefix(&paths.home);
    let settings = home
        .path()
        .join(usual.unwrap_or(Path::new(".config/hermes-ssh/config.toml")));
    files::write_atomically(&settings, PROBE_SETTINGS.as_bytes())?;
    let event = (agent::adapter(agent).probe)(PROBE_COMMAND);
    let mut hook = Command::new(program);
    hook.args(["hook", agent.name()])
        .env_clear()
        .env("HOME", home.path());
    hook.env(
        "XDG_CONFIG_HOME",
        files::folder_of(files::folder_of(&settings)),
    );
    let mut hook = (hook
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null()))
    .spawn()?;
    if let Some(mut input) = hook.stdin.take() {
        input.write_all(event.to_string().as_bytes())?;
    }
    let answer = hook.wait_with_output()?.stdout;
    ensure!(
        String::from_utf8_lossy(&answer).contains("read-only for agents"),
        "{} let a change on a read-only host pass",
        program.display()
    );
    Ok(())
}
