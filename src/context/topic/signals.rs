//! The signs that a message starts another job or belongs to this one, and what each weighs.

use super::Stage;
use super::grammar::{self, has, has_any, length, opens_with};
use super::request::Request;
use super::terms::{self, Term, TermKind};
use super::words::{Class, Word};

/// A message whose signals weigh this much together starts a job.
pub const THRESHOLD: i32 = 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Signal {
    /// "Unrelated, but".
    Turn,
    /// "Now", "also".
    Next,
    /// The same, before an order about something new.
    NextOrder,
    /// This message or the one before says thanks.
    Thanked,
    /// The message before was a short remark, as the last of a job often is.
    AfterRemark,
    /// "Could you".
    Asked,
    /// "We need".
    Need,
    /// "How many".
    Survey,
    /// Trouble or a question with a time: "since yesterday".
    Dated,
    /// "A mailbox".
    Indefinite,
    /// "The size of the bucket": it says which thing it means.
    Qualified,
    /// A Chinese topic, then "不" or "没": something does not happen.
    Negated,
    /// A host that the job has not touched.
    NewHost,
    /// A service or a product that the job has not touched.
    NewSubject,
    /// A verb such as "install" or "audit", with a new host or subject.
    NewObject,
    /// An order or a question that names a new host.
    NewPlace,
    /// A question with two new words, or more.
    NewQuestion,
    /// It starts with a new name, and says something about it.
    OpensWithName,
    /// Its first clause stands by itself, with three new words. A follow-up leaves things out.
    Complete,
    /// And with four or more.
    Elaborate,
    /// It has five new words in all, or more.
    ManyNew,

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
    /// "Will that", "what if".
    AboutPlan,
    /// A question that is no survey.
    Question,
    /// "I rebooted", "added the key".
    Remark,
    /// "The router is a Mikrotik": it states a fact, and reports no trouble.
    Statement,
    /// It tells what happened earlier, and reports no trouble.
    Past,
    /// "Fails at the end": it leaves out what it is about.
    NoSubject,
    /// It starts with a program's output.
    Pasted,
    /// It has quotes, an identifier or a label with a colon.
    Quoted,
    /// It gives a path, an address or an amount.
    Detail,
    /// Its first clause has three words at most, and asks for nothing new.
    Fragment,
}

impl Signal {
    /// Four times the weights of a logistic regression on the conversations in
    /// tests/data/topic, other than the held-out ones.
    pub fn weight(self) -> i32 {
        match self {
            Self::Turn => 17,
            Self::Next => 5,
            Self::NextOrder => 4,
            Self::Thanked => 5,
            Self::AfterRemark => 4,
            Self::Asked => 2,
            Self::Need => 5,
            Self::Survey => 6,
            Self::Dated => 4,
            Self::Indefinite => 4,
            Self::Qualified => 4,
            Self::Negated => 5,
            Self::NewHost => 5,
            Self::NewSubject => 6,
            Self::NewObject => 4,
            Self::NewPlace => 5,
            Self::NewQuestion => 5,
            Self::OpensWithName => 2,
            Self::Complete => 4,
            Self::Elaborate => 5,
            Self::ManyNew => 3,
            Self::Answer => -8,
            Self::Reference => -9,
            Self::LateReference => -3,
            Self::Constraint => -6,
            Self::LateConstraint => -2,
            Self::AboutPlan => -5,
            Self::Question => -5,
            Self::Remark => -7,
            Self::Statement => -7,
            Self::Past => -3,
            Self::NoSubject => -4,
            Self::Pasted => -10,
            Self::Quoted => -5,
            Self::Detail => -5,
            Self::Fragment => -6,
        }
    }
}

/// The signals of `request`, which mentions `terms`. `known` is what the job has touched.
pub fn of(request: &Request, terms: &[Term], known: &[&str], stage: Stage) -> Vec<Signal> {
    let (old, new): (Vec<&Term>, Vec<&Term>) = terms
        .iter()
        .partition(|term| known.iter().any(|word| terms::is_alike(word, &term.text)));
    let body = request.body();
    let first = request.clauses(body).next().unwrap_or_default();
    let starts = request.clauses(body).any(grammar::has_start_verb);
    let surveys = request
        .clauses(body)
        .any(|clause| opens_with(clause, Class::Survey))
        || grammar::asks_about_place(body, &new);
    let reading = Reading {
        request,
        first,
        starts,
        surveys,
        orders: starts || grammar::is_order(first),
        asks: surveys || grammar::is_question(request),
        is_troubled: has(body, Class::Trouble) || grammar::describes_state(first, &new),
        is_foreign: body.iter().any(Word::is_foreign),
        old,
        new,
    };
    let all = (reading.signs_of_turning(stage).into_iter())
        .chain(reading.signs_of_new_topic())
        .chain(reading.signs_of_follow_up());
    let present = all.filter(|(_, is_present)| *is_present);
    present.map(|(signal, _)| signal).collect()
}

