//! What `doctor` says about this machine's wiring.

use std::fs;
use std::path::Path;

use toml_edit::{DocumentMut, Item};

use super::edit::hook_commands;
use super::{Edit, LocalMachine, Part, Step, Want, agents, alias, proxy, shown};
use crate::config::Settings;
use crate::config::{Agent, PLUGIN_FOLDER};
use crate::setup::Finding;
use crate::sys::files;

pub fn check(settings: &Settings) -> Vec<Finding> {
    let machine = match LocalMachine::find(&settings.paths) {
        Ok(machine) => machine,
        Err(error) => {
            return vec![Finding::problem(
                format!("{error:#}"),
                "reinstall hermes-ssh",
            )];
        }
    };
    let mut findings = vec![check_alias(&machine), check_proxy(&machine)];
    findings.extend(super::programs::check(&machine));
    for agent in Agent::ALL {
        if !agents::is_found(agent, &machine.paths) {
            log::debug!("doctor: {} is not on this machine", agent.title());
        } else if agent == Agent::Hermes {
            let homes = agents::hermes_homes(&machine.paths);
            for home in &homes {
                let program = home.join(PLUGIN_FOLDER).join("bin/hermes-anchor");
                let wiring = check_hermes(home, &machine);
                findings.extend(with_guard(wiring, agent, &program, home, settings));
            }
        } else {
            let (program, home) = (
                Path::new(&machine.programs.anchor),
                agent.home(&machine.paths),
            );
            let wiring = check_hooks(agent, &machine);
            findings.extend(with_guard(wiring, agent, program, &home, settings));
        }
    }
    if !settings.enabled {
        findings.push(Finding::note("plugins.yaml has `enabled: false`, so agents get no header and their tools are not recorded"));
    } else if !settings.auto_inject {
        findings.push(Finding::note(
            "auto_inject is off, so agents get no header and no briefs, and only a `guard` that is written down applies",
        ));
    }
    findings
}

/// Adds to the finding about an agent's `wiring` whether its commands are guarded.
fn with_guard(
    wiring: Finding,
    agent: Agent,
    program: &Path,
    home: &Path,
    settings: &Settings,
) -> Vec<Finding> {
    let is_wired = matches!(wiring, Finding::Ok(_)) && settings.enabled;
    let mut findings = vec![wiring];
    if is_wired {
        findings.extend(super::check_guard::check(
            agent,
            program,
            home,
            &settings.paths,
        ));
    } else {
        let title = agent.title();
        findings.push(Finding::note(format!(
            "{title}: until that is done, do not count on holding or asking"
        )));
    }
    findings
}

impl Step {
    fn content(&self) -> Vec<u8> {
        fs::read(&self.path).unwrap_or_default()
    }

    /// Whether the file has our edit, of this version or another.
    fn has_our_edit(&self) -> bool {
        let Want::Edited(edit) = &self.want else {
            return false;
        };
        let content = self.content();
        !edit.revert(&content, b"").is_ok_and(|rest| rest == content)
    }

