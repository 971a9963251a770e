//! `setup` for agents, and what `doctor` says of it.

use serde_json::Value;

use super::{lab, snapshot};
use crate::lab::Lab;
use crate::{assert_has, assert_lacks};

const SETTINGS: &str = "{\n    \"model\": \"opus\",\n    \"allow\": [\"a\", \"b\"],\n    \
    \"hooks\": {\"PostToolUse\": [{\"hooks\": [{\"type\": \"command\", \"command\": \"mine\"}]}]}\n}\n";
const CONFIG: &str = "# mine\nplugins:\n  enabled:\n  - other\n";

fn lab_with_agents() -> Lab {
    let lab = lab();
    lab.write(".claude/settings.json", SETTINGS);
    lab.write(".codex/config.toml", "model = 'x' # mine\n");
    lab.write(".hermes/config.yaml", CONFIG);
    lab.write(".hermes/profiles/ops/config.yaml", "");
    lab
}

#[test]
fn wires_the_agents_that_it_finds_and_undoes_that() {
    let lab = lab_with_agents();
    let before = snapshot(&lab);
    let shown = lab.ok("hermes-anchor setup --yes");
    assert_has!(
        shown,
        "Edit ~/.claude/settings.json",
        "Create ~/.codex/hooks.json",
        "/hooks",
        "profiles/ops/plugins"
    );
    assert_lacks!(shown, "opus");
    let settings: Value = serde_json::from_str(&lab.read(".claude/settings.json")).unwrap();
    assert_eq!(
        settings["hooks"]["PostToolUse"][0]["hooks"][0]["command"],
        "mine"
    );
    assert_eq!(
        lab.ok("hermes-anchor setup"),
        "There is nothing to change.\n"
    );
    lab.write(".hermes/plugins/context-anchor/__pycache__/x.pyc", "");
    lab.ok("hermes-anchor setup --undo --yes");
    assert_eq!(snapshot(&lab), before);
}

#[test]
fn undo_keeps_what_was_added_since_also_across_an_upgrade() {
    let lab = lab_with_agents();
    lab.ok("mkdir /run/lab/old; cp /run/lab/bin/hermes-* /run/lab/old; /run/lab/old/hermes-anchor setup --yes");
    lab.ok("sed -i s/opus/sonnet/ .claude/settings.json; echo '  - later' >>.hermes/config.yaml
            echo mine >>.codex/skills/hermes-ssh/SKILL.md; printf '\\n[tui]\\na = 1\\n' >>.codex/config.toml
            hermes-anchor setup --agent claude-code,hermes --yes");
    assert_lacks!(lab.read(".claude/settings.json"), "/old/");
    lab.ok("hermes-anchor setup --undo --yes");
    assert_eq!(
        lab.read(".claude/settings.json"),
        SETTINGS.replace("opus", "sonnet")
    );
    assert_eq!(
        lab.read(".hermes/config.yaml"),
        format!("{CONFIG}  - later\n")
    );
    assert_eq!(
        lab.read(".codex/config.toml"),
        "model = 'x' # mine\n\n[tui]\na = 1\n"
    );
    assert_has!(lab.read(".codex/skills/hermes-ssh/SKILL.md"), "\nmine\n");
}

#[test]
fn hermes_home_chooses_one_profile() {
    let lab = lab_with_agents();
    lab.ok("HERMES_HOME=~/.hermes/profiles/ops hermes-anchor setup --agent hermes --yes");
    lab.ok("test ! -e .hermes/plugins -a ! -e .bashrc -a -e .hermes/profiles/ops/plugins");
    lab.ok("hermes-anchor setup --agent hermes --yes; HERMES_HOME=~/.hermes hermes-anchor setup --undo --yes");
    lab.ok("test ! -e .hermes/plugins -a -e .hermes/profiles/ops/plugins");
}

#[test]
fn the_original_plugin_moves_aside_and_comes_back() {
    for install in ["ln -s ../../clone", "cp -r ../../clone"] {
        let lab = lab();
        lab.write("clone/plugin.yaml", "name: context-anchor\n");
        lab.write("clone/__init__.py", "# theirs\n");
        lab.write(
            ".hermes/config.yaml",
            "plugins: {enabled: [context-anchor]}\n",
        );
        let install =
            format!("mkdir -p .hermes/plugins; cd .hermes/plugins; {install} context-anchor");
        lab.ok(&install);
        let before = snapshot(&lab);
        lab.ok("hermes-anchor setup --undo --yes");
        assert_has!(
            lab.ok("hermes-anchor setup --agent hermes --yes"),
            "Move the original plugin",
            "--undo"
        );
        assert_has!(
            lab.read(".hermes/plugins/context-anchor/plugin.yaml"),
            "hermes-ssh"
        );
        assert_eq!(
            lab.ok("ls clone; cat clone/__init__.py"),
            "__init__.py\nplugin.yaml\n# theirs\n"
        );
        lab.ok("hermes-anchor setup --undo --yes");
        assert_eq!(snapshot(&lab), before);

        lab.ok(&format!(
            "hermes-anchor setup --agent hermes --yes; rm -r .hermes/plugins; {install}"
        ));
        assert_has!(
            lab.fails("hermes-anchor setup --undo --yes"),
            "is in the way"
        );
        assert_eq!(
            lab.read(".hermes/plugins/context-anchor/__init__.py"),
            "# theirs\n"
        );
    }
}

#[test]
fn only_codexs_commands_get_the_wrapper() {
    let own_script = "shell_environment_policy.set.BASH_ENV = '/run/lab/home/mine.sh'\n";
    for (shell, config) in [("zsh", ""), ("bash", own_script)] {
        let lab = lab();
        lab.write(".codex/config.toml", config);
        lab.ok(&format!(
            "SHELL=/bin/{shell} hermes-anchor setup --agent codex --yes"
        ));
        assert_eq!(lab.read(".codex/config.toml"), config);
        let which = format!("BASH_ENV=~/mine.sh {shell} -c 'readlink -f $(command -v ssh)'");
        assert_eq!(lab.ok(&which), "/usr/bin/ssh\n");
        assert_eq!(
            lab.ok(&format!("CODEX_THREAD_ID=t {which}")),
            "/run/lab/bin/hermes-ssh\n"
        );
    }
}
