//! What `doctor` says about the guard in an agent whose hooks are in order.

use std::io::Write;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Result, ensure};
use serde_json::{Value, json};

use crate::config::{self, Agent, Paths};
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
    let held = format!("{title}: holding works; {}", asking(agent, home));
    let sandbox = sandbox(agent, home).map(|text| Finding::note(format!("{title}: {text}")));
    [Finding::ok(held)].into_iter().chain(sandbox).collect()
}

/// Gives the hook a change on a read-only host, in a home of its own. Nothing connects.
fn probe(agent: Agent, program: &Path, paths: &Paths) -> Result<()> {
    let home = tempfile::tempdir()?;
    let usual = paths.settings.strip_prefix(&paths.home);
    let settings = home
        .path()
        .join(usual.unwrap_or(Path::new(".config/hermes-ssh/config.toml")));
    files::write_atomically(&settings, PROBE_SETTINGS.as_bytes())?;
    let event = json!({
        "event": "before", "session": "probe", "tool": "terminal", "args": {"command": PROBE_COMMAND},
        "hook_event_name": "PreToolUse", "session_id": "probe", "tool_name": "Bash",
        "tool_input": {"command": PROBE_COMMAND},
    });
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
    let answer: Value =
        serde_json::from_slice(&hook.wait_with_output()?.stdout).unwrap_or_default();
    let is_stopped = answer["stop"].is_string()
        || answer["hookSpecificOutput"]["permissionDecision"].is_string();
    ensure!(
        is_stopped,
        "{} let a change on a read-only host pass",
        program.display()
    );
    Ok(())
}

fn asking(agent: Agent, home: &Path) -> &'static str {
    match agent {
        Agent::ClaudeCode => {
            "asking works, also when permissions are bypassed. With -p, what needs a person is refused"
        }
        Agent::Codex => {
            "it cannot ask, so what needs a person is refused until `hermes-anchor allow`"
        }
        Agent::Hermes if has_approvals_off(home) => {
            "approvals are off, so what needs a person is refused until `hermes-anchor allow`"
        }
        Agent::Hermes => {
            "asking works in a chat. With --yolo, -q, -z and cron, what needs a person is refused"
        }
    }
}

fn has_approvals_off(hermes_home: &Path) -> bool {
    let config = config::parse_yaml(&text_of(&hermes_home.join("config.yaml"))).unwrap_or_default();
    let mode = &config["approvals"]["mode"];
    // YAML reads a bare `off` as false.
    mode == "off" || mode == false
}

/// What the agent's sandbox means for ssh, if it has one that is on.
fn sandbox(agent: Agent, home: &Path) -> Option<&'static str> {
    match agent {
        Agent::ClaudeCode => {
            let settings: Value =
                serde_json::from_str(&text_of(&home.join("settings.json"))).ok()?;
            let is_excluded = settings["sandbox"]["excludedCommands"]
                .to_string()
                .contains("ssh");
            if settings["sandbox"]["enabled"] != true || is_excluded {
                return None;
            }
            Some(
                "in its sandbox hermes-anchor works, but no ssh can reach a host or read your keys; \
                 to allow that, add \"ssh *\" to sandbox.excludedCommands in its settings.json",
            )
        }
        Agent::Codex => {
            let config: toml_edit::DocumentMut = text_of(&home.join("config.toml")).parse().ok()?;
            let mode = config.get("sandbox_mode").and_then(|mode| mode.as_str());
            let network = config
                .get("sandbox_workspace_write")
                .and_then(|t| t.get("network_access"));
            if mode == Some("danger-full-access")
                || network.and_then(|on| on.as_bool()) == Some(true)
            {
                return None;
            }
            Some(
                "in its sandbox hermes-anchor works, but ssh needs your approval for each command, \
                 or network_access = true under [sandbox_workspace_write] in its config.toml",
            )
        }
        Agent::Hermes => None,
    }
}

/// Empty if it cannot be read, which other checks report.
fn text_of(file: &Path) -> String {
    files::read_text(file).ok().flatten().unwrap_or_default()
}
