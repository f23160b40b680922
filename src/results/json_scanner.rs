//! Finds JSON documents among log lines.
//!
//! A document may fill a line, follow a log prefix on a line, or spread over several lines with
//! log lines in between.

use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

const MAX_DOCUMENT_BYTES: usize = 256 << 20;

/// How an object with at least one key starts. In a log line, a lone `{` is more likely prose.
const OBJECT_START: &str = "{\"";

/// One JSON token with the space around it. Group 1 matches `NaN` and `Infinity`, which are not
/// JSON, but which Python and Google Benchmark write, and the `nan` and `inf` of C's `printf`.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let string = r#""(?:[^"\\]|\\.)*""#;
    let number = r"-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?\b";
    let punctuation = r"[{}\[\],:]";
    let not_finite = r"-?(?:NaN|Infinity|nan\b|inf\b)";
    let pattern =
        format!(r"^\s*(?:{punctuation}|{string}|{number}|true|false|null|({not_finite}))\s*");
    Regex::new(&pattern).ok()
});

/// Why a document could not be read. `line` is where the document starts, counted from 1.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum JsonScanError {
    #[error("the JSON that starts on line {line} is damaged: {cause}")]
    Malformed { line: usize, cause: String },
    #[error(
        "the JSON that starts on line {line} is damaged: another document follows on the same line"
    )]
    TwoOnOneLine { line: usize },
    #[error("the JSON that starts on line {line} does not end")]
    Unterminated { line: usize },
    #[error("the JSON that starts on line {line} has more than {max_values} values")]
    TooLarge { line: usize, max_values: usize },
}

/// One part of a text. `line` is where it starts, counted from 1.
#[derive(Debug, PartialEq)]
pub enum ScannedPart<'a> {
    Document {
        line: usize,
        json: Value,
        is_multiline: bool,
    },
    /// A line that is no part of a document.
    LogLine {
        line: usize,
        text: &'a str,
    },
    Unreadable(JsonScanError),
}

/// Takes lines one at a time, and returns each document when its last line arrives.
#[derive(Default)]
pub struct JsonScanner {
    /// The text so far of a document that spans several lines.
    pending: String,
    /// An upper bound on the number of values in `pending`.
    pending_values: usize,
    /// A document with more values than this is not parsed.
    max_values: Option<usize>,
    /// How many brackets are open in `pending`.
    depth: isize,
    /// How many of those brackets are square.
    array_depth: isize,
    current_line: usize,
    /// The line on which the latest document started.
    start_line: usize,
    first_error: Option<JsonScanError>,
    /// The errors that the latest line has caused.
    latest_errors: Vec<JsonScanError>,
    was_log_line: bool,
}

/// What a line holds when no document is pending.
enum LineContent<'a> {
    NoDocument,
    WholeDocument(Value),
    /// The start of a document that continues on later lines, or that has `NaN` in it.
    DocumentStart(&'a str),
}

impl JsonScanner {
    /// Every document in `text`, with the number of its first line, unless one is damaged.
    pub fn parse_all(text: &str) -> Result<Vec<(usize, Value)>, JsonScanError> {
        let mut documents = Vec::new();
        Self::scan(text, None, |part| {
            match part {
                ScannedPart::Document { line, json, .. } => documents.push((line, json)),
                ScannedPart::LogLine { .. } => {}
                ScannedPart::Unreadable(error) => return Err(error),
            }
            Ok(())
        })?;
        Ok(documents)
    }

