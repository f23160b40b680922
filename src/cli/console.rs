//! Printing to stdout and stderr. Everything that is printed passes through here, so this is where
//! CI commands and terminal control codes are escaped. Secrets are redacted from diagnostics; a
//! command's result is made from what is stored, which has none.

use std::io::{self, Write};

use anyhow::Result;

use super::log_escape::OutputSyntax;
use crate::report::strip_control_characters;
use crate::template::secret;

/// Prints a command's result, which is plain text or Markdown, to stdout.
pub fn print_output(text: &str) -> Result<()> {
    print_output_as(OutputSyntax::Text, text)
}

/// Prints a command's result to stdout. It is no error if the reader has closed the pipe, as `head`
/// does.
pub fn print_output_as(syntax: OutputSyntax, text: &str) -> Result<()> {
    match write_to_stdout(&syntax.escape(text)) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

fn write_to_stdout(text: &str) -> io::Result<()> {
    let mut stdout = io::stdout();
    stdout.write_all(text.as_bytes())?;
    stdout.flush()
}

/// Prints a line of progress, a warning or an error to stderr. A failure to print is ignored,
/// because a closed terminal must not keep a run from being cleaned up.
pub fn print_diagnostic(line: &str) {
    let line = sanitize_diagnostic(line) + "\n";
    let _ = io::stderr().write_all(line.as_bytes());
}

/// Removes secrets, control characters and CI commands. A diagnostic can quote an app's output or a
/// manifest, and either may contain them all.
pub fn sanitize_diagnostic(line: &str) -> String {
    OutputSyntax::Text.escape(&strip_control_characters(&secret::redact(line)))
}
