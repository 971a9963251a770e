//! Hosts that mount one home.

use super::HEADER;
use crate::lab::{Lab, Server};
use crate::{assert_has, assert_lacks};

/// Starts servers whose accounts all have the id and the home of the first, and returns that.
fn share_a_home(lab: &Lab, names: &[&str]) -> Server {
    let first = lab.server(names[0]);
    for name in &names[1..] {
        let Server { port, home, .. } = lab.server(name);
        let shared = format!(":{0}:{0}::{1}:", first.port, first.home);
        let users = lab.read("/etc/passwd");
        lab.write(
            "/etc/passwd",
            users.replace(&format!(":{port}:{port}::{home}:"), &shared),
        );
    }
    first
}

#[test]
fn eight_installs_and_uninstalls_at_once_lose_nothing() {
    let lab = Lab::new();
    let host = share_a_home(&lab, &["h1", "h2", "h3", "h4", "h5", "h6", "h7", "h8"]);
    let original = host.read(&lab, ".bashrc");
    for _ in 0..2 {
        lab.ok("seq 8 | xargs -P 8 -I % hermes-anchor install h%");
        let installed = host.read(&lab, ".bashrc");
        assert_eq!(installed.split_once("install\n").unwrap().1, original);
        assert_eq!(host.read(&lab, ".hermes-ssh/hosts").lines().count(), 8);
        lab.ok("seq 8 | xargs -P 8 -I % hermes-anchor uninstall h%");
        assert_eq!(host.read(&lab, ".bashrc"), original);
        lab.ok(&format!("test ! -e {}/.hermes-ssh", host.home));
    }
}

#[test]
fn one_run_for_all_that_share_a_home_always_says_the_same() {
    let lab = Lab::new();
    let host = share_a_home(&lab, &["h1", "h2", "h3", "h4"]);
    let original = host.read(&lab, ".bashrc");
    let installed = lab.ok("hermes-anchor install h1 h2 h3 h4");
    assert_eq!(lab.ok("hermes-anchor install h1 h2 h3 h4"), installed);
    assert_has!(
        lab.ok("hermes-anchor uninstall h1 h2"),
        "h1, h2:\n  Its files stay, as this home is shared with h3, h4;"
    );
    assert_eq!(
        lab.ok("hermes-anchor uninstall h3 h4"),
        "h3: the hook is gone.\nh4: the hook is gone.\n"
    );
    assert_eq!(host.read(&lab, ".bashrc"), original);
}

#[test]
fn each_host_has_its_own_visits_header_and_install() {
    let lab = Lab::new();
    let host = share_a_home(&lab, &["dev", "prod"]);
    let original = host.read(&lab, ".bashrc");
    lab.ok("hermes-anchor install dev prod");
    // The first release named no host.
    host.write(
        &lab,
        ".hermes-ssh/journal",
        "2026-01-01T00:00:00Z\tunplaced\tdesk\tt\t-\n",
    );
    lab.ok("HERMES_SESSION_ID=only-dev ssh dev true; HERMES_SESSION_ID=both ssh dev true");
    let header = lab.sh("HERMES_SESSION_ID=both ssh prod true").stderr;
    assert_has!(header, "host=prod\n", "1 session\n");
    assert_lacks!(
        lab.ok("/usr/bin/ssh prod hermes_context --visits"),
        "only-dev",
        "unplaced"
    );

    assert_has!(lab.ok("hermes-anchor uninstall dev"), "shared with prod");
    assert_lacks!(host.read(&lab, ".hermes-ssh/journal"), "only-dev");
    let on_dev = lab.sh("HERMES_SESSION_ID=next ssh dev env");
    assert_lacks!(on_dev.stdout + &on_dev.stderr, HEADER, "HERMES_ANCHOR");
    assert_has!(
        lab.sh("hermes-anchor doctor dev").stdout,
        "off for this host"
    );
    assert_has!(
        lab.sh("HERMES_SESSION_ID=next ssh prod true").stderr,
        "2 sessions\n"
    );

    lab.ok("hermes-anchor install dev");
    assert_has!(lab.sh("HERMES_SESSION_ID=next ssh dev true").stderr, HEADER);
    assert_has!(
        lab.ok("hermes-anchor uninstall dev --all-hosts"),
        "the hook is gone"
    );
    assert_eq!(host.read(&lab, ".bashrc"), original);
}

#[test]
fn a_renamed_host_does_not_share_the_home_with_itself() {
    let lab = Lab::new();
    let host = lab.server("web1");
    lab.ok(&format!(
        "hermes-anchor install web1 && nsenter --uts -t $(cat {}/pid) hostname renamed",
        host.folder
    ));
    assert_has!(lab.ok("hermes-anchor uninstall web1"), "the hook is gone");
}
