//! Every kind of server with every login shell, for a command and a login.

use crate::lab::{Accepts, Lab};
use crate::{assert_has, assert_lacks};

const SHELLS: [&str; 7] = ["bash", "zsh", "fish", "ksh", "dash", "ash", "tcsh"];
const TASK: &str = r#"it's "网络" $(touch ran) `touch ran`; !! \n %41 * ~ {a,b} | & host=evil"#;

fn check(accepts: Accepts) {
    let lab = Lab::new();
    lab.sh_with("HERMES_SESSION_ID=s hermes-anchor task \"$1\"", &[TASK]);
    for shell in SHELLS {
        let host = lab.server_of(shell, accepts, shell);
        let said = lab.ok(&format!("hermes-anchor install {shell}"));
        assert_eq!(
            said.contains("process list"),
            accepts != Accepts::Locale,
            "{said}"
        );
        let header = format!(
            "[AGENT CONTEXT]\nhost={shell}\ntask={TASK}\nsession=s\nroute=laptop > {shell}\n"
        );
        let ssh = format!("HERMES_SESSION_ID=s ssh {shell}");

        let command =
            "printenv HERMES_ANCHOR_TASK; printenv LC_HERMES_CONTEXT; echo 'a  b'; cat; exit 7";
        let output = lab.sh_with(&format!("echo input | {ssh} \"$1\""), &[command]);
        assert_eq!(
            output.stdout,
            format!("{TASK}\na  b\ninput\n"),
            "{shell}: {output:?}"
        );
        assert_eq!(
            output.stderr,
            format!("{header}[THREAD HISTORY]\n1 session\n"),
            "{shell}"
        );
        assert_eq!(output.code, 7, "{shell}");

        // Only a login shell reads these.
        let (file, line) = match shell {
            "zsh" => (".zprofile", "echo log''in"),
            "fish" => (
                ".config/fish/config.fish",
                "status is-login; and echo log''in",
            ),
            "tcsh" => (".login", "echo log''in"),
            _ => (".profile", "echo log''in"),
        };
        lab.append(format!("{}/{file}", host.home), &format!("{line}\n"));
        let mut terminal = lab.terminal();
        let greeting = terminal.enter(&ssh).expect("login\n");
        assert_eq!(greeting.matches(&header).count(), 1, "{shell}: {greeting}");
        assert_lacks!(terminal.enter("hermes_context").expect(&header), "CONTEXT]");
        terminal.enter("exit 5").expect("closed.");
        terminal.prompt();
        assert_eq!(terminal.run("echo $?"), "5\n", "{shell}");

        assert_has!(
            lab.ok(&format!("hermes-anchor doctor {shell}")),
            "a probe reached the hook"
        );
        lab.ok(&format!(
            "cd {} && test ! -e ran && rm -r .hermes-ssh",
            host.home
        ));
        let without_hook = lab.sh(&format!("{ssh} echo still"));
        assert_eq!(
            (&*without_hook.stdout, &*without_hook.stderr),
            ("still\n", ""),
            "{shell}"
        );
    }
}

#[test]
fn sshd_with_the_three_names() {
    check(Accepts::ThreeNames);
}

#[test]
fn sshd_with_locale_variables() {
    check(Accepts::Locale);
}

#[test]
fn sshd_with_nothing() {
    check(Accepts::Nothing);
}

#[test]
fn dropbear() {
    check(Accepts::Dropbear);
}
