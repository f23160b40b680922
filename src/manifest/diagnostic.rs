//! Mistakes in a manifest, each underlined in the text that it came from.

use std::fmt;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::node::{KeyPath, Node, Origin};
use crate::template::closest_match;

/// A file, or an option on the command line.
#[derive(Clone, Debug, Default)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// Where its relative paths start.
    pub dir: PathBuf,
}

/// A mistake, located by its keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    pub(super) at: KeyPath,
    in_key: bool,
    message: String,
    pub(super) repair: Option<Box<Repair>>,
}

/// How to get past a mistake, so that those behind it can be reported with it.
#[derive(Clone, Debug, PartialEq)]
pub enum Repair {
    Rename(String),
    Remove,
    Replace(serde_json::Value),
}

impl Problem {
    pub fn new(at: KeyPath, message: impl Into<String>) -> Self {
        Self {
            at,
            in_key: false,
            message: message.into(),
            repair: None,
        }
    }

    pub(super) fn repaired_by(self, repair: Option<Repair>) -> Self {
        Self {
            repair: repair.map(Box::new),
            ..self
        }
    }

    pub fn in_key(at: KeyPath, message: impl Into<String>) -> Self {
        Self {
            in_key: true,
            ..Self::new(at, message)
        }
    }
}

/// The end of a message about a word that is not one of `known`.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match closest_match(typed, known.iter().copied()) {
        Some(near) => format!("; did you mean `{near}`?"),
        None if known.is_empty() => "; there are none".into(),
        None => format!(
            "; there are: {}{}",
            known[..known.len().min(30)].join(", "),
            if known.len() > 30 { ", …" } else { "" }
        ),
    }
}

/// One mistake in its file.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub file: String,
    /// From 1.
    pub line: usize,
    pub column: usize,
    pub message: String,
    /// With the user's own line, underlined.
    pub rendered: String,
}

/// Everything that is wrong with a manifest, ready to be shown.
#[derive(Debug, Default)]
pub struct InvalidManifest(pub Vec<Diagnostic>);

impl InvalidManifest {
    pub fn at(sources: &[Source], origin: &Origin, message: &str) -> Self {
        let source = &sources[origin.source];
        // The first line is enough of a table or a long array.
        let (before, from) = source
            .text
            .split_at(source.text.floor_char_boundary(origin.span.start));
        let line_end = before.len() + from.find(['\r', '\n']).unwrap_or(from.len());
        let span = before.len()
            ..source
                .text
                .floor_char_boundary(origin.span.end)
                .clamp(before.len(), line_end);
        let snippet = Snippet::source(&source.text)
            .path(&source.name)
            .annotation(AnnotationKind::Primary.span(span));
        Self(vec![Diagnostic {
            file: source.name.clone(),
            line: before.matches('\n').count() + 1,
            column: before
                .rsplit('\n')
                .next()
                .unwrap_or_default()
                .chars()
                .count()
                + 1,
            message: message.into(),
            rendered: Renderer::plain()
                .render(&[Level::ERROR.primary_title(message).element(snippet)]),
        }])
    }

    /// Keeps them in the order of the text, each once.
    pub fn add(&mut self, sources: &[Source], root: &Node, problems: &[Problem]) {
        const MOST_SHOWN: usize = 50;
        for (index, problem) in problems.iter().enumerate() {
            if self.0.len() < MOST_SHOWN && !problems[..index].contains(problem) {
                let node = root.nearest(&problem.at);
                let found = Self::at(
                    sources,
                    if problem.in_key {
                        &node.key
                    } else {
                        &node.origin
                    },
                    &problem.message,
                )
                .0;
                self.0.extend(
                    found
                        .into_iter()
                        .filter(|new| !self.0.contains(new))
                        .collect::<Vec<_>>(),
                );
            }
        }
        self.0
            .sort_by(|a, b| (&a.file, a.line).cmp(&(&b.file, b.line)));
    }

    pub fn into_result(self) -> Result<(), Self> {
        if self.0.is_empty() { Ok(()) } else { Err(self) }
    }

    /// `Ok` when there are no problems.
    pub fn check(sources: &[Source], root: &Node, problems: Vec<Problem>) -> Result<(), Self> {
        let mut found = Self::default();
        found.add(sources, root, &problems);
        found.into_result()
    }
}

impl fmt::Display for InvalidManifest {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(
            &self
                .0
                .iter()
                .map(|found| &*found.rendered)
                .collect::<Vec<_>>()
                .join("\n\n"),
        )
    }
}

impl std::error::Error for InvalidManifest {}
