//! Connecting to the desktop session, for the `window` and `input_idle` steps.

use std::ffi::OsStr;

use super::context::Environment;
use crate::platform::desktop::Desktop;

/// The desktop could not be queried, so the state that a step asks about is unknown.
#[derive(Debug, thiserror::Error)]
#[error("cannot query the desktop: {0:#}")]
pub struct DesktopUnavailable(pub anyhow::Error);

/// Connects to the display that `env` names. That may be one that a service started and exported,
/// and not the runner's own. An empty variable counts as unset.
pub fn connect(env: &Environment) -> Result<Desktop, DesktopUnavailable> {
    let variable = |name: &str| {
        let value = env.get(OsStr::new(name))?;
        (!value.is_empty()).then(|| value.to_string_lossy().into_owned())
    };
    Desktop::connect(variable).map_err(DesktopUnavailable)
}
