//! Hermes's own conversations, found through the indexes that Hermes keeps.
//! What cannot be read counts as absent.

use jiff::Timestamp;
use rusqlite::named_params;

use super::words::{Query, Term, stands_alone, words};
use super::{Filter, Hit};
use crate::context::{Masked, SessionId};
use crate::store::foreign::HermesState;

/// How many of the newest messages each of Hermes's indexes supplies, unless more are asked for.
const CANDIDATES: u32 = 100;
/// How many characters of a long message are kept before its first match.
const LEAD: usize = 2000;

struct Message {
    id: i64,
    session: String,
    seconds: f64,
    content: String,
}

impl HermesState {
    pub(super) fn conversations(&self, query: &Query, filter: &Filter) -> Vec<Hit> {
        let pieces: Vec<&str> = query.terms.iter().flat_map(pieces).collect();
        let quoted = |piece: &&str| format!("\"{piece}\"");
        let long = pieces.iter().filter(|piece| piece.chars().count() >= 3);
        let long = long.map(quoted).collect::<Vec<_>>().join(" ");
        let whole = query
            .terms
            .iter()
            .map(spellings)
            .collect::<Vec<_>>()
            .join(" AND ");
        let indexed = |table| format!("{table}(:text) AS found JOIN messages ON id = found.rowid");

        let mut messages = self.messages(&indexed("messages_fts"), "found.rowid", &whole, filter);
        // Hermes's words end at spaces, so those inside a Chinese sentence take its trigrams.
        if !long.is_empty() {
            let source = indexed("messages_fts_trigram");
            messages.extend(self.messages(&source, "found.rowid", &long, filter));
        } else if let Some(short) = pieces.iter().find(|piece| piece.contains(stands_alone)) {
            let source = "(SELECT * FROM messages WHERE instr(content, :text)) AS messages";
            messages.extend(self.messages(source, "id", short, filter));
        }
        messages.sort_by_key(|message| message.id);
        messages.dedup_by_key(|message| message.id);
        let hits = messages.into_iter().filter_map(|message| {
            let (before, _) =
                (message.content).split_at(query.find(&message.content)?.spans[0].start);
            let start = before
                .char_indices()
                .rev()
                .nth(LEAD)
                .map_or(0, |(at, _)| at);
            // Starting with a line keeps a secret with the name that gives it away.
            let line = before[..start].rfind('\n').map_or(0, |at| at + 1);
            let start = if start - line <= 2 * LEAD {
                line
            } else {
                start
            };
            let text = Masked::new(&message.content[start..]).to_string();
            let time = Timestamp::from_millisecond((message.seconds * 1000.0) as i64).ok()?;
            let session = SessionId::non_empty(&message.session);
            Some(Hit::new("conversation", time, session, text))
        });
        hits.collect()
    }

    fn messages(&self, source: &str, order: &str, text: &str, filter: &Filter) -> Vec<Message> {
        let query = format!(
            "SELECT id, session_id, timestamp, messages.content FROM {source}
             WHERE role IN ('user', 'assistant') AND messages.content != ''
                 AND (:session IS NULL OR session_id = :session) AND timestamp * 1e6 >= :since
             ORDER BY {order} DESC LIMIT :most"
        );
        let values = named_params! {
            ":text": text, ":session": filter.session, ":since": filter.since_microsecond(),
            ":most": filter.limit.map_or(-1, |limit| i64::from(limit.max(CANDIDATES))),
        };
        let messages = self.query(|db| {
            let mut query = db.prepare(&query)?;
            let messages = query.query_map(values, |row| {
                Ok(Message {
                    id: row.get(0)?,
                    session: row.get(1)?,
                    seconds: row.get(2)?,
                    content: row.get(3)?,
                })
            })?;
            Ok(messages.map_while(Result::ok).collect())
        });
        messages.unwrap_or_default()
    }
}

/// The runs of letters and digits in a term, as they were typed.
fn pieces(term: &Term) -> Vec<&str> {
    let mut spans: Vec<std::ops::Range<usize>> = Vec::new();
    for word in words(&term.typed).into_iter().take(term.words.len()) {
        match spans.last_mut() {
            Some(last) if last.end == word.span.start => last.end = word.span.end,
            _ => spans.push(word.span),
        }
    }
    spans.into_iter().map(|span| &term.typed[span]).collect()
}

/// A term for Hermes's index of words, which keeps i and ı apart.
fn spellings(term: &Term) -> String {
    let mut spellings = vec![String::new()];
    for c in pieces(term).join(" ").chars() {
        let forks = "iıIİ".contains(c) && spellings.len() < 32;
        let letters = if forks { vec!['i', 'ı'] } else { vec![c] };
        let longer = |start: &String| {
            letters
                .iter()
                .map(|c| format!("{start}{c}"))
                .collect::<Vec<_>>()
        };
        spellings = spellings.iter().flat_map(longer).collect();
    }
    let star = if term.is_prefix { "*" } else { "" };
    let phrases: Vec<_> = spellings
        .iter()
        .map(|text| format!("\"{text}\"{star}"))
        .collect();
    format!("({})", phrases.join(" OR "))
}
