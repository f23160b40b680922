//! Where a manifest's text comes from: a file in the working tree, a file in a git revision, or a
//! command-line option.

use std::fs::File;
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use crate::template::resolve_path;

const MAX_FILE_BYTES: u64 = 1 << 20;
const BYTE_ORDER_MARK: char = '\u{feff}';

/// The TOML text of one layer of a manifest.
#[derive(Clone, Debug, Default)]
pub struct SourceText {
    /// What messages call it: the path of a file, or an option such as `--set`.
    pub name: String,
    pub text: String,
    /// The folder at which its relative paths start.
    pub dir: PathBuf,
}

/// A range of bytes in one of a manifest's source texts.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct SourceSpan {
    /// An index into the manifest's list of sources.
    pub source: usize,
    pub range: Range<usize>,
}

/// Who chose the path of a file.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum NamedBy {
    #[default]
    User,
    /// A manifest or a symbolic link, either of which a stranger may have written.
    AnotherFile,
}

/// Where manifest files are read from.
#[derive(Clone, Debug, Default)]
pub enum FileSource {
    #[default]
    Disk,
    /// A git revision, such as `HEAD~1`.
    Revision(String),
}

impl FileSource {
    /// What messages call the file at `path`, such as `HEAD~1:tray.toml`.
    pub fn name(&self, path: &Path) -> String {
        match self {
            Self::Disk => path.display().to_string(),
            Self::Revision(revision) => format!("{revision}:{}", path.display()),
        }
    }

    /// The canonical absolute path of the file that `path` names from `dir`.
    pub(super) fn locate(&self, dir: &Path, path: &Path) -> Result<PathBuf> {
        match self {
            Self::Disk => locate_on_disk(&dir.join(path)),
            Self::Revision(_) => Ok(resolve_path(dir, &path.to_string_lossy())),
        }
    }

    /// Whether `path`, or one of the folders that it names, is a symbolic link that would be followed.
    pub(super) fn passes_through_link(&self, path: &Path) -> bool {
        match self {
            Self::Disk => path.ancestors().any(Path::is_symlink),
            Self::Revision(_) => false,
        }
    }

    /// Reads the file at a path that [`Self::locate`] returned.
    pub(super) fn read(&self, path: &Path) -> Result<String> {
        let bytes = match self {
            Self::Disk => read_from_disk(path)?,
            Self::Revision(revision) => read_from_git(revision, path)?,
        };
        ensure!(
            bytes.len() as u64 <= MAX_FILE_BYTES,
            "it is larger than 1 MiB"
        );
        let text = String::from_utf8(bytes)
            .context("it is not UTF-8, which TOML requires; save it in that encoding")?;
        Ok(text.trim_start_matches(BYTE_ORDER_MARK).into())
    }
}

fn locate_on_disk(path: &Path) -> Result<PathBuf> {
    let canonical = path.canonicalize()?;
    ensure!(canonical.is_file(), "it is not a file");
    // Errors quote the text of the file. A symbolic link in an untrusted pull request must not be
    // able to make them print a private key or `/proc/self/environ`.
    let is_toml = canonical.extension() == Some("toml".as_ref());
    if path.is_symlink() && !is_toml {
        bail!("it is a symbolic link to a file whose name does not end in `.toml`");
    }
    Ok(canonical)
}

/// Reads at most one byte more than the limit, which is enough to tell that a file is too large.
fn read_from_disk(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?
        .take(MAX_FILE_BYTES + 1)
        .read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn read_from_git(revision: &str, path: &Path) -> Result<Vec<u8>> {
    // The file's folder may exist only in the revision, so git runs in the nearest one on disk.
    let existing_dir = path
        .ancestors()
        .skip(1)
        .find(|dir| dir.is_dir())
        .unwrap_or(path);
    let object = format!(
        "{revision}:./{}",
        path.strip_prefix(existing_dir)?.display()
    );
    // Unlike `git show`, `git cat-file` runs none of the repository's filters. A pull request can
    // add a folder that looks like a bare repository, with commands in its configuration, so git is
    // told to ignore such folders.
    let arguments = [
        "-c",
        "safe.bareRepository=explicit",
        "cat-file",
        "blob",
        "--end-of-options",
        &object,
    ];
    let git = duct::cmd("git", arguments)
        .dir(existing_dir)
        .stdin_null()
        .stderr_capture()
        .unchecked()
        .reader()
        .context("cannot run git")?;
    let mut bytes = Vec::new();
    (&git).take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > MAX_FILE_BYTES {
        git.kill()?;
    } else if let Some(output) = git.try_wait()?
        && !output.status.success()
    {
        let message = String::from_utf8_lossy(&output.stderr);
        bail!("{}", message.trim().trim_start_matches("fatal: "));
    }
    Ok(bytes)
}

pub(super) fn working_dir() -> Result<PathBuf> {
    std::env::current_dir().context("cannot find the working directory")
}

/// Shortens `path` for messages, if it is inside the working directory.
pub fn relative_to_working_dir(path: &Path) -> &Path {
    match working_dir() {
        Ok(dir) => path.strip_prefix(dir).unwrap_or(path),
        Err(_) => path,
    }
}
