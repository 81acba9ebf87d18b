//! Lines of a script or a pipe, in bounded memory. A byte-order mark and CRLF make no difference.

use std::io::{BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::failure::Failure;

const LINE_BYTES_MAX: usize = 64 << 10;

pub(crate) struct Lines {
    reader: BufReader<Box<dyn Read>>,
    /// Of the line last read, from 1.
    pub number: usize,
    put_back: Option<String>,
}

impl Lines {
    pub fn new(source: impl Read + 'static) -> Self {
        let text = DecodeReaderBytesBuilder::new().strip_bom(true).build(source);
        Self { reader: BufReader::new(Box::new(text)), number: 0, put_back: None }
    }

    /// Takes the next line if it answers a question with yes or no.
    pub fn answer(&mut self) -> Result<Option<bool>, Failure> {
        let line = self.read()?;
        let answer = line.as_deref().and_then(yes_or_no);

        if answer.is_none() {
            self.number -= 1;
            self.put_back = line;
        }
        Ok(answer)
    }

    /// After an error the rest of the input is not worth reading.
    pub fn read(&mut self) -> Result<Option<String>, Failure> {
        self.number += 1;
        if let Some(line) = self.put_back.take() {
            return Ok(Some(line));
        }

        let mut bytes = Vec::new();
        (&mut self.reader)
            .take(LINE_BYTES_MAX as u64 + 1)
            .read_until(b'\n', &mut bytes)
            .map_err(|cause| Failure::new(format!("Cannot read the commands: {cause}.")))?;

        if bytes.len() > LINE_BYTES_MAX {
            return Err(Failure::new(format!(
                "A line is longer than {LINE_BYTES_MAX} bytes. Give one command a line."
            )));
        }

        // A comment may be in any encoding. `check` refuses a command that lost a character.
        let line = String::from_utf8_lossy(&bytes);
        // Joining two files leaves the second one's mark at the start of a line.
        let line = line.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']);
        Ok((!bytes.is_empty()).then(|| line.to_owned()))
    }
}

/// The commands of a script, each with the number of its line, without answers to questions.
pub fn commands_in(
    script: impl Read + 'static,
) -> impl Iterator<Item = (usize, Result<String, Failure>)> {
    let mut lines = Some(Lines::new(script));

    std::iter::from_fn(move || {
        let reading = lines.as_mut()?;
        let (line, number) = (reading.read().transpose()?, reading.number);
        lines.take_if(|_| line.is_err());
        Some((number, line))
    })
    .filter(|(_, line)| !line.as_ref().is_ok_and(|it| !is_command(it) || yes_or_no(it).is_some()))
    .map(|(number, line)| (number, line.and_then(|line| check(&line).map(|()| line))))
}

pub(crate) fn yes_or_no(line: &str) -> Option<bool> {
    match line.trim().trim_end_matches(';').to_ascii_lowercase().as_str() {
        "y" | "yes" => Some(true),
        "n" | "no" => Some(false),
        _ => None,
    }
}

/// Whether `line` holds a command, as opposed to nothing or a comment.
pub(crate) fn is_command(line: &str) -> bool {
    let text = line.trim_start_matches(|c: char| c.is_whitespace() || c == ';');

    // Behind a lone carriage return there may be commands, which must not vanish in a comment.
    !text.is_empty() && (!text.starts_with("--") || text.contains('\r'))
}

pub(crate) fn check(line: &str) -> Result<(), Failure> {
    if line.contains(char::REPLACEMENT_CHARACTER) {
        Err(Failure::new("The command is not UTF-8 text. Save the script as UTF-8."))
    } else if line.contains(|c: char| c.is_control() && c != '\t') {
        Err(Failure::new(
            "The command holds a control character. Save the script as UTF-8, with LF or CRLF \
             after each command.",
        ))
    } else {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn marks_and_line_ends_are_not_part_of_a_command() {
        for script in [&b"\xef\xbb\xbfa\r\nb"[..], b"\xff\xfea\0\r\0\n\0b\0\r\0\n\0", b"a\nb\n"] {
            let mut lines = Lines::new(script);
            let read: Vec<String> = std::iter::from_fn(|| lines.read().unwrap()).collect();

            assert_eq!(read, ["a", "b"]);
        }
    }

    #[test]
    fn an_endless_line_is_refused() {
        assert!(Lines::new(std::io::repeat(b'x')).read().is_err());
    }
}
