//! What `install` and `uninstall` do to a server's files when things are unusual.

use crate::lab::Lab;
use crate::{assert_has, assert_lacks};

#[test]
fn a_file_keeps_its_owner_mode_and_hard_links() {
    let lab = Lab::new();
    let home = lab.server("web1").home;
    let state = format!("cd {home} && cmp .bashrc linked && stat -c '%i %h %U:%G %a' .bashrc");
    lab.ok(&format!(
        "cd {home} && ln .bashrc linked && chown root .bashrc && chmod 664 .bashrc"
    ));
    let before = lab.ok(&state);
    for (verb, lines) in [("install", "1\n"), ("uninstall", "0\n")] {
        lab.ok(&format!("hermes-anchor {verb} web1"));
        assert_eq!(lab.ok(&state), before);
        assert_eq!(
            lab.sh(&format!("grep -c hermes {home}/linked")).stdout,
            lines
        );
    }
}

#[test]
fn root_makes_nothing_of_its_own_in_another_users_home() {
    let lab = Lab::new();
    let home = lab.sshd("web1", "PermitRootLogin yes").home;
    lab.append("/etc/passwd", &format!("toor:x:0:0::{home}:/bin/zsh\n"));
    lab.append("/etc/shadow", "toor:*:19000::::::\n");
    lab.ok("hermes-anchor install toor@web1 && ssh toor@web1 true");
    lab.ok(&format!(
        "test -s {home}/.zshenv && test -s {home}/.hermes-ssh/journal"
    ));
    assert_eq!(lab.ok(&format!("find {home} ! -user web1")), "");
}

#[test]
fn a_disk_that_fills_at_any_step_is_named_and_loses_nothing() {
    let lab = Lab::new();
    let host = lab.server("web1");
    let home = &host.home;
    lab.ok(&format!(
        "cp -a {home} kept && mount -t tmpfs -o size=256k lab {home} && cp -a kept/. {home}"
    ));
    // With our line, it needs a second page.
    let original = format!("#{}\n", "x".repeat(4090));
    host.write(&lab, ".bashrc", &original);
    let fill = format!("cat /dev/zero >{home}/filler");
    let mut failures = String::new();
    for free_pages in 0.. {
        lab.ok(&format!(
            "rm -rf {home}/.hermes-ssh; {fill}; truncate -s -{}K {home}/filler",
            4 * free_pages
        ));
        let output = lab.sh("hermes-anchor install web1");
        if output.code == 0 {
            break;
        }
        assert_has!(output.stderr, "disk is full");
        assert_eq!(host.read(&lab, ".bashrc"), original);
        failures += &output.stderr;
    }
    assert_has!(
        failures,
        ".bashrc: the server's disk is full; it is as it was"
    );

    lab.ok(&format!(
        "{fill}; ssh web1 true && hermes-anchor uninstall web1"
    ));
    assert_eq!(host.read(&lab, ".bashrc"), original);
}

#[test]
fn a_read_only_home_and_a_missing_awk_are_named() {
    let lab = Lab::new();
    let host = lab.server("web1");
    let home = &host.home;
    let original = host.read(&lab, ".bashrc");
    lab.ok(&format!("mount --bind -o ro {home} {home}"));
    assert_has!(lab.fails("hermes-anchor install web1"), "read-only");

    lab.ok(&format!("umount {home} && hermes-anchor install web1"));
    lab.ok("for awk in mawk gawk original-awk; do mount --bind /dev/null /usr/bin/$awk; done");
    let error = lab.fails("hermes-anchor install web1");
    assert_has!(error, "needs awk");
    assert_lacks!(error, "read-only");
    let command = lab.sh("HERMES_SESSION_ID=s ssh web1 echo out");
    assert_eq!((&*command.stdout, &*command.stderr), ("out\n", ""));
    lab.ok("hermes-anchor uninstall web1");
    assert_eq!(host.read(&lab, ".bashrc"), original);
}