    /// Passes each part of `text` to `visit`, until that fails. A damaged document does not end the
    /// scan. A parsed value takes about 100 bytes, so `max_values` limits the memory of a document.
    pub fn scan<'a, E>(
        text: &'a str,
        max_values: Option<usize>,
        mut visit: impl FnMut(ScannedPart<'a>) -> Result<(), E>,
    ) -> Result<(), E> {
        let text = text.trim_start_matches('\u{feff}');
        if max_values.is_none_or(|max| count_values(text) <= max)
            && let Ok(json) = serde_json::from_str(text)
        {
            return visit(ScannedPart::Document {
                line: 1,
                json,
                is_multiline: text.trim().contains(['\n', '\r']),
            });
        }
        let mut scanner = Self {
            max_values,
            ..Self::default()
        };
        // A progress bar ends its lines with a carriage return alone.
        for text in text.lines().flat_map(|line| line.split('\r')) {
            if let Some(json) = scanner.feed(text) {
                visit(ScannedPart::Document {
                    line: scanner.start_line,
                    json,
                    is_multiline: scanner.start_line < scanner.current_line,
                })?;
            } else if scanner.was_log_line {
                let line = scanner.current_line;
                visit(ScannedPart::LogLine { line, text })?;
            }
            for error in scanner.latest_errors.drain(..) {
                visit(ScannedPart::Unreadable(error))?;
            }
        }
        match scanner.unterminated() {
            Some(error) => visit(ScannedPart::Unreadable(error)),
            None => Ok(()),
        }
    }

    /// Takes the next line, and returns the document that ends on it, if there is one.
    pub fn feed(&mut self, line: &str) -> Option<Value> {
        let pending_length = self.pending.len();
        let document = self.read_line(line);
        self.was_log_line = document.is_none()
            && self.pending.len() == pending_length
            && self.latest_errors.is_empty();
        document
    }

    /// Whether the latest line was no part of a document.
    pub fn was_log_line(&self) -> bool {
        self.was_log_line
    }

    fn read_line(&mut self, line: &str) -> Option<Value> {
        self.current_line += 1;
        self.latest_errors.clear();
        if let Some(error) = self.unterminated()
            && self.cannot_continue_with(line)
        {
            self.take_pending();
            self.record(error);
        }
        let line = line.trim();
        if !self.pending.is_empty() {
            return self.extend_pending(line);
        }
        self.start_line = self.current_line;
        match self.examine(line) {
            LineContent::NoDocument => None,
            LineContent::WholeDocument(document) => Some(document),
            LineContent::DocumentStart(json) => self.extend_pending(json),
        }
    }

    /// Why a document may be missing. Ask after the last line, since an open document is an error.
    pub fn first_error(&self) -> Option<JsonScanError> {
        self.first_error.clone().or_else(|| self.unterminated())
    }

    /// The error that the pending document has if it gets no further lines.
    fn unterminated(&self) -> Option<JsonScanError> {
        let line = self.start_line;
        (!self.pending.is_empty()).then_some(JsonScanError::Unterminated { line })
    }

    /// Whether `line` starts a new document, because the pending one was cut short.
    fn cannot_continue_with(&self, line: &str) -> bool {
        let last_token = self.pending.trim_end().chars().next_back();
        let may_be_item = self.array_depth > 0 && matches!(last_token, Some('[' | ','));
        line.starts_with(OBJECT_START) && !may_be_item && last_token != Some(':')
    }

