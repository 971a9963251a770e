//! Finds escapes such as `~.` in what is typed. Pure.

#[derive(Debug, PartialEq, Eq)]
pub enum Typed {
    Keys(Vec<u8>),
    Disconnect,
    Suspend,
    Help,
}

pub struct Escapes {
    character: u8,
    at_line_start: bool,
    pending: bool,
}

impl Escapes {
    /// From the value of `EscapeChar`: a character, or `\^` and a letter.
    pub fn new(setting: &str) -> Self {
        let character = match setting.as_bytes() {
            [b'\\', b'^', letter] => letter & 31,
            other => other.first().copied().unwrap_or(b'~'),
        };
        Self {
            character,
            at_line_start: true,
            pending: false,
        }
    }

    pub fn read(&mut self, input: &[u8]) -> Vec<Typed> {
        let mut typed = Vec::new();
        let mut keys = Vec::new();
        for &key in input {
            if std::mem::take(&mut self.pending) {
                let escape = match key {
                    b'.' => Some(Typed::Disconnect),
                    0x1a => Some(Typed::Suspend),
                    b'?' => Some(Typed::Help),
                    _ => None,
                };
                if let Some(escape) = escape {
                    typed.extend([Typed::Keys(std::mem::take(&mut keys)), escape]);
                    continue;
                }
                if key != self.character {
                    keys.push(self.character);
                }
            } else if self.at_line_start && key == self.character {
                self.pending = true;
                continue;
            }
            self.at_line_start = matches!(key, b'\r' | b'\n');
            keys.push(key);
        }
        typed.push(Typed::Keys(keys));
        typed.retain(|item| !matches!(item, Typed::Keys(keys) if keys.is_empty()));
        typed
    }

    pub fn help(&self) -> String {
        let c = match self.character {
            control @ ..b' ' => format!("^{}", char::from(control | 64)),
            other => char::from(other).into(),
        };
        format!(
            "\r\nEscapes, at the start of a line:\r\n {c}.   disconnect\r\n {c}^Z  suspend\r\n \
             {c}?   show this list\r\n {c}{c}   send {c} itself\r\n"
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn keys(text: &str) -> Typed {
        Typed::Keys(text.into())
    }

    #[test]
    fn escapes_count_only_at_the_start_of_a_line() {
        for (input, typed) in [
            ("~.", vec![Typed::Disconnect]),
            ("a~.", vec![keys("a~.")]),
            ("a\r~\x1ab", vec![keys("a\r"), Typed::Suspend, keys("b")]),
            ("~~.", vec![keys("~.")]),
            (
                "~/bin\r~?~.",
                vec![keys("~/bin\r"), Typed::Help, Typed::Disconnect],
            ),
        ] {
            assert_eq!(Escapes::new("~").read(input.as_bytes()), typed, "{input:?}");
        }
    }

    #[test]
    fn an_escape_may_be_a_control_key_and_come_in_two_reads() {
        let mut escapes = Escapes::new("\\^]");
        assert_eq!(escapes.read(b"~.\r\x1d"), [keys("~.\r")]);
        assert_eq!(escapes.read(b"."), [Typed::Disconnect]);
    }
}
