//! The sample app's log on standard output, whose lines scenarios wait for and time.

use std::io::{self, Write};

/// Prints `message` after a timestamp in microseconds. A closed output does not stop the app.
pub fn log_line(message: &str) {
    let _ = writeln!(io::stdout(), "{:.6} {message}", jiff::Timestamp::now());
}
