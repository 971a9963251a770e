//! The signs that a message starts another job or belongs to this one, and what each weighs.

use super::request::Request;
use super::terms::{self, Term, TermKind};
use super::words::{Class, Word};
use super::{Job, Stage};

/// A message whose signals weigh this much together starts a job.
pub const THRESHOLD: i32 = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// "Unrelated, but".
    Turn,
    /// "Now", "also".
    Next,
    /// This message or the one before says thanks.
    Thanked,
    /// "Could you".
    Asked,
    /// "Install", "migrate".
    StartVerb,
    /// "We need".
    Need,
    /// "How many".
    Survey,
    /// "A mailbox".
    Indefinite,
    /// A host that the job has not touched.
    NewHost,
    /// A service or a product that the job has not touched.
    NewSubject,
    /// It asks for something, or reports trouble, about a new host or subject.
    NewRequest,
    /// The trouble is with something that the job has not mentioned.
    NewTrouble,
    /// An order or a question that names a new host.
    NewPlace,
    /// It starts with a new name, and says something about it.
    OpensWithName,
    /// It names two new hosts or subjects, or more.
    SeveralNew,
    /// It has several words that the job has not used.
    NewWords,
    /// Its first clause stands by itself, with three new words. A follow-up leaves things out.
    Complete,
    /// And with four or more.
    Elaborate,
    /// It starts with a thing that is new: "the intranet", "my blog".
    OpensWithThing,
    /// It says where, and that is new: "on the storefront".
    NewLocation,

    /// It is the first message after the request, which mostly answers a question.
    FirstReply,
    /// "Yes", "oh".
    Answer,
    /// "It" or "still", before anything else that it could mean.
    Reference,
    /// The same, in a later clause.
    LateReference,
    /// It starts with "don't" or "only".
    Constraint,
    /// It has such a word further on.
    LateConstraint,
    /// "Show", "retry".
    StepVerb,
    /// "Will that", "what if".
    AboutPlan,
    /// "I rebooted", "added the key".
    Remark,
    /// "The router is a Mikrotik": it states a fact, and reports no trouble.
    Statement,
    /// It starts with a program's output.
    Pasted,
    /// It gives a path, an address or an amount.
    Detail,
    /// It names a host or a subject of this job, and no other.
    KnownSubject,
    /// Another word of this job.
    KnownWord,
    /// Its first clause has three words at most.
    Fragment,
    /// It names one new thing at most.
    Short,
}

impl Signal {
    /// Fitted to the tuning conversations in tests/data/topic, then rounded and evened out.
    pub fn weight(self) -> i32 {
        match self {
            Self::Turn => 12,
            Self::Next => 4,
            Self::Thanked => 3,
            Self::Asked => 3,
            Self::StartVerb => 1,
            Self::Need => 3,
            Self::Survey => 6,
            Self::Indefinite => 3,
            Self::NewHost => 2,
            Self::NewSubject => 3,
            Self::NewRequest => 3,
            Self::NewTrouble => 2,
            Self::NewPlace => 3,
            Self::OpensWithName => 1,
            Self::SeveralNew => 2,
            Self::NewWords => 3,
            Self::Complete => 1,
            Self::Elaborate => 4,
            Self::OpensWithThing => 2,
            Self::NewLocation => 3,
            Self::FirstReply => -1,
            Self::Answer => -6,
            Self::Reference => -6,
            Self::LateReference => -3,
            Self::Constraint => -6,
            Self::LateConstraint => -2,
            Self::StepVerb => -2,
            Self::AboutPlan => -4,
            Self::Remark => -6,
            Self::Statement => -3,
            Self::Pasted => -7,
            Self::Detail => -5,
            Self::KnownSubject => -1,
            Self::KnownWord => -2,
            Self::Fragment => -4,
            Self::Short => -2,
        }
    }
}

