//! Escapes text for a terminal, Markdown and HTML. Names, notes and log lines come from manifests
//! and apps, so a report must show them as text and never interpret them.

use std::ops::Range;

/// Replaces with a space each character that could control a terminal, reverse the direction of a
/// line, or make XML invalid. Line breaks are kept.
pub fn strip_control_characters(text: &str) -> String {
    text.replace(is_unsafe_to_print, " ")
}

/// Whether [`strip_control_characters`] replaces `character`.
pub fn is_unsafe_to_print(character: char) -> bool {
    let is_control = character.is_control() && character != '\n';
    let sets_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    let is_noncharacter = matches!(character, '\u{fffe}' | '\u{ffff}');
    is_control || sets_direction || is_noncharacter
}

/// Escapes text for HTML or XML, whether it goes in an element or in an attribute.
pub fn escape_html(text: &str) -> String {
    strip_control_characters(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// Like [`escape_html`], but what the sentence has between backticks becomes code.
pub fn sentence_as_html(sentence: &str) -> String {
    let mut html = String::new();
    let mut position = 0;
    for span in code_spans(sentence) {
        html += &escape_html(&sentence[position..span.start - 1]);
        html += &format!("<code>{}</code>", escape_html(&sentence[span.clone()]));
        position = span.end + 1;
    }
    html + &escape_html(&sentence[position..])
}

/// Escapes only what Markdown would take for syntax, so that the file is readable unrendered too.
pub fn escape_markdown(text: &str) -> String {
    let text = strip_control_characters(text.trim());
    escape_markdown_range(&text, 0..text.len())
}

/// Like [`escape_markdown`], but what the sentence has between backticks becomes code.
pub fn sentence_as_markdown(sentence: &str) -> String {
    let text = strip_control_characters(sentence.trim());
    let mut markdown = String::new();
    let mut position = 0;
    for span in code_spans(&text) {
        markdown += &escape_markdown_range(&text, position..span.start - 1);
        let code = escape_markdown_range(&text, span.clone());
        // Backticks do not reliably protect their content: a `|` still ends a table's cell, and a
        // URL can swallow the opening one. So they hold only what is harmless without them. An `@`
        // is followed by an entity in a pull request's comment, which backticks would show.
        if code == text[span.clone()] && !code.contains('@') {
            markdown += &format!("`{code}`");
        } else {
            markdown += &format!("<code>{code}</code>");
        }
        position = span.end + 1;
    }
    markdown + &escape_markdown_range(&text, position..text.len())
}

/// The contents of each pair of backticks that stands apart from other words, on one line. Any other
/// backtick is text, such as the opening quotation mark in a quoted line of a log.
fn code_spans(text: &str) -> Vec<Range<usize>> {
    let joins_word = |character: char| character.is_alphanumeric() || character == '`';
    let backticks: Vec<usize> = text.match_indices('`').map(|(index, _)| index).collect();
    let mut spans: Vec<Range<usize>> = Vec::new();
    for pair in backticks.windows(2) {
        let (opening, closing) = (pair[0], pair[1]);
        let content = &text[opening + 1..closing];
        let is_taken = spans.last().is_some_and(|span| span.end == opening);
        let stands_apart =
            !text[..opening].ends_with(joins_word) && !text[closing + 1..].starts_with(joins_word);
        let is_code = !content.is_empty() && content == content.trim() && !content.contains('\n');
        if !is_taken && stands_apart && is_code {
            spans.push(opening + 1..closing);
        }
    }
    spans
}

/// Whether a character is syntax depends on its neighbours, which may be outside `range`.
fn escape_markdown_range(text: &str, range: Range<usize>) -> String {
    let mut escaped = String::new();
    for (offset, character) in text[range.clone()].char_indices() {
        let index = range.start + offset;
        let before = &text[..index];
        let after = &text[index + character.len_utf8()..];
        if character == '\n' {
            // A real line break would end a table's row.
            escaped.push_str("<br>");
            continue;
        }
        if is_markdown_syntax(before, character, after) {
            escaped.push('\\');
        }
        escaped.push(character);
    }
    escaped
}

fn is_markdown_syntax(before: &str, character: char, after: &str) -> bool {
    match character {
        '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '#' | '$' => true,
        // An underscore inside a word, as in `child_cpu`, is not emphasis.
        '_' => {
            !(before.ends_with(char::is_alphanumeric) && after.starts_with(char::is_alphanumeric))
        }
        // These start a list or a rule, but only at the start of a line.
        '-' | '+' | '=' => before.is_empty() && !after.starts_with(char::is_alphanumeric),
        // These start a numbered list if they follow one to nine digits.
        '.' | ')' => {
            (1..10).contains(&before.len())
                && before.bytes().all(|byte| byte.is_ascii_digit())
                && after.starts_with(' ')
        }
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use super::{escape_html, escape_markdown, sentence_as_html, sentence_as_markdown};

    #[test]
    fn markdown_syntax_is_escaped() {
        assert_eq!(
            escape_markdown("a|b <img src=x> [l](u) *x* _y_\n# `z`"),
            r"a\|b \<img src=x\> \[l\](u) \*x\* \_y\_<br>\# \`z\`"
        );
        assert_eq!(escape_markdown("- item"), r"\- item");
        assert_eq!(escape_markdown("1. item"), r"1\. item");
    }

    #[test]
    fn numbers_and_metric_names_are_left_as_they_are() {
        assert_eq!(escape_markdown("-3.1% in child_cpu"), "-3.1% in child_cpu");
    }

    #[test]
    fn backticks_in_a_sentence_become_code() {
        let sentence = "run `runner explain` or `--format csv` on *it*";
        assert_eq!(
            sentence_as_markdown(sentence),
            r"run `runner explain` or `--format csv` on \*it\*"
        );
        assert_eq!(
            sentence_as_html(sentence),
            "run <code>runner explain</code> or <code>--format csv</code> on *it*"
        );
    }

    #[test]
    fn a_name_between_backticks_cannot_add_markup() {
        let sentence = "in `<b>|[l](u)` and `a` <i> `@b`";
        assert_eq!(
            sentence_as_markdown(sentence),
            r"in <code>\<b\>\|\[l\](u)</code> and `a` \<i\> <code>@b</code>"
        );
        assert_eq!(
            sentence_as_html(sentence),
            "in <code>&lt;b&gt;|[l](u)</code> and <code>a</code> &lt;i&gt; <code>@b</code>"
        );
    }

    #[test]
    fn backticks_that_enclose_no_code_stay_text() {
        for text in ["`a' or `b'", "```sh```", "`a``b`", "`a\nb`", "``", "`"] {
            assert_eq!(sentence_as_markdown(text), escape_markdown(text));
            assert_eq!(sentence_as_html(text), escape_html(text));
        }
    }
}
