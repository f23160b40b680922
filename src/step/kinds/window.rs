//! The `window` step, which waits for the app's desktop windows to reach a state, or closes them.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::platform::desktop::{Desktop, DesktopWindow, WindowState};
use crate::step::attempt::{Attempt, StateCheck};
use crate::step::config_error::StepConfigError;
use crate::step::context::StepContext;
use crate::step::dependency::Dependency;
use crate::step::desktop::{self, DesktopUnavailable};
use crate::step::error::StepError;
use crate::step::kind::StepKind;
use crate::template::Pattern;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct WindowStep {
    /// The state to wait for. If the app has several windows, the state of the most visible one is
    /// used.
    #[schemars(extend("default" = "visible"))]
    state: Option<WindowState>,
    /// Consider only those windows of the app whose title matches this pattern.
    title: Option<Pattern>,
    /// Wait for a window to appear, close it as its Close button would, and wait until it has left
    /// the screen. This cannot be combined with `state`.
    #[serde(default)]
    close: bool,
}

#[derive(Debug, thiserror::Error)]
#[error("the window is {0}")]
struct WrongWindowState(WindowState);

impl StepKind for WindowStep {
    fn describe(&self) -> String {
        if self.close {
            "window close".into()
        } else {
            format!("window {}", self.state.unwrap_or_default())
        }
    }

    fn check_config(&self) -> Result<(), StepConfigError> {
        if self.close && self.state.is_some() {
            return Err(StepConfigError::CloseWithState);
        }
        Ok(())
    }

    fn dependency(&self) -> Dependency<'_> {
        Dependency::App
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepError> {
        let desktop = desktop::connect(&attempt.context.env)?;
        if self.title.is_some() {
            desktop.check_titles().map_err(DesktopUnavailable)?;
        }
        if self.close {
            return self.close_windows(&desktop, attempt);
        }
        let wanted = self.state.unwrap_or_default();
        self.wait_for_state(&desktop, attempt, |state| state == wanted)
    }
}

impl WindowStep {
    /// Waits for a window to appear, closes all matching windows, and waits until none is shown.
    fn close_windows(&self, desktop: &Desktop, attempt: &Attempt) -> Result<(), StepError> {
        self.wait_for_state(desktop, attempt, |state| state != WindowState::Absent)?;
        for window in self.matching_windows(desktop, attempt.context)? {
            desktop.close(&window).map_err(DesktopUnavailable)?;
        }
        // Some apps minimise a window when it is closed, so that or anything less visible will do.
        self.wait_for_state(desktop, attempt, |state| state >= WindowState::Minimised)
    }

    /// Waits until `is_wanted` accepts the state of the most visible matching window.
    fn wait_for_state(
        &self,
        desktop: &Desktop,
        attempt: &Attempt,
        is_wanted: impl Fn(WindowState) -> bool,
    ) -> Result<(), StepError> {
        attempt.poll_state(|| {
            let state = most_visible_state(&self.matching_windows(desktop, attempt.context)?);
            if is_wanted(state) {
                return Ok(StateCheck::Reached);
            }
            Ok(StateCheck::NotReached(WrongWindowState(state)))
        })
    }

    /// The windows that belong to the app and match the step's `title`, if it has one.
    fn matching_windows(
        &self,
        desktop: &Desktop,
        context: &StepContext,
    ) -> Result<Vec<DesktopWindow>, DesktopUnavailable> {
        let mut windows = desktop.windows().map_err(DesktopUnavailable)?;
        if let Some(title) = &self.title {
            windows.retain(|window| title.is_match(&window.title));
        }
        let Some(target) = &context.target else {
            return Ok(Vec::new());
        };
        windows.retain(|window| target.contains(window.owner));
        Ok(windows)
    }
}

fn most_visible_state(windows: &[DesktopWindow]) -> WindowState {
    // States are ordered from the most visible to the least.
    let states = windows.iter().map(|window| window.state);
    states.min().unwrap_or(WindowState::Absent)
}
