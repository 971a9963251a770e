//! What macOS's `KERN_PROCARGS2` returns: the number of arguments, the program's path,
//! padding, the arguments and the variables. Each text ends with a NUL.

pub struct ArgumentBlock<'a> {
    pub arguments: Vec<&'a [u8]>,
    pub variables: &'a [u8],
}

impl<'a> ArgumentBlock<'a> {
    /// `None` if the block ends before its last argument does.
    pub fn parse(block: &'a [u8]) -> Option<Self> {
        let (count, rest) = block.split_first_chunk()?;
        let (_program, rest) = take_text(rest)?;
        let mut rest = &rest[rest.iter().position(|byte| *byte != 0)?..];
        let mut arguments = Vec::new();
        for _ in 0..u32::from_ne_bytes(*count) {
            let (argument, after) = take_text(rest)?;
            arguments.push(argument);
            rest = after;
        }
        Some(Self {
            arguments,
            variables: rest,
        })
    }
}

fn take_text(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let end = bytes.iter().position(|byte| *byte == 0)?;
    Some((&bytes[..end], &bytes[end + 1..]))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn block(count: u32, texts: &str) -> Vec<u8> {
        [&count.to_ne_bytes(), texts.as_bytes()].concat()
    }

    #[test]
    fn an_empty_argument_stays_and_no_variable_takes_its_place() {
        let bytes = block(5, "/usr/bin/ssh\0\0\0\0ssh\0web1\0\0a b\0\0KEY=secret\0");
        let parsed = ArgumentBlock::parse(&bytes).unwrap();
        let expected = ["ssh", "web1", "", "a b", ""].map(str::as_bytes);
        assert_eq!(parsed.arguments, expected);
        assert_eq!(parsed.variables, b"KEY=secret\0");
    }

    #[test]
    fn a_block_that_is_cut_short_gives_nothing() {
        let bytes = block(2, "/bin/sh\0sh\0script\0");
        assert!(ArgumentBlock::parse(&bytes).is_some());
        for length in 0..bytes.len() {
            assert!(ArgumentBlock::parse(&bytes[..length]).is_none(), "{length}");
        }
    }
}
