//! A run's fresh home, the environment that goes with it, and the files put into it.

use std::ffi::OsString;
use std::fs::{self, DirBuilder, Permissions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use crate::manifest::HomeFile;
use crate::step::Environment;
use crate::template::Scope;

/// What the app inherits, besides `LC_*`: enough to find programs, speak the user's language and open a window.
const ALLOWED: [&str; 16] = [
    "PATH",
    "LANG",
    "LANGUAGE",
    "TZ",
    "USER",
    "LOGNAME",
    "SHELL",
    "DISPLAY",
    "XAUTHORITY",
    "WAYLAND_DISPLAY",
    "DBUS_SESSION_BUS_ADDRESS",
    "PULSE_SERVER",
    "XDG_SESSION_TYPE",
    "XDG_CURRENT_DESKTOP",
    "XDG_DATA_DIRS",
    "XDG_CONFIG_DIRS",
];

const FOLDERS: [(&str, &str); 8] = [
    ("HOME", "home"),
    // Apple's frameworks go by this, and not by HOME.
    ("CFFIXED_USER_HOME", "home"),
    ("XDG_CONFIG_HOME", "home/.config"),
    ("XDG_CACHE_HOME", "home/.cache"),
    ("XDG_DATA_HOME", "home/.local/share"),
    ("XDG_STATE_HOME", "home/.local/state"),
    ("XDG_RUNTIME_DIR", "run"),
    ("TMPDIR", "tmp"),
];

pub fn allowed_environment() -> Environment {
    let allowed = |name: &OsString| {
        name.to_str()
            .is_some_and(|name| ALLOWED.contains(&name) || name.starts_with("LC_"))
    };
    let mut env: Environment = std::env::vars_os()
        .filter(|(name, _)| allowed(name))
        .collect();
    // These two are found through folders that the run replaces.
    if let Some((socket, folder)) = env
        .get_mut(&OsString::from("WAYLAND_DISPLAY"))
        .zip(std::env::var_os("XDG_RUNTIME_DIR"))
    {
        *socket = Path::new(&folder).join(&socket).into();
    }
    if let Some(cookies) = std::env::home_dir()
        .map(|home| home.join(".Xauthority"))
        .filter(|file| file.exists())
    {
        env.entry("XAUTHORITY".into()).or_insert(cookies.into());
    }
    env
}

/// Removed when dropped.
pub struct Home(PathBuf);

impl Home {
    pub fn create(root: PathBuf) -> io::Result<Self> {
        FOLDERS.iter().try_for_each(|(_, folder)| {
            DirBuilder::new()
                .recursive(true)
                .mode(0o700)
                .create(root.join(folder))
        })?;
        Ok(Self(root))
    }

    pub fn path(&self) -> PathBuf {
        self.0.join("home")
    }

    pub fn environment(&self) -> Environment {
        let folders = FOLDERS
            .iter()
            .map(|(name, folder)| (name.into(), self.0.join(folder).into()));
        allowed_environment().into_iter().chain(folders).collect()
    }

    /// The outer error is from a template, and the inner one from the disk.
    pub fn put(
        &self,
        name: &str,
        file: &HomeFile,
        scope: &Scope,
    ) -> Result<Result<(), String>, String> {
        let path = self.path().join(name);
        let content = file
            .content
            .as_ref()
            .map(|content| content.render(scope))
            .transpose()?;
        let original = file
            .copy
            .as_ref()
            .or(file.link.as_ref())
            .map(|original| original.render(scope))
            .transpose()?;
        let write = || {
            // A copied folder may hold links, and nothing is written through those.
            if path
                .ancestors()
                .take_while(|part| *part != self.0)
                .any(Path::is_symlink)
            {
                return Err(io::Error::other("there is a link on the way"));
            }
            path.parent().map(fs::create_dir_all).transpose()?;
            match &original {
                Some(original) if !original.exists() => Err(io::Error::other(format!(
                    "{} does not exist",
                    original.display()
                ))),
                Some(original) if file.link.is_some() => symlink(original, &path),
                Some(original) => copy(&original.canonicalize()?, &path),
                None => fs::write(&path, content.unwrap_or_default()),
            }?;
            if file.executable {
                fs::set_permissions(&path, Permissions::from_mode(0o755))
            } else {
                Ok(())
            }
        };
        Ok(write().map_err(|error| format!("cannot put `{name}` into the home: {error}")))
    }
}

impl Drop for Home {
    fn drop(&mut self) {
        remove(&self.0);
    }
}

fn copy(from: &Path, to: &Path) -> io::Result<()> {
    match fs::symlink_metadata(from)? {
        _ if to.is_symlink() => Err(io::Error::other("there is a link on the way")),
        found if found.is_symlink() => symlink(fs::read_link(from)?, to),
        found if found.is_dir() => {
            fs::create_dir_all(to)?;
            fs::read_dir(from)?.try_for_each(|entry| {
                entry.and_then(|entry| copy(&entry.path(), &to.join(entry.file_name())))
            })
        }
        found if found.is_file() => fs::copy(from, to).map(drop),
        _ => Err(io::Error::other(format!(
            "{} is neither a file nor a folder",
            from.display()
        ))),
    }
}

/// Removes a folder of ours, with any read-only folders that an app made in it. Links are never followed.
pub fn remove(folder: &Path) {
    fn unlock(folder: &Path) {
        let _ = fs::set_permissions(folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        entries
            .filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()))
            .for_each(|entry| unlock(&entry.path()));
    }
    if fs::remove_dir_all(folder).is_err() && !folder.is_symlink() {
        unlock(folder);
        let _ = fs::remove_dir_all(folder);
    }
}
