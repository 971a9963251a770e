//! The alias in the user's shell, and the ProxyCommand.

use std::path::{Path, PathBuf};

use super::{Edit, Machine, Step, quote};
use crate::config::Paths;
use crate::ssh::resolve::CLAIMED_VARIABLE;
use crate::sys;

/// The name of the user's shell.
pub fn name() -> String {
    let by_account = || {
        Some(
            nix::unistd::User::from_uid(nix::unistd::getuid())
                .ok()??
                .shell,
        )
    };
    let shell = sys::env_os("SHELL")
        .map(PathBuf::from)
        .or_else(by_account)
        .unwrap_or_default();
    shell
        .file_name()
        .unwrap_or_default()
        .to_string_lossy()
        .into_owned()
}

pub fn zsh_file(paths: &Paths, name: &str) -> PathBuf {
    folder("ZDOTDIR", &paths.home).join(name)
}

/// The folder that a variable names, or else `default`.
pub fn folder(variable: &str, default: &Path) -> PathBuf {
    let named = sys::env_os(variable).and_then(|path| std::path::absolute(path).ok());
    named.unwrap_or_else(|| default.to_owned())
}

/// `None` for a shell that is not known here. Should hermes-ssh be removed, each
/// shell goes back to plain ssh.
pub fn alias(machine: &Machine) -> Option<Step> {
    let home = &machine.paths.home;
    let first_of = |names: &[&str]| {
        let found = names.iter().find(|name| home.join(name).exists());
        home.join(found.unwrap_or(&names[0]))
    };
    let program = quote(&machine.wrapper);
    let posix = |more: &str| {
        format!(
            "if [ -x {program} ]; then\n    alias ssh={}\n{more}fi\n",
            quote(&program)
        )
    };
    let (path, body) = match name().as_str() {
        // macOS's terminals start login shells, which do not read .bashrc.
        "bash" if cfg!(target_os = "macos") => (
            first_of(&[".bash_profile", ".bash_login", ".profile"]),
            posix(""),
        ),
        "bash" => (home.join(".bashrc"), posix("")),
        // zsh alone expands an alias before it looks for completions.
        "zsh" => (
            zsh_file(&machine.paths, ".zshrc"),
            posix("    if (( $+functions[compdef] )); then compdef _ssh hermes-ssh=ssh; fi\n"),
        ),
        "mksh" => (home.join(".mkshrc"), posix("")),
        "ksh" | "ksh93" | "oksh" => {
            let named = sys::env_os("ENV")
                .map(PathBuf::from)
                .filter(|file| file.starts_with(home));
            (named.unwrap_or_else(|| home.join(".kshrc")), posix(""))
        }
        // fish's own `alias` would complete as hermes-ssh.
        "fish" => (
            folder("XDG_CONFIG_HOME", &home.join(".config")).join("fish/config.fish"),
            format!(
                "if status is-interactive; and test -x {program}\n    function ssh\n        {program} $argv\n    end\nend\n"
            ),
        ),
        // A new .tcshrc would hide .cshrc.
        "tcsh" | "csh" => (
            first_of(&[".tcshrc", ".cshrc"]),
            format!("if ( -x {program} ) alias ssh {}\n", quote(&program)),
        ),
        _ => return None,
    };
    Some(Step::edit(path, Edit::block("alias", body)))
}

pub fn proxy(machine: &Machine) -> Step {
    let program = quote(&machine.wrapper).replace('%', "%%");
    // At the top, as the first value wins. When hermes-ssh asks ssh about the host,
    // the block does not match, so the host's own bastion shows.
    let body = format!(
        "Match originalhost \"*,![!/]*\" !exec \"printenv {CLAIMED_VARIABLE}\"\n    ProxyCommand {program} --proxy %h %p\nMatch all\n"
    );
    let edit = Edit::Block {
        name: "proxy".into(),
        body,
        at_top: true,
    };
    Step::edit(machine.paths.home.join(".ssh/config"), edit)
}
