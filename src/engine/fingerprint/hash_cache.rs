//! Remembers the hashes of large files from one `apply` to the next.
//!
//! A hash is valid while its file has the same stamp. The stamp includes the change time (`ctime`),
//! which every write advances and no program can set back.
//!
//! Each file has an entry of its own, so concurrent runners need no lock. No failure here is an
//! error: an entry that cannot be written, read or trusted only means that the file is hashed.

use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use sha2::{Digest, Sha256};

use super::file_stamps::{FileStamp, wait_for_next_tick};
use crate::engine::cache_dir::cache_dir;
use crate::platform::{self, files, process_control};

/// A smaller file is hashed in a fraction of a second.
const MIN_FILE_BYTES: u64 = 64 << 20;
const MAX_ENTRY_BYTES: u64 = 256;
/// Older entries are removed, because nothing else tells us that their files are gone.
const MAX_ENTRY_AGE: Duration = Duration::from_secs(90 * 24 * 3600);

pub struct HashCache {
    /// `None` if there is nowhere to keep the entries.
    dir: Option<PathBuf>,
    /// Hosts may share a home folder, but a device number means something only on one of them.
    host: String,
}

impl HashCache {
    pub fn of_user() -> Self {
        Self::in_dir(cache_dir().map(|dir| dir.join("hashes")))
    }

    pub(super) fn in_dir(dir: Option<PathBuf>) -> Self {
        Self {
            dir,
            host: platform::host_name(),
        }
    }

    /// The hash and the size of an open regular file, from the cache or else from `compute`.
    pub(super) fn get_or_compute(
        &self,
        file: &File,
        compute: impl FnOnce(&File) -> Result<(String, u64)>,
    ) -> Result<(String, u64)> {
        let Some(stamp) = cacheable_stamp(file) else {
            return compute(file);
        };
        if let Some(sha256) = self.load(&stamp) {
            return Ok((sha256, stamp.size));
        }
        wait_for_next_tick([&stamp]);
        // A write through a memory map advances the change time only if its page is not dirty yet.
        let is_flushed = file.sync_data().is_ok();
        let (sha256, bytes) = compute(file)?;
        if is_flushed && bytes == stamp.size && cacheable_stamp(file) == Some(stamp) {
            let _ = self.store(&stamp, &sha256);
        }
        Ok((sha256, bytes))
    }

    /// Calls `relink`, and keeps the hashes of `paths` valid although it advances their change
    /// times. It may add or remove hard links and set modes. The files must be the runner's own
    /// copies, because only their modification times show a write during the call.
    pub fn keep_while_relinking<T>(
        &self,
        paths: impl Iterator<Item = PathBuf>,
        relink: impl FnOnce() -> T,
    ) -> T {
        let mut known = Vec::new();
        for path in paths {
            if let Some(stamp) = cacheable_stamp_at(&path)
                && let Some(sha256) = self.load(&stamp)
            {
                known.push((path, stamp, sha256));
            }
        }
        let result = relink();

        let mut renewed = Vec::new();
        for (path, before, sha256) in known {
            if let Some(after) = cacheable_stamp_at(&path)
                && after != before
                && after.id == before.id
                && after.size == before.size
                && after.modification_time == before.modification_time
            {
                let _ = self.store(&after, &sha256);
                renewed.push(after);
            }
        }
        wait_for_next_tick(&renewed);
        result
    }

    /// The name leaves out the times, so that a changed file's entry replaces its old one.
    fn entry_path(&self, stamp: &FileStamp) -> Option<PathBuf> {
        let name = format!("{} {} {}", self.host, stamp.id.device, stamp.id.inode);
        Some(self.dir.as_ref()?.join(hex::encode(Sha256::digest(name))))
    }

    /// An entry is the hash and a checksum that ties it to the stamp. One comparison therefore
    /// rejects an entry that is stale, damaged, or copied from another file or host.
    fn entry_text(&self, stamp: &FileStamp, sha256: &str) -> String {
        let FileStamp {
            id,
            size,
            modification_time,
            change_time,
        } = stamp;
        let checksum = Sha256::digest(format!(
            "{} {} {} {size} {modification_time} {change_time} {sha256}",
            self.host, id.device, id.inode
        ));
        format!("{sha256} {}\n", hex::encode(checksum))
    }

    fn load(&self, stamp: &FileStamp) -> Option<String> {
        let entry = files::open_no_follow(&self.entry_path(stamp)?).ok()?;
        let metadata = entry.metadata().ok()?;
        let others_can_write = files::mode(&metadata) & 0o022 != 0;
        if !metadata.is_file() || !files::is_owned_by_us(&metadata) || others_can_write {
            return None;
        }
        let text = io::read_to_string(entry.take(MAX_ENTRY_BYTES)).ok()?;
        let (sha256, _checksum) = text.split_once(' ')?;
        (text == self.entry_text(stamp, sha256)).then(|| sha256.into())
    }

    fn store(&self, stamp: &FileStamp, sha256: &str) -> io::Result<()> {
        let (Some(dir), Some(path)) = (&self.dir, self.entry_path(stamp)) else {
            return Ok(());
        };
        // Under `sudo -E`, root would leave folders in the user's home that the user cannot write.
        if process_control::is_root() && is_in_foreign_folder(dir) {
            return Ok(());
        }
        files::create_private_dir_all(dir)?;
        let mut partial = tempfile::NamedTempFile::new_in(dir)?;
        partial.write_all(self.entry_text(stamp, sha256).as_bytes())?;
        partial.persist(path)?;
        remove_old_entries(dir)
    }
}

