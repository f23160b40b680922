//! Escapes text for a terminal, Markdown and HTML. Names, notes and log lines come from manifests
//! and apps, so a report must show them as text and never interpret them.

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

/// Escapes only what Markdown would take for syntax, so that the file is readable unrendered too.
pub fn escape_markdown(text: &str) -> String {
    let text = strip_control_characters(text.trim());
    let mut escaped = String::new();
    for (index, character) in text.char_indices() {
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
    use super::escape_markdown;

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
}
