//! Detects changes to a file or folder from its metadata alone, without reading any contents.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::platform::files::{self, FileId};

const NANOSECONDS_PER_SECOND: i128 = 1_000_000_000;
/// Kernels take a file's times from a clock that advances at least every 10 ms.
const FINE_CLOCK_TICK: Duration = Duration::from_millis(20);
/// Some file systems store whole seconds, or even numbers of them.
const COARSE_CLOCK_TICK: Duration = Duration::from_secs(2);
/// A file server stamps files by its own clock, which may be behind ours by up to this much.
const MAX_CLOCK_SKEW_NANOSECONDS: i128 = 3600 * NANOSECONDS_PER_SECOND;

/// The metadata of one entry, some of which changes whenever the entry does.
#[derive(Clone, Copy, PartialEq)]
pub struct FileStamp {
    pub id: FileId,
    pub size: u64,
    pub modification_time: i128,
    pub change_time: i128,
}

impl FileStamp {
    pub fn new(metadata: &Metadata) -> Self {
        Self {
            id: files::file_id(metadata),
            size: metadata.len(),
            modification_time: files::modification_time(metadata),
            change_time: files::change_time(metadata),
        }
    }
}

/// Waits until a further change to any of these files would alter its stamp. Two changes within one
/// tick of the file system's clock get the same time, so the contents may be read only after this.
pub fn wait_for_next_tick<'a>(stamps: impl IntoIterator<Item = &'a FileStamp>) {
    let now = jiff::Timestamp::now().as_nanosecond();
    let waits = stamps
        .into_iter()
        .map(|stamp| time_to_next_tick(stamp.change_time, now));
    std::thread::sleep(waits.max().unwrap_or_default());
}

/// Both times are in nanoseconds since 1970.
fn time_to_next_tick(change_time: i128, now: i128) -> Duration {
    if now - change_time > MAX_CLOCK_SKEW_NANOSECONDS {
        Duration::ZERO
    } else if change_time % NANOSECONDS_PER_SECOND == 0 {
        COARSE_CLOCK_TICK
    } else {
        FINE_CLOCK_TICK
    }
}

/// The stamps of a file, or of a folder and all that is in it, by relative path. The root's own
/// path is empty.
#[derive(PartialEq)]
pub struct FileStamps(BTreeMap<PathBuf, FileStamp>);

impl FileStamps {
    /// Entries that cannot be read are left out. A link is followed only if it is the root.
    pub fn read(root: &Path) -> Self {
        let mut stamps = BTreeMap::new();
        if let Ok(metadata) = root.metadata() {
            stamps.insert(PathBuf::new(), FileStamp::new(&metadata));
        }
        let entries = walkdir::WalkDir::new(root).min_depth(1);
        for entry in entries.into_iter().flatten() {
            if let Ok(metadata) = entry.path().symlink_metadata() {
                stamps.insert(entry.relative_path().to_owned(), FileStamp::new(&metadata));
            }
        }
        Self(stamps)
    }

    /// See [`wait_for_next_tick`].
    pub fn wait_for_next_tick(&self) {
        wait_for_next_tick(self.0.values());
    }

    /// The entries that were written, added or removed since `earlier`, in order. The root and the
    /// folders that lead to them are left out: adding `lib/a` also changes `lib`, but only `lib/a`
    /// is listed.
    pub fn touched_since(&self, earlier: &Self) -> Vec<PathBuf> {
        let all_paths = earlier.0.keys().chain(self.0.keys());
        let differing: BTreeSet<&Path> = all_paths
            .filter(|path| earlier.0.get(*path) != self.0.get(*path))
            .map(PathBuf::as_path)
            .collect();

        let mut touched = differing.clone();
        touched.remove(Path::new(""));
        for path in differing {
            for folder in path.ancestors().skip(1) {
                touched.remove(folder);
            }
        }
        touched.into_iter().map(Path::to_owned).collect()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_wait_outlasts_a_tick_of_the_clock_that_stamped_a_recent_change() {
        let second = NANOSECONDS_PER_SECOND;
        let now = 1_800_000_000 * second;
        let wait_after = |age: i128| time_to_next_tick(now - age, now);
        assert!(wait_after(1) > Duration::from_millis(10));
        assert!(wait_after(0) >= Duration::from_secs(2));
        // A server's clock can make a new file look ten minutes old, or put it in the future.
        assert_eq!(wait_after(600 * second), wait_after(0));
        assert_eq!(wait_after(-600 * second - 1), wait_after(1));
        assert_eq!(wait_after(86_400 * second), Duration::ZERO);
    }
}