/// The file's stamp, if it is large and its stamp can be relied on. The stamp is read from the open
/// file, because opening makes an NFS client fetch the current metadata.
fn cacheable_stamp(file: &File) -> Option<FileStamp> {
    let metadata = file.metadata().ok()?;
    let is_large = metadata.is_file() && metadata.len() >= MIN_FILE_BYTES;
    (is_large && platform::has_true_change_time(file)).then(|| FileStamp::new(&metadata))
}

fn cacheable_stamp_at(path: &Path) -> Option<FileStamp> {
    cacheable_stamp(&files::open_no_follow(path).ok()?)
}

/// Whether `dir`, or else its nearest ancestor that exists, belongs to another user.
fn is_in_foreign_folder(dir: &Path) -> bool {
    let nearest = dir.ancestors().find_map(|folder| folder.metadata().ok());
    nearest.is_some_and(|metadata| !files::is_owned_by_us(&metadata))
}

fn remove_old_entries(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)?.flatten() {
        let written = entry.metadata()?.modified()?;
        if written.elapsed().is_ok_and(|age| age > MAX_ENTRY_AGE) {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::time::SystemTime;

    use super::*;

    /// A large sparse file and an empty cache.
    struct CachedModel {
        dir: tempfile::TempDir,
        cache: HashCache,
    }

    impl CachedModel {
        fn new() -> Self {
            let dir = tempfile::tempdir().unwrap();
            let model = File::create(dir.path().join("model")).unwrap();
            model.set_len(MIN_FILE_BYTES).unwrap();
            model.set_modified(SystemTime::UNIX_EPOCH).unwrap();
            let cache = HashCache::in_dir(Some(dir.path().join("hashes")));
            Self { dir, cache }
        }

        fn path(&self) -> PathBuf {
            self.dir.path().join("model")
        }

        /// Asks for the hash, and returns whether it had to be computed. `meanwhile` is called
        /// during the computation.
        fn is_hashed_with(&self, meanwhile: impl FnOnce()) -> bool {
            let mut is_hashed = false;
            let file = File::open(self.path()).unwrap();
            let answer = self.cache.get_or_compute(&file, |_| {
                is_hashed = true;
                meanwhile();
                Ok(("abc".into(), MIN_FILE_BYTES))
            });
            assert_eq!(answer.unwrap(), ("abc".into(), MIN_FILE_BYTES));
            is_hashed
        }

        fn is_hashed(&self) -> bool {
            self.is_hashed_with(|| ())
        }

        fn write(&self) -> File {
            let mut file = File::options().write(true).open(self.path()).unwrap();
            file.write_all(b"changed").unwrap();
            file
        }

        fn write_and_restore_time(&self) {
            self.write().set_modified(SystemTime::UNIX_EPOCH).unwrap();
        }

        fn entry(&self) -> PathBuf {
            let stamp = cacheable_stamp_at(&self.path()).unwrap();
            self.cache.entry_path(&stamp).unwrap()
        }
    }

    #[test]
    fn a_file_is_hashed_once_and_again_after_a_change_that_keeps_its_size_and_time() {
        let model = CachedModel::new();
        assert!(model.is_hashed());
        for _ in 0..5 {
            assert!(!model.is_hashed());
            model.write_and_restore_time();
            assert!(model.is_hashed());
        }
    }

    #[test]
    fn a_hash_is_not_kept_if_the_file_changed_while_it_was_read() {
        let model = CachedModel::new();
        assert!(model.is_hashed_with(|| model.write_and_restore_time()));
        assert!(model.is_hashed());
    }

    #[test]
    fn a_damaged_or_untrusted_entry_is_replaced() {
        let model = CachedModel::new();
        assert!(model.is_hashed());
        let entry = model.entry();
        let text = fs::read_to_string(&entry).unwrap();
        for damaged in ["", &text[..20], &text.replacen("abc", "abd", 1)] {
            fs::write(&entry, damaged).unwrap();
            assert!(model.is_hashed());
            assert!(!model.is_hashed());
        }
        files::set_mode(&entry, 0o666).unwrap();
        assert!(model.is_hashed());
    }

    #[test]
    fn the_entry_of_another_file_or_host_is_not_used() {
        let mut model = CachedModel::new();
        let other_model = CachedModel::new();
        assert!(model.is_hashed() && other_model.is_hashed());
        fs::copy(other_model.entry(), model.entry()).unwrap();
        assert!(model.is_hashed());

        let first_hosts_entry = model.entry();
        model.cache.host += "2";
        fs::copy(first_hosts_entry, model.entry()).unwrap();
        assert!(model.is_hashed());
    }

    #[test]
    fn a_cache_that_cannot_be_written_only_costs_time() {
        let model = CachedModel::new();
        fs::write(model.dir.path().join("hashes"), "not a folder").unwrap();
        assert!(model.is_hashed());
        assert!(model.is_hashed());
    }

    #[test]
    fn relinking_keeps_a_hash_but_does_not_hide_a_write() {
        let model = CachedModel::new();
        let link = |name: &str| fs::hard_link(model.path(), model.dir.path().join(name)).unwrap();
        let relink = |change: &dyn Fn()| {
            let paths = [model.path()].into_iter();
            model.cache.keep_while_relinking(paths, change);
        };
        assert!(model.is_hashed());
        relink(&|| link("first"));
        assert!(!model.is_hashed());

        model.write_and_restore_time();
        relink(&|| link("second"));
        assert!(model.is_hashed());

        relink(&|| drop(model.write()));
        assert!(model.is_hashed());
    }

    #[test]
    fn storing_a_hash_removes_old_entries() {
        let model = CachedModel::new();
        assert!(model.is_hashed());
        let old_entry = model.entry().with_file_name("old");
        let file = File::create(&old_entry).unwrap();
        file.set_modified(SystemTime::UNIX_EPOCH).unwrap();
        model.write();
        assert!(model.is_hashed());
        assert!(!old_entry.exists() && model.entry().exists());
    }
}
