//! The fresh home folder that each run gets, and the scenario's `files` that are put into it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::environment::{inherited_environment, with_requested_variables};
use crate::engine::remove_folder::remove_folder;
use crate::manifest::{HomeFile, Launch};
use crate::platform::files;
use crate::step::Environment;
use crate::template::{Scope, TemplateError};

/// The variables that name a user's folders, each with its folder below the root of a fresh home.
const FOLDER_VARIABLES: [(&str, &str); 8] = [
    ("HOME", "home"),
    // Apple's Foundation framework uses this variable, and ignores HOME.
    ("CFFIXED_USER_HOME", "home"),
    ("XDG_CONFIG_HOME", "home/.config"),
    ("XDG_CACHE_HOME", "home/.cache"),
    ("XDG_DATA_HOME", "home/.local/share"),
    ("XDG_STATE_HOME", "home/.local/state"),
    ("XDG_RUNTIME_DIR", "run"),
    ("TMPDIR", "tmp"),
];

/// Every folder of an unused home, with the number of its entries.
const EMPTY_LAYOUT: [(&str, usize); 9] = [
    (".", 3),
    ("home", 3),
    ("home/.config", 0),
    ("home/.cache", 0),
    ("home/.local", 2),
    ("home/.local/share", 0),
    ("home/.local/state", 0),
    ("run", 0),
    ("tmp", 0),
];

/// Why an entry of `files` could not be put into the home.
#[derive(Debug, thiserror::Error)]
pub enum HomeFileError {
    /// Nothing has been written yet, so the file can be tried again with more variables.
    #[error(transparent)]
    Template(#[from] TemplateError),
    #[error("cannot create `{name}` in the run's home folder: {error}")]
    Write { name: String, error: HomeWriteError },
}

/// Why a file could not be written, copied or linked.
#[derive(Debug, thiserror::Error)]
pub enum HomeWriteError {
    #[error("its path goes through a symbolic link")]
    LinkInPath,
    #[error("{} does not exist", .0.display())]
    MissingOriginal(PathBuf),
    #[error("{} is neither a file nor a folder", .0.display())]
    SpecialFile(PathBuf),
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// An empty home, runtime folder and temporary folder under one root. Dropping it removes them.
pub struct FreshHome {
    root: PathBuf,
}

impl FreshHome {
    pub fn create(root: PathBuf) -> io::Result<Self> {
        for (_, folder) in FOLDER_VARIABLES {
            files::create_private_dir_all(&root.join(folder))?;
        }
        Ok(Self { root })
    }

    /// Whether it is as it was created. Checking that is much faster than creating another home.
    pub fn is_unused(&self) -> bool {
        EMPTY_LAYOUT.iter().all(|(folder, entry_count)| {
            let path = self.root.join(folder);
            let is_private = path
                .symlink_metadata()
                .is_ok_and(|metadata| metadata.is_dir() && files::mode(&metadata) & 0o777 == 0o700);
            is_private && fs::read_dir(path).is_ok_and(|entries| entries.count() == *entry_count)
        })
    }

    /// Gives an unused home to another run. Nothing outside can know it by its earlier path then.
    pub fn move_to(mut self, root: PathBuf) -> io::Result<Self> {
        fs::rename(&self.root, &root)?;
        self.root = root;
        Ok(self)
    }

    /// The folder that `HOME` names.
    pub fn path(&self) -> PathBuf {
        self.root.join("home")
    }

    /// The environment of a program that lives in this home.
    pub fn environment(&self) -> Environment {
        let mut environment = inherited_environment();
        for (variable, folder) in FOLDER_VARIABLES {
            environment.insert(variable.into(), self.root.join(folder).into());
        }
        environment
    }

    /// The environment of the app or a service, before the services' exports are added.
    pub fn environment_for(&self, launch: &Launch) -> Environment {
        with_requested_variables(self.environment(), launch)
    }

    /// Creates `file` at the relative path `name`.
    pub fn add_file(
        &self,
        name: &str,
        file: &HomeFile,
        scope: &Scope,
    ) -> Result<(), HomeFileError> {
        let source = HomeFileSource::render(file, scope)?;
        self.write(name, file, source)
            .map_err(|error| HomeFileError::Write {
                name: name.to_owned(),
                error,
            })
    }

    fn write(
        &self,
        name: &str,
        file: &HomeFile,
        source: HomeFileSource,
    ) -> Result<(), HomeWriteError> {
        let path = self.path().join(name);
        // A folder that was copied earlier may hold links, which may lead out of the home.
        let mut inside_root = path.ancestors().take_while(|part| *part != self.root);
        if inside_root.any(Path::is_symlink) {
            return Err(HomeWriteError::LinkInPath);
        }
        if let Some(parent) = path.parent() {
            fs::create_dir_all(parent)?;
        }
        match source {
            HomeFileSource::Text(text) => fs::write(&path, text)?,
            HomeFileSource::CopyOf(original) | HomeFileSource::LinkTo(original)
                if !original.exists() =>
            {
                return Err(HomeWriteError::MissingOriginal(original));
            }
            HomeFileSource::CopyOf(original) => copy_recursively(&original.canonicalize()?, &path)?,
            HomeFileSource::LinkTo(original) => files::symlink(&original, &path)?,
        }
        if file.executable {
            files::set_mode(&path, 0o755)?;
        }
        Ok(())
    }
}

impl Drop for FreshHome {
    fn drop(&mut self) {
        remove_folder(&self.root);
    }
}

/// What a file in the home is made from, with its templates rendered.
enum HomeFileSource {
    Text(String),
    CopyOf(PathBuf),
    LinkTo(PathBuf),
}

impl HomeFileSource {
    fn render(file: &HomeFile, scope: &Scope) -> Result<Self, TemplateError> {
        let text = match &file.content {
            Some(content) => content.render(scope)?,
            None => String::new(),
        };
        let Some(original) = file.copy.as_ref().or(file.link.as_ref()) else {
            return Ok(Self::Text(text));
        };
        let original = original.render(scope)?;
        if file.link.is_some() {
            Ok(Self::LinkTo(original))
        } else {
            Ok(Self::CopyOf(original))
        }
    }
}

/// Copies a file or a folder. Links are copied as links, and nothing is written through one.
fn copy_recursively(from: &Path, to: &Path) -> Result<(), HomeWriteError> {
    let metadata = fs::symlink_metadata(from)?;
    if to.is_symlink() {
        return Err(HomeWriteError::LinkInPath);
    }
    if metadata.is_symlink() {
        files::symlink(&fs::read_link(from)?, to)?;
    } else if metadata.is_dir() {
        fs::create_dir_all(to)?;
        for entry in fs::read_dir(from)? {
            let entry = entry?;
            copy_recursively(&entry.path(), &to.join(entry.file_name()))?;
        }
    } else if metadata.is_file() {
        fs::copy(from, to)?;
    } else {
        return Err(HomeWriteError::SpecialFile(from.to_owned()));
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_home_is_unused_until_anything_in_any_of_its_folders_changes() {
        let changes: [fn(&Path); 3] = [
            |folder| fs::write(folder.join("file"), "").unwrap(),
            |folder| files::set_mode(folder, 0o755).unwrap(),
            |folder| remove_folder(&folder.canonicalize().unwrap()),
        ];
        let dir = tempfile::tempdir().unwrap();
        for change in changes {
            for (folder, _) in EMPTY_LAYOUT {
                let home = FreshHome::create(dir.path().join("root")).unwrap();
                assert!(home.is_unused());
                change(&home.root.join(folder));
                assert!(!home.is_unused(), "{folder}");
            }
        }
    }
}
