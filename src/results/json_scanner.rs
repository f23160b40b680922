//! JSON documents among log lines: one on a line, after a line's prefix, or spread over several lines.

use std::sync::LazyLock;

use regex::{Captures, Regex};
use serde_json::Value;

const LARGEST: usize = 256 << 20;

/// A JSON token with the space around it. Python and Google Benchmark write `NaN` and `Infinity` too.
static TOKEN: LazyLock<Option<Regex>> = LazyLock::new(|| {
    let scalar = r#""(?:[^"\\]|\\.)*"|-?[0-9]+(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?\b|true|false|null"#;
    Regex::new(&format!(
        r"^\s*(?:[{{}}\[\],:]|{scalar}|(-?(?:NaN|Infinity)))\s*"
    ))
    .ok()
});

#[derive(Default)]
pub struct JsonScanner {
    /// The start of a document that goes on, and how deep in brackets it is.
    pending: String,
    depth: isize,
    line: usize,
    began: usize,
    /// The first JSON that could not be read.
    damage: Option<String>,
}

/// The tokens of `text` with `null` for what is not a number, and how much deeper they lead. `None` for a log line.
fn tokens(mut text: &str) -> Option<(String, isize)> {
    let (mut json, mut depth) = (String::new(), 0);
    while !text.trim_start().is_empty() {
        let token: Captures = TOKEN.as_ref()?.captures(text)?;
        let written = token[0].trim();
        json += if token.get(1).is_some() {
            "null"
        } else {
            written
        };
        json.push(' ');
        depth +=
            isize::from(matches!(written, "{" | "[")) - isize::from(matches!(written, "}" | "]"));
        text = &text[token[0].len()..];
    }
    Some((json, depth))
}

impl JsonScanner {
    /// Every document of `text` with the number of its first line.
    pub fn parse_all(text: &str) -> Result<Vec<(usize, Value)>, String> {
        let text = text.trim_start_matches('\u{feff}');
        if let Ok(whole) = serde_json::from_str(text) {
            return Ok(vec![(1, whole)]);
        }
        let mut documents = Self::default();
        let found = text
            .lines()
            .flat_map(|line| line.split('\r'))
            .filter_map(|line| documents.feed(line).map(|found| (documents.began, found)));
        let found = found.collect();
        documents.first_error().map_or(Ok(found), Err)
    }

    /// Gives the document that `line` ends, if it ends one.
    pub fn feed(&mut self, line: &str) -> Option<Value> {
        self.line += 1;
        let mut line = line.trim();
        if self.pending.is_empty() {
            self.began = self.line;
            // `[INFO] …` and `[12:00:01] …` start as an array would.
            let opens = line.starts_with('{') || line.starts_with('[') && tokens(line).is_some();
            let start = if opens { 0 } else { line.find("{\"")? };
            line = &line[start..];
            let mut stream = serde_json::Deserializer::from_str(line).into_iter();
            match stream.next()? {
                Ok(document) => {
                    if line[stream.byte_offset()..]
                        .trim_start_matches([' ', ','])
                        .starts_with("{\"")
                    {
                        self.spoil("another document follows on the same line");
                    }
                    return Some(document);
                }
                Err(error) if start == 0 && line.starts_with("{\"") && tokens(line).is_none() => {
                    self.spoil(&error.to_string());
                    return None;
                }
                Err(error) if line.starts_with('[') && !error.is_eof() && !line.contains('{') => {
                    return None;
                }
                Err(_) => {}
            }
        }
        let (json, depth) = tokens(line)?;
        self.pending += &json;
        self.depth += depth;
        if self.depth > 0 && self.pending.len() < LARGEST {
            return None;
        }
        self.depth = 0;
        serde_json::from_str(&std::mem::take(&mut self.pending))
            .inspect_err(|error| self.spoil(&error.to_string()))
            .ok()
    }

    fn spoil(&mut self, error: &str) {
        let cause = error.split(" at line ").next().unwrap_or(error);
        self.damage.get_or_insert(format!(
            "the JSON that starts on line {} is damaged: {cause}",
            self.began
        ));
    }

    /// Why some document may be missing, once all lines are in.
    pub fn first_error(&self) -> Option<String> {
        let unfinished = (!self.pending.is_empty())
            .then(|| format!("the JSON that starts on line {} does not end", self.began));
        self.damage.clone().or(unfinished)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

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
    fn no_document_is_lost_without_a_word() {
        assert_eq!(
            JsonScanner::parse_all("{\"a\": 1}\r{\"a\": 2}\r")
                .unwrap()
                .len(),
            2
        );
        assert!(
            JsonScanner::parse_all("{\"a\": 1}{\"a\": 2}")
                .unwrap_err()
                .contains("on the same line")
        );
    }

    #[test]
    fn a_damaged_document_is_located() {
        assert!(
            JsonScanner::parse_all("log\n{\"a\": 1,\n{\"a\": 2}\n")
                .unwrap_err()
                .contains("line 2 does not end")
        );
        assert!(
            JsonScanner::parse_all("{\"a\": 1}\n{\"a\": \"cut\n")
                .unwrap_err()
                .contains("line 2 is damaged")
        );
    }

    proptest::proptest! {
        #![proptest_config(crate::seeded(1000))]
        #[test]
        fn no_text_panics(text in r#"([{}\[\]",:\n\\é 1]|NaN|"a"){0,20}"#) {
            let _ = JsonScanner::parse_all(&text);
        }
    }
}
