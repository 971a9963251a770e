//! config.toml and the other sources of settings.

use crate::lab::Lab;
use crate::{assert_has, assert_lacks};

const CONFIG: &str = ".config/hermes-ssh/config.toml";
const ELSEWHERE: &str = "database_url = 'sqlite:///~/elsewhere.db'\n";
const NO_DEFAULT_STORE: &str = "test ! -e .hermes/persistent/context-anchor.db";
const COPIES: &str = ".hermes/persistent/last-valid-settings";

#[test]
fn installs_at_once_keep_every_rule() {
    let lab = Lab::new();
    lab.server("web1");
    lab.ok("sed -i 's/^Host web1/& h?/' .ssh/config");
    // The hook is there already, so that only the settings are contended for.
    lab.ok("hermes-anchor install h0");
    lab.ok("seq 8 | xargs -P 8 -I N hermes-anchor install --reuse hN");
    for number in 1..=8 {
        assert_has!(lab.read(CONFIG), format!("match = \"h{number}\""));
    }
}

#[test]
fn a_wider_rule_still_counts_after_install_reuse() {
    let lab = Lab::new();
    lab.server("web1");
    lab.settings("[[host]]\nmatch = 'web*'\nsend = 'full'\nlabel = 'LIVE'\n");
    lab.ok("hermes-anchor install --reuse web1; hermes-anchor task 'rotate keys'");
    assert_has!(lab.ok("ssh web1 hermes_context"), "LIVE", "rotate keys");
    lab.ok(&format!("sed -i s/full/none/ {CONFIG}"));
    assert_lacks!(lab.ok("ssh web1 env"), "Hermes", "HERMES_CONTEXT");
    assert_has!(lab.ok("hermes-anchor connections"), "web1");
}

#[test]
fn a_typo_leaves_records_in_the_chosen_store() {
    let lab = Lab::new();
    lab.server("web1");
    // At first no version of the file has been valid.
    let typos = [
        format!("{ELSEWHERE}[[host]]\nmatch = 'x'\nsned = 'none'"),
        "[[host]]\nmatch = 'x'\ndatabse_url = 'sqlite:///~/elsewhere.db".into(),
    ];
    for broken in &typos {
        lab.settings(broken);
        assert_has!(lab.sh("ssh web1 true").stderr, "config.toml");
    }
    lab.settings(ELSEWHERE);
    assert_eq!(lab.log().len(), 2);

    lab.settings("nothing to be read here");
    lab.ok("ssh web1 true");
    lab.settings(ELSEWHERE);
    assert_eq!(lab.log().len(), 3);
    lab.ok(NO_DEFAULT_STORE);
}

#[test]
fn a_typo_in_plugins_yaml_leaves_records_in_the_chosen_store() {
    let lab = Lab::new();
    lab.server("web1");
    let valid = "plugins:\n- name: context-anchor\n  config:\n    database_url: sqlite:///~/a.db\n\
                 - name: other\n  database_url: postgresql://u:secret@localhost/other\n";
    for (broken, records) in [
        (format!("{valid}  [\n"), 1),
        ("context-anchor: [".into(), 2),
    ] {
        lab.write(".hermes/plugins.yaml", broken);
        lab.ok("ssh web1 true");
        lab.write(".hermes/plugins.yaml", valid);
        assert_eq!(lab.log().len(), records);
    }
    lab.ok(NO_DEFAULT_STORE);
    assert_lacks!(lab.ok(&format!("cat {COPIES}/*")), "secret");
}

#[test]
fn the_copy_is_private_is_written_once_and_goes_with_its_file() {
    let lab = Lab::new();
    lab.settings(ELSEWHERE);
    let state = format!("hermes-anchor log >/dev/null; stat -c '%a %i %y' {COPIES}/*");
    let first = lab.ok(&state);
    assert!(first.starts_with("600 "), "{first}");
    assert_eq!(lab.ok(&state), first);
    lab.ok(&format!("rm {CONFIG}; hermes-anchor log; rmdir {COPIES}"));
}

#[test]
fn hermess_env_file_chooses_the_store_for_everyone() {
    let lab = Lab::new();
    lab.settings(ELSEWHERE);
    let line = "export CONTEXT_ANCHOR_DATABASE_URL='sqlite:///shared.db' # ours\n";
    lab.write(".hermes/.env", [b"# caf\xe9\n", line.as_bytes()].concat());
    // As Hermes runs a command: with the file loaded, in any folder.
    lab.ok(". .hermes/.env; cd /run/lab/tmp; hermes-anchor task 'rotate keys'");
    assert_has!(lab.ok("hermes-anchor show"), "rotate keys");
    lab.ok("test -e shared.db -a ! -e elsewhere.db");
    let elsewhere = "CONTEXT_ANCHOR_DATABASE_URL=sqlite:///other.db hermes-anchor doctor";
    assert_has!(lab.ok(elsewhere), "Hermes uses another store");

    lab.write(".hermes/.env", "CONTEXT_ANCHOR_DATABASE_URL=mysql://u:pw@h");
    let error = lab.fails("hermes-anchor show");
    assert_has!(error, ".hermes/.env", "must start with");
    assert_lacks!(error, "pw@h");
}
