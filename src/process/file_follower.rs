//! Following a log file as it grows, through rotation and truncation.

use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use super::wait::lock;
use super::{CapturedOutput, LineSplitter};
use crate::platform::Moment;

/// A line's arrival time is late by up to this much.
const POLL: Duration = Duration::from_millis(10);

struct Tail {
    path: PathBuf,
    file: Option<File>,
    lines: LineSplitter,
    output: CapturedOutput,
}

/// Follows until it is dropped.
pub struct FileFollower(Arc<Mutex<Tail>>);

impl FileFollower {
    /// What the file holds already is not this run's, and is passed over.
    pub fn start(path: PathBuf) -> io::Result<Self> {
        let mut file = path.is_file().then(|| File::open(&path)).transpose()?;
        file.as_mut()
            .map(|file| file.seek(SeekFrom::End(0)))
            .transpose()?;
        let tail = Arc::new(Mutex::new(Tail {
            path,
            file,
            lines: LineSplitter::default(),
            output: CapturedOutput::default(),
        }));
        let followed = Arc::downgrade(&tail);
        std::thread::Builder::new().spawn(move || {
            while followed.upgrade().map(|tail| lock(&tail).read()).is_some() {
                std::thread::sleep(POLL);
            }
        })?;
        Ok(Self(tail))
    }

    pub fn output(&self) -> CapturedOutput {
        lock(&self.0).output.clone()
    }

    pub fn read_pending(&self) {
        lock(&self.0).read();
    }

    /// Also hands on a last line that has no ending.
    pub fn finish(&self) {
        let tail = &mut *lock(&self.0);
        tail.read();
        tail.lines
            .flush(|text| tail.output.publish(text, Moment::now()));
    }
}

impl Tail {
    fn read(&mut self) {
        let named = fs::metadata(&self.path).ok().filter(fs::Metadata::is_file);
        // Whatever was written before a rotation is still in the file that we hold.
        self.read_held();
        let held = self.file.as_ref().and_then(|file| file.metadata().ok());
        if named.is_some_and(|named| {
            held.is_none_or(|held| (held.dev(), held.ino()) != (named.dev(), named.ino()))
        }) {
            self.lines
                .flush(|text| self.output.publish(text, Moment::now()));
            self.file = File::open(&self.path).ok();
            self.read_held();
        }
    }

    fn read_held(&mut self) -> Option<()> {
        let file = self.file.as_mut()?;
        let (position, length) = (file.stream_position().ok()?, file.metadata().ok()?.len());
        let mut left = if length < position {
            file.rewind().ok().map(|()| length)?
        } else {
            length - position
        };
        let (at, mut buffer) = (Moment::now(), vec![0; left.min(1 << 16) as usize]);
        while left > 0 {
            let count = file.read(&mut buffer).ok().filter(|count| *count > 0)?;
            self.lines
                .feed(&buffer[..count], |text| self.output.publish(text, at));
            left = left.saturating_sub(count as u64);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use std::io::Write;

    use super::*;

    #[test]
    fn each_new_line_is_heard_once_through_rotation_and_truncation() {
        let dir = tempfile::tempdir().unwrap();
        let path = dir.path().join("app.log");
        fs::write(&path, "from an earlier run\n").unwrap();
        let follower = FileFollower::start(path.clone()).unwrap();
        let heard = Arc::new(Mutex::new(Vec::new()));
        let list = heard.clone();
        follower
            .output()
            .subscribe(move |line| lock(&list).push(line.text.to_owned()));

        File::options()
            .append(true)
            .open(&path)
            .unwrap()
            .write_all(b"before rotation\n")
            .unwrap();
        fs::rename(&path, dir.path().join("app.log.1")).unwrap();
        fs::write(&path, "after rotation\n").unwrap();
        follower.read_pending();
        fs::write(&path, "cut").unwrap();
        follower.finish();
        assert_eq!(*lock(&heard), ["before rotation", "after rotation", "cut"]);
    }
}
