//! Copying a scenario's files to the remote host.
//!
//! The client lists the files with their hashes. The agent keeps a cache of contents by hash, asks
//! only for those that it lacks, and rebuilds the tree with hard links into that cache.

use std::collections::HashSet;
use std::fs::{self, Metadata};
use std::io;
use std::path::{Component, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::engine::{self, Event, HashCache, Observer, hash_file};
use crate::manifest::Manifest;
use crate::platform::files;

const WORKING_DIRECTORY_MODE: u32 = 0o755;

/// A file, folder or symbolic link that the scenario needs on the remote host.
#[derive(Serialize, Deserialize)]
pub struct SyncEntry {
    /// The absolute path on the client. The agent mirrors the whole of it, so that a relative path
    /// with `..` in the manifest leads to the same file.
    pub path: PathBuf,
    mode: u32,
    kind: SyncEntryKind,
}

#[derive(Serialize, Deserialize)]
enum SyncEntryKind {
    Folder,
    File {
        sha256: String,
    },
    /// A symbolic link, with the path that it points to.
    Link(PathBuf),
}

impl SyncEntry {
    fn from_metadata(path: PathBuf, metadata: &Metadata) -> Result<Self> {
        let kind = if metadata.is_symlink() {
            SyncEntryKind::Link(fs::read_link(&path)?)
        } else if metadata.is_dir() {
            SyncEntryKind::Folder
        } else {
            let (sha256, _size) =
                hash_file(&path).with_context(|| format!("cannot read {}", path.display()))?;
            SyncEntryKind::File { sha256 }
        };
        Ok(Self {
            path,
            mode: files::mode(metadata),
            kind,
        })
    }
}

/// Lists everything that the scenario refers to by a relative path, and hashes the files.
pub fn list_files(manifest: &Manifest, observer: &dyn Observer) -> Result<Vec<SyncEntry>> {
    let referenced = manifest.referenced_files();
    let mut entries = Vec::new();
    for path in referenced.working_directories {
        entries.push(SyncEntry {
            path,
            mode: WORKING_DIRECTORY_MODE,
            kind: SyncEntryKind::Folder,
        });
    }
    for root in &referenced.with_contents {
        let mut parents = root.ancestors().skip(1);
        let is_listed_with_parent = parents.any(|dir| referenced.with_contents.contains(dir));
        if !is_listed_with_parent {
            observer.on_event(Event::Hashing(root.clone()));
            entries.extend(list_tree(root)?);
        }
    }
    Ok(entries)
}

/// Lists `root` and everything below it. If `root` is a symbolic link it is followed, but links
/// below it are listed as links.
fn list_tree(root: &Path) -> Result<Vec<SyncEntry>> {
    let mut descendants = Vec::new();
    for entry in walkdir::WalkDir::new(root).min_depth(1) {
        descendants.push(entry?.into_path());
    }
    let mut entries = vec![SyncEntry::from_metadata(root.into(), &root.metadata()?)?];
    for path in descendants {
        let metadata = path.symlink_metadata()?;
        entries.push(SyncEntry::from_metadata(path, &metadata)?);
    }
    Ok(entries)
}

/// The agent's folder of file contents, which all scenarios share.
pub struct ContentCache {
    pub dir: PathBuf,
}

impl ContentCache {
    /// Where the entry's content belongs, or `None` if the entry is not a file. The mode is part of
    /// the name, because all hard links to one file share their mode.
    pub fn content_path(&self, entry: &SyncEntry) -> Option<PathBuf> {
        let SyncEntryKind::File { sha256 } = &entry.kind else {
            return None;
        };
        Some(self.dir.join(format!("{sha256}-{:o}", entry.mode)))
    }

    /// Whether the entry is a file whose content the cache does not have. The cached file's hash is
    /// checked, because an app may have written to it through its hard link.
    pub fn lacks(&self, entry: &SyncEntry) -> bool {
        let SyncEntryKind::File { sha256 } = &entry.kind else {
            return false;
        };
        let path = self.content_path(entry).unwrap_or_default();
        !hash_file(&path).is_ok_and(|(cached_sha256, _size)| cached_sha256 == *sha256)
    }

    /// The files to ask the client for, with their indexes. Each content is asked for only once.
    pub fn missing_files<'a>(&self, entries: &'a [SyncEntry]) -> Vec<(usize, &'a SyncEntry)> {
        let mut seen = HashSet::new();
        let mut missing = Vec::new();
        for (index, entry) in entries.iter().enumerate() {
            let is_new_content = seen.insert(self.content_path(entry));
            if is_new_content && self.lacks(entry) {
                missing.push((index, entry));
            }
        }
        missing
    }

    /// Recreates the client's files below `root`. The cache must have all their contents.
    pub fn build_tree(&self, entries: &[SyncEntry], root: &Path) -> Result<()> {
        self.keeping_hashes(entries, || self.create_entries(entries, root))
    }

    /// Removes a folder that holds a tree of these entries.
    pub fn remove_tree(&self, entries: &[SyncEntry], folder: &Path) {
        self.keeping_hashes(entries, || engine::remove_folder(folder));
    }

    /// Adding or removing a hard link looks like a change to the file, which would then be hashed
    /// again by every `apply`.
    fn keeping_hashes<T>(&self, entries: &[SyncEntry], relink: impl FnOnce() -> T) -> T {
        let paths = entries.iter().filter_map(|entry| self.content_path(entry));
        HashCache::of_user().keep_while_relinking(paths, relink)
    }

    fn create_entries(&self, entries: &[SyncEntry], root: &Path) -> Result<()> {
        for entry in entries {
            let path = join_below(root, &entry.path)?;
            self.create_entry(entry, &path)
                .with_context(|| format!("cannot create {}", path.display()))?;
        }
        // Modes are set last, because nothing could be created in a read-only folder.
        for entry in entries {
            if !matches!(entry.kind, SyncEntryKind::Link(_)) {
                files::set_mode(&join_below(root, &entry.path)?, entry.mode)?;
            }
        }
        Ok(())
    }

    fn create_entry(&self, entry: &SyncEntry, path: &Path) -> io::Result<()> {
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        match &entry.kind {
            SyncEntryKind::Folder => fs::create_dir_all(path),
            SyncEntryKind::Link(original) => files::symlink(original, path),
            SyncEntryKind::File { .. } => {
                fs::hard_link(self.content_path(entry).unwrap_or_default(), path)
            }
        }
    }
}

/// Joins a path from the other end of the connection to `root`, so that it cannot lead out of
/// `root`. For example, `/home/me/app` becomes `ROOT/home/me/app`, and `a/../b` is an error.
pub fn join_below(root: &Path, path: &Path) -> Result<PathBuf> {
    let relative = path.strip_prefix("/").unwrap_or(path);
    let has_only_names = relative
        .components()
        .all(|component| matches!(component, Component::Normal(_)));
    ensure!(
        has_only_names,
        "the path {} must not contain `..`",
        relative.display()
    );
    Ok(root.join(relative))
}
