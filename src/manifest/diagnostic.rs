//! Mistakes in a manifest, each underlined in the text that it came from.

use std::fmt;
use std::path::PathBuf;

use annotate_snippets::{AnnotationKind, Level, Renderer, Snippet};

use super::node::{At, Node, Origin};
use crate::template::nearest;

/// A file, or an option on the command line.
#[derive(Clone, Debug)]
pub struct Source {
    pub name: String,
    pub text: String,
    /// Where its relative paths start.
    pub dir: PathBuf,
}

/// A mistake, located by its keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Problem {
    at: At,
    in_key: bool,
    message: String,
}

impl Problem {
    pub fn new(at: At, message: impl Into<String>) -> Self {
        Self { at, in_key: false, message: message.into() }
    }

    pub fn in_key(at: At, message: impl Into<String>) -> Self {
        Self { in_key: true, ..Self::new(at, message) }
    }
}

/// The end of a message about a word that is not one of `known`.
pub fn suggest<'a>(typed: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let known: Vec<&str> = known.into_iter().collect();
    match nearest(typed, known.iter().copied()) {
        Some(near) => format!("; did you mean `{near}`?"),
        None if known.is_empty() => "; there are none".into(),
        None => format!(
            "; there are: {}{}",
            known[..known.len().min(30)].join(", "),
            if known.len() > 30 { ", …" } else { "" }
        ),
    }
}

/// Everything that is wrong with a manifest, ready to be shown.
#[derive(Debug)]
pub struct Invalid(Vec<String>);

impl Invalid {
    pub fn at(sources: &[Source], origin: &Origin, message: &str) -> Self {
        let source = &sources[origin.source];
        // The first line is enough of a table or a long array.
        let start = source.text.floor_char_boundary(origin.span.start);
        let line_end =
            source.text[start..].find(['\r', '\n']).map_or(source.text.len(), |length| start + length);
        let span = start..source.text.floor_char_boundary(origin.span.end).clamp(start, line_end);
        let snippet =
            Snippet::source(&source.text).path(&source.name).annotation(AnnotationKind::Primary.span(span));
        Self(vec![Renderer::plain().render(&[Level::ERROR.primary_title(message).element(snippet)])])
    }

    /// `Ok` when there are no problems.
    pub fn check(sources: &[Source], root: &Node, problems: Vec<Problem>) -> Result<(), Self> {
        const MOST_SHOWN: usize = 50;
        let mut shown = Vec::new();
        for problem in problems {
            if shown.len() < MOST_SHOWN && !shown.contains(&problem) {
                shown.push(problem);
            }
        }
        let render = |problem: &Problem| {
            let node = root.nearest(&problem.at);
            Self::at(sources, if problem.in_key { &node.key } else { &node.origin }, &problem.message).0
        };
        if shown.is_empty() { Ok(()) } else { Err(Self(shown.iter().flat_map(render).collect())) }
    }
}

impl fmt::Display for Invalid {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0.join("\n\n"))
    }
}

impl std::error::Error for Invalid {}
