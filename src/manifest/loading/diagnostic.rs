//! Turns problems into error messages that quote and underline the manifest's own text.

use std::fmt::{self, Display};

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::node::Node;
use super::source::{SourceSpan, SourceText};
use crate::manifest::problem::{MAX_REPORTED_PROBLEMS, Problem, Underline};

/// One mistake, with its position in a file.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub file: String,
    /// Counted from 1.
    pub line: usize,
    /// Counted from 1, in characters.
    pub column: usize,
    pub message: String,
    /// The message, followed by the offending line with the mistake underlined.
    pub rendered: String,
}

impl Diagnostic {
    fn locate(level: Level, sources: &[SourceText], root: &Node, problem: &Problem) -> Self {
        let node = root.nearest(&problem.at);
        let span = match problem.underline {
            Underline::Key => &node.key_span,
            Underline::Value => &node.value_span,
        };
        Self::new(level, sources, span, &problem.message)
    }

    /// A `problem` in the tree `root` that does not make the manifest invalid.
    pub(super) fn warning(sources: &[SourceText], root: &Node, problem: &Problem) -> Self {
        Self::locate(Level::WARNING, sources, root, problem)
    }

    fn new(level: Level, sources: &[SourceText], span: &SourceSpan, message: &str) -> Self {
        let source = &sources[span.source];
        let text = &source.text;
        let start = text.floor_char_boundary(span.range.start);
        let rest = &text[start..];

        // Of a table or an array that spans several lines, only the first line is underlined.
        let line_end = start + rest.find(['\r', '\n']).unwrap_or(rest.len());
        let end = text
            .floor_char_boundary(span.range.end)
            .clamp(start, line_end);
        let snippet = Snippet::source(text)
            .path(&source.name)
            .annotation(AnnotationKind::Primary.span(start..end));
        let report = [level.primary_title(message).element(snippet)];

        let (line, column) = line_and_column(text, start);
        Self {
            file: source.name.clone(),
            line,
            column,
            message: message.into(),
            rendered: Renderer::plain().render(&report),
        }
    }
}

/// The position of the byte at `offset`. Both numbers count from 1.
fn line_and_column(text: &str, offset: usize) -> (usize, usize) {
    let before = &text[..text.floor_char_boundary(offset)];
    let line_prefix = before.rsplit('\n').next().unwrap_or_default();
    (
        before.matches('\n').count() + 1,
        line_prefix.chars().count() + 1,
    )
}

/// The error for a manifest with mistakes. It holds them in order of file and line.
#[derive(Debug, Default)]
pub struct InvalidManifest(pub Vec<Diagnostic>);

impl InvalidManifest {
    /// A single mistake at `span`.
    pub(super) fn at(sources: &[SourceText], span: &SourceSpan, message: impl Display) -> Self {
        Self(vec![Diagnostic::new(
            Level::ERROR,
            sources,
            span,
            &message.to_string(),
        )])
    }

    /// A single mistake at the byte `offset` of a text that must not be shown.
    pub(super) fn unquoted(
        source: &SourceText,
        offset: usize,
        message: impl Display,
        note: &str,
    ) -> Self {
        let file = source.name.clone();
        let (line, column) = line_and_column(&source.text, offset);
        Self(vec![Diagnostic {
            rendered: format!("error: {message}\n --> {file}:{line}:{column}\n  = note: {note}"),
            file,
            line,
            column,
            message: message.to_string(),
        }])
    }

    /// Finds each of `problems` in the tree `root` and adds it, unless it is a duplicate.
    pub fn add(&mut self, sources: &[SourceText], root: &Node, problems: &[Problem]) {
        for (index, problem) in problems.iter().enumerate() {
            if self.0.len() >= MAX_REPORTED_PROBLEMS {
                break;
            }
            // Rendering is slow, so repeats are skipped before it as well as after it.
            if problems[..index].contains(problem) {
                continue;
            }
            let diagnostic = Diagnostic::locate(Level::ERROR, sources, root, problem);
            if !self.0.contains(&diagnostic) {
                self.0.push(diagnostic);
            }
        }
        self.0
            .sort_by(|a, b| a.file.cmp(&b.file).then(a.line.cmp(&b.line)));
    }

    /// `Ok` if there are no mistakes.
    pub fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }
}

impl Display for InvalidManifest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let rendered: Vec<&str> = self
            .0
            .iter()
            .map(|diagnostic| diagnostic.rendered.as_str())
            .collect();
        f.write_str(&rendered.join("\n\n"))
    }
}

impl std::error::Error for InvalidManifest {}
