//! Removes a temporary folder, even if an app has made parts of it read-only.

use std::fs;
use std::path::Path;

use crate::platform::files;

/// Removes a folder that the runner created, with all that is in it, as far as that is possible.
/// Links are never followed.
pub fn remove_folder(folder: &Path) {
    if fs::remove_dir_all(folder).is_err() && !folder.is_symlink() {
        make_folders_writable(folder);
        let _ = fs::remove_dir_all(folder);
    }
}

/// Gives us full access to `folder` and to every folder below it.
fn make_folders_writable(folder: &Path) {
    let _ = files::set_mode(folder, 0o700);
    let Ok(entries) = fs::read_dir(folder) else {
        return;
    };
    for entry in entries.flatten() {
        if entry.file_type().is_ok_and(|file_type| file_type.is_dir()) {
            make_folders_writable(&entry.path());
        }
    }
}