/// What several signals need to know about a message.
struct Reading<'a> {
    request: &'a Request,
    /// The first clause after the lead-in.
    first: &'a [Word],
    /// The terms that the job has touched, and the others.
    old: Vec<&'a Term>,
    new: Vec<&'a Term>,
    starts: bool,
    surveys: bool,
    orders: bool,
    asks: bool,
    is_troubled: bool,
    is_foreign: bool,
}

impl Reading<'_> {
    /// The message is put as a first request would be.
    fn signs_of_turning(&self, stage: Stage) -> Vec<(Signal, bool)> {
        let (request, first) = (self.request, self.first);
        let (lead_in, body) = (request.lead_in(), request.body());
        let turns = request.clauses(request.words()).any(grammar::has_turn);
        let is_next = !self.is_foreign && has(lead_in, Class::Next);
        let is_thanked = stage == Stage::Thanked || has(lead_in, Class::Thanks);
        let is_dated = has(body, Class::Time) && (self.is_troubled || self.asks);
        let after_topic = first.get(2..).unwrap_or_default();
        vec![
            (Signal::Turn, turns),
            (Signal::Next, is_next),
            (
                Signal::NextOrder,
                is_next && self.orders && !self.new.is_empty(),
            ),
            (Signal::Thanked, is_thanked),
            (Signal::AfterRemark, stage == Stage::Remarked),
            (Signal::Asked, has(lead_in, Class::Ask)),
            (Signal::Need, has(body, Class::Need)),
            (Signal::Survey, self.surveys),
            (Signal::Dated, is_dated),
            (Signal::Indefinite, has(first, Class::Indefinite)),
            (Signal::Qualified, has_any(first, "of, 的")),
            (Signal::Negated, has_any(after_topic, "不, 没")),
        ]
    }

    /// It is about something that the job has not touched.
    fn signs_of_new_topic(&self) -> Vec<(Signal, bool)> {
        let first = self.first;
        let new_host = self.has_new(TermKind::Host);
        let has_object = self.new_names().any(|term| term.at < first.len());
        let opens_with_name = self
            .new_names()
            .any(|term| term.at == 0 || grammar::opens_with_thing(first, term));
        let old_in_first = self.old.iter().filter(|term| term.at < first.len());
        let meaningful = first.iter().filter(|word| grammar::is_meaningful(word));
        let new_in_first = length(meaningful).saturating_sub(old_in_first.count());
        vec![
            (Signal::NewHost, new_host),
            (Signal::NewSubject, self.has_new(TermKind::Subject)),
            (
                Signal::NewObject,
                grammar::has_start_verb(first) && has_object,
            ),
            (Signal::NewPlace, new_host && (self.orders || self.asks)),
            (Signal::NewQuestion, self.asks && self.new.len() >= 2),
            (Signal::OpensWithName, opens_with_name && first.len() >= 4),
            (Signal::Complete, !self.is_foreign && new_in_first >= 3),
            (Signal::Elaborate, !self.is_foreign && new_in_first >= 4),
            (Signal::ManyNew, !self.is_foreign && self.new.len() >= 5),
        ]
    }

    /// It leans on what was said before.
    fn signs_of_follow_up(&self) -> Vec<(Signal, bool)> {
        let (request, first) = (self.request, self.first);
        let (body, prose) = (request.body(), &request.prose);
        let opening = first.first().map(|word| word.class);
        let answers = request.lead_in().first().map(|word| word.class) == Some(Class::Answer);
        let constrains = opening == Some(Class::Limit);
        let wants = self.orders || self.asks || self.is_troubled || has(body, Class::Need);
        let wants_new = wants && self.new_names().next().is_some();
        let is_about_plan = !self.starts && !self.surveys && grammar::is_about_plan(first);
        let has_detail = grammar::has_detail(prose) || grammar::says_where(first);
        let is_short = length(first) <= 3 && self.new.len() < 3;
        vec![
            (Signal::Answer, answers),
            (Signal::Reference, grammar::refers_back(first, &self.new)),
            (
                Signal::LateReference,
                has(&body[first.len()..], Class::Reference),
            ),
            (Signal::Constraint, constrains),
            (
                Signal::LateConstraint,
                !constrains && has(body, Class::Limit),
            ),
            (Signal::AboutPlan, is_about_plan),
            (Signal::Question, self.asks && !self.surveys),
            (Signal::Remark, grammar::is_remark(first)),
            (Signal::Statement, !wants),
            (Signal::Past, !wants && grammar::is_past(first)),
            (Signal::NoSubject, opening == Some(Class::Trouble)),
            (Signal::Pasted, grammar::is_output(prose)),
            (Signal::Quoted, grammar::has_quotation(prose)),
            (
                Signal::Detail,
                has_detail && !grammar::has_start_verb(first),
            ),
            (Signal::Fragment, is_short && !wants_new),
        ]
    }

    fn has_new(&self, kind: TermKind) -> bool {
        self.new.iter().any(|term| term.kind == kind)
    }

    /// The new hosts and subjects.
    fn new_names(&self) -> impl Iterator<Item = &Term> {
        let new = self.new.iter().copied();
        new.filter(|term| term.kind != TermKind::Other)
    }
}
