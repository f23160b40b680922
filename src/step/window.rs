//! The `window` step: the state of the app's own windows, and closing them.

use schemars::JsonSchema;
use serde::Deserialize;

use super::stage::unknown;
use super::{Attempt, Dependency, StepFailure, StepKind};
use crate::platform::desktop::WindowState;

use crate::template::Pattern;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Window {
    /// The state to wait for. Of several windows, the most visible one counts.
    #[schemars(extend("default" = "visible"))]
    state: Option<WindowState>,
    /// Only the app's windows with a matching title count.
    title: Option<Pattern>,
    /// Wait for a window, close it as its Close button does, and wait until it has left the screen.
    #[serde(default)]
    close: bool,
}

impl StepKind for Window {
    fn describe(&self) -> String {
        if self.close {
            "window close".into()
        } else {
            format!("window {}", self.state.unwrap_or_default())
        }
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        (self.close && self.state.is_some())
            .then(|| ("close", "`close` and `state` do not go together".into()))
    }

    fn dependency(&self) -> Dependency<'_> {
        Dependency::App
    }

    fn perform(&self, attempt: &mut Attempt) -> Result<(), StepFailure> {
        let desktop = attempt.stage.desktop()?;
        self.title
            .iter()
            .try_for_each(|_| desktop.check_titles())
            .map_err(unknown)?;
        let target = attempt.stage.target.clone();
        let windows = || {
            let mut windows = desktop.windows().map_err(unknown)?;
            windows.retain(|window| {
                self.title
                    .as_ref()
                    .is_none_or(|title| title.is_match(&window.title))
            });
            windows.retain(|window| {
                target
                    .as_ref()
                    .is_some_and(|target| target.contains(window.owner))
            });
            Ok::<_, String>(windows)
        };
        let mut wait_for = |wanted: &dyn Fn(WindowState) -> bool| {
            attempt.settle(|| {
                let state = windows()?
                    .iter()
                    .map(|window| window.state)
                    .min()
                    .unwrap_or(WindowState::Absent);
                Ok((!wanted(state)).then(|| format!("the window is {state}")))
            })
        };
        if !self.close {
            return wait_for(&|state| state == self.state.unwrap_or_default());
        }
        wait_for(&|state| state != WindowState::Absent)?;
        windows()?
            .iter()
            .try_for_each(|window| desktop.close(window))
            .map_err(unknown)?;
        // Some apps answer Close by minimising.
        wait_for(&|state| state >= WindowState::Minimised)
    }
}
