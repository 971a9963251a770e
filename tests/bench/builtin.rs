//! The built-in client beside OpenSSH, with the same key exchange and cipher.

use crate::lab::{Lab, Mode};
use crate::measure::{self, Goal, command, pairs};

const OURS: &str = "env HERMES_SSH_ENGINE=builtin hermes-ssh";
/// Through `env` too, so that both pay for it.
const PEER: &str = "env ssh";
const EXCHANGES: [&str; 2] = ["sntrup761x25519-sha512@openssh.com", "curve25519-sha256"];
const CIPHERS: [&str; 2] = ["aes128-gcm@openssh.com", "chacha20-poly1305@openssh.com"];
const BYTES: u64 = 500_000_000;

pub fn run() {
    let (lab, _disk) = measure::lab();
    lab.set_mode(Mode::Plain);
    lab.server("web1");
    // `SSH` in a script stands for either client.
    let beside = |count, script: &str| {
        let [mut ours, mut peer] =
            [OURS, PEER].map(|client| command(&lab, &script.replace("SSH", client)));
        pairs(count, &mut ours, &mut peer)
    };
    for exchange in EXCHANGES {
        beside(
            30,
            &format!("SSH -oKexAlgorithms={exchange} -c {} web1 true", CIPHERS[0]),
        )
        .time_ratio(
            &format!("built-in client's first command / ssh, {}", short(exchange)),
            Goal::AtMost(1.0),
        );
    }
    for cipher in CIPHERS {
        let ssh = format!("SSH -oKexAlgorithms={} -c {cipher} web1", EXCHANGES[1]);
        for (way, script) in [
            ("download", format!("{ssh} head -c {BYTES} /dev/zero | cat")),
            (
                "upload",
                format!("head -c {BYTES} /dev/zero | {ssh} 'cat >/dev/null'"),
            ),
        ] {
            beside(7, &format!("bash -o pipefail -c \"{script}\"")).speed_ratio(
                &format!("built-in client's {way} speed / ssh, {}", short(cipher)),
                Goal::AtLeast(0.9),
            );
        }
    }
    memory(&lab, "a fast reader", "wc -c");
    memory(&lab, "a stalled reader", "{ sleep 3; wc -c; }");
}

fn short(algorithm: &str) -> &str {
    algorithm.trim_end_matches("@openssh.com")
}

/// The wrapper and the client together. The remote command stays until they have been measured.
fn memory(lab: &Lab, who: &str, reader: &str) {
    lab.ok(&format!(
        "rm -f count; mkfifo hold
         {OURS} web1 'head -c {BYTES} /dev/zero; exec >&- 2>&-; read -r x' <>hold | {reader} >count &
         until [ -s count ]; do sleep 0.05; done"
    ));
    assert_eq!(lab.read("count").trim(), BYTES.to_string());
    let processes = lab.processes().into_iter();
    let ours = processes.filter(|(_, line)| line.starts_with("hermes-ssh"));
    let peaks: Vec<f64> = ours.map(|(pid, _)| measure::peak_memory(pid)).collect();
    assert_eq!(peaks.len(), 2);
    lab.ok("echo >hold; rm hold");
    lab.assert_no_client_left();
    let work = format!("built-in client's memory with its wrapper, {who}");
    measure::figure(&work, peaks.iter().sum(), " MB", Goal::AtMost(30.0));
}
