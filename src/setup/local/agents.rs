//! What each agent needs.

use std::fs;
use std::path::{Path, PathBuf};

use super::shell::ShellKind;
use super::{Edit, LocalMachine, Step, Want, edit, quote};
use crate::config::Agent;
use crate::config::{PLUGIN_FOLDER, Paths};
use crate::sys::debug::OrLog;
use crate::sys::{self, files};

/// `setup` says this, and leaves it as the sign that it has.
pub const GUARD_NOTICE: &str = "The guard is on: a risky command is held once, until the agent has read \
    the host's brief. To turn that off, set guard = \"off\" in a [[host]] rule.\n";
const MANIFEST: &str = include_str!("../../../contrib/hermes_plugin/plugin.yaml");
const CODE: &str = include_str!("../../../contrib/hermes_plugin/__init__.py");
const SKILL: &str = include_str!("../../../contrib/hermes_plugin/SKILL.md");

pub fn is_found(agent: Agent, paths: &Paths) -> bool {
    // Our own store is in ~/.hermes, so that folder proves nothing.
    let sign = if agent == Agent::Hermes {
        "config.yaml"
    } else {
        ""
    };
    let search_path = sys::env_os("PATH").unwrap_or_default();
    agent.home(paths).join(sign).exists()
        || std::env::split_paths(&search_path).any(|folder| folder.join(agent.program()).is_file())
}

/// Whether `path` is one of the links that are put on an agent's PATH.
pub fn is_our_link(path: &Path, paths: &Paths) -> bool {
    path.starts_with(paths.data_folder())
        || path
            .ancestors()
            .any(|folder| folder.ends_with(PLUGIN_FOLDER))
}

/// The profile that `HERMES_HOME` names, or else all of them.
pub fn hermes_homes(paths: &Paths) -> Vec<PathBuf> {
    let root = Agent::Hermes.home(paths);
    let profiles = fs::read_dir(root.join("profiles"))
        .into_iter()
        .flatten()
        .flatten();
    let mut homes: Vec<_> = profiles.map(|profile| profile.path()).collect();
    homes.retain(|profile| profile.is_dir() && sys::env_os("HERMES_HOME").is_none());
    homes.sort();
    homes.insert(0, root);
    homes
}

pub fn steps(agent: Agent, machine: &LocalMachine) -> Vec<Step> {
    let paths = &machine.paths;
    let support = agent.support_folder(paths);
    let env_file = support.join("env.sh");
    let mut steps = match agent {
        Agent::Hermes => {
            let homes = hermes_homes(paths).into_iter();
            return homes.flat_map(|home| hermes(&home, machine)).collect();
        }
        Agent::ClaudeCode => vec![
            Step::edit(
                env_file,
                Edit::own(env_script(&support, "HERMES_SESSION_ID")),
            ),
            hooks(agent, "settings.json", machine),
        ],
        // Codex's hooks cannot set variables, and a rewritten command would slip past
        // the user's rules. So the shell that Codex starts reads a script.
        Agent::Codex => {
            let script = env_script(&support, "HERMES_SESSION_ID CLAUDE_CODE_SESSION_ID");
            let script = format!("if [ -n \"${{CODEX_THREAD_ID-}}\" ]; then\n{script}fi\n");
            let reader = codex_reader(env_file.to_string_lossy().into_owned(), machine);
            vec![
                Step::edit(env_file, Edit::own(script)),
                reader,
                hooks(agent, "hooks.json", machine),
            ]
        }
    };
    steps.push(Step::edit(
        agent.guard_notice(paths),
        Edit::own(GUARD_NOTICE),
    ));
    steps.extend(links(&support, machine));
    steps.push(skill(&agent.home(paths)));
    steps
}

fn hooks(agent: Agent, file: &str, machine: &LocalMachine) -> Step {
    let path = agent.home(&machine.paths).join(file);
    let command = machine
        .programs
        .hook_command(&format!("hook {}", agent.name()));
    let agent = agent.name().to_owned();
    Step::edit(path, Edit::Hooks { agent, command })
}