/// The signals of `request`, which mentions `terms`. `known` is what the job has touched.
pub fn of(request: &Request, terms: &[Term], known: &[&str], job: &Job) -> Vec<Signal> {
    let (old, new): (Vec<&Term>, Vec<&Term>) = terms
        .iter()
        .partition(|term| known.iter().any(|word| terms::is_alike(word, &term.text)));
    let (lead_in, body) = (request.lead_in(), request.body());
    let first = request.clauses(body).next().unwrap_or_default();
    let later = &body[first.len()..];

    let starts = request.clauses(body).any(has_start_verb);
    let troubled = has(body, Class::Trouble);
    let needs = has(body, Class::Need);
    let surveys = request
        .clauses(body)
        .any(|clause| opens_with(clause, Class::Survey));
    let new_host = new.iter().any(|term| term.kind == TermKind::Host);
    let new_subject = new.iter().any(|term| term.kind == TermKind::Subject);
    let new_names = new
        .iter()
        .filter(|term| term.kind != TermKind::Other)
        .count();
    let opens_with_name = new.iter().any(|term| {
        term.kind != TermKind::Other && (term.at == 0 || opens_with_thing(first, term))
    });
    let is_foreign = body.iter().any(Word::is_foreign);
    let old_in_first = old.iter().filter(|term| term.at < first.len()).count();
    let new_in_first =
        length(first.iter().filter(|word| is_meaningful(word))).saturating_sub(old_in_first);
    let orders = starts || is_order(first);
    let asks = surveys || is_question(request);
    let new_place = new_host && (orders || asks);
    let turns = has(lead_in, Class::Next) && orders;
    let requests = starts || troubled || needs || surveys || turns;
    let new_request = new_place || (requests && new_names > 0);
    let constrains = first.first().is_some_and(|word| word.class == Class::Limit);
    let opening = lead_in.first();

    let signals = [
        (Signal::Turn, request.clauses(request.words()).any(has_turn)),
        (Signal::Next, has(lead_in, Class::Next)),
        (
            Signal::Thanked,
            job.stage == Stage::Thanked || has(lead_in, Class::Thanks),
        ),
        (Signal::Asked, has(lead_in, Class::Ask)),
        (Signal::StartVerb, starts),
        (Signal::Need, needs),
        (Signal::Survey, surveys),
        (Signal::Indefinite, has(first, Class::Indefinite)),
        (Signal::NewHost, new_host),
        (Signal::NewSubject, new_subject),
        (Signal::NewRequest, new_request),
        (Signal::NewTrouble, has_new_trouble(first, &old, &new)),
        (Signal::NewPlace, new_place),
        (Signal::OpensWithName, opens_with_name && first.len() >= 4),
        (Signal::SeveralNew, new_names >= 2),
        (Signal::Complete, !is_foreign && new_in_first >= 3),
        (Signal::Elaborate, !is_foreign && new_in_first >= 4),
        (
            Signal::OpensWithThing,
            new.iter().any(|term| opens_with_thing(first, term)),
        ),
        (
            Signal::NewLocation,
            new.iter().any(|term| is_location(body, term)),
        ),
        (Signal::Fragment, length(first) <= 3 && !new_request),
        (Signal::NewWords, new.len() >= 3),
        (Signal::Statement, !(orders || asks || troubled || needs)),
        (
            Signal::FirstReply,
            job.stage == Stage::Asked && !new_place && !has(lead_in, Class::Next),
        ),
        (
            Signal::Answer,
            opening.is_some_and(|word| word.class == Class::Answer),
        ),
        (Signal::Reference, refers_back(first)),
        (Signal::LateReference, has(later, Class::Reference)),
        (Signal::Constraint, constrains),
        (
            Signal::LateConstraint,
            !constrains && has(body, Class::Limit),
        ),
        (
            Signal::StepVerb,
            !starts && !new_request && opens_with(first, Class::Step),
        ),
        (
            Signal::AboutPlan,
            !starts && !surveys && is_about_plan(first),
        ),
        (Signal::Remark, is_remark(first)),
        (Signal::Pasted, is_output(&request.prose)),
        (
            Signal::Detail,
            !has_start_verb(first) && (has_detail(&request.prose) || says_where(first)),
        ),
        (
            Signal::KnownSubject,
            new_names == 0 && old.iter().any(|term| term.kind != TermKind::Other),
        ),
        (
            Signal::KnownWord,
            old.iter().any(|term| term.kind == TermKind::Other),
        ),
        (Signal::Short, new.len() <= 1 && !new_request),
    ];
    let present = signals.into_iter().filter(|(_, is_present)| *is_present);
    present.map(|(signal, _)| signal).collect()
}

pub fn has(words: &[Word], class: Class) -> bool {
    words.iter().any(|word| word.class == class)
}

