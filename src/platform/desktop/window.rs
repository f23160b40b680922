//! Describes an application's window and how much of it the user can see.

use std::fmt;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::platform::process_id::Pid;

// The order of the variants matters: the minimum of several states is the most visible of them.
/// From the most of a window to the least.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum WindowState {
    #[default]
    Visible,
    Covered,
    Minimised,
    Absent,
}

impl fmt::Display for WindowState {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Visible => "visible",
            Self::Covered => "covered",
            Self::Minimised => "minimised",
            Self::Absent => "absent",
        })
    }
}

/// A top-level window of an application.
pub struct DesktopWindow {
    /// The window server's id for the window.
    pub(super) id: u32,
    pub owner: Pid,
    pub title: String,
    pub state: WindowState,
}
