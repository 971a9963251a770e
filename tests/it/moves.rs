//! What `setup` wrote outlasts an upgrade, a move and the removal of the programs.

use serde_json::{Value, json};

use crate::lab::{Lab, Mode, tool};
use crate::released::FILES;
use crate::{assert_has, assert_lacks};

const LINKS: &str = "readlink .local/share/hermes-ssh/bin/*";
const HELD: &str = "Held by hermes-ssh";
/// It prints `web1`, and with context `web1 deploy`.
const VISIT: &str = "ssh -n web1 'echo $(whoami; printenv X-Hermes-Task)'";

/// A lab whose only programs are those in `/run/lab/old`. The PATH also has `/run/lab/new`.
fn lab_with_programs() -> Lab {
    let mut lab = Lab::new();
    lab.set_mode(Mode::Plain);
    lab.ok("mkdir ../old; cp ../bin/hermes-* ../old; umount ../bin/hermes-*; rm ../bin/hermes-*");
    // This machine may have its own.
    lab.ok("mount -t tmpfs lab /usr/local/bin");
    let path = "/run/lab/old:/run/lab/new:/usr/bin:/bin:/usr/sbin";
    lab.variables.push(("PATH", path.into()));
    lab.settings("[[host]]\nmatch = 'web1'\nlabel = 'PRODUCTION'\n");
    lab
}

fn set_up_lab(flags: &str) -> Lab {
    let lab = lab_with_programs();
    lab.server("web1");
    lab.ok("mkdir .claude .codex .hermes; touch .hermes/config.yaml");
    lab.ok(&format!(
        "hermes-anchor task deploy && hermes-anchor setup --yes {flags}"
    ));
    lab
}

/// Runs the command in an agent's hook file, for a call that is to be held. Returns its stdout.
fn ask_hook(lab: &Lab, file: &str, shell: &str, session: &str) -> String {
    let settings: Value = serde_json::from_str(&lab.read(file)).unwrap();
    let command = &settings["hooks"]["PreToolUse"][0]["hooks"][0]["command"];
    let event = json!({
        "hook_event_name": "PreToolUse", "session_id": session, "tool_name": "Bash",
        "tool_input": {"command": "ssh web1 rm -rf /srv/data"},
    });
    let arguments = [shell, command.as_str().unwrap(), &event.to_string()];
    let output = lab.sh_with("$1 -c \"$2\" <<<$3", &arguments);
    assert_eq!((output.code, &*output.stderr), (0, ""));
    output.stdout
}

#[test]
fn a_hook_finds_the_programs_wherever_an_installer_puts_them() {
    let lab = set_up_lab("--proxy");
    assert_eq!(
        lab.ok("grep -rl /run/lab/old . | grep -v setup.json; true"),
        ""
    );
    let mut folder = "/run/lab/old";
    for (new, file, shell) in [
        ("/run/lab/home/.cargo/bin", ".claude/settings.json", "sh"),
        ("/run/lab/home/.local/bin", ".codex/hooks.json", "zsh"),
        ("/usr/local/bin", ".codex/hooks.json", "fish"),
        ("/run/lab/new", ".codex/hooks.json", "tcsh"),
    ] {
        lab.ok(&format!("mkdir -p {new}; mv {folder}/hermes-* {new}"));
        assert_has!(ask_hook(&lab, file, shell, shell), HELD);
        assert_eq!(
            lab.ok(LINKS),
            format!("{new}/hermes-anchor\n{new}/hermes-ssh\n")
        );
        assert_has!(
            lab.ok(".local/share/hermes-ssh/codex/bin/ssh --version"),
            "hermes-ssh"
        );
        folder = new;
    }
    lab.ok("hermes-anchor doctor");
    assert_has!(lab.ok("hermes-anchor setup"), "nothing to change");
}

