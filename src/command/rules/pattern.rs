//! A rule's conditions and phrase. `README.md` beside this file describes them.

use super::table;
use crate::command::args::{Args, matches};
use crate::command::text::Text;

/// How many operands the pattern's leading words took, if it fits the arguments.
pub fn fit(pattern: &str, args: &Args, ignores_case: bool) -> Option<usize> {
    let mut taken = 0;
    for condition in pattern.split_ascii_whitespace() {
        let (condition, is_wanted) = match condition.strip_prefix('!') {
            Some(condition) => (condition, false),
            None => (condition, true),
        };
        let holds = if condition == "$" {
            args.operand(taken).is_none()
        } else if condition.starts_with('-') && condition != "-" {
            condition.split('|').any(|option| has_option(args, option))
        } else if let Some(choices) = condition.strip_prefix('~') {
            let operands = args.operands();
            operands[taken..]
                .iter()
                .any(|word| is_one_of(choices, word, ignores_case))
        } else {
            taken += 1;
            is_one_of(condition, args.operand(taken - 1)?, ignores_case)
        };
        if holds != is_wanted {
            return None;
        }
    }
    Some(taken)
}

fn is_one_of(choices: &str, word: &str, ignores_case: bool) -> bool {
    if ignores_case {
        return is_one_of(choices, &word.to_ascii_lowercase(), false);
    }
    choices
        .split('|')
        .any(|choice| match choice.strip_prefix('@') {
            Some(name) => table::set(name)
                .split_ascii_whitespace()
                .any(|member| matches(member, word)),
            None => choice == "_" || matches(choice, word),
        })
}

fn has_option(args: &Args, option: &str) -> bool {
    let (wanted_name, wanted_value) = match option.split_once('=') {
        Some((name, value)) => (name, Some(value)),
        None => (option, None),
    };
    args.options.iter().any(|(name, value)| {
        matches(wanted_name, name)
            && wanted_value.is_none_or(|wanted| {
                value
                    .as_ref()
                    .is_some_and(|value| is_one_of(wanted, value, false))
            })
    })
}

/// The words that a placeholder such as `each` or `-o|--output` stands for.
pub fn select(placeholder: &str, args: &Args, taken: usize) -> Vec<Text> {
    let operands: Vec<Text> = args.operands().into_iter().cloned().collect();
    let (matched, rest) = operands.split_at(taken);
    let words = match placeholder {
        "each" => rest.to_vec(),
        "others" => rest.iter().skip(1).cloned().collect(),
        "all" => vec![Text::join(rest, " ")],
        "words" => vec![Text::join(args.words_from(taken), " ")],
        "last" => rest.last().into_iter().cloned().collect(),
        option if option.starts_with('-') => args
            .values(&option.replace('|', " "))
            .into_iter()
            .cloned()
            .collect(),
        number => {
            let (list, number) = match number.strip_prefix('m') {
                Some(number) => (matched, number),
                None => (rest, number),
            };
            let index = number
                .parse::<usize>()
                .ok()
                .and_then(|number| number.checked_sub(1));
            index
                .and_then(|index| list.get(index))
                .into_iter()
                .cloned()
                .collect()
        }
    };
    words.into_iter().filter(|word| !word.is_empty()).collect()
}

/// The phrases that a template makes, each with the word that filled its last placeholder.
pub fn fill(template: &str, args: &Args, taken: usize) -> Vec<(String, Option<Text>)> {
    let mut phrases = vec![(String::new(), None)];
    let mut rest = template;
    while let Some((before, after)) = rest.split_once('{') {
        let (placeholder, after) = after.split_once('}').unwrap_or((after, ""));
        let (placeholder, fallback) = placeholder.split_once(':').unwrap_or((placeholder, ""));
        let words = select(placeholder, args, taken);
        let mut longer = Vec::new();
        for (phrase, _) in &phrases {
            if words.is_empty() {
                longer.push((format!("{phrase}{before}{fallback}"), None));
            }
            for word in words.iter().take(256) {
                longer.push((
                    format!("{phrase}{before}{}", word.as_str()),
                    Some(word.clone()),
                ));
            }
        }
        phrases = longer;
        rest = after;
    }
    for (phrase, _) in &mut phrases {
        phrase.push_str(rest);
    }
    phrases
}