/// English puts a verb or a question word first. Chinese puts it anywhere.
fn opens_with(clause: &[Word], class: Class) -> bool {
    let mut words = clause.iter().skip_while(|word| word.class.leads_in());
    words.next().is_some_and(|word| word.class == class)
        || words.any(|word| word.class == class && word.is_ideographic())
}

/// "Migrate", "try migrating", "we need to migrate".
fn has_start_verb(clause: &[Word]) -> bool {
    let introduces = |word: &Word| word.class == Class::Need || word.text == "try";
    opens_with(clause, Class::Start)
        || clause
            .windows(2)
            .any(|pair| introduces(&pair[0]) && pair[1].class == Class::Start)
}

/// In words, of which a Chinese one has about two characters.
fn length<'a>(words: impl IntoIterator<Item = &'a Word>) -> usize {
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

fn is_meaningful(word: &Word) -> bool {
    word.is_content() || matches!(word.class, Class::Start | Class::Trouble | Class::Machine)
}

fn opens_with_thing(clause: &[Word], term: &Term) -> bool {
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

fn has_turn(clause: &[Word]) -> bool {
    let mut leading = clause.iter().take_while(|word| word.class.leads_in());
    leading.any(|word| word.class == Class::Turn)
}

/// In "back up the wiki and test it", "it" is the wiki.
fn refers_back(clause: &[Word]) -> bool {
    const ENDINGS: [&str; 7] = [
        "too",
        "as well",
        "first",
        "then",
        "now",
        "instead",
        "afterwards",
    ];
    let last = clause.last().map_or("", |word| &word.text);
    let is_joined = clause.iter().any(|word| word.text == "and");
    if ENDINGS.contains(&last) || (["it", "them", "that"].contains(&last) && !is_joined) {
        return true;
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

fn has_new_trouble(clause: &[Word], old: &[&Term], new: &[&Term]) -> bool {
    let Some(trouble) = clause.iter().position(|word| word.class == Class::Trouble) else {
        return false;
    };
    new.iter().any(|term| term.at < trouble) && !old.iter().any(|term| term.at < trouble)
}

/// A listed verb, or any word before an article: "reboot the router".
fn is_order(clause: &[Word]) -> bool {
    let before_article = matches!(clause, [verb, article, ..]
        if verb.is_content() && (article.text == "the" || article.class == Class::Indefinite));
    before_article
        || opens_with(clause, Class::Step)
        || clause
            .iter()
            .any(|word| word.text == "把" || word.text == "给")
}

fn is_remark(clause: &[Word]) -> bool {
    clause.first().is_some_and(|word| {
        word.class == Class::Speaker || (word.class == Class::Content && word.text.ends_with("ed"))
    })
}

fn is_question(request: &Request) -> bool {
    const MARKS: [&str; 8] = ["?", "？", "吗", "嗎", "呢", "怎么", "怎麼", "多久"];
    const OPENERS: &str = "what whats why how hows is are does did will would can should where";
    let first = request.body().first().map_or("", |word| &word.text);
    OPENERS.split(' ').any(|opener| opener == first)
        || MARKS.iter().any(|mark| request.prose.contains(mark))
}

/// People seldom type brackets, several colons, or a word in capitals before one.
fn is_output(prose: &str) -> bool {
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
}

/// "The token is in my home".
fn says_where(clause: &[Word]) -> bool {
    clause.windows(2).any(|pair| {
        ["is", "are", "goes", "lives", "live"].contains(&pair[0].text.as_str())
            && ["in", "under"].contains(&pair[1].text.as_str())
    })
}

/// "Will that lock the table?" asks about the agent's plan.
fn is_about_plan(clause: &[Word]) -> bool {
    const OPENERS: [&str; 6] = ["will", "would", "should", "could", "does", "do"];
    clause
        .first()
        .is_some_and(|word| OPENERS.contains(&word.text.as_str()))
        || clause
            .iter()
            .any(|word| ["if", "会", "会不会"].contains(&word.text.as_str()))
}

fn has_detail(prose: &str) -> bool {
    prose.starts_with(|c: char| c.is_ascii_digit())
        || prose.split_whitespace().any(|word| {
            let is_address = word.parse::<std::net::Ipv4Addr>().is_ok();
            is_address || word.starts_with(['/', '~'])
        })
}
