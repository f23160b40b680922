//! The `file` collector, which measures how fast a file or a folder grows.

use std::collections::HashMap;
use std::fs::{self, Metadata};
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::SystemTime;

use schemars::JsonSchema;
use serde::Deserialize;
use walkdir::DirEntry;

use crate::collect::error::CollectorStartError;
use crate::collect::kind::{CollectorKind, MetricContext, RawSample, RunningCollector};
use crate::collect::window::WindowReadings;
use crate::platform::files::{FileId, file_id};
use crate::platform::{Capabilities, Moment};
use crate::results::{Metric, Reading};
use crate::step::StepContext;
use crate::template::PathTemplate;
use crate::units::Unit;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct FileCollector {
    /// The file or folder to watch. The size of a folder is the total size of its files. The path
    /// need not exist at the start.
    path: PathTemplate,
}

/// Why a reading is absent or only a lower bound.
#[derive(Debug, thiserror::Error)]
enum FileSizeProblem {
    #[error(transparent)]
    Unreadable(walkdir::Error),
    #[error("cannot read the size of a file: {0}")]
    NoMetadata(io::Error),
    #[error("the path did not exist")]
    Missing,
    #[error("the path is neither a regular file nor a folder, so it has no size")]
    HasNoSize,
    #[error(
        "the size decreased, or a file was deleted or replaced, between two samples, so the growth \
         in that interval is unknown"
    )]
    Shrank,
}

impl FileSizeProblem {
    fn is_not_found(&self) -> bool {
        let io_error = match self {
            Self::Unreadable(error) => error.io_error(),
            Self::NoMetadata(error) => Some(error),
            _ => None,
        };
        io_error.is_some_and(|error| error.kind() == ErrorKind::NotFound)
    }
}

impl CollectorKind for FileCollector {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let source = format!("the size of {}", self.path.source());
        let growth_rate =
            Metric::new(name, Unit::bytes().per_second(), &source).averaged_over_time();
        let final_size = Metric {
            detail: true,
            ..Metric::new(format!("{name}.size"), Unit::bytes(), source)
        };
        vec![growth_rate, final_size]
    }

    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError> {
        Ok(Box::new(RunningFileCollector {
            name: name.into(),
            path: self.path.render(&context.scope)?,
            last_listing: None,
            growth: FileGrowth::default(),
        }))
    }
}

/// What has happened to the path since the window opened.
#[derive(Default)]
struct FileGrowth {
    window_opened: Moment,
    /// The sum of each file's increases from each sample to the next.
    added_bytes: u64,
    /// Whether the path existed at any sample.
    existed: bool,
    /// Whether a file ever shrank or vanished, as a log does when it is rotated.
    shrank: bool,
    /// The latest error in reading a size. Any such error makes the readings absent.
    read_error: Option<FileSizeProblem>,
}

/// Identifies a file across renames. A new file may get the inode of one that was just deleted, so
/// the time of creation is part of this, where the file system keeps it.
type FileIdentity = (FileId, Option<SystemTime>);

struct ListedFile {
    path: PathBuf,
    bytes: u64,
}

/// The files at or below the path, at one sample.
#[derive(Default)]
struct FileListing {
    files: HashMap<FileIdentity, ListedFile>,
    total_bytes: u64,
}

impl FileListing {
    /// Returns `None` if `path` does not exist. It may be a link, but links below it are ignored.
    fn of(path: &Path) -> Result<Option<Self>, FileSizeProblem> {
        let root = match fs::canonicalize(path) {
            Ok(root) => root,
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            Err(error) => return Err(FileSizeProblem::NoMetadata(error)),
        };
        let mut listing = None;
        for entry in walkdir::WalkDir::new(root) {
            let (metadata, entry) = match with_metadata(entry) {
                Ok(metadata_and_entry) => metadata_and_entry,
                // The app may delete files during the walk.
                Err(problem) if problem.is_not_found() => continue,
                Err(problem) => return Err(problem),
            };
            let listing: &mut Self = listing.get_or_insert_default();
            if metadata.is_file() {
                let identity = (file_id(&metadata), metadata.created().ok());
                let bytes = metadata.len();
                let path = entry.into_path();
                listing.files.insert(identity, ListedFile { path, bytes });
                listing.total_bytes += bytes;
            } else if entry.depth() == 0 && !metadata.is_dir() {
                return Err(FileSizeProblem::HasNoSize);
            }
        }
        Ok(listing)
    }
}

fn with_metadata(
    entry: Result<DirEntry, walkdir::Error>,
) -> Result<(Metadata, DirEntry), FileSizeProblem> {
    let entry = entry.map_err(FileSizeProblem::Unreadable)?;
    let metadata = fs::symlink_metadata(entry.path()).map_err(FileSizeProblem::NoMetadata)?;
    Ok((metadata, entry))
}

struct RunningFileCollector {
    name: String,
    path: PathBuf,
    /// The files at the latest sample, or `None` if the path did not exist then.
    last_listing: Option<FileListing>,
    growth: FileGrowth,
}

impl RunningFileCollector {
    fn last_size(&self) -> Option<u64> {
        Some(self.last_listing.as_ref()?.total_bytes)
    }
}

