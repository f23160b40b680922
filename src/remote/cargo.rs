//! The files that go to the remote: listed here, and laid out there from a store of contents by their hash.

use std::fs::{self, Permissions};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::wire::below;
use crate::engine::{Event, Observer, hash_file};
use crate::manifest::Manifest;

#[derive(Serialize, Deserialize)]
pub struct Item {
    /// As it is here. The remote mirrors it whole, so that `..` leads to the same file.
    pub path: PathBuf,
    mode: u32,
    kind: Kind,
}

#[derive(Serialize, Deserialize)]
enum Kind {
    Folder,
    File { sha256: String },
    Link(PathBuf),
}

pub fn list(manifest: &Manifest, observer: &dyn Observer) -> Result<Vec<Item>> {
    let luggage = manifest.referenced_files();
    let mut items: Vec<Item> = luggage
        .working_directories
        .into_iter()
        .map(|path| Item {
            path,
            mode: 0o755,
            kind: Kind::Folder,
        })
        .collect();
    for root in luggage.with_contents.iter().filter(|path| {
        !path
            .ancestors()
            .skip(1)
            .any(|above| luggage.with_contents.contains(above))
    }) {
        observer.on_event(Event::Hashing(root.clone()));
        let inside = walkdir::WalkDir::new(root)
            .min_depth(1)
            .into_iter()
            .map(|entry| Ok(entry?.into_path()));
        for path in [Ok(root.clone())]
            .into_iter()
            .chain(inside)
            .collect::<Result<Vec<_>>>()?
        {
            let found = if path == *root {
                path.metadata()
            } else {
                path.symlink_metadata()
            }?;
            let kind = match () {
                () if found.is_symlink() => Kind::Link(fs::read_link(&path)?),
                () if found.is_dir() => Kind::Folder,
                () => Kind::File {
                    sha256: hash_file(&path)
                        .with_context(|| format!("cannot read {}", path.display()))?
                        .0,
                },
            };
            items.push(Item {
                path,
                mode: found.permissions().mode() & 0o7777,
                kind,
            });
        }
    }
    Ok(items)
}

impl Item {
    /// Its place in the store, if it is a file. Links to one content share their mode, so that is part of it.
    pub fn stored_at(&self, store: &Path) -> Option<PathBuf> {
        let Kind::File { sha256 } = &self.kind else {
            return None;
        };
        Some(store.join(format!("{sha256}-{:o}", self.mode)))
    }

    /// The content is read again, because an app may have written to its own files.
    pub fn is_in(&self, store: &Path) -> bool {
        let Some((Kind::File { sha256 }, path)) =
            self.stored_at(store).map(|path| (&self.kind, path))
        else {
            return true;
        };
        hash_file(&path).is_ok_and(|(found, _)| found == *sha256)
    }
}

pub fn lay_out(items: &[Item], store: &Path, root: &Path) -> Result<()> {
    for item in items {
        let path = below(root, &item.path)?;
        let make = || {
            fs::create_dir_all(path.parent().unwrap_or(root))?;
            match &item.kind {
                Kind::Folder => fs::create_dir_all(&path),
                Kind::Link(target) => symlink(target, &path),
                Kind::File { .. } => {
                    fs::hard_link(item.stored_at(store).unwrap_or_default(), &path)
                }
            }
        };
        make().with_context(|| format!("cannot make {}", path.display()))?;
    }
    // Last, since a folder may be one that cannot be written to.
    for item in items
        .iter()
        .filter(|item| !matches!(item.kind, Kind::Link(_)))
    {
        fs::set_permissions(below(root, &item.path)?, Permissions::from_mode(item.mode))?;
    }
    Ok(())
}