    /// What is wrong at this step, if anything.
    fn fault(&self, machine: &LocalMachine) -> Option<String> {
        let path = shown(&self.path, &machine.paths.home);
        let edit = match &self.want {
            Want::Edited(Edit::Document { .. }) | Want::MovedTo(_) => return None,
            Want::LinkTo(_) if self.path.exists() => return None,
            Want::LinkTo(_) => return Some(format!("{path} points at a missing binary")),
            Want::Edited(edit) => edit,
        };
        let content = self.content();
        let applied = match edit.apply(&content) {
            Ok(applied) => applied,
            Err(error) => return Some(format!("{path} cannot be used: {error:#}")),
        };
        if applied == content {
            return None;
        }
        let programs = self.programs();
        if let Some(missing) = programs.iter().find(|program| !Path::new(program).exists()) {
            return Some(format!("{path} points at a missing binary, {missing}"));
        }
        match edit {
            Edit::EnablePlugin => Some(format!("the plugin is not enabled in {path}")),
            Edit::Own { .. } if !self.path.exists() => Some(format!("{path} is missing")),
            Edit::Own { .. } => Some(format!("{path} is outdated")),
            _ if self.has_our_edit() => Some(format!("our part of {path} is outdated")),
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
        words
            .filter(|word| word.starts_with('/'))
            .filter(|word| word.ends_with("/hermes-ssh") || word.ends_with("/hermes-anchor"))
            .collect()
    }
}

fn verdict(subject: &str, steps: &[Step], machine: &LocalMachine, command: &str) -> Finding {
    match steps.iter().find_map(|step| step.fault(machine)) {
        Some(fault) => Finding::problem(format!("{subject}: {fault}"), format!("run `{command}`")),
        None => Finding::ok(format!("{subject} is set up")),
    }
}

fn check_alias(machine: &LocalMachine) -> Finding {
    let subject = format!("the ssh alias for {}", machine.shell.name);
    let steps = alias::steps(machine);
    if !steps.iter().any(Step::has_our_edit) {
        return Finding::note(format!(
            "{subject} is not set up; `hermes-anchor setup` adds it"
        ));
    }
    match verdict(&subject, &steps, machine, "hermes-anchor setup") {
        Finding::Ok(_) => alias::check_in_shell(&subject, machine),
        problem => problem,
    }
}

fn check_proxy(machine: &LocalMachine) -> Finding {
    let (subject, command) = ("the ProxyCommand", "hermes-anchor setup --proxy");
    let step = proxy::step(machine);
    if !step.has_our_edit() {
        return Finding::note(format!(
            "{subject} is not set up; `{command}` adds it, for programs that run ssh themselves"
        ));
    }
    verdict(subject, &[step], machine, command)
}

fn check_hermes(home: &Path, machine: &LocalMachine) -> Finding {
    let subject = format!("Hermes in {}", shown(home, &machine.paths.home));
    let (plugin, command) = (
        home.join(PLUGIN_FOLDER),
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

fn check_hooks(agent: Agent, machine: &LocalMachine) -> Finding {
    let command = format!("hermes-anchor setup --agent {}", agent.name());
    let mut steps = Part::Agent(agent).steps(machine);
    steps.sort_by_key(|step| !matches!(step.want, Want::Edited(Edit::Hooks { .. })));
    let hooks = files::decode_lossy(&steps[0].content()).into_owned();
    if !hooks.contains(&format!(" hook {}", agent.name())) {
        return Finding::note(format!("{} is not set up; run `{command}`", agent.title()));
    }
    match switched_off(agent, &hooks, machine) {
        Some(finding) if steps.iter().all(|step| step.fault(machine).is_none()) => finding,
        _ => verdict(agent.title(), &steps, machine, &command),
    }
}

/// Whether the agent's own settings keep it from running the hooks.
fn switched_off(agent: Agent, hooks: &str, machine: &LocalMachine) -> Option<Finding> {
    if agent == Agent::ClaudeCode {
        let settings: serde_json::Value = serde_json::from_str(hooks).ok()?;
        if settings["disableAllHooks"] != true {
            return None;
        }
        return Some(Finding::problem(
            "Claude Code has its hooks turned off",
            "remove \"disableAllHooks\" from its settings.json",
        ));
    }
    let config = files::read_text(&agent.home(&machine.paths).join("config.toml"));
    let config: DocumentMut = config.ok()?.unwrap_or_default().parse().ok()?;
    if setting(&config, "features", "hooks").and_then(Item::as_bool) == Some(false) {
        return Some(Finding::problem(
            "Codex has its hooks turned off",
            "remove `hooks = false` from [features] in its config.toml",
        ));
    }
    if setting(&config, "hooks", "state").is_some() {
        return None;
    }
    Some(Finding::note(
        "Codex is set up, and skips the hooks until you trust them with /hooks",
    ))
}

fn setting<'a>(config: &'a DocumentMut, table: &str, key: &str) -> Option<&'a Item> {
    config.get(table)?.get(key)
}
