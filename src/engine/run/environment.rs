//! The environment variables that the app and the services get from the user and from services.

use std::ffi::OsStr;
use std::path::Path;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::manifest::Launch;
use crate::step::Environment;

/// What is inherited besides `LC_*`: enough to find programs, use the user's language and open a
/// window.
const INHERITED_VARIABLES: [&str; 16] = [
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

/// The part of the runner's environment that the app and the services inherit.
pub fn inherited_environment() -> Environment {
    let mut environment: Environment = std::env::vars_os()
        .filter(|(name, _)| is_inherited(name))
        .collect();
    // The Wayland socket and the X11 cookies are normally found through XDG_RUNTIME_DIR and HOME.
    // A run replaces those folders, so the two get absolute paths.
    if let Some(socket) = environment.get_mut(OsStr::new("WAYLAND_DISPLAY"))
        && let Some(runtime_dir) = std::env::var_os("XDG_RUNTIME_DIR")
    {
        *socket = Path::new(&runtime_dir).join(&socket).into();
    }
    if let Some(user_home) = std::env::home_dir() {
        let cookies = user_home.join(".Xauthority");
        if cookies.exists() {
            let variable = environment.entry("XAUTHORITY".into());
            variable.or_insert(cookies.into());
        }
    }
    environment
}

/// Makes the variables that `launch.inherit_env` names in `environment` the same as the runner's own.
/// One that the runner lacks is removed, so that a real `HOME` does not come with the fresh
/// `XDG_CONFIG_HOME`.
pub fn with_requested_variables(mut environment: Environment, launch: &Launch) -> Environment {
    let is_requested = |name: &OsStr| launch.inherits(&name.to_string_lossy());
    let own: Environment = std::env::vars_os().collect();
    for (name, value) in &own {
        // The display's socket keeps its absolute path, which works with any runtime folder.
        if is_requested(name) && name != "WAYLAND_DISPLAY" {
            environment.insert(name.clone(), value.clone());
        }
    }
    environment.retain(|name, _| own.contains_key(name) || !is_requested(name));
    environment
}

fn is_inherited(name: &OsStr) -> bool {
    name.to_str()
        .is_some_and(|name| INHERITED_VARIABLES.contains(&name) || name.starts_with("LC_"))
}

/// The variables that the services export to everything that starts after them.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct ServiceExports(pub(super) IndexMap<String, String>);

impl ServiceExports {
    pub fn insert(&mut self, name: String, value: String) {
        self.0.insert(name, value);
    }

    /// Returns `environment` with the exports added. They replace variables of the same name.
    pub fn added_to(&self, mut environment: Environment) -> Environment {
        // A toolkit that finds both a service's X11 display and the user's Wayland display would
        // open its window on the user's desktop.
        if self.0.contains_key("DISPLAY") {
            environment.remove(OsStr::new("WAYLAND_DISPLAY"));
            environment.remove(OsStr::new("XDG_SESSION_TYPE"));
        }
        // The same goes for the user's X11 display, and for the IPC of the user's compositor.
        if self.0.contains_key("WAYLAND_DISPLAY") {
            for variable in ["DISPLAY", "SWAYSOCK", "NIRI_SOCKET", "XDG_CURRENT_DESKTOP"] {
                environment.remove(OsStr::new(variable));
            }
        }
        for (name, value) in &self.0 {
            environment.insert(name.into(), value.into());
        }
        environment
    }
}
