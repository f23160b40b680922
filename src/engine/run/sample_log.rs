//! Writes the collectors' raw samples to a run's `samples.jsonl` as they are taken.

use std::fs::File;
use std::io::{self, Write};
use std::sync::{Arc, Mutex};

use serde::Serialize;
use serde_json::json;

use crate::collect::RawSample;
use crate::platform::Moment;
use crate::process::wait::lock;

const MAX_FILE_MIB: usize = 256;

/// Marks a sample that was taken as a window opened or closed.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum WindowEdge {
    Open,
    Close,
}

/// The file, or the first error in writing to it. Nothing is written after an error.
pub struct SampleLog(Mutex<Result<SampleFile, Arc<io::Error>>>);

struct SampleFile {
    file: File,
    length: usize,
}

impl SampleFile {
    fn write_line(&mut self, line: String) -> io::Result<()> {
        self.length += line.len();
        if self.length > MAX_FILE_MIB << 20 {
            let message = format!("it reached the limit of {MAX_FILE_MIB} MiB");
            return Err(io::Error::new(io::ErrorKind::FileTooLarge, message));
        }
        self.file.write_all(line.as_bytes())
    }
}

impl SampleLog {
    pub fn new(file: File) -> Self {
        Self(Mutex::new(Ok(SampleFile { file, length: 0 })))
    }

    /// Writes one line, unless `sample` is empty. Its time is rounded to milliseconds.
    pub fn append(&self, collector: &str, edge: Option<WindowEdge>, sample: RawSample) {
        let Some(values) = sample else { return };
        let seconds = (Moment::now().seconds() * 1e3).round() / 1e3;
        let mut line = json!({"t": seconds, "collector": collector, "values": values});
        if let Some(edge) = edge {
            line["edge"] = json!(edge);
        }
        let mut log = lock(&self.0);
        if let Ok(file) = log.as_mut()
            && let Err(error) = file.write_line(line.to_string() + "\n")
        {
            *log = Err(Arc::new(error));
        }
    }

    /// The error that left the file incomplete, if there was one.
    pub fn write_error(&self) -> Option<Arc<io::Error>> {
        lock(&self.0).as_ref().err().cloned()
    }
}
