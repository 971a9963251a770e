//! Values whose name is the word before: `DB_PASSWORD x`, `identified by 'x'`, "the password is x1".

use super::{Scan, is_flag, is_in, names, values};

/// How surely a word announces a secret.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Label {
    /// `DB_PASSWORD`, `requirepass`: no sentence has such a word.
    Identifier,
    /// "password", `reset-password`.
    Password,
    /// "token", and "secret", which is also a kind of object.
    Other,
}

impl Scan<'_, '_> {
    pub(super) fn read_name(&mut self, at: usize) {
        let Some(label) = self.label(at) else {
            return;
        };
        let next = self.words.get(at + 1);
        let has_link = next.is_some_and(|next| is_in("is to was TO", next.text));
        let Some(value) = self.value_after(at + usize::from(has_link)) else {
            return;
        };
        let mut text = value.text;
        if values::is_path(text) || text.starts_with(['=', ':', '{']) {
            return;
        }
        let is_secret = if value.is_quoted {
            label != Label::Other || self.sets || !text.contains(' ')
        } else {
            text = text.trim_end_matches(['.', ',', ':', '?']);
            !is_another_name(text) && self.is_bare_secret(at, label, text)
        };
        if is_secret {
            self.hide(value, text);
        }
    }

    fn label(&self, at: usize) -> Option<Label> {
        let (word, before) = (self.words[at].text, self.before(at));
        if word.len() > 2 && !names::may_tell(word) {
            return None;
        }
        if self.habits.has_ordinary_words && !self.sets {
            return None;
        }
        if word.eq_ignore_ascii_case("by") {
            let mut near = self.words[at.saturating_sub(3)..at].iter();
            let is_sql = near.any(|word| word.text.eq_ignore_ascii_case("identified"));
            return is_sql.then_some(Label::Password);
        }
        let is_api_key = word == "key" && before.eq_ignore_ascii_case("api");
        if is_api_key || word.eq_ignore_ascii_case("bearer") {
            return Some(Label::Password);
        }
        if word.eq_ignore_ascii_case("auth") && self.habits.flags == "a" {
            return Some(Label::Identifier);
        }
        // npm writes `//host/:_authToken`.
        let name = word.rsplit(':').next().unwrap_or(word);
        if !names::is_name(name) || !names::classify(name).is_telling() {
            return None;
        }
        let is_plain = is_in(
            "password passwd passphrase pass",
            &name.to_ascii_lowercase(),
        );
        // `--name DB_PASSWORD` is complete, but fish's `set -x` takes no value.
        if is_flag(before) && !is_plain && self.before(at - 1) != "set" {
            return None;
        }
        let has_inner_capital = name.chars().skip(1).any(char::is_uppercase);
        if !is_plain && (name.contains(['_', '.']) || has_inner_capital || name == "requirepass") {
            return Some(Label::Identifier);
        }
        // A first word such as `gopass` is a program.
        if is_plain || (at > 0 && name.contains("pass")) {
            return Some(Label::Password);
        }
        Some(Label::Other)
    }

    /// Whether `value`, which has no quotes, is the secret that the word at `at` announces.
    fn is_bare_secret(&self, at: usize, label: Label, value: &str) -> bool {
        let is_no_word = value.len() >= 4 && !values::is_word(value);
        let looks_secret = values::is_like_password(value) || values::is_like_key(value);
        match label {
            Label::Other => looks_secret,
            _ if self.is_prose => is_no_word,
            Label::Identifier => {
                let is_setting = self.words.len() == 2 || self.habits.flags == "a";
                self.sets || is_setting || looks_secret
            }
            // In `user password bob` the word is a subcommand.
            Label::Password => {
                let sets =
                    self.words[at].text.contains("set-") || self.words[0].text == "mysqladmin";
                let is_command = sets && at + 2 == self.words.len();
                is_no_word
                    || is_command
                    || (self.sets && !is_in("set add user login config", self.before(at)))
            }
        }
    }
}

/// As in `root_password password x`.
fn is_another_name(word: &str) -> bool {
    names::is_name(word) && !word.contains(char::is_numeric) && names::classify(word).is_telling()
}
