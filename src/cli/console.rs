//! Printing to stdout and stderr. Everything that is printed passes through here, so this is where
//! CI commands and terminal control codes are escaped. Secrets are redacted from diagnostics; a
//! command's result is made from what is stored, which has none.

use std::io::{self, BufWriter, Write};

use anyhow::Result;

use super::log_escape::OutputSyntax;
use crate::report::strip_control_characters;
use crate::template::secret;

/// Prints a command's result, which is plain text or Markdown, to stdout.
pub fn print_output(text: &str) -> Result<()> {
    print_output_as(OutputSyntax::Text, text)
}

/// Prints a command's result to stdout.
pub fn print_output_as(syntax: OutputSyntax, text: &str) -> Result<()> {
    stream_output_as(syntax, |output| output.write_all(text.as_bytes()))
}

/// Prints to stdout the text that `write` writes. It is no error if the reader has closed the pipe,
/// as `head` does.
pub fn stream_output_as(
    syntax: OutputSyntax,
    write: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> Result<()> {
    let mut output = EscapingStdout {
        syntax,
        line: Vec::new(),
        stdout: BufWriter::new(io::stdout()),
    };
    match write(&mut output).and_then(|()| output.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

/// Escapes whole lines, so that a marker is found even if it is written in pieces.
struct EscapingStdout {
    syntax: OutputSyntax,
    /// The start of a line whose end has not been written yet.
    line: Vec<u8>,
    stdout: BufWriter<io::Stdout>,
}

impl EscapingStdout {
    fn print_line(&mut self) -> io::Result<()> {
        let escaped = self.syntax.escape(&String::from_utf8_lossy(&self.line));
        self.line.clear();
        self.stdout.write_all(escaped.as_bytes())
    }
}

impl Write for EscapingStdout {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        for piece in bytes.split_inclusive(|byte| *byte == b'\n') {
            self.line.extend_from_slice(piece);
            if piece.ends_with(b"\n") {
                self.print_line()?;
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.print_line()?;
        self.stdout.flush()
    }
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
