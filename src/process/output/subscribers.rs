//! Delivers each line of output to its subscribers, and keeps the last few for error messages.

use std::collections::VecDeque;

use super::line::{OutputLine, Stream};
use crate::platform::Moment;
use crate::template::secret;

const MAX_RECENT_LINES: usize = 5;
/// A line that is quoted in an error message is truncated to this length.
pub const MAX_QUOTED_LINE_BYTES: usize = 200;

type LineCallback = Box<dyn FnMut(&OutputLine) + Send>;

#[derive(Default)]
pub struct LineSubscribers {
    callbacks: Vec<LineCallback>,
    /// The last lines, the oldest first.
    recent_lines: VecDeque<String>,
    line_count: u64,
}

impl LineSubscribers {
    pub fn add(&mut self, callback: LineCallback) {
        self.callbacks.push(callback);
    }

    pub fn deliver(&mut self, text: &str, at: Moment, stream: Stream) {
        self.line_count += 1;
        let line = OutputLine {
            text,
            at,
            stream,
            number: self.line_count,
        };
        for callback in &mut self.callbacks {
            callback(&line);
        }
        self.remember(text);
    }

    pub fn recent_lines(&self) -> Vec<String> {
        self.recent_lines.iter().cloned().collect()
    }

    fn remember(&mut self, text: &str) {
        // The buffer of the oldest line is reused, so that a line costs no allocation.
        let mut buffer = String::new();
        if self.recent_lines.len() == MAX_RECENT_LINES
            && let Some(oldest) = self.recent_lines.pop_front()
        {
            buffer = oldest;
            buffer.clear();
        }
        let text = secret::redact(text);
        buffer.push_str(&text[..text.floor_char_boundary(MAX_QUOTED_LINE_BYTES)]);
        self.recent_lines.push_back(buffer);
    }
}
