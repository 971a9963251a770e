//! Infers the task from a user's message, with no model. Pure.

mod message;
#[cfg(test)]
mod tests;
mod words;

use unicode_segmentation::UnicodeSegmentation;

use crate::context::{Masked, limit, text};
pub use message::is_background_review;
use words::{Class, Word};

/// A task takes further sentences while it is shorter than this.
const ENOUGH: usize = 50;
/// And is cut here.
const LONGEST: usize = 120;
/// A message that answers or refers back needs this many words of its own to be a new topic.
const DESPITE_REFERENCE: usize = 4;

/// The task after `message`, or `None` if it stays `current`.
pub fn infer(message: &str, current: Option<&str>) -> Option<Masked> {
    let request = Request::of(message)?;
    let mut task = String::new();
    for sentence in &request.sentences {
        if task.chars().count() < ENOUGH {
            task += sentence;
        }
    }
    if current.is_some_and(|current| !request.leaves(current)) {
        return None;
    }
    Some(tidy(&task, LONGEST))
}

/// The request in `message`, as long as a mission may be.
pub fn in_full(message: &str) -> Option<Masked> {
    Some(tidy(
        &Request::of(message)?.sentences.concat(),
        limit::MISSION,
    ))
}

fn tidy(request: &str, limit: usize) -> Masked {
    let line = text::line(request, usize::MAX);
    Masked::line(
        line.trim_end_matches(['.', '。', '!', '！', ':', '：', ',']),
        limit,
    )
}

struct Request {
    /// Those that say something, the first without its lead-in.
    sentences: Vec<String>,
    /// The classes of the words that came before.
    lead_in: Vec<Class>,
}

impl Request {
    fn of(message: &str) -> Option<Self> {
        // Masked first: a secret is known by the words around it.
        let prose = Masked::new(&message::prose(message)?);
        let mut request = Self {
            sentences: Vec::new(),
            lead_in: Vec::new(),
        };
        let sentences = prose.lines().flat_map(sentences);
        for mut sentence in sentences {
            if request.sentences.is_empty() {
                sentence = request.skip_lead_in(sentence);
            }
            if words::of(sentence).iter().any(Word::is_content) {
                let spaced = sentence.ends_with([' ', '。', '！', '？']);
                request
                    .sentences
                    .push(format!("{sentence}{}", if spaced { "" } else { " " }));
            }
        }
        Some(request).filter(|request| !request.sentences.is_empty())
    }

    /// Passes over "ok, thanks, now could you please", and whole clauses such as "that worked,".
    fn skip_lead_in<'a>(&mut self, mut sentence: &'a str) -> &'a str {
        loop {
            let words = words::of(sentence);
            let clause_end = sentence
                .find([',', '，', ';', '—'])
                .unwrap_or(sentence.len());
            let clause = words.iter().take_while(|word| word.start < clause_end);
            let count = match clause.clone().any(Word::is_content) {
                true => lead_in(&words, sentence),
                false => clause.count(),
            };
            if count == 0 {
                return sentence.trim_start();
            }
            self.lead_in
                .extend(words[..count].iter().map(|word| word.class));
            let rest = &sentence[words[count - 1].end..];
            sentence = rest.trim_start_matches(|c: char| {
                c.is_whitespace() || ",.!?:;-—–，。！？：、،".contains(c)
            });
        }
    }

    /// Whether this turns away from the task `current`, and is no answer or follow-up.
    fn leaves(&self, current: &str) -> bool {
        let opening = self
            .sentences
            .iter()
            .take(2)
            .map(String::as_str)
            .collect::<String>();
        let (words, known) = (words::of(&opening), words::of(current));
        let is_new = |word: &&Word| word.is_content() && !known.iter().any(|old| old.is_like(word));
        let new = words.iter().filter(is_new).map(Word::weight).sum::<usize>() / Word::FULL_WEIGHT;
        let refers_back = words.iter().any(|word| word.class == Class::Reference);
        let answers = self.lead_in.contains(&Class::Answer)
            || words.first().is_some_and(|word| word.class == Class::Hint);
        match self.lead_in.contains(&Class::Turn) {
            true => new >= if refers_back { 2 } else { 1 },
            false if answers || refers_back => new >= DESPITE_REFERENCE,
            false => {
                new >= 2
                    || (new == 1
                        && words.iter().filter(|word| word.is_content()).count() >= 3
                        && !self.sentences[0].trim_end().ends_with(['?', '？']))
            }
        }
    }
}

/// How many of a sentence's first words only lead in to it.
fn lead_in(words: &[Word], sentence: &str) -> usize {
    let count = words
        .iter()
        .take_while(|word| word.class.leads_in())
        .count();
    let runs_on = |word: &Word| {
        sentence[word.end..]
            .trim_start()
            .starts_with(char::is_alphanumeric)
    };
    let last = words[..count].last();
    count - usize::from(last.is_some_and(|word| word.is_two_faced() && runs_on(word)))
}

/// Unicode's rules, but a full stop and a space also end one before a small letter.
fn sentences(line: &str) -> impl Iterator<Item = &str> {
    line.split_sentence_bounds()
        .flat_map(|sentence| sentence.split_inclusive(". "))
}
