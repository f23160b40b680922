//! Breaks text into lines. Widths are in the columns of a terminal, where some characters take two.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

use crate::report::escape::strip_control_characters;

/// The width is fixed, so that a command prints the same in a terminal and in the log of a CI job.
pub const MAX_WIDTH: usize = 100;

/// `text` as whole lines. All but the first are indented, so that no part of a name or of an app's
/// output can look like a line of our own.
pub fn paragraph(text: &str) -> String {
    hanging_lines("", "  ", text)
}

/// A title, a bullet for each item, and a blank line. It is empty if there are no items.
pub fn list_text(title: &str, items: &[String]) -> String {
    if items.is_empty() {
        return String::new();
    }
    let mut text = paragraph(title);
    for item in items {
        text += &hanging_lines("- ", "  ", item);
    }
    text + "\n"
}

/// `text` as whole lines, of which the first starts with `prefix` and the others with `indent`.
pub fn hanging_lines(prefix: &str, indent: &str, text: &str) -> String {
    let first_width = MAX_WIDTH.saturating_sub(prefix.width());
    let later_width = MAX_WIDTH.saturating_sub(indent.width());
    let lines = wrap(&strip_control_characters(text), first_width, later_width);
    let mut output = String::new();
    for (index, line) in lines.iter().enumerate() {
        let start = if index == 0 { prefix } else { indent };
        output += format!("{start}{line}").trim_end();
        output.push('\n');
    }
    output
}

/// Breaks `text` at spaces, and inside a word only if no line could hold it. The first line has at
/// most `first_width` columns, and the others `later_width`.
pub fn wrap(text: &str, first_width: usize, later_width: usize) -> Vec<String> {
    let mut lines = LineBreaker {
        finished: Vec::new(),
        current: String::new(),
        room: first_width,
        later_width,
    };
    for source_line in text.split('\n') {
        for (index, word) in source_line.split(' ').enumerate() {
            let separator = if index == 0 { "" } else { " " };
            lines.add_word(separator, word);
        }
        lines.finish_line();
    }
    lines.finished
}

struct LineBreaker {
    finished: Vec<String>,
    current: String,
    /// The number of columns that are still free in `current`.
    room: usize,
    later_width: usize,
}

impl LineBreaker {
    fn add_word(&mut self, separator: &str, word: &str) {
        let needed = separator.len() + word.width();
        if needed <= self.room {
            self.current += separator;
            self.current += word;
            self.room -= needed;
            return;
        }
        if !self.current.is_empty() {
            self.finish_line();
        }
        for character in word.chars() {
            let width = character_width(character);
            if width > self.room && !self.current.is_empty() {
                self.finish_line();
            }
            self.current.push(character);
            self.room = self.room.saturating_sub(width);
        }
    }

    fn finish_line(&mut self) {
        self.finished.push(std::mem::take(&mut self.current));
        self.room = self.later_width;
    }
}

fn character_width(character: char) -> usize {
    // This selector has no width of its own, but makes the symbol before it a wide emoji.
    if character == '\u{fe0f}' {
        return 1;
    }
    character.width().unwrap_or(0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn lines_break_at_spaces_and_only_an_overlong_word_is_split() {
        assert_eq!(wrap("one two three", 7, 7), ["one two", "three"]);
        assert_eq!(wrap("a 0123456789", 4, 4), ["a", "0123", "4567", "89"]);
        assert_eq!(wrap("日本語", 4, 4), ["日本", "語"]);
    }

    #[test]
    fn a_line_break_in_a_name_cannot_start_a_line_of_our_own() {
        assert_eq!(paragraph("FAIL: a\nPASS: b"), "FAIL: a\n  PASS: b\n");
    }
}