    /// Looks for the start of a document in `line`, and records an error if it is malformed.
    fn examine<'a>(&mut self, line: &'a str) -> LineContent<'a> {
        let may_have_document = line.starts_with(['[', '{']) || line.contains(OBJECT_START);
        if !may_have_document || self.refuse_if_too_large(line) {
            return LineContent::NoDocument;
        }
        let Some(start) = document_start(line) else {
            return LineContent::NoDocument;
        };
        let json = &line[start..];
        let mut stream = serde_json::Deserializer::from_str(json).into_iter();
        match stream.next() {
            None => LineContent::NoDocument,
            Some(Ok(document)) => {
                let rest = json[stream.byte_offset()..].trim_start_matches([' ', ',']);
                if rest.starts_with(OBJECT_START) {
                    self.record(JsonScanError::TwoOnOneLine {
                        line: self.start_line,
                    });
                }
                LineContent::WholeDocument(document)
            }
            Some(Err(error)) if line.starts_with(OBJECT_START) && tokenize(line).is_none() => {
                self.record_malformed(&error);
                LineContent::NoDocument
            }
            // A log prefix such as `[1:2]` consists of JSON tokens, but is not an array.
            Some(Err(error)) if json.starts_with('[') && !error.is_eof() && !json.contains('{') => {
                LineContent::NoDocument
            }
            Some(Err(_)) => LineContent::DocumentStart(json),
        }
    }

    /// Adds `line` to the pending document unless it is a log line, and parses the document once
    /// its brackets are closed.
    fn extend_pending(&mut self, line: &str) -> Option<Value> {
        if self.refuse_if_too_large(line) {
            return None;
        }
        let tokens = tokenize(line)?;
        self.pending += &tokens.json;
        self.pending_values += count_values(line);
        self.depth += tokens.depth_change;
        self.array_depth += tokens.array_depth_change;
        if self.depth > 0 && self.pending.len() < MAX_DOCUMENT_BYTES {
            return None;
        }
        match serde_json::from_str(&self.take_pending()) {
            Ok(document) => Some(document),
            Err(error) => {
                self.record_malformed(&error);
                None
            }
        }
    }

    /// Drops the pending document and records an error, if `line` would take it past the limit.
    fn refuse_if_too_large(&mut self, line: &str) -> bool {
        let Some(max_values) = self.max_values else {
            return false;
        };
        if self.pending_values + count_values(line) <= max_values {
            return false;
        }
        self.take_pending();
        let line = self.start_line;
        self.record(JsonScanError::TooLarge { line, max_values });
        true
    }

    fn take_pending(&mut self) -> String {
        self.pending_values = 0;
        self.depth = 0;
        self.array_depth = 0;
        std::mem::take(&mut self.pending)
    }

    fn record(&mut self, error: JsonScanError) {
        self.first_error.get_or_insert_with(|| error.clone());
        self.latest_errors.push(error);
    }

    fn record_malformed(&mut self, error: &serde_json::Error) {
        // serde_json's position is within the extracted text, so it would mislead.
        let position = format!(" at line {} column {}", error.line(), error.column());
        let message = error.to_string();
        let cause = message.strip_suffix(&position).unwrap_or(&message);
        self.record(JsonScanError::Malformed {
            line: self.start_line,
            cause: cause.into(),
        });
    }
}

/// Each `KEY` in `text` that is written as `"KEY":`, or as `'KEY':` in the way that Python prints.
pub fn quoted_keys(text: &str) -> impl Iterator<Item = &str> {
    const QUOTES: [char; 2] = ['"', '\''];
    text.match_indices(':').filter_map(|(colon, _)| {
        let before_quote = text[..colon].trim_end().strip_suffix(QUOTES)?;
        before_quote.rsplit(QUOTES).next()
    })
}

/// An upper bound on the number of values inside the arrays and objects of `json`.
fn count_values(json: &str) -> usize {
    let bytes = json.bytes();
    bytes
        .filter(|byte| matches!(byte, b',' | b'[' | b'{'))
        .count()
}

/// The byte offset in `line` at which a document starts.
fn document_start(line: &str) -> Option<usize> {
    // Log prefixes such as `[INFO]` and `[12:00:01] started` begin as an array would.
    let starts_with_array = line.starts_with('[') && tokenize(line).is_some();
    if line.starts_with('{') || starts_with_array {
        return Some(0);
    }
    line.find(OBJECT_START)
}

/// A line that consists of JSON tokens alone.
struct LineTokens {
    /// The tokens, with `null` in place of `NaN` and `Infinity`.
    json: String,
    /// The number of brackets that the line opens, less the number that it closes.
    depth_change: isize,
    /// The same for square brackets alone.
    array_depth_change: isize,
}

