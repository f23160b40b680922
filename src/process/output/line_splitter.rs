//! Bytes into lines, in bounded memory.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

/// A longer line is handed on in pieces of this size.
const LONGEST_LINE: usize = 1 << 20;

static ESCAPES: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r"\x1b\[[0-9;?]*[A-Za-z]").ok());

/// Splits at `\n`, `\r\n` and the lone `\r` of progress displays, and takes out colour codes.
#[derive(Default)]
pub struct LineSplitter {
    partial: Vec<u8>,
}

impl LineSplitter {
    pub fn feed(&mut self, bytes: &[u8], mut each: impl FnMut(&str)) {
        for piece in bytes.split_inclusive(|byte| matches!(byte, b'\n' | b'\r')) {
            self.partial.extend_from_slice(piece);
            if matches!(piece.last(), Some(b'\n' | b'\r')) || self.partial.len() >= LONGEST_LINE {
                self.flush(&mut each);
            }
        }
    }

    /// The start of a line that has not ended yet.
    pub fn unfinished(&self, bytes: usize) -> Option<String> {
        let start = &self.partial[..self.partial.len().min(bytes)];
        (!start.is_empty()).then(|| String::from_utf8_lossy(start).into_owned())
    }

    /// Hands on a last line that has no ending. Empty lines are never handed on.
    pub fn flush(&mut self, mut each: impl FnMut(&str)) {
        let text = String::from_utf8_lossy(&self.partial);
        let text = text
            .trim_end_matches(['\n', '\r'])
            .trim_start_matches('\u{feff}');
        let plain = match text.contains('\x1b').then(|| ESCAPES.as_ref()).flatten() {
            Some(escapes) => escapes.replace_all(text, ""),
            None => Cow::Borrowed(text),
        };
        if !plain.is_empty() {
            each(&plain);
        }
        self.partial.clear();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn lines(chunks: &[&[u8]]) -> Vec<String> {
        let (mut splitter, mut found) = (LineSplitter::default(), Vec::new());
        chunks
            .iter()
            .for_each(|chunk| splitter.feed(chunk, |line| found.push(line.to_owned())));
        splitter.flush(|line| found.push(line.to_owned()));
        found
    }

    #[test]
    fn endings_colours_and_chunk_borders_make_no_difference() {
        let found = lines(&[
            b"a\r",
            b"\n\x1b[32mgr\xc3",
            b"\xbcn\x1b[0m\n10%\r20%\rbad \xff\nlast",
        ]);
        assert_eq!(found, ["a", "grün", "10%", "20%", "bad \u{fffd}", "last"]);
    }

    #[test]
    fn an_endless_line_comes_in_pieces() {
        let chunk = vec![b'x'; LONGEST_LINE / 4];
        let lengths: Vec<_> = lines(&[&chunk[..]; 9]).iter().map(String::len).collect();
        assert_eq!(lengths, [LONGEST_LINE, LONGEST_LINE, LONGEST_LINE / 4]);
    }
}