#[test]
fn the_hermes_plugin_finds_them() {
    let lab = set_up_lab("");
    lab.ok("mv ../old ../new");
    let script = "import runpy
plugin = runpy.run_path('.hermes/plugins/context-anchor/__init__.py')
print(plugin['ask']('before', 's', tool='terminal', args={'command': 'ssh web1 rm -rf /srv/data'}))";
    let ask = || lab.sh_with("\"$1\" -c \"$2\"", &[&tool("hermes/bin/python"), script]);
    assert_has!(ask().stdout, HELD);
    lab.ok("rm -r ../new");
    let output = ask();
    assert_eq!((&*output.stdout, &*output.stderr), ("{}\n", ""));
}

#[test]
fn an_open_shell_keeps_a_working_ssh_through_a_move_a_removal_and_an_undo() {
    for (shell, file, own) in [
        ("bash", ".bashrc", ""),
        ("bash", ".bashrc", "alias ssh='ssh -x'\n"),
        ("zsh", ".zshrc", ""),
        ("ksh", ".kshrc", ""),
        ("fish", ".config/fish/config.fish", ""),
        ("tcsh", ".tcshrc", ""),
    ] {
        let lab = lab_with_programs();
        lab.server("web1");
        lab.write(file, own);
        lab.ok(&format!(
            "hermes-anchor task deploy && SHELL=/bin/{shell} hermes-anchor setup --yes"
        ));
        let visit = format!("{VISIT} >>seen");
        let lines = [
            &visit,
            "mv ../old ../new",
            &visit,
            "mv ../new ../gone",
            &visit,
            "../gone/hermes-anchor setup --undo --yes",
            &visit,
        ];
        lab.sh_with("$1 -i <<<$2", &[shell, &lines.join("\n")]);
        assert_eq!(
            lab.read("seen"),
            "web1 deploy\nweb1 deploy\nweb1\nweb1\n",
            "{shell} {own}"
        );
    }
}

#[test]
fn the_alias_passes_variables_and_the_status_on() {
    let lab = set_up_lab("");
    let line = "ssh -n -oSendEnv=X-Hermes-Own web1 'printenv X-Hermes-Own; exit 7'; echo $?";
    let output = lab.sh_with("env X-Hermes-Own=kept bash -i <<<$1", &[line]);
    assert_eq!(output.stdout, "kept\n7\n");
}

#[test]
fn the_proxy_command_follows_a_move_or_stands_aside() {
    let lab = set_up_lab("--proxy");
    let visit = |prefix: &str| {
        let output = lab.sh(&format!("{prefix} {VISIT}"));
        assert_eq!(output.stderr, "", "{prefix}");
        output.stdout
    };
    for shell in ["sh", "zsh", "fish", "tcsh"] {
        let prefix = format!("SHELL=/bin/{shell}");
        lab.ok("mv ../old ../new");
        assert_eq!(visit(&prefix), "web1 deploy\n", "{shell}");
        lab.ok("mv ../new ../gone");
        assert_eq!(visit(&prefix), "web1\n", "{shell}");
        lab.ok("mv ../gone ../old; hermes-anchor --version");
    }
    lab.ok("mv ../old ../new; mount --bind -o ro .local .local");
    assert_eq!(visit(""), "web1\n");
    assert_has!(ask_hook(&lab, ".claude/settings.json", "sh", "s"), HELD);
}

#[test]
fn with_nothing_installed_hooks_are_silent_and_agents_get_plain_ssh() {
    let lab = set_up_lab("");
    // Not even a copy in the current folder is taken.
    lab.ok("mv ../old/* .");
    lab.ok("PATH=.::$PATH; ! .local/share/hermes-ssh/launchers/hermes-anchor --version");
    assert_eq!(ask_hook(&lab, ".claude/settings.json", "sh", "s"), "");
    let as_agent = format!(". .local/share/hermes-ssh/claude-code/env.sh; {VISIT}");
    assert_eq!(lab.ok(&as_agent), "web1\n");
}

#[test]
fn any_command_but_setup_mends_the_links_from_a_folder_that_nobody_knows() {
    let lab = set_up_lab("");
    lab.ok("mv ../old '../my venv'; '../my venv/hermes-anchor' setup --dry-run");
    assert_has!(lab.ok(LINKS), "/run/lab/old/hermes-ssh");
    // A user's link to ours must not become what ours leads to.
    lab.ok("mkdir ../new; ln -s ~/.local/share/hermes-ssh/bin/* ../new");
    lab.ok("'../my venv/hermes-anchor' doctor && hermes-anchor setup --yes");
    assert_has!(lab.ok(LINKS), "/run/lab/my venv/hermes-ssh");
    assert_has!(ask_hook(&lab, ".claude/settings.json", "sh", "s"), HELD);
}

