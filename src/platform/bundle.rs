//! macOS's `.app` bundles.

use std::path::{Path, PathBuf};

/// The program in `path` if that is a bundle. It is started directly: `open` would hand it to launchd, outside our tree.
pub fn executable_path(path: &Path) -> Result<PathBuf, String> {
    if !path.is_dir() || path.extension().is_none_or(|extension| extension != "app") {
        return Ok(path.into());
    }
    let info = path.join("Contents/Info.plist");
    let plist = plist::Value::from_file(&info)
        .map_err(|error| format!("cannot read {}: {error}", info.display()))?;
    let name = plist
        .as_dictionary()
        .and_then(|keys| keys.get("CFBundleExecutable")?.as_string());
    Ok(path
        .join("Contents/MacOS")
        .join(name.ok_or_else(|| format!("{} names no CFBundleExecutable", info.display()))?))
}