impl RunningCollector for RunningFileCollector {
    fn polls(&self) -> bool {
        true
    }

    fn sample(&mut self) -> RawSample {
        let previous = self.last_listing.take().unwrap_or_default();
        match FileListing::of(&self.path) {
            Ok(listing) => self.last_listing = listing,
            Err(problem) => self.growth.read_error = Some(problem),
        }
        let no_files = FileListing::default();
        let current = self.last_listing.as_ref().unwrap_or(&no_files);
        self.growth.add_changes(&previous, current);
        self.growth.existed |= self.last_listing.is_some();
        Some(serde_json::json!({ "size": self.last_size() }))
    }

    fn open_window(&mut self, _: bool) -> RawSample {
        // Of the errors so far, only one in the opening sample concerns the window.
        self.growth.read_error = None;
        let sample = self.sample();
        self.growth = FileGrowth {
            window_opened: Moment::now(),
            existed: self.last_listing.is_some(),
            read_error: self.growth.read_error.take(),
            ..FileGrowth::default()
        };
        sample
    }

    fn close_window(&mut self, readings: &mut WindowReadings) -> RawSample {
        let sample = self.sample();
        let growth = std::mem::take(&mut self.growth);
        let size = match (&growth.read_error, self.last_size()) {
            (Some(error), _) => Reading::absent(error),
            (None, None) => Reading::absent(FileSizeProblem::Missing),
            (None, Some(bytes)) => Reading::Exact(bytes as f64),
        };
        readings.add_reading(&self.name, growth.bytes_per_second(Moment::now()));
        readings.add_reading(format!("{}.size", self.name), size);
        sample
    }
}

impl FileGrowth {
    /// Compares file by file, because in a folder's total a deleted file would hide the growth of
    /// another.
    fn add_changes(&mut self, previous: &FileListing, current: &FileListing) {
        let mut vanished_bytes_by_path = HashMap::new();
        for (identity, file) in &previous.files {
            if file.bytes > 0 && !current.files.contains_key(identity) {
                vanished_bytes_by_path.insert(&file.path, file.bytes);
                self.shrank = true;
            }
        }
        for (identity, file) in &current.files {
            // A file that replaces another may be a new version of it, and has then grown only by
            // the difference.
            let previous_bytes = match previous.files.get(identity) {
                Some(same_file) => same_file.bytes,
                None => vanished_bytes_by_path.get(&file.path).copied().unwrap_or(0),
            };
            self.added_bytes += file.bytes.saturating_sub(previous_bytes);
            self.shrank |= file.bytes < previous_bytes;
        }
    }

    fn bytes_per_second(&self, window_closed: Moment) -> Reading {
        if let Some(error) = &self.read_error {
            return Reading::absent(error);
        }
        if !self.existed {
            return Reading::absent(FileSizeProblem::Missing);
        }
        let seconds = (window_closed - self.window_opened).as_secs_f64();
        let rate = self.added_bytes as f64 / seconds;
        Reading::lower_bound_if(rate, self.shrank.then_some(FileSizeProblem::Shrank))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::platform::files::symlink;

    /// What `change` does to `watched`, in a folder whose `logs/app` has 100 bytes and is also
    /// reached by the link `current`.
    fn growth_of(watched: &str, change: impl Fn(&Path)) -> FileGrowth {
        let folder = tempfile::tempdir().unwrap();
        let logs = folder.path().join("logs");
        fs::create_dir(&logs).unwrap();
        fs::write(logs.join("app"), [0; 100]).unwrap();
        symlink(&logs.join("app"), &folder.path().join("current")).unwrap();
        let mut collector = RunningFileCollector {
            name: "log".into(),
            path: folder.path().join(watched),
            last_listing: None,
            growth: FileGrowth::default(),
        };
        collector.open_window(false);
        change(&logs);
        collector.sample();
        collector.growth
    }

    #[test]
    fn a_deleted_file_does_not_hide_the_growth_of_another() {
        let growth = growth_of("logs", |logs| {
            fs::write(logs.join("next"), [0; 100]).unwrap();
            fs::remove_file(logs.join("app")).unwrap();
        });
        assert_eq!((growth.added_bytes, growth.shrank), (100, true));
    }

    #[test]
    fn a_rotated_log_is_exact_only_if_the_old_file_is_still_watched() {
        let rotate = |logs: &Path| {
            fs::rename(logs.join("app"), logs.join("app.1")).unwrap();
            fs::write(logs.join("app"), [0; 130]).unwrap();
        };
        let of_folder = growth_of("logs", rotate);
        assert_eq!((of_folder.added_bytes, of_folder.shrank), (130, false));
        let of_file = growth_of("logs/app", rotate);
        assert_eq!((of_file.added_bytes, of_file.shrank), (30, true));
    }

    #[test]
    fn a_link_is_followed_and_a_device_has_no_size() {
        let grow = |logs: &Path| fs::write(logs.join("app"), [0; 150]).unwrap();
        assert_eq!(growth_of("current", grow).added_bytes, 50);
        assert_eq!(
            growth_of("/dev/null", grow).bytes_per_second(Moment::now()),
            Reading::absent(FileSizeProblem::HasNoSize)
        );
    }
}
