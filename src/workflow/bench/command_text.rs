//! Splits a command that was typed as one argument, and refuses what only a shell could run.

/// Why a text is not a program with its arguments.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum CommandTextError {
    #[error("it is empty")]
    Empty,
    #[error("it has a quote that is not closed, or ends in a backslash")]
    Unfinished,
    #[error(
        "{0:?} is shell syntax; pass --shell to run it in a shell, or quote it to pass it on as it is"
    )]
    ShellSyntax(char),
    #[error(
        "`{0}` sets a variable, which is shell syntax; pass --shell, or begin the command with `env`"
    )]
    Assignment(String),
}

/// The words of `text`, with quotes and backslashes as in a POSIX shell.
pub fn split_command(text: &str) -> Result<Vec<String>, CommandTextError> {
    let text = text.trim();
    if let Some(character) = first_shell_syntax(text) {
        return Err(CommandTextError::ShellSyntax(character));
    }
    let words = shlex::split(text).ok_or(CommandTextError::Unfinished)?;
    match words.first() {
        None => Err(CommandTextError::Empty),
        Some(word) if word.contains('=') && !word.starts_with(['.', '/']) => {
            Err(CommandTextError::Assignment(word.clone()))
        }
        Some(_) => Ok(words),
    }
}

/// The first character that a shell would act on, other than to split or to quote.
fn first_shell_syntax(text: &str) -> Option<char> {
    let mut open_quote = None;
    let mut starts_word = true;
    let mut characters = text.chars().peekable();
    while let Some(character) = characters.next() {
        match (open_quote, character) {
            (Some(quote), _) if character == quote => open_quote = None,
            (Some('\''), _) => {}
            (_, '\\') => {
                characters.next();
            }
            (_, '$' | '`') => return Some(character),
            (Some(_), _) => {}
            (None, '\'' | '"') => open_quote = Some(character),
            (None, '|' | '&' | ';' | '<' | '>' | '(' | ')' | '*' | '?' | '[' | '\n') => {
                return Some(character);
            }
            (None, '~' | '#') if starts_word => return Some(character),
            // `find` and `xargs` take `{}`, which a shell leaves alone.
            (None, '{') if characters.peek() != Some(&'}') => return Some(character),
            (None, _) => {}
        }
        starts_word = character.is_whitespace();
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoted_syntax_is_an_ordinary_argument() {
        let words = split_command(r#" grep 'a|b $c' "d > \$e" f\* {} a~b -D=1#2 "#).unwrap();
        assert_eq!(
            words,
            ["grep", "a|b $c", "d > $e", "f*", "{}", "a~b", "-D=1#2"]
        );
    }

    #[test]
    fn what_a_shell_would_act_on_is_refused() {
        let cases = [
            ("a | b", '|'),
            ("a > f", '>'),
            ("a && b", '&'),
            ("a *.txt", '*'),
            ("a \"$HOME\"", '$'),
            ("a ~/f", '~'),
            ("a # b", '#'),
            ("a {1,2}", '{'),
            ("a\nb", '\n'),
            ("a 'b' `c`", '`'),
        ];
        for (text, character) in cases {
            assert_eq!(
                split_command(text),
                Err(CommandTextError::ShellSyntax(character))
            );
        }
        assert_eq!(
            split_command("A=1 a"),
            Err(CommandTextError::Assignment("A=1".into()))
        );
        assert_eq!(split_command("a 'b"), Err(CommandTextError::Unfinished));
        assert_eq!(split_command(" "), Err(CommandTextError::Empty));
    }
}
