//! Text that is fed to a program that reads a secret, or written to a file whose name tells.

use super::arguments::is_user_flag;
use super::split::{Command, Word};
use super::{is_in, names, programs, values};

/// What becomes of a command's input.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Reading {
    /// Its first line is a password, and the rest goes to another program.
    FirstLine,
    /// Each line is `user:password`.
    AfterUser,
    Everything,
}

pub fn find<'a>(commands: &[Command<'a>]) -> Vec<&'a str> {
    let mut secrets = Vec::new();
    // What the commands before have sent down the pipe, or will when their group ends.
    let mut piped: Vec<Word> = Vec::new();
    let mut groups = 0_usize;
    let mut is_prompted = false;
    for command in commands {
        if is_prompted && let Some(answer) = sent(&command.words) {
            secrets.push(answer);
        }
        if !command.words.is_empty() {
            is_prompted = awaits_prompt(&command.words);
        }
        let first = command.words.first().map_or("", |word| word.text);
        groups += usize::from(first == "{");
        groups = groups.saturating_sub(usize::from(first == "}"));
        piped.extend(&command.input);
        if !piped.is_empty()
            && let Some(reading) = reading(command)
        {
            take(&mut piped, reading, &mut secrets);
        }
        // An unknown program that is given a user, and then something like a password.
        if let [word] = piped[..]
            && values::is_like_strong_password(word.text)
            && programs::ordinary(first).is_none()
            && command.words.iter().any(|word| is_user_flag(word.text))
        {
            secrets.push(word.text);
        }
        piped.extend(printed(&command.words));
        if !piped.is_empty()
            && command
                .outputs
                .iter()
                .any(|path| names::is_secret_file(path))
        {
            take(&mut piped, Reading::Everything, &mut secrets);
        }
        match command.end {
            "(" => groups += 1,
            ")" => groups = groups.saturating_sub(1),
            "|" | "|&" => {}
            _ if groups > 0 && command.outputs.is_empty() => {}
            _ => piped.clear(),
        }
    }
    secrets
}

/// `expect "assword:"`.
fn awaits_prompt(words: &[Word]) -> bool {
    matches!(words, [expect, .., prompt] if expect.text == "expect" && prompt.text.contains("assword"))
}

/// What `send "x\r"` types.
fn sent<'a>(words: &[Word<'a>]) -> Option<&'a str> {
    let [send, .., answer] = words else {
        return None;
    };
    let text = answer.text.trim_end_matches("\\r").trim_end_matches("\\n");
    (send.text == "send" && !values::is_placeholder(text, false)).then_some(text)
}

/// The arguments that `echo`, `printf` or `yes` prints.
fn printed<'a>(words: &[Word<'a>]) -> Vec<Word<'a>> {
    let printer = words
        .iter()
        .position(|word| matches!(programs::name(word.text), "echo" | "printf" | "yes"));
    let Some(printer) = printer else {
        return Vec::new();
    };
    let is_option = |word: &&Word| is_in("-n -e -en -ne -E --", word.text);
    let mut arguments: Vec<Word> = words[printer + 1..]
        .iter()
        .skip_while(is_option)
        .copied()
        .collect();
    if words[printer].text.ends_with("printf") && arguments.len() > 1 {
        arguments.remove(0);
    }
    arguments
}

fn reading(command: &Command) -> Option<Reading> {
    const READERS: &str = "cryptsetup kinit argon2 encrypt_string login unlock load-key ssh-add";
    // A quoted word may be the command that ssh runs.
    let words = command
        .words
        .iter()
        .flat_map(|word| word.text.split_whitespace());
    let (mut before, mut in_sudo, mut tees) = ("", false, false);
    for word in words.map(programs::name) {
        let is_flag = word.starts_with('-');
        if in_sudo
            && (word == "--stdin" || (is_flag && !word.starts_with("--") && word.contains('S')))
        {
            return Some(Reading::FirstLine);
        }
        if is_in("chpasswd newusers", word) {
            return Some(Reading::AfterUser);
        }
        if is_in(
            "grep egrep rg awk sed xargs echo printf mail logger getent bash sh",
            word,
        ) {
            return None;
        }
        let takes_stdin =
            is_flag && (word.ends_with("stdin") || word.ends_with("-fd") || word == "--with-token");
        if (takes_stdin && names::is_about_secrets(word))
            || (!tees && !word.contains('/') && word.ends_with("passwd"))
            || is_in(READERS, word)
            || (is_in("create set put insert add store", word)
                && is_in("secret secrets pass gopass passage secret-tool", before))
            || (word == "stdin" && before.starts_with("-pass"))
            || ((tees || word.starts_with("of=")) && names::is_secret_file(word))
        {
            return Some(Reading::Everything);
        }
        // sudo's own flags end at the first word that is no flag's value.
        in_sudo = word == "sudo" || (in_sudo && (is_flag || is_in("-u -g -p", before)));
        tees |= is_in("tee >", word);
        before = word;
    }
    None
}

fn take<'a>(piped: &mut Vec<Word<'a>>, reading: Reading, secrets: &mut Vec<&'a str>) {
    for word in piped.drain(..) {
        let lines = word.text.lines().flat_map(|line| line.split("\\n"));
        let count = if reading == Reading::FirstLine {
            1
        } else {
            usize::MAX
        };
        for line in lines.take(count) {
            let secret = match line.split_once(':') {
                Some((_, password)) if reading == Reading::AfterUser => password,
                _ => line.trim(),
            };
            if !values::is_placeholder(secret, word.is_literal) {
                secrets.push(secret);
            }
        }
    }
}
