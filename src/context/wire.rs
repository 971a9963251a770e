//! The variables on the channel, and the payload in them. See docs/wire.md.

use std::fmt::Write;

use super::policy::Released;
use super::text::{line, name};
use super::{Context, Fact, Masked, SessionId, limit};

pub const SESSION: &str = "X-Hermes-Session-Id";
pub const TASK: &str = "X-Hermes-Task";
pub const HOST: &str = "X-Hermes-Host";
pub const PAYLOAD: &str = "X-Hermes-Context";
pub const LOCALE_PAYLOAD: &str = "LC_HERMES_CONTEXT";
pub const VARIABLES: [&str; 5] = [SESSION, TASK, HOST, PAYLOAD, LOCALE_PAYLOAD];

/// A session that the hook neither shows nor puts in its journal.
pub const PROBE_SESSION: &str = "hermes-probe";

/// Where the hook keeps the payload that a login arrived with.
const KEPT_PAYLOAD: &str = "HERMES_ANCHOR_CONTEXT";

const VERSION: &str = "v=1";
const BYTE_LIMIT: usize = 4096;
const BYTE_LIMIT_WITH_MEMORY: usize = 12 * 1024;

/// When the hook shows the header.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Show {
    Never,
    AtLogin,
    /// For a command too, on stderr, once for each session and task.
    Always,
}

/// The variables to send.
pub fn variables(released: &Released, show: Show, locale: bool) -> Vec<(&'static str, String)> {
    let context = released.context();
    let payload = encode(released, show, |_| true);
    let task = context.task.as_deref().unwrap_or_default();
    let mut variables = vec![
        (SESSION, context.session.to_string()),
        (TASK, line(task, limit::TASK)),
        (HOST, name(&context.host)),
        (PAYLOAD, payload.clone()),
    ];
    variables.extend(locale.then_some((LOCALE_PAYLOAD, payload)));
    variables
}

/// The payload in a form that means the same between single quotes in every shell.
pub fn quotable_payload(released: &Released, show: Show) -> String {
    encode(released, show, |c| c.is_ascii() && !"'\\!\"`$".contains(c))
}

fn encode(released: &Released, show: Show, is_plain: fn(char) -> bool) -> String {
    let context = released.context();
    let field = |key: &str, value: &str, limit: usize| {
        let mut field = format!("|{key}=");
        for c in line(value, limit).chars() {
            if is_plain(c) && c != '%' && c != '|' {
                field.push(c);
            } else {
                for byte in c.encode_utf8(&mut [0; 4]).bytes() {
                    let _ = write!(field, "%{byte:02X}");
                }
            }
        }
        field
    };
    let list = |key: &str, values: &[Masked], limit: usize| -> Vec<String> {
        values
            .iter()
            .map(|value| field(key, value, limit))
            .collect()
    };

    let mut head = vec![
        VERSION.into(),
        field("session", &context.session, limit::SESSION),
    ];
    head.extend(list("task", context.task.as_slice(), limit::TASK));
    head.push(field("origin", &name(&context.host), limit::NAME));
    head.push(field("route", &context.route_text(), limit::ROUTE));
    head.extend(released.forward().then(|| "|forward=1".into()));
    head.extend(match show {
        Show::Never => Some("|show=never".into()),
        Show::AtLogin => None,
        Show::Always => Some("|show=always".into()),
    });

    let past = context.history.iter().map(|visit| {
        let (time, origin) = (visit.time.strftime("%FT%TZ"), name(&visit.origin));
        let past = format!("{},{time},{origin},{}", visit.session, visit.summary());
        field("past", &past, 2 * limit::DETAIL)
    });
    let facts = (context.facts.iter()).map(|fact| {
        field(
            "fact",
            &format!("{}={}", fact.key, fact.value),
            limit::DETAIL,
        )
    });
    let concurrent = (context.concurrent.iter())
        .map(|visit| field("concurrent", &visit.introduction(), limit::DETAIL));
    let thread = (context.ancestors.iter()).map(|id| field("thread", id, limit::SESSION));
    let details = [
        past.collect(),
        list("recent", &context.recent, limit::DETAIL),
        facts.collect(),
        list("note", &context.notes, limit::DETAIL),
        concurrent.collect(),
        thread.collect(),
        list("mission", context.mission.as_slice(), limit::MISSION),
        list("label", context.label.as_slice(), limit::LABEL),
    ];
    let payload = append_within(head.concat(), &details.concat(), BYTE_LIMIT);
    let memory = [
        list("memory", &context.memory, limit::ENTRY),
        list("user", &context.user, limit::ENTRY),
    ];
    append_within(payload, &memory.concat(), BYTE_LIMIT_WITH_MEMORY)
}

/// Appends `fields`, less as many of the first as it takes to fit.
fn append_within(payload: String, mut fields: &[String], limit: usize) -> String {
    let mut size = payload.len() + fields.iter().map(String::len).sum::<usize>();
    while let ([first, rest @ ..], true) = (fields, size > limit) {
        size -= first.len();
        fields = rest;
    }
    payload + &fields.concat()
}

/// The context that a login arrived with.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Arrival {
    /// Its `host` is left empty; its route ends at the previous machine.
    pub context: Context,
    pub forward: bool,
}

/// Reads an arrival from a login's variables, as the hook does.
pub fn arrival(variable: impl Fn(&str) -> Option<String>) -> Option<Arrival> {
    let plain = |sent, kept| variable(sent).or_else(|| variable(kept));
    let named = variable(SESSION).and_then(|id| SessionId::non_empty(&id));
    // A payload that names another session than the plain variable has drifted here.
    let agrees = |found: &Arrival| named.as_ref().is_none_or(|id| *id == found.context.session);
    let payloads = [KEPT_PAYLOAD, LOCALE_PAYLOAD, PAYLOAD].into_iter();
    let mut decoded = payloads.filter_map(|key| decode(&variable(key)?));
    decoded.find(agrees).or_else(|| {
        let task = plain(TASK, "HERMES_ANCHOR_TASK").unwrap_or_default();
        let context = Context {
            session: SessionId::non_empty(&plain(SESSION, "HERMES_ANCHOR_SESSION")?)?,
            task: Masked::non_empty(&task, limit::TASK),
            route: Vec::from_iter(plain(HOST, "HERMES_ANCHOR_HOST")),
            ..Context::default()
        };
        let forward = false;
        Some(Arrival { context, forward })
    })
}

fn decode(payload: &str) -> Option<Arrival> {
    let mut fields = payload.split('|');
    if payload.len() > BYTE_LIMIT_WITH_MEMORY || fields.next() != Some(VERSION) {
        return None;
    }
    let mut arrival = Arrival::default();
    let context = &mut arrival.context;
    for (key, value) in fields.filter_map(|field| field.split_once('=')) {
        let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        match key {
            "session" => context.session = SessionId::new(&value),
            "task" => context.task = Masked::non_empty(&value, limit::TASK),
            "mission" => context.mission = Masked::non_empty(&value, limit::MISSION),
            "label" => context.label = Masked::non_empty(&value, limit::LABEL),
            "route" => context.route = value.split(" > ").map(name).collect(),
            "fact" => context.facts.extend(Fact::parse(&value)),
            "thread" => context.ancestors.extend(SessionId::non_empty(&value)),
            "forward" => arrival.forward = value == "1",
            _ => {}
        }
    }
    (!context.session.is_empty()).then_some(arrival)
}
