//! Captures what a process tree prints: it is written to log files, and delivered to subscribers
//! line by line as it arrives.

mod captured_output;
mod last_lines;
mod line;
mod line_splitter;
mod log_file;
mod stream_reader;
mod subscribers;

pub use captured_output::{CapturedOutput, OutputWriters};
pub use last_lines::LastLines;
pub use line::{OutputLine, Stream};
pub use line_splitter::LineSplitter;
pub use log_file::LogFileError;
