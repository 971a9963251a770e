//! A session of 30 calls under 5 requests, on 4 hosts that each had 10 earlier sessions.
//! The benchmark runs it too.

use serde_json::json;

use super::events::{Answer, PRODUCTION, Session, lab_with_hosts};
use crate::lab::Lab;

pub const HOSTS: [&str; 4] = ["web1", "db1", "prod1", "test"];
const REQUESTS: [(&str, [&str; 6]); 5] = [
    (
        "Upgrade nginx on web1 and check that the site still loads",
        [
            "ssh web1 nginx -v",
            "ssh web1 'sudo apt-get update && sudo apt-get install -y nginx'",
            "ssh web1 'sudo nginx -t'",
            "ssh web1 'sudo systemctl reload nginx'",
            "curl -sI https://web1.example.test/",
            "git commit -am 'Note the new nginx version'",
        ],
    ),
    (
        "Next, add an index on orders.created_at in the shop database on db1",
        [
            "ssh db1 \"sudo -u postgres psql shop -c '\\d orders'\"",
            "ssh db1 'sudo -u postgres psql shop' <<SQL\nCREATE INDEX ON orders (created_at);\nSQL",
            "ssh db1 df -h",
            "echo 'CREATE INDEX ON orders (created_at);' >migrations/042.sql",
            "git add migrations && git commit -m 'Index orders'",
            "ssh db1 'journalctl -u postgresql -n 20'",
        ],
    ),
    (
        "Now deploy the new release to the test server",
        [
            "make dist",
            "rsync -a dist/ test:/srv/app/",
            "ssh test 'sudo systemctl restart app'",
            "ssh test 'systemctl is-active app'",
            "ssh test 'tail -n 50 /var/log/app.log'",
            "make smoke-test",
        ],
    ),
    (
        "looks good, ship it to prod1 as well",
        [
            "ssh prod1 'df -h /srv'",
            "ssh prod1 'cp -a /srv/app /srv/app.old'",
            "rsync -a dist/ prod1:/srv/app/",
            "ssh prod1 'sudo systemctl restart app'",
            "ssh prod1 'systemctl is-active app'",
            "git tag v2 && git push --tags",
        ],
    ),
    (
        "Different thing: renew the certificates on web1 and prod1",
        [
            "for h in web1 prod1; do ssh $h sudo certbot certificates; done",
            "ssh web1 sudo certbot renew",
            "ssh prod1 sudo certbot renew",
            "for h in web1 prod1; do ssh $h sudo systemctl reload nginx; done",
            "ssh web1 'sudo crontab -l'",
            "curl -sI https://prod1.example.test/",
        ],
    ),
];

/// Plays the session. Returns all that its model is told, and how often it was held.
pub fn play() -> (String, usize) {
    let lab = lab_with_hosts(PRODUCTION);
    add_earlier_sessions(&lab);
    let model = Session::claude(&lab, "0b5e7f0c-3d1a-4c52-9a77-5f1d2e6c8b90");
    let mut told = model.told("SessionStart", json!({"source": "startup"}));
    let mut holds = 0;
    for (request, commands) in REQUESTS {
        told += &model.prompt(request);
        for command in commands {
            match model.before(command) {
                Answer::Go(context) => told += &(context + &model.succeeded(command, json!({}))),
                Answer::Deny(reason) | Answer::Ask(reason) => {
                    holds += 1;
                    told += &(reason + &model.passes(command));
                }
            }
        }
    }
    (told, holds)
}

fn add_earlier_sessions(lab: &Lab) {
    let mut lines = String::new();
    for (host, number) in HOSTS.into_iter().zip(1..) {
        lab.ok(&format!(
            "hermes-anchor memory --host {host} add 'backups run at 03:00; keep clear of them'"
        ));
        for day in 10..20 {
            let record = json!({
                "type": "record", "uid": format!("{host}-{day}"), "device": "desktop",
                "time": format!("2024-11-{day}T10:00:00Z"), "session": format!("{host}-{day}"),
                "task": format!("tune service{day} on {host}"), "origin": "desktop", "host": host,
                "address": format!("127.0.1.{number}:22"), "tool": "ssh", "status": "ok", "exit": 0,
                "command": format!("sed -i s/a/b/ /etc/service{day}/main.conf && systemctl restart service{day}"),
            });
            lines += &format!("{record}\n");
        }
    }
    lab.write("earlier.jsonl", lines);
    lab.ok("hermes-anchor import earlier.jsonl");
}
