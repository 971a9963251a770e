//! One outgoing connection: its session, what it may carry, and its record.
//! Nothing here can fail the connection.

pub mod address;
mod carrier;
mod ground;
mod recorder;

use std::io::IsTerminal;

use anyhow::Result;

use crate::anchor::{Anchor, Current, Source};
use crate::config::Settings;
use crate::context::policy::{self, Decision, Level, Target};
use crate::context::wire::{self, Show};
use crate::context::{Context, Masked, SessionId};
use crate::ssh::keys::Keys;
pub use crate::ssh::resolve::CLAIMED_VARIABLE;
use crate::ssh::resolve::Resolved;
use crate::store::spool::Entry;
use crate::store::{Install, Record};
use crate::sys;
use carrier::Carrier;
pub use ground::Ground;
use ground::OpenSession;
pub use recorder::Outcome;
use recorder::{Recorder, Warning};

/// Which of the user's streams are terminals.
#[derive(Clone, Copy, Debug)]
pub struct Terminals {
    pub stdin: bool,
    pub stderr: bool,
}

impl Terminals {
    pub fn of_this_process() -> Self {
        Self {
            stdin: std::io::stdin().is_terminal(),
            stderr: std::io::stderr().is_terminal(),
        }
    }
}

pub struct Trip {
    /// The variables to send. Any other of [`wire::VARIABLES`] must not go.
    pub variables: Vec<(&'static str, String)>,
    pub decision: Decision,
    carrier: Option<Carrier>,
    recorder: Option<Recorder>,
}

/// Whether this process is to leave the connection alone.
pub fn is_hands_off() -> bool {
    sys::env_flag("HERMES_SSH_DISABLE") || sys::env_os(CLAIMED_VARIABLE).is_some()
}

/// The option that lets ssh send our variables. Unlike `SetEnv`, it adds to the user's own.
pub fn send_option() -> String {
    format!("-oSendEnv={}", wire::VARIABLES.join(" "))
}

impl Trip {
    /// Works out what a connection carries. It stores nothing yet, and says at
    /// most one line on stderr over the trip's whole life.
    pub fn plan(ground: Option<Ground>, resolved: &Resolved, terminals: Terminals) -> Self {
        Self::plan_as(None, ground, resolved, terminals)
    }

    /// The same trip under a name that the hook does not count as a visit.
    pub fn probe(resolved: &Resolved) -> Self {
        let session = SessionId::new(wire::PROBE_SESSION);
        Self::plan_as(
            Some(session),
            Ground::gather(),
            resolved,
            Terminals::of_this_process(),
        )
    }

    fn plan_as(
        session: Option<SessionId>,
        ground: Option<Ground>,
        resolved: &Resolved,
        terminals: Terminals,
    ) -> Self {
        let command = resolved.command();
        let target = Target {
            alias: &resolved.alias(),
            host_name: resolved.host_name(),
            user: resolved.user(),
            command: command.as_deref(),
            subsystem: resolved.is_subsystem(),
        };
        let mut trip = Self {
            variables: Vec::new(),
            decision: policy::decide(&[], &target, false),
            carrier: None,
            recorder: None,
        };
        let Some(ground) = ground.filter(|_| resolved.opens_session()) else {
            trip.decision.cap(Level::None, "no session is opened");
            return trip;
        };
        let mut warning = Warning::new(!resolved.allows_remarks());
        let loaded = ground.settings;
        let rules = loaded.as_ref().map_or(&[][..], |settings| &settings.rules);
        trip.decision = policy::decide(rules, &target, false);
        if trip.decision.plumbing {
            return trip;
        }
        let broken = loaded.is_err();
        let settings = loaded.unwrap_or_else(|error| {
            warning.say(&format!("{error:#}; no context is sent until it is mended"));
            Settings::without_files(&ground.paths)
        });

        let address = address::of(resolved);
        let opened = ground
            .session
            .map_or_else(|| OpenSession::open(&settings), Ok);
        let opened = opened.and_then(|session| Known::read(session, &target, &address));
        let (anchor, mut known) = opened.unwrap_or_else(|error| {
            warning.about_store(&error, &settings.store);
            (None, Known::without_store(&settings, &target))
        });
        if broken {
            known
                .decision
                .cap(Level::None, "the settings cannot be read");
        }
        known.context.session = session.unwrap_or(known.context.session);
        trip.load(&known, resolved, terminals);

        if !is_hermes_backend(resolved) {
            let record = Record {
                guessed: known.current.source == Source::Guessed,
                task: known.context.task,
                host: Masked::new(target.alias),
                address: Some(address),
                command: command.as_deref().map(Masked::new),
                ..Record::new(known.current.id.clone(), "ssh")
            };
            let activity = known.current.activity();
            let entry = Entry { activity, record };
            trip.recorder = Some(Recorder::new(settings, anchor, entry, warning));
        }
        trip
    }

