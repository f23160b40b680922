//! Computes the SHA-256 of a file or a folder.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::Read;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::hash_cache::HashCache;
use crate::engine::apply_abort::Interrupted;
use crate::platform::files;
use crate::process::wait;

const READ_BUFFER_BYTES: usize = 256 * 1024;

/// Returns the hash of a file or folder in hexadecimal, and its size in bytes.
pub fn hash_path(path: &Path, cache: &HashCache) -> Result<(String, u64)> {
    if path.is_dir() {
        hash_folder(path, cache)
    } else {
        hash_regular_file(path, cache)
    }
}

/// Returns the hash of a regular file in hexadecimal, and its size in bytes. The hash of a large
/// file comes from the user's cache if it can.
pub fn hash_file(path: &Path) -> Result<(String, u64)> {
    hash_regular_file(path, &HashCache::of_user())
}

fn hash_regular_file(path: &Path, cache: &HashCache) -> Result<(String, u64)> {
    ensure!(
        fs::metadata(path)?.is_file(),
        "it is neither a file nor a folder"
    );
    cache.get_or_compute(&File::open(path)?, hash_contents)
}

/// A model can take minutes to read, so this fails with [`Interrupted`] as soon as the user asks us
/// to stop.
fn hash_contents(mut file: &File) -> Result<(String, u64)> {
    let mut buffer = vec![0; READ_BUFFER_BYTES];
    let mut hasher = Sha256::new();
    let mut total_bytes = 0;
    loop {
        let count = file.read(&mut buffer)?;
        if count == 0 {
            return Ok((hex::encode(hasher.finalize()), total_bytes));
        }
        ensure!(!wait::interrupted(), Interrupted);
        hasher.update(&buffer[..count]);
        total_bytes += count as u64;
    }
}

/// Hashes `KIND MODE PATH\0CONTENT\0` for each entry, in the byte order of the relative paths.
/// Links are not followed. The size is that of the regular files.
fn hash_folder(root: &Path, cache: &HashCache) -> Result<(String, u64)> {
    let walk = walkdir::WalkDir::new(root).min_depth(1);
    let mut entries = walk.into_iter().collect::<Result<Vec<_>, _>>()?;
    entries.sort_by(|left, right| {
        let left_path = left.relative_path().as_os_str();
        left_path.cmp(right.relative_path().as_os_str())
    });

    let mut hasher = Sha256::new();
    let mut total_bytes = 0;
    for entry in entries {
        let summary = EntrySummary::read(entry.path(), cache)?;
        hasher.update(format!("{} {:o} ", summary.kind, summary.mode));
        hasher.update(entry.relative_path().as_os_str().as_encoded_bytes());
        hasher.update(b"\0");
        hasher.update(summary.content.as_encoded_bytes());
        hasher.update(b"\0");
        total_bytes += summary.bytes;
    }
    Ok((hex::encode(hasher.finalize()), total_bytes))
}

/// What one entry contributes to the hash and the size of its folder.
struct EntrySummary {
    kind: &'static str,
    mode: u32,
    /// A file's hash or a link's target. It is empty for other entries.
    content: OsString,
    bytes: u64,
}

impl EntrySummary {
    fn read(path: &Path, cache: &HashCache) -> Result<Self> {
        let metadata = fs::symlink_metadata(path)?;
        if metadata.is_symlink() {
            return Ok(Self {
                kind: "link",
                // Systems differ in the mode that they give a link, and none of them uses it.
                mode: 0,
                content: fs::read_link(path)?.into_os_string(),
                bytes: 0,
            });
        }
        let mode = files::mode(&metadata);
        if metadata.is_file() {
            let (sha256, bytes) = hash_regular_file(path, cache)
                .with_context(|| format!("cannot read {}", path.display()))?;
            return Ok(Self {
                kind: "file",
                mode,
                content: sha256.into(),
                bytes,
            });
        }
        Ok(Self {
            kind: if metadata.is_dir() { "folder" } else { "other" },
            mode,
            content: OsString::new(),
            bytes: 0,
        })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;

    /// The hash of a small new folder, after `change` has been made to it.
    fn hash_after(change: impl Fn(&Path) -> std::io::Result<()>) -> String {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("lib")).unwrap();
        fs::write(root.path().join("lib/a"), "one").unwrap();
        files::symlink(Path::new("lib/a"), &root.path().join("current")).unwrap();
        change(root.path()).unwrap();
        let (sha256, _) = hash_path(root.path(), &HashCache::in_dir(None)).unwrap();
        sha256
    }

    #[test]
    fn a_folder_hash_covers_paths_modes_contents_and_link_targets_but_not_its_location() {
        assert_eq!(hash_after(|_| Ok(())), hash_after(|_| Ok(())));
        let hashes = HashSet::from([
            hash_after(|_| Ok(())),
            hash_after(|root| fs::write(root.join("lib/a"), "two")),
            hash_after(|root| fs::rename(root.join("lib/a"), root.join("lib/b"))),
            hash_after(|root| files::set_mode(&root.join("lib/a"), 0o700)),
            hash_after(|root| {
                fs::remove_file(root.join("current"))?;
                files::symlink(Path::new("lib"), &root.join("current"))
            }),
            hash_after(|root| fs::create_dir(root.join("empty"))),
        ]);
        assert_eq!(hashes.len(), 6);
    }
}
