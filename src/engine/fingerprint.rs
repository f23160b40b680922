//! SHA-256 of artifacts and inputs.

use std::collections::HashMap;
use std::fs::{self, File};
use std::io::Read;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use sha2::{Digest, Sha256};

use super::{Event, Interrupted, Observer};
use crate::manifest::{Manifest, Material, Problem, Setting};
use crate::process::wait;
use crate::results::Fingerprint;

/// Those of the artifacts, and those of the inputs. Each path is read once.
pub fn all<'a>(
    manifest: &Manifest,
    settings: impl Iterator<Item = &'a Setting>,
    observer: &dyn Observer,
) -> Result<(Vec<Fingerprint>, Vec<Fingerprint>)> {
    let mut known: HashMap<PathBuf, (String, u64)> = HashMap::new();
    let mut problems = Vec::new();
    let mut add = |list: &mut Vec<Fingerprint>, material: &Material| -> Result<()> {
        let path = &material.path;
        if !known.contains_key(path) {
            observer.see(Event::Hashing(path));
            known
                .insert(path.clone(), hash(path).with_context(|| format!("cannot hash {}", path.display()))?);
        }
        let (sha256, bytes) = known[path].clone();
        if let Some((_, at)) = material.pin.as_ref().filter(|(pin, _)| !pin.eq_ignore_ascii_case(&sha256)) {
            problems.push(Problem::new(at.clone(), format!("{} has another hash: {sha256}", path.display())));
        }
        let print = Fingerprint {
            name: material.name.clone(),
            path: path.to_string_lossy().into_owned(),
            sha256,
            bytes,
        };
        list.extend((!list.contains(&print)).then_some(print));
        Ok(())
    };
    let (mut artifacts, mut inputs) = (Vec::new(), Vec::new());
    for setting in settings {
        setting.artifact.iter().try_for_each(|artifact| add(&mut artifacts, artifact))?;
        setting.inputs.iter().try_for_each(|input| add(&mut inputs, input))?;
    }
    manifest.refuse(problems)?;
    Ok((artifacts, inputs))
}

/// The hash and the size.
fn hash(path: &Path) -> Result<(String, u64)> {
    if path.is_dir() { hash_folder(path) } else { hash_file(path) }
}

fn hash_file(path: &Path) -> Result<(String, u64)> {
    ensure!(fs::metadata(path)?.is_file(), "it is neither a file nor a folder");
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
    let mut entries = walkdir::WalkDir::new(root).min_depth(1).into_iter().collect::<Result<Vec<_>, _>>()?;
    entries.sort_by(|a, b| a.relative_path().as_os_str().cmp(b.relative_path().as_os_str()));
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
            (format!("{} {mode:o}", if found.is_dir() { "folder" } else { "other" }), "".into())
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
            bundle(|root| fs::set_permissions(root.join("lib/a"), fs::Permissions::from_mode(0o700))),
            bundle(|root| {
                fs::remove_file(root.join("current")).and_then(|()| symlink("lib", root.join("current")))
            }),
            bundle(|root| fs::create_dir(root.join("empty"))),
        ]);
        assert_eq!(hashes.len(), 6);
    }
}
