//! Detects changes to a file or folder from its metadata alone, without reading any contents.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::Metadata;
use std::path::{Path, PathBuf};

use crate::platform::files;

/// The metadata of one entry, some of which changes whenever the entry does.
#[derive(PartialEq)]
struct FileStamp {
    inode: u64,
    size: u64,
    change_time: i128,
}

impl FileStamp {
    fn new(metadata: &Metadata) -> Self {
        Self {
            inode: files::file_id(metadata).inode,
            size: metadata.len(),
            change_time: files::change_time(metadata),
        }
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
