//! What the shape of a clause, or of a whole message, says about it.

use super::request::Request;
use super::terms::{Term, TermKind};
use super::words::{Class, Word};

pub fn has(words: &[Word], class: Class) -> bool {
    words.iter().any(|word| word.class == class)
}

pub fn has_any(words: &[Word], list: &str) -> bool {
    words.iter().any(|word| word.is_any(list))
}

/// English puts a verb or a question word first. Chinese puts it anywhere.
pub fn opens_with(clause: &[Word], class: Class) -> bool {
    let mut words = clause.iter().skip_while(|word| word.class.leads_in());
    words.next().is_some_and(|word| word.class == class)
        || words.any(|word| word.class == class && word.is_ideographic())
}

/// "Migrate", "try migrating", "we need to migrate".
pub fn has_start_verb(clause: &[Word]) -> bool {
    let introduces = |word: &Word| word.class == Class::Need || word.text == "try";
    opens_with(clause, Class::Start)
        || clause
            .windows(2)
            .any(|pair| introduces(&pair[0]) && pair[1].class == Class::Start)
}

/// In words, of which a Chinese one has about two characters.
pub fn length<'a>(words: impl IntoIterator<Item = &'a Word>) -> usize {
    let mut halves = 0;
    for word in words {
        halves += if word.is_ideographic() {
            word.text.chars().count()
        } else {
            2
        };
    }
    halves / 2
}

pub fn is_meaningful(word: &Word) -> bool {
    word.is_content() || matches!(word.class, Class::Start | Class::Trouble | Class::Machine)
}

pub fn opens_with_thing(clause: &[Word], term: &Term) -> bool {
    match clause {
        [first, ..] if ["the", "my", "our"].contains(&first.text.as_str()) => term.at == 1,
        // "共享盘的…": a Chinese sentence starts with its topic.
        _ => term.at == 0 && clause.iter().take(6).any(|word| word.text == "的"),
    }
}

fn is_location(words: &[Word], term: &Term) -> bool {
    const PREPOSITIONS: [&str; 5] = ["on", "for", "from", "in", "onto"];
    let follows_preposition = matches!(&words[..term.at], [.., preposition, article]
        if PREPOSITIONS.contains(&preposition.text.as_str()) && ["the", "my", "our"].contains(&article.text.as_str()));
    let mut next = words[term.at..].iter().skip(1).take(2);
    follows_preposition || next.any(|word| word.text == "上" || word.text == "里")
}

pub fn has_turn(clause: &[Word]) -> bool {
    let mut leading = clause.iter().take_while(|word| word.class.leads_in());
    leading.any(|word| word.class == Class::Turn)
}

/// In "back up the wiki and test it", "it" is the wiki.
pub fn refers_back(clause: &[Word], new: &[&Term]) -> bool {
    let last = clause.last().map_or("", |word| &word.text);
    let is_joined = clause.iter().any(|word| word.text == "and");
    if ends_as_addition(clause) || (["it", "them", "that"].contains(&last) && !is_joined) {
        return true;
    }
    // In "vault is sealed again", the name comes first.
    let opens_with_name = new
        .iter()
        .any(|term| term.at == 0 && term.kind != TermKind::Other);
    if opens_with_name && clause.len() > 3 && !has_any(clause, "也") {
        return false;
    }
    let mut nouns = 0;
    for word in clause {
        if word.class == Class::Reference && (nouns < 3 || word.is_ideographic()) {
            return true;
        }
        nouns += usize::from(word.is_content());
    }
    false
}

/// A listed verb, or any word before an article: "reboot the router".
pub fn is_order(clause: &[Word]) -> bool {
    let before_article = matches!(clause, [verb, article, ..]
        if verb.is_content() && (article.text == "the" || article.class == Class::Indefinite));
    before_article
        || opens_with(clause, Class::Step)
        || clause
            .iter()
            .any(|word| word.text == "把" || word.text == "给")
}

pub fn is_remark(clause: &[Word]) -> bool {
    clause
        .first()
        .is_some_and(|word| word.class == Class::Speaker || is_past_verb(word))
}

