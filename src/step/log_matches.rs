//! The lines that matched the pattern of a `log` step, and which of them steps have used up.

use std::collections::{HashSet, VecDeque};
use std::sync::Mutex;

use indexmap::IndexMap;

use crate::platform::Moment;
use crate::process::OutputLine;
use crate::process::wait::{self, lock};
use crate::template::{Pattern, secret};

/// How many of the latest matches of a pattern are kept for steps to consume.
const MAX_KEPT_MATCHES: usize = 1024;
/// A kept line, and each group captured from it, is cut to this length.
const MAX_KEPT_BYTES: usize = 4096;

/// Identifies a line among all the outputs of a run.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct LineId {
    output_index: usize,
    line_number: u64,
}

/// A line that matched a pattern.
#[derive(Clone)]
pub struct LineMatch {
    id: LineId,
    /// When the line arrived.
    pub at: Moment,
    pub text: String,
    /// The text of each named group that took part in the match.
    pub captures: IndexMap<String, String>,
}

/// Collects the latest lines of one output that match one pattern.
pub struct PatternWatch {
    pattern: Pattern,
    /// The position of the output in the run's `LogStreams`.
    output_index: usize,
    /// The oldest match comes first.
    matches: Mutex<VecDeque<LineMatch>>,
}

impl PatternWatch {
    pub fn new(pattern: Pattern, output_index: usize) -> Self {
        Self {
            pattern,
            output_index,
            matches: Mutex::default(),
        }
    }

    /// Keeps `line` if it matches, and wakes the steps that are waiting.
    pub fn record_if_matching(&self, line: &OutputLine) {
        let Some(line_match) = self.match_line(line) else {
            return;
        };
        let mut matches = lock(&self.matches);
        if matches.len() == MAX_KEPT_MATCHES {
            matches.pop_front();
        }
        matches.push_back(line_match);
        drop(matches);
        wait::notify();
    }

    fn match_line(&self, line: &OutputLine) -> Option<LineMatch> {
        // Most lines do not match, and `is_match` is much cheaper than `captures`.
        if !self.pattern.is_match(line.text) {
            return None;
        }
        let groups = self.pattern.captures(line.text)?;
        let mut captures = IndexMap::new();
        for name in self.pattern.capture_names().flatten() {
            if let Some(group) = groups.name(name) {
                captures.insert(name.to_owned(), truncated(group.as_str()));
            }
        }
        Some(LineMatch {
            id: LineId {
                output_index: self.output_index,
                line_number: line.number,
            },
            at: line.at,
            text: secret::redacted_excerpt(line.text, MAX_KEPT_BYTES),
            captures,
        })
    }

    /// The oldest match that `cursor` has neither passed nor consumed.
    pub fn next_match(&self, cursor: &LogCursor) -> Option<LineMatch> {
        let matches = lock(&self.matches);
        matches.iter().find(|line| cursor.can_use(line)).cloned()
    }
}

fn truncated(text: &str) -> String {
    text[..text.floor_char_boundary(MAX_KEPT_BYTES)].to_owned()
}

/// How far one list of steps has read in the output of a run.
#[derive(Default)]
pub struct LogCursor {
    /// Lines that arrived before this moment are ignored. It is normally the start of the previous
    /// step, so that a `log` step sees the line that the previous step caused.
    pub since: Moment,
    /// The lines that have satisfied a step already.
    consumed: HashSet<LineId>,
}

impl LogCursor {
    pub fn starting_at(since: Moment) -> Self {
        Self {
            since,
            ..Self::default()
        }
    }

    fn can_use(&self, line: &LineMatch) -> bool {
        line.at >= self.since && !self.consumed.contains(&line.id)
    }

    /// Makes sure that `line` satisfies no later step, whatever pattern that step has.
    pub(super) fn consume(&mut self, line: &LineMatch) {
        self.consumed.insert(line.id);
    }
}
