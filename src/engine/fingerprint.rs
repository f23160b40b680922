//! SHA-256 of artifacts and inputs.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::{Event, Interrupted, Observer};
use crate::manifest::{ArmCase, HashedPath, Manifest, Problem};
use crate::process::wait;
use crate::results::Fingerprint;

/// Changes whenever a file does, and costs no reading: each entry's inode, size and time of change.
/// The root's own path is empty.
type Stamp = BTreeMap<PathBuf, (u64, u64, i64, i64)>;

fn stamp(path: &Path) -> Stamp {
    let inside = walkdir::WalkDir::new(path)
        .min_depth(1)
        .into_iter()
        .flatten()
        .map(|entry| {
            (
                entry.relative_path().to_owned(),
                entry.path().symlink_metadata(),
            )
        });
    let all = [(PathBuf::new(), path.metadata())]
        .into_iter()
        .chain(inside);
    all.filter_map(|(name, found)| {
        found.ok().map(|found| {
            (
                name,
                (found.ino(), found.len(), found.ctime(), found.ctime_nsec()),
            )
        })
    })
    .collect()
}

/// What was written, added or removed inside a folder, without the folders that lead to it.
fn touched<'a>(before: &'a Stamp, now: &'a Stamp) -> Vec<&'a Path> {
    let differing = before
        .keys()
        .chain(now.keys())
        .filter(|name| before.get(*name) != now.get(*name));
    let mut names: BTreeSet<&Path> = differing.clone().map(PathBuf::as_path).collect();
    for folder in differing
        .flat_map(|name| name.ancestors().skip(1))
        .chain([Path::new("")])
    {
        names.remove(folder);
    }
    names.into_iter().collect()
}

#[derive(Default)]
pub struct Prints {
    pub artifacts: Vec<Fingerprint>,
    pub inputs: Vec<Fingerprint>,
    known: HashMap<PathBuf, (String, u64, Stamp)>,
}

impl Prints {
    /// Each path is read once.
    pub fn take<'a>(
        manifest: &Manifest,
        settings: impl Iterator<Item = &'a ArmCase>,
        observer: &dyn Observer,
    ) -> Result<Self> {
        let (mut prints, mut problems) = (Self::default(), Vec::new());
        for setting in settings {
            let artifacts = setting.artifact.iter().map(|artifact| (artifact, true));
            for (
                HashedPath {
                    name,
                    path,
                    expected_sha256: pin,
                    ..
                },
                is_artifact,
            ) in artifacts.chain(setting.inputs.iter().map(|input| (input, false)))
            {
                if !prints.known.contains_key(path) {
                    observer.on_event(Event::Hashing(path.clone()));
                    let (before, (sha256, bytes)) = (
                        stamp(path),
                        hash(path).with_context(|| format!("cannot hash {}", path.display()))?,
                    );
                    prints.known.insert(path.clone(), (sha256, bytes, before));
                }
                let (sha256, bytes, _) = &prints.known[path];
                if let Some((_, at)) = pin
                    .as_ref()
                    .filter(|(pin, _)| !pin.eq_ignore_ascii_case(sha256))
                {
                    problems.push(Problem::new(
                        at.clone(),
                        format!("{} has another hash: {sha256}", path.display()),
                    ));
                }
                let print = Fingerprint {
                    name: name.clone(),
                    path: path.to_string_lossy().into(),
                    sha256: sha256.clone(),
                    bytes: *bytes,
                };
                let list = if is_artifact {
                    &mut prints.artifacts
                } else {
                    &mut prints.inputs
                };
                list.extend((!list.contains(&print)).then_some(print));
            }
        }
        manifest.fail_on_problems(problems)?;
        Ok(prints)
    }

    /// Says which artifact or input of `setting` is no longer what was hashed, if there is one.
    pub fn changed(&mut self, setting: &ArmCase) -> Option<String> {
        setting
            .artifact
            .iter()
            .chain(&setting.inputs)
            .find_map(|HashedPath { path, .. }| {
                let (sha256, _, now) = self.known.get_mut(path)?;
                let before = std::mem::replace(now, stamp(path));
                if before == *now || hash(path).is_ok_and(|(found, _)| found == *sha256) {
                    return None;
                }
                let inside = match &touched(&before, now)[..] {
                    [] => String::new(),
                    [one] => format!(" (touched: {})", one.display()),
                    [first, others @ ..] => {
                        format!(" (touched: {} and {} more)", first.display(), others.len())
                    }
                };
                Some(format!(
                    "{} changed after it was hashed{inside}",
                    path.display()
                ))
            })
    }
}

