//! Keeps printed text from acting on whatever shows it: a terminal, or the log of a CI system.
//!
//! Names, notes and quoted output come from manifests and apps, and CI systems obey the commands
//! that they find in stdout and stderr:
//!
//! - GitHub Actions obeys a line that starts with `::` after any whitespace, and `##[` anywhere.
//! - Azure Pipelines obeys `##vso[` anywhere.
//! - TeamCity obeys `##teamcity[` anywhere.
//!
//! One character of each such marker is escaped. An invisible character would not do, because
//! .NET's default string comparison can skip it.

use std::fmt::Write;

use crate::report::is_unsafe_to_print;

/// What starts a command anywhere in a line, if a `[` follows.
const INLINE_MARKERS: [&str; 3] = ["##", "##vso", "##teamcity"];
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The syntax of some output, which decides how a character is escaped in it.
#[derive(Clone, Copy, PartialEq)]
pub enum OutputSyntax {
    /// Plain text, Markdown, CSV and Go benchmark text. A backslash splits no field in these, and
    /// Markdown does not show it.
    Text,
    /// HTML and XML, in which a character reference keeps the value.
    Markup,
    /// JSON, in which an escape sequence keeps the value.
    Json,
    /// Our own commands for GitHub Actions, whose arguments contain no line break.
    GithubCommands,
}

impl OutputSyntax {
    /// Returns `text` without any CI command or terminal control code. Tabs and line feeds are kept.
    pub fn escape(self, text: &str) -> String {
        let mut escaped = String::with_capacity(text.len());
        let mut is_line_blank_so_far = true;
        for (index, character) in text.char_indices() {
            let is_control = character != '\t' && is_unsafe_to_print(character);
            let starts_command = match character {
                '[' => ends_with_inline_marker(&text[..index]),
                ':' if self == Self::GithubCommands => false,
                ':' => is_line_blank_so_far && text[index..].starts_with("::"),
                _ => false,
            };
            if starts_command || (is_control && self == Self::Json) {
                self.push_escaped(character, &mut escaped);
            } else if is_control {
                escaped.push(' ');
            } else {
                escaped.push(character);
            }

            let is_blank = is_control || character.is_whitespace() || character == BYTE_ORDER_MARK;
            is_line_blank_so_far = character == '\n' || (is_line_blank_so_far && is_blank);
        }
        escaped
    }

    fn push_escaped(self, character: char, output: &mut String) {
        let code = u32::from(character);
        // Writing to a string cannot fail.
        let _ = match self {
            Self::Text | Self::GithubCommands => write!(output, "\\{character}"),
            Self::Markup => write!(output, "&#{code};"),
            Self::Json => write!(output, "\\u{code:04x}"),
        };
    }
}

fn ends_with_inline_marker(text: &str) -> bool {
    INLINE_MARKERS.iter().any(|marker| {
        let start = text.len().saturating_sub(marker.len());
        text.as_bytes()[start..].eq_ignore_ascii_case(marker.as_bytes())
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::{Value, json};

    use super::*;

    /// Text that is dense with markers, parts of markers and control characters.
    const HOSTILE_TEXT: &str = "(::|:|#|##|\\[|vso|teamcity|\n|\r|\t| |\u{a0}|\u{85}|\u{1b}|\u{9b}|\u{202e}|\\\\|\"|é){0,20}";

    fn assert_is_inert(output: &str) {
        for line in output.split(['\n', '\r']) {
            assert!(!line.trim_start().starts_with("::"), "{output:?}");
        }
        for forbidden in [
            "##[",
            "##vso[",
            "##teamcity[",
            "\r",
            "\u{1b}",
            "\u{9b}",
            "\u{202e}",
        ] {
            assert!(!output.contains(forbidden), "{output:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded(2000))]

        #[test]
        fn no_command_or_control_code_is_left(text in HOSTILE_TEXT) {
            assert_is_inert(&OutputSyntax::Text.escape(&text));
            assert_is_inert(&OutputSyntax::Markup.escape(&text));
        }

        #[test]
        fn json_keeps_its_value(text in HOSTILE_TEXT) {
            let value = json!({&text: [[&text]]});
            let output = OutputSyntax::Json.escape(&format!("{value:#}"));
            assert_is_inert(&output);
            assert_eq!(serde_json::from_str::<Value>(&output).unwrap(), value);
        }
    }

    #[test]
    fn only_markers_are_changed() {
        let ordinary = "## Title [1]\n\tstd::vec at [::1]:80\n";
        assert_eq!(OutputSyntax::Text.escape(ordinary), ordinary);
        assert_eq!(
            OutputSyntax::Text.escape(" ::error::a ##[group]"),
            r" \::error::a ##\[group]"
        );
        assert_eq!(
            OutputSyntax::GithubCommands.escape("::error::a ##vso[b]"),
            r"::error::a ##vso\[b]"
        );
    }
}
