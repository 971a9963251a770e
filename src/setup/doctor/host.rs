//! The checks of one host. They leave no trace in its journal or in the trail.

use anyhow::Result;

use crate::app::Anchor;
use crate::app::{self, LocalState, Plan, Request};
use crate::context::policy::Level;
use crate::setup::Finding;
use crate::setup::remote::{HOOK_VERSION, Remote, Report, Route};

const SSHD_LINE: &str = "AcceptEnv X-Hermes-*";

pub fn check(anchor: &Anchor, remote: &Remote) -> Result<Vec<Finding>> {
    let alias = remote.resolved.alias();
    let reinstall = format!("run `hermes-anchor install {alias}`");
    let plan = app::before(
        LocalState::load(anchor.caller.clone()),
        Request::Connection(&remote.resolved),
    );
    let mut findings = vec![policy(&plan, &alias)];
    if plan.delivery.decision.plumbing {
        return Ok(findings);
    }
    let report = match remote.inspect() {
        Ok(report) => report,
        Err(error) => {
            let cure = format!("see that plain `ssh {alias} true` reaches a shell");
            findings.push(Finding::problem(format!("{alias}: {error:#}"), cure));
            return Ok(findings);
        }
    };
    let install = anchor
        .store
        .install(&remote.address(), remote.resolved.user())?;
    findings.extend(hook(&report, &reinstall));
    findings.push(variables(&report, &plan, install.is_some(), &reinstall));
    if let Some(first) = report.noise.first() {
        findings.push(Finding::problem(
            format!(
                "a start-up file prints on stdout ({first:?}), which breaks scp, rsync and git"
            ),
            "make it print only in interactive shells",
        ));
    }

    let is_sound = !findings
        .iter()
        .any(|finding| matches!(finding, Finding::Problem { .. }));
    if !is_sound {
        return Ok(findings);
    }
    if !remote.reaches_hook(&anchor.caller, Route::Fresh)? {
        let cause = "a probe did not reach the hook: the server, the shell or your keys are not as install found them";
        findings.push(Finding::problem(cause, reinstall));
        return Ok(findings);
    }
    findings.push(Finding::ok(
        "a probe reached the hook over a fresh connection",
    ));
    if remote.has_master() {
        findings.push(match remote.reaches_hook(&anchor.caller, Route::UsersMaster)? {
            true => Finding::ok("your ControlMaster passes the context on"),
            false => Finding::problem(
                "a ControlMaster that plain ssh started drops the context",
                format!("end it with `ssh -O exit {alias}`, and put `SendEnv X-Hermes-*` in ~/.ssh/config"),
            ),
        });
    }
    Ok(findings)
}

fn policy(plan: &Plan, alias: &str) -> Finding {
    let (level, reason) = (
        plan.delivery.decision.level(),
        plan.delivery.decision.reason,
    );
    if level == Level::None {
        let cure = format!(
            "to send context, give {alias} a [[host]] rule with send = \"basic\" or \"full\""
        );
        return Finding::problem(format!("the policy is none, because {reason}"), cure);
    }
    let mut text = format!(
        "the policy is {}, because {reason}; {alias} is sent:",
        level.name()
    );
    for (name, value) in &plan.delivery.variables {
        text += &format!("\n{name}={value}");
    }
    if let Some(carried) = plan.delivery.carry(Some(b"COMMAND")) {
        text += &format!(
            "\nand a command goes as: {}",
            String::from_utf8_lossy(&carried)
        );
    }
    Finding::ok(text)
}

fn hook(report: &Report, reinstall: &str) -> Vec<Finding> {
    let version = report
        .get("version")
        .map(|number| number.parse().unwrap_or(0));
    let runs = report.get("commands").is_some();
    let reads_file_for_commands = ["bash", "zsh", "fish", "tcsh"]
        .map(Some)
        .contains(&report.get("shell"));
    let mut findings = vec![match (version, report.get("loads"), report.get("late")) {
        _ if report.get("lacks").is_some() => {
            Finding::problem("the hook needs awk", "install awk there")
        }
        (None, ..) if !runs && report.get("late").is_none() => {
            Finding::problem("there is no hook", reinstall)
        }
        (_, None, _) if !runs => Finding::problem("no start-up file loads the hook", reinstall),
        (_, _, Some(place)) if !runs && reads_file_for_commands => Finding::problem(
            format!("commands never reach the hook, at {place}: it is below an early `return`"),
            format!("move it to the first line, or {reinstall}"),
        ),
        (Some(version), ..) if version <= HOOK_VERSION && report.get("current").is_none() => {
            Finding::problem("the hook is an old or altered one", reinstall)
        }
        _ => Finding::ok(format!(
            "the hook is loaded by {}",
            report.get("shell").unwrap_or_default()
        )),
    }];
    findings.extend(report.get("read-only").map(|folder| {
        Finding::note(format!(
            "{folder} is read-only: no journal is kept, and each command shows the header"
        ))
    }));
    findings
}

fn variables(report: &Report, plan: &Plan, installed: bool, reinstall: &str) -> Finding {
    let passes = |carrier| report.all("passes").any(|passed| passed == carrier);
    if passes("named") {
        Finding::ok("the server accepts X-Hermes-Context")
    } else if passes("locale") && plan.delivery.decision.locale_variable {
        Finding::ok("the server accepts LC_HERMES_CONTEXT")
    } else if installed && plan.delivery.carry(Some(b"")).is_some() {
        Finding::note(format!(
            "the server refuses the variables, so the basic context rides on the command; \
             for the full one, add `{SSHD_LINE}` to its sshd_config and {reinstall}"
        ))
    } else if passes("plain") {
        Finding::ok("the server accepts the session, task and host, and no more")
    } else {
        let cure = format!("add `{SSHD_LINE}` to its sshd_config, or {reinstall}");
        Finding::problem("the server refuses the variables", cure)
    }
}