/// The hash and the size.
fn hash(path: &Path) -> Result<(String, u64)> {
    if path.is_dir() {
        hash_folder(path)
    } else {
        hash_file(path)
    }
}

pub fn hash_file(path: &Path) -> Result<(String, u64)> {
    ensure!(
        fs::metadata(path)?.is_file(),
        "it is neither a file nor a folder"
    );
    let (mut file, mut buffer) = (File::open(path)?, vec![0; 1 << 18]);
    let (mut hasher, mut bytes) = (Sha256::new(), 0);
    while let count @ 1.. = file.read(&mut buffer)? {
        ensure!(!wait::interrupted(), Interrupted);
        hasher.update(&buffer[..count]);
        bytes += count as u64;
    }
    Ok((hex::encode(hasher.finalize()), bytes))
}

/// Hashes `KIND MODE PATH\0CONTENT\0` for each entry, in the byte order of the paths. Links are not followed.
fn hash_folder(root: &Path) -> Result<(String, u64)> {
    let mut entries = walkdir::WalkDir::new(root)
        .min_depth(1)
        .into_iter()
        .collect::<Result<Vec<_>, _>>()?;
    entries.sort_by(|a, b| {
        a.relative_path()
            .as_os_str()
            .cmp(b.relative_path().as_os_str())
    });
    let (mut hasher, mut bytes) = (Sha256::new(), 0);
    for entry in entries {
        let path = entry.path();
        let found = fs::symlink_metadata(path)?;
        let mode = found.permissions().mode() & 0o7777;
        let (head, content) = if found.is_symlink() {
            // Systems differ in the mode that they give a link, and none uses it.
            ("link 0".into(), fs::read_link(path)?.into_os_string())
        } else if found.is_file() {
            let (sha256, size) =
                hash_file(path).with_context(|| format!("cannot read {}", path.display()))?;
            bytes += size;
            (format!("file {mode:o}"), sha256.into())
        } else {
            (
                format!(
                    "{} {mode:o}",
                    if found.is_dir() { "folder" } else { "other" }
                ),
                "".into(),
            )
        };
        hasher.update(
            [
                head.as_bytes(),
                b" ",
                entry.relative_path().as_os_str().as_bytes(),
                b"\0",
                content.as_bytes(),
                b"\0",
            ]
            .concat(),
        );
    }
    Ok((hex::encode(hasher.finalize()), bytes))
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;
    use std::os::unix::fs::symlink;

    use super::*;

    fn bundle(change: impl Fn(&Path) -> std::io::Result<()>) -> String {
        let root = tempfile::tempdir().unwrap();
        fs::create_dir(root.path().join("lib")).unwrap();
        fs::write(root.path().join("lib/a"), "one").unwrap();
        symlink("lib/a", root.path().join("current")).unwrap();
        change(root.path()).unwrap();
        hash(root.path()).unwrap().0
    }

    #[test]
    fn a_folders_hash_covers_paths_modes_contents_and_link_targets_but_not_its_place() {
        assert_eq!(bundle(|_| Ok(())), bundle(|_| Ok(())));
        let hashes = HashSet::from([
            bundle(|_| Ok(())),
            bundle(|root| fs::write(root.join("lib/a"), "two")),
            bundle(|root| fs::rename(root.join("lib/a"), root.join("lib/b"))),
            bundle(|root| {
                fs::set_permissions(root.join("lib/a"), fs::Permissions::from_mode(0o700))
            }),
            bundle(|root| {
                fs::remove_file(root.join("current"))
                    .and_then(|()| symlink("lib", root.join("current")))
            }),
            bundle(|root| fs::create_dir(root.join("empty"))),
        ]);
        assert_eq!(hashes.len(), 6);
    }
}
