//! Runs one of our scripts on a server, over one fresh connection.

use std::ffi::OsString;
use std::io::{BufRead, BufReader, Write};
use std::process::Stdio;
use std::sync::mpsc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};

use crate::app;
use crate::context::{text, wire};
use crate::ssh::locate::Client;
use crate::ssh::resolve::CLAIMED_VARIABLE;
use crate::sys::process;

/// Sets aside whatever else the user's configuration does on connecting.
pub const COMMAND_ONLY: [&str; 3] = ["-oRemoteCommand=none", "-oClearAllForwardings=yes", "-T"];

/// The script is sent only after a real shell has worked the sum out: a router
/// might take it for its own commands. `exit` keeps the login shell alive for the probe.
const OPENING: &str = "sh -c 'echo; echo hermes:$((6*7)); exec sh -s'; exit";
const GREETING: &str = "hermes:42";
/// How long a host that has begun to speak may take to greet, and then to finish.
const GREETING_TIMEOUT: Duration = Duration::from_secs(10);
const SCRIPT_TIMEOUT: Duration = Duration::from_secs(60);

const PROBE_VARIABLES: [(&str, &str); 5] = [
    (wire::SESSION, wire::PROBE_SESSION),
    (wire::TASK, "probe"),
    (wire::HOST, "probe"),
    (wire::PAYLOAD, "v=1|session=hermes-probe|via=named"),
    (wire::LOCALE_PAYLOAD, "v=1|session=hermes-probe|via=locale"),
];

/// What a script said. It is the server's word, so it is kept as harmless text.
#[derive(Debug, Default)]
pub struct Report {
    said: Vec<(String, String)>,
    /// What the start-up files printed on stdout.
    pub noise: Vec<String>,
}

impl Report {
    pub fn all(&self, key: &str) -> impl Iterator<Item = &str> {
        let matching = self.said.iter().filter(move |(said, _)| said == key);
        matching.map(|(_, value)| value.as_str())
    }

    pub fn get(&self, key: &str) -> Option<&str> {
        self.all(key).next()
    }
}

/// Runs the `main` of `script`, which may use common.sh. `args` are ssh's options and the host.
pub fn run(client: &Client, args: &[OsString], script: &str) -> Result<Report> {
    let mut ssh = client.command();
    // A master would skip authentication, and may drop the variables.
    ssh.arg("-oControlPath=none").args(COMMAND_ONLY);
    ssh.arg(app::send_option());
    ssh.args(args)
        .arg(OPENING)
        .envs(PROBE_VARIABLES)
        .env(CLAIMED_VARIABLE, "1");
    process::tie_to_this_thread(ssh.stdin(Stdio::piped()).stdout(Stdio::piped()));
    let mut ssh = ssh.spawn().context("could not run ssh")?;

    let (sender, lines) = mpsc::sync_channel(64);
    let mut stdout = BufReader::new(ssh.stdout.take().context("ssh has no stdout")?);
    std::thread::spawn(move || {
        // A prompt has no newline, so the first byte is announced by itself.
        let _ = stdout.fill_buf().map(|_| sender.send(String::new()));
        let read = std::io::Read::take(stdout, 1 << 20)
            .split(b'\n')
            .map_while(Result::ok);
        read.map(|line| text::line(&String::from_utf8_lossy(&line), 500))
            .try_for_each(|line| sender.send(line))
    });

    // No limit yet: the user may be typing a password.
    let _ = lines.recv();
    let mut report = Report::default();
    let mut opening = std::iter::from_fn(|| lines.recv_timeout(GREETING_TIMEOUT).ok()).take(1000);
    let greeted = opening.any(|line| {
        let is_noise = !line.is_empty() && line != GREETING;
        report.noise.extend(is_noise.then(|| line.clone()));
        line == GREETING
    });
    if let Some(mut stdin) = ssh.stdin.take().filter(|_| greeted) {
        let common = include_str!("common.sh");
        let _ = writeln!(stdin, "{common}\n{script}\nmain </dev/null && say done yes");
    }
    while let Some(line) = greeted
        .then(|| lines.recv_timeout(SCRIPT_TIMEOUT).ok())
        .flatten()
    {
        let said = line
            .strip_prefix("hermes:")
            .and_then(|rest| rest.split_once('='));
        report
            .said
            .extend(said.map(|(key, value)| (key.to_owned(), value.to_owned())));
    }
    if lines.try_recv() != Err(mpsc::TryRecvError::Disconnected) {
        let _ = ssh.kill();
    }
    let status = ssh.wait()?;

    match (report.get("error"), report.get("done")) {
        (Some(problem), _) => Err(anyhow!("{problem}")),
        (None, Some(_)) => Ok(report),
        _ if greeted => bail!("the connection ended early; try again"),
        _ if status.code() == Some(255) => bail!("ssh could not connect, for the reason above"),
        _ => bail!(
            "it has no POSIX shell for this key (Windows, a network appliance or a forced \
             command); it was left alone, and ssh to it works as before"
        ),
    }
}
