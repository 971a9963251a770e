//! The checks that need no remote host.

use std::time::Duration;

use anyhow::Result;

use crate::app::{Anchor, Caller};
use crate::config::{Paths, Settings};
use crate::setup::Finding;
use crate::ssh::locate::Client;
use crate::store::{self, spool};
use crate::sync::Server;
use crate::sys;

const TIMEOUT: Duration = Duration::from_secs(2);

/// Also returns the anchor, if it can be used.
pub fn check(paths: &Paths, caller: &Caller) -> (Vec<Finding>, Option<Anchor>) {
    let mut findings = vec![client()];
    if sys::env_flag("HERMES_SSH_DISABLE") {
        findings.push(Finding::problem(
            "HERMES_SSH_DISABLE is set, so no context is sent",
            "unset it",
        ));
    }
    let settings = match Settings::load(paths) {
        Ok(settings) => settings,
        Err(error) => {
            findings.push(Finding::problem(
                format!("{error:#}"),
                "mend it; nothing is sent until then",
            ));
            return (findings, None);
        }
    };
    let files = [paths.settings.clone(), paths.plugins_yaml()];
    let files = files.iter().filter(|file| file.exists());
    let files: Vec<_> = files.map(|file| file.display().to_string()).collect();
    findings.push(Finding::ok(match files.is_empty() {
        true => "settings: the defaults".into(),
        false => format!("settings: {}", files.join(" and ")),
    }));

    let opened = open(&settings, caller);
    findings.push(match &opened {
        Ok(_) => Finding::ok(format!("store: {}", settings.store.display())),
        Err(error) => problem(error, &settings, "see to that file"),
    });
    if let (Ok(anchor), Some(url)) = (&opened, &settings.postgres) {
        let failed = |error| {
            vec![problem(
                &error,
                &settings,
                "see to database_url; records wait until then",
            )]
        };
        findings.extend(exchange(anchor, url).unwrap_or_else(failed));
    }
    let waiting = spool::waiting(&settings.store).count();
    if waiting > 0 {
        findings.push(Finding::note(format!(
            "{waiting} files of records are waiting for the store"
        )));
    }
    for file in spool::unreadable(&settings.store) {
        findings.push(Finding::note(format!(
            "{} could not be stored, and was set aside; you may delete it",
            file.display()
        )));
    }
    (findings, opened.ok())
}

fn open(settings: &Settings, caller: &Caller) -> Result<Anchor> {
    let anchor = Anchor::open(settings, caller, TIMEOUT)?;
    anchor.store.check_integrity()?;
    // Only a write shows a store that is read-only, full or locked.
    let now = crate::context::Masked::new(&store::now().to_string());
    anchor
        .store
        .set_value(store::Scope::Local, "doctor", "checked", Some(&now))?;
    anchor.store.catch_up(usize::MAX)?;
    Ok(anchor)
}

fn exchange(anchor: &Anchor, url: &str) -> Result<Vec<Finding>> {
    let server = Server::connect(url, &anchor.settings.paths.home, None)?;
    server.exchange(&anchor.store, drop)?;
    let mut findings = vec![Finding::ok(format!("PostgreSQL: {}", server.name))];
    if anchor.store.history_size()? > 0 {
        findings.push(Finding::note(
            "what was recorded before the switch is on this device only; `sync --history` uploads it",
        ));
    }
    Ok(findings)
}

/// Our errors end with their cure. One that does not gets `otherwise`.
fn problem(error: &anyhow::Error, settings: &Settings, otherwise: &str) -> Finding {
    let told = store::explain(error, &settings.store).unwrap_or(format!("{error:#}"));
    let (cause, cure) = told.rsplit_once("; ").unwrap_or((&told, otherwise));
    Finding::problem(cause, cure)
}

fn client() -> Finding {
    match Client::locate() {
        Ok(Client::OpenSsh(path)) => Finding::ok(format!("client: OpenSSH, {}", path.display())),
        Ok(Client::Builtin(_)) => Finding::ok("client: built in"),
        Err(error) => {
            Finding::problem(format!("{error:#}"), "no connection can be made until then")
        }
    }
}
