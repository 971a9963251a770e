use anyhow::{Result, bail};
use jiff::Timestamp;
use unicode_width::UnicodeWidthStr;

use super::styled::{self, BAD, FAINT, GOOD, NOTABLE, PLACE, PLAIN, STRONG};
use super::{counted, log};
use crate::app::journey::{Leg, Lesson, Stop};
use crate::app::{Anchor, Current, Source};
use crate::cli::output;
use crate::context::SessionId;
use crate::store::{Record, Status};

/// Draw a thread: its sessions, the hosts that they reached, what failed and what was learned
#[derive(clap::Args)]
#[command(after_help = "Example:\n  hermes-anchor journey --session 20261224_101502_77aa01")]
pub struct Journey {
    /// The thread that leads to this session [default: the current one]
    #[arg(long, value_name = "ID")]
    session: Option<String>,
    /// Print one JSON object for each session
    #[arg(long)]
    json: bool,
}

impl Journey {
    pub fn run(self) -> Result<()> {
        let anchor = super::open_fresh()?;
        let Some(current) = self.choose(&anchor)? else {
            output::note("there are no sessions yet");
            return Ok(());
        };
        let context = anchor.context(&current)?;
        let thread: Vec<_> = context.thread().cloned().collect();
        let legs = anchor.journey(&thread)?;
        if self.json {
            return output::json_lines(legs);
        }
        if let Some(mission) = &context.mission {
            styled::print(&[(STRONG, mission)])?;
        }
        styled::print(&[(FAINT, &summary(&legs))])?;
        styled::print(&[])?;
        for (index, leg) in legs.iter().enumerate() {
            draw_leg(leg, if index + 1 < legs.len() { "│" } else { " " })?;
        }
        let elsewhere = anchor.learned_elsewhere(&thread)?;
        if self.session.is_none() && !elsewhere.is_empty() {
            styled::print(&[])?;
            styled::print(&[(FAINT, "Learned in other threads")])?;
            for lesson in &elsewhere {
                draw_lesson(lesson, " ", &output::local_time(lesson.time))?;
            }
        }
        Ok(())
    }

    /// After a day without activity there is no current session, and the latest is drawn.
    fn choose(&self, anchor: &Anchor) -> Result<Option<Current>> {
        let id = match (
            self.session.as_deref().map(SessionId::new),
            anchor.current()?,
        ) {
            (Some(id), _) if anchor.store.session(&id)?.is_some() => Some(id),
            (Some(id), _) if anchor.is_known_elsewhere(&id) => Some(id),
            (Some(id), _) => {
                bail!("there is no session {id}; `hermes-anchor session list` shows them")
            }
            (None, current) if current.source != Source::New => return Ok(Some(current)),
            (None, _) => anchor.sessions()?.pop().map(|session| session.id),
        };
        let source = Source::Recent;
        Ok(id.map(|id| Current { id, source }))
    }
}

fn summary(legs: &[Leg]) -> String {
    let stops = || legs.iter().flat_map(|leg| &leg.hosts);
    let hosts: std::collections::HashSet<_> = stops().map(|stop| &stop.host).collect();
    let parts = [
        counted(legs.len(), "session"),
        counted(hosts.len(), "host"),
        counted(stops().map(|stop| stop.records).sum::<u64>(), "record"),
        counted(stops().map(|stop| stop.failed).sum::<u64>(), "failure"),
    ];
    parts.join(", ")
}

/// `rail` joins the leg to the next.
fn draw_leg(leg: &Leg, rail: &str) -> Result<()> {
    let start = leg.start.map(output::local_time).unwrap_or_default();
    // The day is left out while it is the one on which the session began.
    let clock = |time: Timestamp| {
        let time = output::local_time(time);
        match time.split_once(' ') {
            Some((day, clock)) if start.starts_with(day) => clock.to_owned(),
            _ => time,
        }
    };
    let end = leg.end.filter(|end| output::local_time(*end) != start);
    let end = end.map_or(String::new(), |end| format!(" – {}", clock(end)));
    let task = leg.task.as_deref().unwrap_or("(no task)");
    styled::print(&[
        (STRONG, "● "),
        (PLAIN, &format!("{start}{end}  ")),
        (STRONG, task),
    ])?;
    let origin = leg.origin.as_ref().map(|origin| format!("from {origin}"));
    let who = [Some(leg.session.to_string()), leg.agent.clone(), origin];
    let who = who.into_iter().flatten().collect::<Vec<_>>().join("  ");
    styled::print(&[(FAINT, rail), (FAINT, " "), (FAINT, &who)])?;

    let widest = leg
        .hosts
        .iter()
        .map(|stop| stop.host.width())
        .max()
        .unwrap_or(0);
    for stop in &leg.hosts {
        draw_stop(stop, rail, widest, &clock)?;
    }
    for lesson in &leg.learned {
        draw_lesson(lesson, rail, &clock(lesson.time))?;
    }
    if leg.guessed > 0 {
        let guessed = counted(leg.guessed, "record");
        let line =
            format!("   and {guessed} from another terminal, given to this session by a guess");
        styled::print(&[(FAINT, rail), (FAINT, &line)])?;
    }
    if rail.trim().is_empty() {
        Ok(())
    } else {
        styled::print(&[(FAINT, rail)])
    }
}

fn draw_stop(
    stop: &Stop,
    rail: &str,
    widest: usize,
    clock: &dyn Fn(Timestamp) -> String,
) -> Result<()> {
    let time = format!("   {} ", clock(stop.time));
    let gap = " ".repeat(widest - stop.host.width() + 2);
    let mut parts = vec![
        (FAINT, rail),
        (FAINT, &*time),
        (PLACE, "▸ "),
        (PLACE, &stop.host),
        (PLAIN, &gap),
    ];
    parts.extend((stop.records > stop.results.len() as u64).then_some((FAINT, "…")));
    parts.extend(stop.results.iter().map(|status| match status {
        Status::Ok => (GOOD, "✓"),
        Status::Failed | Status::CutOff => (BAD, "✗"),
        Status::Running | Status::Detached => (FAINT, "·"),
    }));
    let failed = (stop.failed > 0).then(|| format!(", {} failed", stop.failed));
    let counts = format!(
        "  {}{}",
        counted(stop.records, "record"),
        failed.unwrap_or_default()
    );
    parts.push((FAINT, &counts));
    styled::print(&parts)?;

    let draw = |record: &Record| {
        let (style, mark) = match record.status {
            Status::Ok => (GOOD, "✓ ".to_owned()),
            _ if record.failed() => (BAD, format!("✗ {}: ", record.result())),
            _ => (FAINT, format!("· {}: ", record.result())),
        };
        let time = format!("   {}   ", clock(record.time));
        styled::print(&[
            (FAINT, rail),
            (FAINT, &time),
            (style, &mark),
            (PLAIN, &log::action(record)),
        ])
    };
    let last = Some(&stop.last).filter(|last| !last.failed());
    stop.failures.iter().chain(last).try_for_each(draw)
}

fn draw_lesson(lesson: &Lesson, rail: &str, time: &str) -> Result<()> {
    let (time, kind) = (format!("   {time} "), format!("★ {} ", lesson.kind));
    styled::print(&[
        (FAINT, rail),
        (FAINT, &time),
        (NOTABLE, &kind),
        (PLAIN, &lesson.text),
    ])
}