pub fn is_question(request: &Request) -> bool {
    const MARKS: [&str; 8] = ["?", "？", "吗", "嗎", "呢", "怎么", "怎麼", "多久"];
    const OPENERS: &str = "what whats why how hows is are does did will would can should where";
    let first = request.body().first().map_or("", |word| &word.text);
    OPENERS.split(' ').any(|opener| opener == first)
        || MARKS.iter().any(|mark| request.prose.contains(mark))
}

/// People seldom type brackets, several colons, or a word in capitals before one.
pub fn is_output(prose: &str) -> bool {
    const STARTS: [&str; 5] = ["\"", "cannot ", "could not ", "unable to ", "failed to "];
    const MARKS: [&str; 10] = [
        "rror:",
        "Failed to",
        "ERR",
        "RROR",
        "FATAL",
        "failed:",
        "denied",
        "refused",
        "xception",
        "()",
    ];
    let line = prose.lines().next().unwrap_or_default();
    MARKS.iter().any(|mark| line.contains(mark))
        || line.matches(": ").count() >= 2
        || line.contains(['[', '{', '='])
        || STARTS.iter().any(|start| line.starts_with(start))
}

/// "The token is in my home".
pub fn says_where(clause: &[Word]) -> bool {
    clause.windows(2).any(|pair| {
        ["is", "are", "goes", "lives", "live"].contains(&pair[0].text.as_str())
            && ["in", "under"].contains(&pair[1].text.as_str())
    })
}

/// "Will that lock the table?" asks about the agent's plan.
pub fn is_about_plan(clause: &[Word]) -> bool {
    const OPENERS: [&str; 6] = ["will", "would", "should", "could", "does", "do"];
    matches!(clause, [first, second, ..]
        if OPENERS.contains(&first.text.as_str()) && second.text != "a")
        || clause
            .iter()
            .any(|word| ["if", "会", "会不会"].contains(&word.text.as_str()))
}

pub fn has_detail(prose: &str) -> bool {
    prose.starts_with(|c: char| c.is_ascii_digit())
        || prose.split_whitespace().any(|word| {
            let is_address = word.parse::<std::net::Ipv4Addr>().is_ok();
            is_address || word.starts_with(['/', '~'])
        })
}

/// "Do the replica too", "take a snapshot first".
fn ends_as_addition(clause: &[Word]) -> bool {
    let last = clause.last();
    last.is_some_and(|word| word.is_any("too, as well, first, then, now, instead, afterwards"))
}

/// "The fans are screaming", "vault is sealed again": trouble that no listed word names.
pub fn describes_state(clause: &[Word], new: &[&Term]) -> bool {
    let Some(verb) = clause.iter().position(|word| word.is_any("is, are, been")) else {
        return false;
    };
    let goes_on = clause
        .get(verb + 1)
        .is_some_and(|word| word.text.ends_with("ing"));
    let recurs = clause.last().is_some_and(|word| word.text == "again");
    let is_order = opens_with(clause, Class::Step);
    (goes_on || recurs) && !is_order && new.iter().any(|term| term.at < verb)
}

/// "What's listening on the router?"
pub fn asks_about_place(words: &[Word], new: &[&Term]) -> bool {
    let opening = words.first();
    opening.is_some_and(|word| word.is_any("what, whats, how, hows, any"))
        && new.iter().any(|term| is_location(words, term))
}

pub fn is_past(clause: &[Word]) -> bool {
    has_any(clause, "was, were, had, 过") || clause.iter().any(is_past_verb)
}

/// "Added", but not "seed" or "node-red".
fn is_past_verb(word: &Word) -> bool {
    word.class == Class::Content
        && word.text.ends_with("ed")
        && word.text.len() > 4
        && !word.text.contains('-')
}

pub fn has_quotation(prose: &str) -> bool {
    let line = prose.lines().next().unwrap_or_default();
    prose.contains(['"', '_']) || line.contains(": ")
}
