//! One call of `hermes-anchor hook`, as agents make several in each turn.

use std::fs::File;

use serde_json::{Value, json};

use crate::lab::{HOME, Lab};
use crate::measure::{self, Goal, command};

const CALLS: usize = 200;

pub fn run() {
    let (lab, _disk) = measure::lab();
    let shell = |command: &str| json!({"event": "tool", "session": "s", "tool": "terminal", "args": {"command": command}, "result": {"exit_code": 0}, "duration_ms": 5});
    let prompt =
        json!({"event": "prompt", "session": "s", "text": "Thanks! Now upgrade nginx on web1."});
    for (work, event) in [
        ("a prompt", prompt),
        ("a command", shell("cd /srv && make test")),
        (
            "a command with a secret",
            shell("PGPASSWORD=x psql -c 'select 1'"),
        ),
        (
            "a command with ssh",
            shell("for h in a b; do timeout 5 ssh $h uptime | tail -1; done"),
        ),
    ] {
        measure::figure(
            &format!("a hook call for {work}"),
            median(&lab, "hermes", &event),
            " ms",
            Goal::AtMost(10.0),
        );
    }
    let large = json!({"hook_event_name": "PostToolUse", "session_id": "s", "tool_name": "Read",
        "tool_input": {"file_path": "log"}, "tool_response": "a line of the server's log\n".repeat(370_000)});
    measure::figure(
        "a hook call with a 10 MB result",
        median(&lab, "claude-code", &large),
        " ms",
        Goal::None,
    );

    // Every rule's trigger, and then starts of secrets that never end.
    let triggers = "private key ghp_ sk- akia $6$ :// key= authorization bearer cookie pass token \
                    sshpass mysql login redis-cli ldap zip  ssh-keygen curl smb openssl chpasswd <<< ";
    let hostile = |name: &str, bytes: usize| {
        let piece = "mysql curl echo a://a:a password \"sudo ";
        let text = triggers.to_owned() + &piece.repeat(bytes / piece.len());
        lab.write(name, shell(&text).to_string());
        command(&lab, &format!("sh -c 'hermes-anchor hook hermes <{name}'"))
    };
    measure::pairs(
        30,
        &mut hostile("large", 1_000_000),
        &mut hostile("small", 125_000),
    )
    .time_ratio(
        "masking 1 MB of hostile text / an eighth of it",
        Goal::AtMost(8.0),
    );
}

/// In milliseconds, from the start of the process to its end.
fn median(lab: &Lab, agent: &str, event: &Value) -> f64 {
    lab.write("event", event.to_string());
    let mut hook = command(lab, &format!("hermes-anchor hook {agent}"));
    let call = |_| measure::time(hook.stdin(File::open(format!("{HOME}/event")).unwrap()));
    let mut times: Vec<f64> = (0..CALLS).map(call).collect();
    times.sort_by(f64::total_cmp);
    times[CALLS / 2]
}
