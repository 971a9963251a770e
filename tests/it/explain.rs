//! `hermes-anchor explain`.

use serde_json::{Value, json};

use crate::lab::{HOME, Lab};

/// The fields that the analysis gives, for each host.
fn explain(lab: &Lab, command: &str) -> Vec<Value> {
    lab.write(format!("{HOME}/command"), command);
    let lines = lab.json("hermes-anchor explain --json \"$(cat ~/command)\"");
    let fields = lines.iter();
    fields
        .map(|line| json!([line["host"], line["kind"], line["effects"]]))
        .collect()
}

#[test]
fn gives_one_line_for_each_host_and_runs_nothing() {
    let lab = Lab::new();
    let here = lab.ok("uname -n | cut -d. -f1");
    let command = "touch ~/ran; for h in web1 db1; do ssh $h uptime; done
ssh root@web1 bash <<E
apt-get install -y certbot
rm -rf /srv/data
E
ssh \"$OTHER\" systemctl restart app";
    assert_eq!(
        explain(&lab, command),
        [
            json!([here.trim(), "change", ["touched ~/ran"]]),
            json!([
                "web1",
                "destroy",
                ["installed certbot", "removed /srv/data"]
            ]),
            json!(["db1", "look", []]),
            json!(["?", "change", ["restarted app"]]),
        ]
    );
    lab.ok("test ! -e ~/ran");
}

#[test]
fn leaves_this_machine_out_when_it_only_starts_ssh() {
    let lab = Lab::new();
    let said = lab.ok("hermes-anchor explain 'ssh web1 sudo systemctl restart nginx | tail -1'");
    assert_eq!(said.lines().next(), Some("web1: change: restarted nginx"));
    assert_eq!(explain(&lab, "ssh web1 id").len(), 1);
}

#[test]
fn masks_secrets_and_escapes() {
    let lab = Lab::new();
    let command = "curl -X POST https://bob:hunter2secret@localhost/a; touch 'a\u{1b}[2Jb'";
    let effects = explain(&lab, command)[0][2].to_string();
    assert!(
        effects.contains("sent POST") && effects.contains("touched a"),
        "{effects}"
    );
    assert!(
        !effects.contains("hunter2secret") && !effects.contains("u001b"),
        "{effects}"
    );
}