#[test]
fn doctor_names_a_second_copy_and_a_damaged_launcher() {
    let lab = set_up_lab("");
    let hooks = lab.read(".codex/hooks.json");
    lab.ok("cp -r ../old ../new");
    assert_has!(
        lab.ok("../new/hermes-anchor doctor"),
        "another copy, /run/lab/old/hermes-anchor"
    );
    lab.ok("../new/hermes-anchor setup --yes; rm -r ../old");
    assert_lacks!(lab.ok("hermes-anchor doctor"), "another copy");
    // Codex would ask for trust in a changed hook.
    assert_eq!(lab.read(".codex/hooks.json"), hooks);

    for damage in ["rm", "chmod -x", "truncate -s 20"] {
        lab.ok(&format!(
            "{damage} .local/share/hermes-ssh/launchers/hermes-anchor"
        ));
        assert_has!(lab.sh("hermes-anchor doctor").stdout, "missing or outdated");
        lab.ok("hermes-anchor setup --yes && hermes-anchor doctor");
    }
}

#[test]
fn the_links_stay_until_the_last_part_is_undone() {
    let lab = lab_with_programs();
    lab.ok("hermes-anchor setup --yes --agent codex,claude-code");
    lab.ok("hermes-anchor setup --yes --undo --agent codex");
    assert_has!(ask_hook(&lab, ".claude/settings.json", "sh", "s"), HELD);
    lab.ok("hermes-anchor setup --yes --undo --agent claude-code && test ! -e .local");
}

#[test]
fn a_home_with_an_odd_name_or_without_exec_works_too() {
    let lab = lab_with_programs();
    lab.server("web1");
    for (home, options) in [
        ("a=b 100%h", "exec"),
        ("Bob's \"home\"", "exec"),
        ("CORP\\bob", "exec"),
        ("hardened", "noexec"),
    ] {
        let script = format!(
            "set -e; mkdir \"../$1\"; mount -t tmpfs -o $2 lab \"../$1\"; cp -a .ssh \"../$1\"
             export HOME=/run/lab/$1; cd; exec 3>&1 >/dev/null
             hermes-anchor task deploy; hermes-anchor setup --proxy --yes; hermes-anchor doctor
             bash -i <<<'ssh --version' | cut -c 1-10 >&3
             for SHELL in /bin/{{sh,zsh,fish,tcsh}}; do {} >&3; done",
            VISIT.replace("-n", "-n -F .ssh/config")
        );
        let output = lab.sh_with(&script, &[home, options]);
        let expected = format!("hermes-ssh\n{}", "web1 deploy\n".repeat(4));
        assert_eq!(output.stdout, expected, "{home}: {}", output.stderr);
    }
}

#[test]
fn what_the_first_release_wrote_is_named_and_then_mended_for_good() {
    let mut lab = lab_with_programs();
    lab.ok(&format!(
        "mkdir ../person; cp -r .config ../person; cd ../person; tar -xzf '{FILES}/after-setup.tar.gz'
         cp '{FILES}/setup.json' .local/share/hermes-ssh"
    ));
    lab.variables.push(("HOME", "/run/lab/person".into()));
    assert_has!(
        lab.sh("hermes-anchor doctor").stdout,
        ".bashrc points at a missing binary, /run/lab/bin/hermes-ssh",
        "config points at a missing binary",
        "settings.json points at a missing binary"
    );
    lab.ok("hermes-anchor setup --yes && mv ../old ../new");
    let settings = "/run/lab/person/.claude/settings.json";
    assert_has!(ask_hook(&lab, settings, "sh", "s"), HELD);
    assert_eq!(lab.ok("find ~ -xtype l; grep -rl /run/lab/bin ~; true"), "");
}
