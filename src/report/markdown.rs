//! Text as Markdown that shows just that text.

use super::strip_control_characters;

pub fn escape(text: &str) -> String {
    let text = strip_control_characters(text.trim());
    let mut escaped = String::new();
    for (index, character) in text.char_indices() {
        let (before, after) = (&text[..index], &text[index + character.len_utf8()..]);
        let is_syntax = match character {
            '\\' | '`' | '*' | '[' | ']' | '<' | '>' | '|' | '&' | '~' | '#' | '$' => true,
            '_' => {
                !(before.ends_with(char::is_alphanumeric)
                    && after.starts_with(char::is_alphanumeric))
            }
            // These start a list or a rule, but only at the start of a line.
            '-' | '+' | '=' => index == 0 && !after.starts_with(char::is_alphanumeric),
            '.' | ')' => {
                (1..10).contains(&index)
                    && before.bytes().all(|byte| byte.is_ascii_digit())
                    && after.starts_with(' ')
            }
            _ => false,
        };
        match character {
            '\n' => escaped.push_str("<br>"),
            _ if is_syntax => escaped.extend(['\\', character]),
            _ => escaped.push(character),
        }
    }
    escaped
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn text_stays_text_and_figures_stay_readable() {
        assert_eq!(
            escape("a|b <img src=x> [l](u) *x* _y_\n# `z`"),
            r"a\|b \<img src=x\> \[l\](u) \*x\* \_y\_<br>\# \`z\`"
        );
        assert_eq!(
            [escape("- item"), escape("1. item")],
            [r"\- item", r"1\. item"]
        );
        assert_eq!(escape("-3.1% in child_cpu"), "-3.1% in child_cpu");
    }
}
