//! Follows a log file as it grows, through rotation and truncation, as `tail -F` does.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::output::{CapturedOutput, LineSplitter};
use super::wait::lock;
use crate::platform::Moment;
use crate::platform::files::{FileId, file_id};

/// How often the file is checked. The arrival time of a line is late by up to this much.
const POLL_INTERVAL: Duration = Duration::from_millis(10);
const MAX_READ_BYTES: u64 = 64 * 1024;

/// Publishes the new lines of a file from a background thread, until it is dropped.
pub struct FileFollower(Arc<Mutex<FollowedFile>>);

impl FileFollower {
    /// Starts following `path`, which need not exist yet. What the file already holds is from
    /// before this run, and is skipped.
    pub fn start(path: PathBuf) -> io::Result<Self> {
        let mut open_file = None;
        if path.is_file() {
            let mut file = File::open(&path)?;
            file.seek(SeekFrom::End(0))?;
            open_file = Some(file);
        }
        let followed = Arc::new(Mutex::new(FollowedFile {
            path,
            open_file,
            splitter: LineSplitter::default(),
            output: CapturedOutput::default(),
        }));
        let weak_handle = Arc::downgrade(&followed);
        std::thread::Builder::new().spawn(move || poll_until_dropped(&weak_handle))?;
        Ok(Self(followed))
    }

    /// The output to subscribe to for the file's lines.
    pub fn output(&self) -> CapturedOutput {
        lock(&self.0).output.clone()
    }

    /// Publishes the lines that have been written so far, without waiting for the next poll.
    pub fn read_pending(&self) {
        lock(&self.0).read_new_lines();
    }

    /// Publishes what has been written so far, including a last line that has no line ending.
    pub fn finish(&self) {
        let mut followed = lock(&self.0);
        followed.read_new_lines();
        followed.flush_partial_line();
    }
}

fn poll_until_dropped(weak_handle: &Weak<Mutex<FollowedFile>>) {
    while let Some(followed) = weak_handle.upgrade() {
        lock(&followed).read_new_lines();
        // Holding it during the sleep would keep the file open after the follower is dropped.
        drop(followed);
        std::thread::sleep(POLL_INTERVAL);
    }
}

struct FollowedFile {
    path: PathBuf,
    /// After a rotation, this is no longer the file at `path`.
    open_file: Option<File>,
    splitter: LineSplitter,
    output: CapturedOutput,
}

impl FollowedFile {
    /// Reads the open file to its end. If another file is now at the path, it switches to that.
    fn read_new_lines(&mut self) {
        // The path is checked first. If it shows a rotation, the old file is complete by then.
        let id_at_path = self.id_of_file_at_path();
        // After an error, the next poll tries again.
        let _ = self.read_open_file();
        let open_id = self.id_of_open_file();
        if id_at_path.is_some() && id_at_path != open_id {
            self.flush_partial_line();
            self.open_file = File::open(&self.path).ok();
            let _ = self.read_open_file();
        }
    }

    fn id_of_file_at_path(&self) -> Option<FileId> {
        let metadata = fs::metadata(&self.path).ok()?;
        metadata.is_file().then(|| file_id(&metadata))
    }

    fn id_of_open_file(&self) -> Option<FileId> {
        let metadata = self.open_file.as_ref()?.metadata().ok()?;
        Some(file_id(&metadata))
    }

    /// Reads up to the length that the file has now, so that a fast writer cannot keep it reading.
    fn read_open_file(&mut self) -> io::Result<()> {
        let Some(file) = &mut self.open_file else {
            return Ok(());
        };
        let mut position = file.stream_position()?;
        let length = file.metadata()?.len();
        let was_truncated = length < position;
        if was_truncated {
            file.rewind()?;
            position = 0;
        }

        let mut remaining = length - position;
        let read_at = Moment::now();
        let mut buffer = vec![0; remaining.min(MAX_READ_BYTES) as usize];
        while remaining > 0 {
            let count = file.read(&mut buffer)?;
            if count == 0 {
                break;
            }
            self.splitter
                .feed(&buffer[..count], |text| self.output.publish(text, read_at));
            remaining = remaining.saturating_sub(count as u64);
        }
        Ok(())
    }

    fn flush_partial_line(&mut self) {
        self.splitter
            .flush(|text| self.output.publish(text, Moment::now()));
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn each_new_line_is_published_once_through_rotation_and_truncation() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("app.log");
        fs::write(&path, "from an earlier run\n").unwrap();
        let follower = FileFollower::start(path.clone()).unwrap();
        let lines = Arc::new(Mutex::new(Vec::new()));
        let subscriber_lines = lines.clone();
        follower
            .output()
            .subscribe(move |line| lock(&subscriber_lines).push(line.text.to_owned()));

        let mut log = File::options().append(true).open(&path).unwrap();
        log.write_all(b"before rotation\n").unwrap();
        fs::rename(&path, dir.path().join("app.log.1")).unwrap();
        fs::write(&path, "after rotation\n").unwrap();
        follower.read_pending();
        fs::write(&path, "cut").unwrap();
        follower.finish();
        assert_eq!(*lock(&lines), ["before rotation", "after rotation", "cut"]);
    }
}
