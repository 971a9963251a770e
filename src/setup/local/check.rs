//! What `doctor` says about this machine's wiring.

use std::fs;
use std::path::Path;

use super::edit::hook_commands;
use super::plan::shown;
use super::{Edit, Machine, Part, Step, Want, agents, shell};
use crate::agent::Agent;
use crate::config::Settings;
use crate::setup::Finding;
use crate::sys::files;

pub fn check(settings: &Settings) -> Vec<Finding> {
    let machine = match Machine::find(&settings.paths) {
        Ok(machine) => machine,
        Err(error) => {
            return vec![Finding::problem(
                format!("{error:#}"),
                "reinstall hermes-ssh",
            )];
        }
    };
    let mut findings = vec![alias(&machine), proxy(&machine)];
    let is_found = |agent: &Agent| agents::is_found(*agent, &machine.paths);
    for agent in Agent::ALL.into_iter().filter(is_found) {
        if agent != Agent::Hermes {
            findings.push(with_hooks(agent, &machine));
            continue;
        }
        findings.extend(
            agents::hermes_homes(&machine.paths)
                .iter()
                .map(|home| hermes(home, &machine)),
        );
    }
    if !settings.enabled {
        findings.push(Finding::note("plugins.yaml has `enabled: false`, so agents get no header and their tools are not recorded"));
    } else if !settings.auto_inject {
        findings.push(Finding::note(
            "auto_inject is off, so agents are not given the header",
        ));
    }
    findings
}

impl Step {
    fn content(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap_or_default()
    }

    /// Whether the file has our edit, of this version or another.
    fn is_begun(&self) -> bool {
        let content = self.content();
        matches!(&self.want, Want::Edited(edit) if edit.revert(&content, b"").map_or(true, |rest| rest != content))
    }

    /// What is wrong at this step, if anything.
    fn fault(&self, machine: &Machine) -> Option<String> {
        let path = shown(&self.path, &machine.paths.home);
        let edit = match &self.want {
            Want::Edited(Edit::Document { .. }) | Want::MovedTo(_) => return None,
            Want::LinkTo(_) => {
                return (!self.path.exists()).then(|| format!("{path} points at a missing binary"));
            }
            Want::Edited(edit) => edit,
        };
        let content = self.content();
        let applied = match edit.apply(&content) {
            Ok(applied) => applied,
            Err(error) => return Some(format!("{path} cannot be used: {error:#}")),
        };
        let missing = self
            .programs()
            .into_iter()
            .find(|program| !Path::new(program).exists());
        match edit {
            _ if applied == content => None,
            _ if missing.is_some() => {
                Some(format!("{path} points at a missing binary, {}", missing?))
            }
            Edit::EnablePlugin => Some(format!("the plugin is not enabled in {path}")),
            Edit::Own { .. } if !self.path.exists() => Some(format!("{path} is missing")),
            Edit::Own { .. } => Some(format!("{path} is outdated")),
            _ if self.is_begun() => Some(format!("our part of {path} is outdated")),
            _ => Some(format!("our part of {path} is missing")),
        }
    }

    /// The programs of ours that the file names by an absolute path.
    fn programs(&self) -> Vec<String> {
        let text = files::decode_text(&self.content()).unwrap_or_default();
        let lines = match &self.want {
            Want::Edited(Edit::Hooks { agent, .. }) => {
                hook_commands(&text, agent).unwrap_or_default()
            }
            Want::Edited(Edit::Block { .. }) => {
                text.lines().map(|line| line.replace("%%", "%")).collect()
            }
            _ => Vec::new(),
        };
        let words = lines.iter().filter_map(|line| shlex::split(line)).flatten();
        let is_ours = |word: &String| {
            word.starts_with('/')
                && (word.ends_with("/hermes-ssh") || word.ends_with("/hermes-anchor"))
        };
        words.filter(is_ours).collect()
    }
}

fn verdict(subject: &str, steps: &[Step], machine: &Machine, command: &str) -> Finding {
    match steps.iter().find_map(|step| step.fault(machine)) {
        Some(fault) => Finding::problem(format!("{subject}: {fault}"), format!("run `{command}`")),
        None => Finding::ok(format!("{subject} is set up")),
    }
}

fn alias(machine: &Machine) -> Finding {
    let subject = format!("the ssh alias for {}", shell::name());
    match shell::alias(machine).filter(Step::is_begun) {
        Some(step) => verdict(&subject, &[step], machine, "hermes-anchor setup"),
        None => Finding::note(format!(
            "{subject} is not set up; `hermes-anchor setup` adds it"
        )),
    }
}

fn proxy(machine: &Machine) -> Finding {
    let (subject, command) = ("the ProxyCommand", "hermes-anchor setup --proxy");
    match Some(shell::proxy(machine)).filter(Step::is_begun) {
        Some(step) => verdict(subject, &[step], machine, command),
        None => Finding::note(format!(
            "{subject} is not set up; `{command}` adds it, for programs that run ssh themselves"
        )),
    }
}

fn hermes(home: &Path, machine: &Machine) -> Finding {
    let subject = format!("Hermes in {}", shown(home, &machine.paths.home));
    let (plugin, command) = (
        home.join(agents::PLUGIN_FOLDER),
        "hermes-anchor setup --agent hermes",
    );
    if agents::is_our_plugin(&plugin) {
        verdict(&subject, &agents::hermes(home, machine), machine, command)
    } else if plugin.exists() {
        Finding::note(format!(
            "{subject} has the original context-anchor plugin; `{command}` replaces it"
        ))
    } else {
        Finding::note(format!("{subject} is not set up; run `{command}`"))
    }
}

fn with_hooks(agent: Agent, machine: &Machine) -> Finding {
    let command = format!("hermes-anchor setup --agent {}", agent.name());
    let mut steps = Part::Agent(agent).steps(machine);
    steps.sort_by_key(|step| !matches!(step.want, Want::Edited(Edit::Hooks { .. })));
    let hooks = String::from_utf8_lossy(&steps[0].content()).into_owned();
    if !hooks.contains(&format!(" hook {}", agent.name())) {
        return Finding::note(format!("{} is not set up; run `{command}`", agent.title()));
    }
    match switched_off(agent, &hooks, machine) {
        Some(finding) if steps.iter().all(|step| step.fault(machine).is_none()) => finding,
        _ => verdict(agent.title(), &steps, machine, &command),
    }
}

/// Whether the agent's own settings keep it from running the hooks.
fn switched_off(agent: Agent, hooks: &str, machine: &Machine) -> Option<Finding> {
    if agent == Agent::ClaudeCode {
        let settings: serde_json::Value =
            serde_json::from_str(hooks.trim_start_matches('\u{feff}')).ok()?;
        let problem = Finding::problem(
            "Claude Code has its hooks turned off",
            "remove \"disableAllHooks\" from its settings.json",
        );
        return (settings["disableAllHooks"] == true).then_some(problem);
    }
    let config = files::read_text(&agents::home(agent, &machine.paths).join("config.toml"));
    let config: toml_edit::DocumentMut = config.ok()?.unwrap_or_default().parse().ok()?;
    let setting = |table: &str, key: &str| config.get(table)?.get(key);
    if setting("features", "hooks").and_then(toml_edit::Item::as_bool) == Some(false) {
        return Some(Finding::problem(
            "Codex has its hooks turned off",
            "remove `hooks = false` from [features] in its config.toml",
        ));
    }
    let untrusted =
        Finding::note("Codex is set up, and skips the hooks until you trust them with /hooks");
    setting("hooks", "state").is_none().then_some(untrusted)
}