/// Puts our links on the PATH. `outer_sessions` are unset, as they would outrank this agent's.
fn env_script(support: &Path, outer_sessions: &str) -> String {
    let bin = quote(&support.join("bin").to_string_lossy());
    format!(
        "unset {outer_sessions}\ncase $PATH in {bin}:*) ;; *) export PATH={bin}:\"$PATH\" ;; esac\n"
    )
}

/// Makes the shell of Codex's commands read `script`.
fn codex_reader(script: String, machine: &LocalMachine) -> Step {
    let config = Agent::Codex.home(&machine.paths).join("config.toml");
    let body = format!("if [ -r {0} ]; then . {0}; fi\n", quote(&script));
    if machine.shell.kind() == Some(ShellKind::Zsh) {
        return Step::edit(machine.shell.zshenv(), Edit::block("codex", body));
    }
    match bash_env_file(&config, &machine.paths.home) {
        Some(file) if file != Path::new(&script) => {
            // Most .bashrc files return early in a shell that is not interactive.
            let text = files::read_lossy(&file).or_log("read BASH_ENV").flatten();
            let at_top = text.is_some_and(|text| text.contains("return"));
            let name = "codex".into();
            Step::edit(
                file,
                Edit::Block {
                    name,
                    body,
                    at_top,
                    moves: at_top,
                },
            )
        }
        _ => Step::edit(config, Edit::BashEnv { path: script }),
    }
}

/// The file that `BASH_ENV` in Codex's config.toml names, if it is always the same one.
fn bash_env_file(config: &Path, home: &Path) -> Option<PathBuf> {
    let named = edit::bash_env(&files::read_text(config).or_log("read Codex's config")??)?;
    for prefix in ["~/", "$HOME/", "${HOME}/"] {
        if let Some(rest) = named.strip_prefix(prefix) {
            return Some(home.join(rest));
        }
    }
    Some(PathBuf::from(named)).filter(|file| file.is_absolute())
}

pub fn hermes(home: &Path, machine: &LocalMachine) -> Vec<Step> {
    let plugin = home.join(PLUGIN_FOLDER);
    let mut steps = Vec::new();
    if plugin.symlink_metadata().is_ok() && !is_our_plugin(&plugin) {
        // Out of plugins/, or Hermes would load it from there.
        let numbered = (1..).map(|number| home.join(format!("context-anchor.original-{number}")));
        let mut free = numbered.filter(|path| path.symlink_metadata().is_err());
        steps.extend(free.next().map(|aside| Step {
            path: plugin.clone(),
            want: Want::MovedTo(aside),
        }));
    }
    steps.push(Step::edit(plugin.join("plugin.yaml"), Edit::own(MANIFEST)));
    steps.push(Step::edit(plugin.join("__init__.py"), Edit::own(CODE)));
    steps.extend(links(&plugin, machine));
    steps.push(skill(home));
    steps.push(Step::edit(home.join("config.yaml"), Edit::EnablePlugin));
    steps
}

/// A link is never ours, wherever it leads: nothing may be written through it.
pub fn is_our_plugin(folder: &Path) -> bool {
    let manifest = fs::read_to_string(folder.join("plugin.yaml")).unwrap_or_default();
    !folder.is_symlink() && manifest.lines().any(|line| line == "author: hermes-ssh")
}

/// The user may have put the original back since `setup` ran.
pub fn is_in_anothers_plugin(path: &Path) -> bool {
    let plugin = path
        .ancestors()
        .skip(1)
        .find(|folder| folder.ends_with(PLUGIN_FOLDER));
    plugin.is_some_and(|plugin| {
        (plugin.is_symlink() || plugin.join("plugin.yaml").exists()) && !is_our_plugin(plugin)
    })
}

fn links(folder: &Path, machine: &LocalMachine) -> [Step; 2] {
    [
        ("bin/ssh", &machine.programs.wrapper),
        ("bin/hermes-anchor", &machine.programs.anchor),
    ]
    .map(|(name, target)| Step {
        path: folder.join(name),
        want: Want::LinkTo(target.into()),
    })
}

fn skill(home: &Path) -> Step {
    let edit = Edit::Document { text: SKILL.into() };
    Step::edit(home.join("skills/hermes-ssh/SKILL.md"), edit)
}