/// Returns `None` for a log line, which is one that holds anything but JSON tokens.
fn tokenize(line: &str) -> Option<LineTokens> {
    let mut json = String::new();
    let mut depth_change = 0;
    let mut array_depth_change = 0;
    let mut rest = line;
    while !rest.trim_start().is_empty() {
        let captures = TOKEN.as_ref()?.captures(rest)?;
        let token = captures[0].trim();
        let is_not_finite = captures.get(1).is_some();
        json += if is_not_finite { "null" } else { token };
        json.push(' ');
        match token {
            "{" | "[" => depth_change += 1,
            "}" | "]" => depth_change -= 1,
            _ => {}
        }
        array_depth_change += isize::from(token == "[") - isize::from(token == "]");
        rest = &rest[captures[0].len()..];
    }
    Some(LineTokens {
        json,
        depth_change,
        array_depth_change,
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn scan(text: &str, max_values: Option<usize>) -> Vec<ScannedPart<'_>> {
        let mut parts = Vec::new();
        let result: Result<(), ()> = JsonScanner::scan(text, max_values, |part| {
            parts.push(part);
            Ok(())
        });
        result.unwrap();
        parts
    }

    fn document(line: usize, json: Value) -> ScannedPart<'static> {
        ScannedPart::Document {
            line,
            json,
            is_multiline: false,
        }
    }

    #[test]
    fn documents_are_found_between_and_inside_log_lines() {
        let text = "[12:00:01] start {\n{\"a\": 1}\r\n0.00.303 I done {\"a\": 2} ok\n[\n  {\nload: 50%\n   \"a\": NaN,\n\"b\": \"]}\"}\n]\n{oops}\n";
        let expected = [
            (2, json!({"a": 1})),
            (3, json!({"a": 2})),
            (4, json!([{"a": null, "b": "]}"}])),
        ];
        assert_eq!(JsonScanner::parse_all(text).unwrap(), expected);
    }

    #[test]
    fn a_carriage_return_separates_documents() {
        let documents = JsonScanner::parse_all("{\"a\": 1}\r{\"a\": 2}\r").unwrap();
        assert_eq!(documents.len(), 2);
    }

    #[test]
    fn a_second_document_on_a_line_is_an_error() {
        assert_eq!(
            JsonScanner::parse_all("{\"a\": 1}{\"a\": 2}"),
            Err(JsonScanError::TwoOnOneLine { line: 1 })
        );
    }

    #[test]
    fn an_error_names_the_first_line_of_the_document() {
        assert_eq!(
            JsonScanner::parse_all("log\n{\"a\": 1,\n{\"a\": 2}\n"),
            Err(JsonScanError::Unterminated { line: 2 })
        );
        assert!(matches!(
            JsonScanner::parse_all("{\"a\": 1}\n{\"a\": \"cut\n"),
            Err(JsonScanError::Malformed { line: 2, .. })
        ));
    }

    #[test]
    fn a_scan_carries_on_after_each_damaged_document() {
        let text = "{\"a\": [1, 2\n{\"a\": 1}\nlog\n{\"a\": \"cut\n{\"a\": nan}\n{\"a\": 3,";
        let parts = scan(text, None);
        assert_eq!(parts[0], document(2, json!({"a": 1})));
        assert_eq!(parts[4], document(5, json!({"a": null})));
        assert!(matches!(
            parts[..],
            [
                _,
                ScannedPart::Unreadable(JsonScanError::Unterminated { line: 1 }),
                ScannedPart::LogLine {
                    line: 3,
                    text: "log"
                },
                ScannedPart::Unreadable(JsonScanError::Malformed { line: 4, .. }),
                _,
                ScannedPart::Unreadable(JsonScanError::Unterminated { line: 6 }),
            ]
        ));
    }

    #[test]
    fn the_limit_on_values_is_for_each_document_however_it_is_laid_out() {
        let too_large = ScannedPart::Unreadable(JsonScanError::TooLarge {
            line: 1,
            max_values: 3,
        });
        for text in ["[1,2,3,4]", "[1,\n2,\n3,\n4]", "log {\"a\":[[[]]]}"] {
            assert_eq!(scan(text, Some(3))[0], too_large, "{text}");
        }
        let expected = [document(1, json!([1, 2, 3])), document(2, json!([4, 5, 6]))];
        assert_eq!(scan("[1,2,3]\n[4,5,6]", Some(3)), expected);
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(1000))]
        #[test]
        fn no_text_panics(text in r#"([{}\[\]",:\n\\é 1]|NaN|"a"){0,20}"#) {
            let _ = JsonScanner::parse_all(&text);
        }
    }
}
