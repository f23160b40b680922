//! Finds the executable inside a macOS `.app` bundle.

use std::io::{self, BufReader};
use std::path::{Path, PathBuf};

use crate::results::regular_file;

/// Why a bundle's executable is unknown. Each variant holds the path of its `Info.plist`.
#[derive(Debug, thiserror::Error)]
pub enum BundleError {
    #[error("cannot read {}: {error}", plist.display())]
    MissingPlist { plist: PathBuf, error: io::Error },
    #[error("cannot read {}: {error}", plist.display())]
    UnreadablePlist { plist: PathBuf, error: plist::Error },
    #[error("{} has no CFBundleExecutable key", plist.display())]
    NoExecutable { plist: PathBuf },
}

/// The executable inside `path` if `path` is a bundle, and otherwise `path` itself.
///
/// The runner starts that executable directly. With `open`, launchd would start the app, outside
/// the process tree that is measured.
pub fn executable_path(path: &Path) -> Result<PathBuf, BundleError> {
    if !is_bundle(path) {
        return Ok(path.into());
    }
    bundle_executable(path)
}

fn is_bundle(path: &Path) -> bool {
    path.is_dir() && path.extension().is_some_and(|extension| extension == "app")
}

fn bundle_executable(bundle: &Path) -> Result<PathBuf, BundleError> {
    let plist = bundle.join("Contents/Info.plist");
    let file = match regular_file::open(&plist) {
        Ok(file) => BufReader::new(file),
        Err(error) => return Err(BundleError::MissingPlist { plist, error }),
    };
    let contents = match plist::Value::from_reader(file) {
        Ok(contents) => contents,
        Err(error) => return Err(BundleError::UnreadablePlist { plist, error }),
    };
    let name = contents
        .as_dictionary()
        .and_then(|keys| keys.get("CFBundleExecutable")?.as_string())
        .ok_or(BundleError::NoExecutable { plist })?;
    Ok(bundle.join("Contents/MacOS").join(name))
}