    /// Takes on board what policy releases.
    fn load(&mut self, known: &Known, resolved: &Resolved, terminals: Terminals) {
        let mut decision = known.decision.clone();
        if let Source::Arrived(arrival) = &known.current.source {
            match arrival.forward {
                true => decision.cap(Level::Basic, "the context is being forwarded"),
                false => decision.cap(Level::None, "this login arrived without `forward`"),
            }
        }
        let show = show(&known.current, resolved, terminals);
        if let Some(released) = decision.release(known.context.clone()) {
            self.variables = wire::variables(&released, show, decision.locale_variable);
        }
        self.decision = decision.clone();

        let Some(install) = (known.install.as_ref())
            .filter(|install| !(install.payload_passes && install.hook_sees_commands))
            .filter(|install| can_take_words(resolved, install))
        else {
            return;
        };
        decision.cap(Level::Basic, "other users can read a command");
        self.carrier = decision
            .release(known.context.clone())
            .map(|released| Carrier {
                shell: install.shell,
                payload: (!install.payload_passes).then(|| wire::quotable_payload(&released, show)),
            });
    }

    /// What to ask the server to run in place of `command`, or of a login.
    /// `None` means no change.
    pub fn carry(&self, command: Option<&[u8]>) -> Option<Vec<u8>> {
        self.carrier.as_ref()?.carry(command)
    }

    pub fn is_recorded(&self) -> bool {
        self.recorder.is_some()
    }

    /// Records that the connection has started.
    pub fn begin(&mut self) {
        if let Some(recorder) = &mut self.recorder {
            recorder.begin();
        }
    }

    /// Records how it ended.
    pub fn finish(self, outcome: Outcome) {
        if let Some(recorder) = self.recorder {
            recorder.finish(outcome);
        }
    }
}

/// What the store says about a trip.
struct Known {
    current: Current,
    context: Context,
    install: Option<Install>,
    decision: Decision,
}

impl Known {
    fn read(
        session: OpenSession,
        target: &Target,
        address: &str,
    ) -> Result<(Option<Anchor>, Self)> {
        let OpenSession {
            anchor,
            current,
            mut context,
        } = session;
        let install = anchor.store.install(address, target.user)?;
        let decision = policy::decide(&anchor.settings.rules, target, install.is_some());
        if decision.level() >= Level::Full {
            anchor.add_host(&mut context, address)?;
        }
        if decision.level() == Level::Memory {
            // A snapshot that cannot be taken now costs only the memory.
            let _ = anchor.add_memory(&mut context, &current);
        }
        let known = Self {
            current,
            context,
            install,
            decision,
        };
        Ok((Some(anchor), known))
    }

    /// A session that the environment names is still right. Any other would be made up.
    fn without_store(settings: &Settings, target: &Target) -> Self {
        let mut decision = policy::decide(&settings.rules, target, false);
        let current = Current::named().unwrap_or_else(|| {
            decision.cap(Level::None, "the store cannot be read");
            // Like a guess, this must not displace the session that the store holds.
            Current {
                source: Source::Guessed,
                ..Current::fresh()
            }
        });
        Self {
            context: current.bare_context(),
            current,
            install: None,
            decision,
        }
    }
}

fn show(current: &Current, resolved: &Resolved, terminals: Terminals) -> Show {
    let has_reader = matches!(current.source, Source::Agent(_)) || terminals.stderr;
    if sys::env_flag("HERMES_SSH_QUIET") {
        Show::Never
    } else if has_reader && !resolved.wants_pty(terminals.stdin) && resolved.allows_remarks() {
        Show::Always
    } else {
        Show::AtLogin
    }
}

/// Whether the command is sure to reach the shell that `install` met.
fn can_take_words(resolved: &Resolved, install: &Install) -> bool {
    resolved.get("remotecommand").is_none()
        && !resolved.line.has_unknown_flag()
        && Keys::on_offer(resolved).are_within(&install.keys)
}

/// With `terminal.backend: ssh`, Hermes makes several calls for each tool, and
/// its plugin records the tool.
fn is_hermes_backend(resolved: &Resolved) -> bool {
    let socket = resolved.driver_socket().unwrap_or_default();
    socket.ends_with(".sock") && socket.rsplit('/').nth(1) == Some("hermes-ssh")
}
