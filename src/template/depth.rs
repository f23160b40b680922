//! Limits how deep the syntax tree of a template can be, before the engine parses it.
//!
//! The engine limits the nesting of brackets, but not a chain such as `1 + 1 + 1 …` or
//! `x | a | b …`. Each link of a chain is a level of the tree, and the engine walks the tree
//! recursively, so a long chain overflows the stack.

use super::error::TemplateError;

/// The most words and symbols in one expression. Each level of its tree takes at least one.
const MAX_EXPRESSION_TOKENS: usize = 500;
/// Each `elif` is nested in the branch before it.
const MAX_ELIF_TAGS: usize = 500;

/// Fails if an expression of `source` is too long. Otherwise returns the number of words and
/// symbols in all its tags. Syntax errors are left for the engine to report.
pub fn check_depth(source: &str) -> Result<usize, TemplateError> {
    let mut total_tokens = 0;
    let mut elif_tags = 0;
    let mut rest = source;
    while let Some((_, after_brace)) = rest.split_once('{') {
        rest = after_brace;
        if let Some(comment) = rest.strip_prefix('#') {
            rest = comment.split_once("#}").map_or("", |(_, after)| after);
        } else if let Some(expression) = rest.strip_prefix('{') {
            rest = scan_tag(expression, "}}", &mut total_tokens)?;
        } else if let Some(statement) = rest.strip_prefix('%') {
            if tag_content(statement).starts_with("elif") {
                elif_tags += 1;
            }
            rest = match after_tag(statement, "raw") {
                Some(raw_text) => after_raw_block(raw_text),
                None => scan_tag(statement, "%}", &mut total_tokens)?,
            };
        }
    }
    if elif_tags > MAX_ELIF_TAGS {
        return Err(TemplateError::TooManyBranches(MAX_ELIF_TAGS));
    }
    Ok(total_tokens)
}

/// `text` follows a `{%`. Skips the sign that controls whitespace, and the whitespace.
fn tag_content(text: &str) -> &str {
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    unsigned.trim_ascii_start()
}

/// `text` follows a `{%`. If that tag holds only `name`, returns the text after it.
fn after_tag<'a>(text: &'a str, name: &str) -> Option<&'a str> {
    let end = tag_content(text).strip_prefix(name)?.trim_ascii_start();
    let unsigned = end.strip_prefix(['-', '+']).unwrap_or(end);
    unsigned.strip_prefix("%}")
}

fn after_raw_block(text: &str) -> &str {
    text.match_indices("{%")
        .find_map(|(index, opening)| after_tag(&text[index + opening.len()..], "endraw"))
        .unwrap_or_default()
}

/// The length of the expression inside one pair of brackets, or outside all of them. Of the items
/// of a list only the longest counts, because they are not nested in each other.
#[derive(Default)]
struct BracketLevel {
    longest_item: usize,
    current_item: usize,
}

impl BracketLevel {
    fn length(&self) -> usize {
        self.longest_item.max(self.current_item)
    }
}

/// Checks the tag that `text` starts inside, and returns the text after its `closing` delimiter.
fn scan_tag<'a>(
    mut text: &'a str,
    closing: &str,
    total_tokens: &mut usize,
) -> Result<&'a str, TemplateError> {
    let mut level = BracketLevel::default();
    let mut outer_levels: Vec<BracketLevel> = Vec::new();
    loop {
        text = text.trim_ascii_start();
        if outer_levels.is_empty()
            && let Some(after_tag) = text.strip_prefix(closing)
        {
            return Ok(after_tag);
        }
        let Some(first) = text.chars().next() else {
            return Ok(text);
        };
        text = &text[token_length(text, first)..];
        *total_tokens += 1;
        level.current_item += 1;
        match first {
            '(' | '[' | '{' => outer_levels.push(std::mem::take(&mut level)),
            ')' | ']' | '}' => {
                let inner_length = level.length();
                level = outer_levels.pop().unwrap_or_default();
                level.current_item += inner_length;
            }
            ',' => {
                level.longest_item = level.length();
                level.current_item = 0;
            }
            _ => {}
        }
        if level.length() + outer_levels.len() > MAX_EXPRESSION_TOKENS {
            return Err(TemplateError::ExpressionTooLong(MAX_EXPRESSION_TOKENS));
        }
    }
}

/// The length in bytes of the string, word or symbol that starts `text` with the character `first`.
fn token_length(text: &str, first: char) -> usize {
    let is_in_word = |character: char| character.is_ascii_alphanumeric() || character == '_';
    if is_in_word(first) {
        return text.find(|next| !is_in_word(next)).unwrap_or(text.len());
    }
    if first != '"' && first != '\'' {
        return first.len_utf8();
    }
    let mut is_escaped = false;
    for (index, character) in text.char_indices().skip(1) {
        if character == first && !is_escaped {
            return index + 1;
        }
        is_escaped = character == '\\' && !is_escaped;
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::template::check_syntax;

    const LINKS: [&str; 7] = [
        "+1",
        "|abs",
        ".a",
        "[0]",
        "(1, 2)",
        " if 1 else 1",
        " is odd",
    ];

    #[test]
    fn a_long_chain_is_refused_whatever_comes_before_it() {
        for before in [
            "",
            "{# ' #}",
            "{% raw %}{{ '{%- endraw %}",
            r"{{ '\\' ~ '}}\'' }}",
            "{ '",
        ] {
            for link in LINKS {
                let source = format!("{before}{{{{ [{{'a': {{}}}}, x{}] }}}}", link.repeat(600));
                let expected = TemplateError::ExpressionTooLong(MAX_EXPRESSION_TOKENS);
                assert_eq!(check_depth(&source), Err(expected), "{before} {link}");
            }
        }
        let branches = format!("{{% if x %}}{}{{% endif %}}", "{% elif x %}".repeat(501));
        assert!(check_depth(&branches).is_err());
    }

    #[test]
    fn the_longest_chains_fit_the_stack_of_a_thread() {
        let branches = format!("{{% if x %}}{}{{% endif %}}", "{% elif x %}".repeat(500));
        let sum = format!("{{{{ x{} }}}}", "+1".repeat(249));
        let negation = format!("{{{{ {}x }}}}", "not ".repeat(499));
        for source in [branches, sum, negation] {
            assert!(check_depth(&source).is_ok());
            // The engine may refuse the template, but it must return.
            let _ = check_syntax(&source);
        }
    }

    #[test]
    fn long_lists_strings_and_text_are_not_limited() {
        let words = "a + ".repeat(1000);
        let list = "1 + 1, ".repeat(1000);
        let source = format!(
            "{words}{{{{ '{{{{' }}}}{words}{{{{ ['{words}', {list}] }}}}{{# {words} #}}\
            {{% raw %}}{{{{ {words} }}}}{{% endraw %}}"
        );
        assert_eq!(check_syntax(&source), Ok(()));
    }
}
