//! Splits a stream of bytes into lines of text, in bounded memory.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// An unfinished line is passed on once it reaches this size, so an endless one comes in pieces.
const MAX_LINE_BYTES: usize = 1024 * 1024;
const BYTE_ORDER_MARK: char = '\u{feff}';
const ESCAPE: char = '\x1b';

/// Matches an ANSI control sequence, such as a colour code.
static ANSI_SEQUENCE: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").ok());

/// Splits at `\n`, at `\r\n`, and at the lone `\r` that progress bars print. It removes colour
/// codes, replaces invalid UTF-8, and skips empty lines.
#[derive(Default)]
pub struct LineSplitter {
    /// The bytes since the last line ending.
    partial: Vec<u8>,
}

impl LineSplitter {
    /// Takes the next bytes of the stream, and calls `on_line` for each line that they complete.
    pub fn feed(&mut self, bytes: &[u8], mut on_line: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(is_line_ending) {
            self.partial.extend_from_slice(piece);
            if piece.last().is_some_and(is_line_ending) || self.partial.len() >= MAX_LINE_BYTES {
                self.flush(&mut on_line);
            }
        }
    }

    /// The line that has not ended yet, if there is one.
    pub fn partial_line(&self) -> Option<Cow<'_, str>> {
        (!self.partial.is_empty()).then(|| String::from_utf8_lossy(&self.partial))
    }

    /// Ends the current line even if it has no line ending, and calls `on_line` unless it is empty.
    pub fn flush(&mut self, mut on_line: impl FnMut(&str)) {
        let decoded = String::from_utf8_lossy(&self.partial);
        let trimmed = decoded
            .trim_end_matches(['\n', '\r'])
            .trim_start_matches(BYTE_ORDER_MARK);
        let line = strip_ansi_sequences(trimmed);
        if !line.is_empty() {
            on_line(&line);
        }
        self.partial.clear();
    }
}

fn is_line_ending(byte: &u8) -> bool {
    matches!(byte, b'\n' | b'\r')
}

fn strip_ansi_sequences(text: &str) -> Cow<'_, str> {
    if text.contains(ESCAPE)
        && let Some(ansi_sequence) = ANSI_SEQUENCE.as_ref()
    {
        return ansi_sequence.replace_all(text, "");
    }
    Cow::Borrowed(text)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn split(chunks: &[&[u8]]) -> Vec<String> {
        let mut splitter = LineSplitter::default();
        let mut lines = Vec::new();
        for chunk in chunks {
            splitter.feed(chunk, |line| lines.push(line.to_owned()));
        }
        splitter.flush(|line| lines.push(line.to_owned()));
        lines
    }

    #[test]
    fn line_endings_colours_and_chunk_boundaries_make_no_difference() {
        let lines = split(&[
            b"a\r",
            b"\n\x1b[32mgr\xc3",
            b"\xbcn\x1b[0m\n10%\r20%\rbad \xff\nlast",
        ]);
        assert_eq!(lines, ["a", "grün", "10%", "20%", "bad \u{fffd}", "last"]);
    }

    #[test]
    fn an_endless_line_comes_in_pieces() {
        let chunk = vec![b'x'; MAX_LINE_BYTES / 4];
        let lengths: Vec<_> = split(&[&chunk[..]; 9]).iter().map(String::len).collect();
        assert_eq!(
            lengths,
            [MAX_LINE_BYTES, MAX_LINE_BYTES, MAX_LINE_BYTES / 4]
        );
    }
}
