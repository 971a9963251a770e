//! Brace lists: `web{1..3}` and `nginx.conf{,.bak}`.

use super::lexer;
use super::text::Text;

/// The most words that one word becomes. A word that would make more stays as written.
const MOST_WORDS: usize = 256;
/// The longest word that is looked at, in bytes.
const LONGEST: usize = 1024;

pub fn expand(word: &Text) -> Vec<Text> {
    let mut done = Vec::new();
    let mut waiting = vec![word.clone()];
    while let Some(next) = waiting.pop() {
        match first_list(&next) {
            Some(words) => waiting.extend(words.into_iter().rev()),
            None => done.push(next),
        }
        if done.len() + waiting.len() > MOST_WORDS {
            return vec![word.clone()];
        }
    }
    done
}

/// The words that the first list to close makes of `word`.
fn first_list(word: &Text) -> Option<Vec<Text>> {
    if word.len() > LONGEST || !word.contains('{') {
        return None;
    }
    // For each open brace, its offset and those of its commas.
    let mut open: Vec<Vec<usize>> = Vec::new();
    let mut at = 0;
    loop {
        match word.as_bytes().get(at)? {
            b'{' => open.push(vec![at]),
            b',' => open.last_mut().into_iter().for_each(|marks| marks.push(at)),
            b'}' => {
                if let Some(words) = open.pop().and_then(|marks| list(word, marks, at)) {
                    return Some(words);
                }
            }
            _ => {}
        }
        at = lexer::skip(word, at)?;
    }
}

fn list(word: &Text, mut marks: Vec<usize>, close: usize) -> Option<Vec<Text>> {
    let start = marks[0];
    marks.push(close);
    let members = if marks.len() == 2 {
        sequence(&word[start + 1..close])?
    } else {
        let pairs = marks.windows(2);
        pairs.map(|pair| word.slice(pair[0] + 1..pair[1])).collect()
    };
    let words = members
        .into_iter()
        .map(|member| Text::join(&[word.slice(0..start), member, word.after(close + 1)], ""));
    Some(words.collect())
}

fn sequence(range: &str) -> Option<Vec<Text>> {
    let (first, last) = range.split_once("..")?;
    if let ([first], [last]) = (first.as_bytes(), last.as_bytes())
        && first.is_ascii_lowercase()
        && last.is_ascii_lowercase()
        && first <= last
    {
        let letters = (*first..=*last).map(|letter| char::from(letter).to_string());
        return Some(letters.map(|letter| Text::new(&letter)).collect());
    }
    numbers(first, last)
}

/// The numbers from `first` to `last`, with the zeros that `first` starts with.
pub fn numbers(first: &str, last: &str) -> Option<Vec<Text>> {
    let width = if first.starts_with('0') {
        first.len().min(9)
    } else {
        0
    };
    let (first, last): (usize, usize) = (first.parse().ok()?, last.parse().ok()?);
    if last.checked_sub(first)? >= MOST_WORDS {
        return None;
    }
    Some(
        (first..=last)
            .map(|number| Text::new(&format!("{number:0width$}")))
            .collect(),
    )
}
