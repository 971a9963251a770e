//! Sorts a message's words by what they do. Any word that `words.txt` lacks is content.

use std::collections::HashMap;
use std::sync::LazyLock;

use unicode_segmentation::UnicodeSegmentation;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Class {
    /// "ok", "thanks", "could you".
    Courtesy,
    /// "now", "next": the user turns to something else.
    Turn,
    /// "yes", "no": the user answers a question.
    Answer,
    /// "use", "try", "don't": at the start, advice on the work in hand.
    Hint,
    /// "it", "again": the topic is an earlier one.
    Reference,
    /// "the", "continue": it names no topic.
    Empty,
    Content,
}

impl Class {
    /// Whether a request reads as well without such a word at its start.
    pub fn leads_in(self) -> bool {
        matches!(self, Self::Courtesy | Self::Turn | Self::Answer)
    }
}

/// These also start ordinary sentences, as in "No space left", so they lead in only before punctuation.
const TWO_FACED: [&str; 19] = [
    "no",
    "well",
    "right",
    "next",
    "great",
    "nice",
    "cool",
    "wait",
    "hermes",
    "claude",
    "codex",
    "unrelated",
    "super",
    "non",
    "行",
    "好",
    "对",
    "那",
    "可以",
];

/// The longest entry of the list, in pieces.
const PHRASE: usize = 7;

static LIST: LazyLock<HashMap<&str, Class>> = LazyLock::new(|| {
    let lines = include_str!("words.txt")
        .lines()
        .filter_map(|line| line.split_once(": "));
    let entries = lines.flat_map(|(name, entries)| {
        let class = match name {
            "courtesy" => Class::Courtesy,
            "turn" => Class::Turn,
            "answer" => Class::Answer,
            "hint" => Class::Hint,
            "reference" => Class::Reference,
            "content" => Class::Content,
            _ => Class::Empty,
        };
        entries.split(", ").map(move |entry| (entry, class))
    });
    entries.collect()
});

#[derive(Debug)]
pub struct Word {
    /// In lower case.
    text: String,
    pub class: Class,
    pub start: usize,
    pub end: usize,
}

impl Word {
    pub const FULL_WEIGHT: usize = 2;

    pub fn is_content(&self) -> bool {
        self.class == Class::Content
    }

    pub fn is_two_faced(&self) -> bool {
        TWO_FACED.contains(&self.text.as_str())
    }

    /// In scripts without spaces each character is a piece, and about two make a word.
    pub fn weight(&self) -> usize {
        if self.text.chars().count() == 1 {
            1
        } else {
            Self::FULL_WEIGHT
        }
    }

    /// The same word, but for an ending. `web1` is not like `web2`.
    pub fn is_like(&self, other: &Self) -> bool {
        let (ours, theirs) = (self.text.chars(), other.text.chars());
        let shared = ours
            .clone()
            .zip(theirs.clone())
            .take_while(|(a, b)| a == b)
            .count();
        let is_plain = ours.clone().chain(theirs.clone()).all(char::is_alphabetic);
        self.text == other.text
            || (is_plain && shared >= 4 && shared + 1 >= ours.count().min(theirs.count()))
    }
}

/// The words of `text`. A phrase of the list is one word.
pub fn of(text: &str) -> Vec<Word> {
    let pieces = pieces(text);
    let mut words = Vec::new();
    let mut rest = &pieces[..];
    while let Some(&(start, _)) = rest.first() {
        let word = |count: usize| {
            let end = rest[count - 1].1;
            let text = text[start..end]
                .to_lowercase()
                .replace('’', "'")
                .replace("i\u{307}", "i");
            let class = LIST.get(text.as_str()).copied().unwrap_or(Class::Content);
            (
                count,
                Word {
                    text,
                    class,
                    start,
                    end,
                },
            )
        };
        let mut phrases = (2..=PHRASE.min(rest.len())).rev().map(word);
        let (count, mut word) = phrases
            .find(|(_, word)| LIST.contains_key(word.text.as_str()))
            .unwrap_or_else(|| word(1));
        // Numbers answer questions, and hiragana is mostly grammar.
        let is_grammar = |c: char| !c.is_alphabetic() || ('ぁ'..='ゟ').contains(&c);
        if word.is_content() && word.text.chars().all(is_grammar) {
            word.class = Class::Empty;
        }
        words.push(word);
        rest = &rest[count..];
    }
    words
}

/// Where Unicode's words start and end, with names such as `no-op` and `/etc/hosts` kept whole.
fn pieces(text: &str) -> Vec<(usize, usize)> {
    let mut pieces: Vec<(usize, usize)> = Vec::new();
    for (start, word) in text.unicode_word_indices() {
        match pieces.last_mut() {
            Some((_, end)) if ["-", "/", "@", "://", "/.", "."].contains(&&text[*end..start]) => {
                *end = start + word.len()
            }
            _ => pieces.push((start, start + word.len())),
        }
    }
    pieces
}
