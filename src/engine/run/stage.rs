//! The stages of a run, as the progress display and the failure messages name them.

use std::fmt;

/// What a run is doing. The stages of a phase hold the phase's name, if it has one.
///
/// It is displayed so that it can follow "during", as in "timed out during the warm-up of idle".
#[derive(Clone, Debug, Default)]
pub enum RunStage {
    /// No stage has been entered yet.
    #[default]
    Initial,
    /// The service of this name is starting.
    ServiceStart(String),
    Prepare,
    /// The app is being launched and is not ready yet.
    AppStart,
    Setup,
    /// The app is measured until it exits by itself.
    RunToExit,
    /// A phase's `before` steps.
    LeadUp(Option<String>),
    WarmUp(Option<String>),
    Window(Option<String>),
    /// The checks at the end of the run.
    Checks,
    AppStop,
    Teardown,
}

impl RunStage {
    /// The name in the progress display, such as "warm-up of idle".
    pub fn label(&self) -> String {
        match self {
            Self::Initial => String::new(),
            Self::ServiceStart(service) => format!("start of {service}"),
            Self::Prepare => "prepare".into(),
            Self::AppStart => "start".into(),
            Self::Setup => "setup".into(),
            Self::RunToExit => "run".into(),
            Self::LeadUp(phase) => label_in_phase("lead-up", phase.as_deref()),
            Self::WarmUp(phase) => label_in_phase("warm-up", phase.as_deref()),
            Self::Window(phase) => label_in_phase("window", phase.as_deref()),
            Self::Checks => "checks".into(),
            Self::AppStop => "stop".into(),
            Self::Teardown => "teardown".into(),
        }
    }
}

fn label_in_phase(stage: &str, phase: Option<&str>) -> String {
    match phase {
        Some(phase) => format!("{stage} of {phase}"),
        None => stage.into(),
    }
}

impl fmt::Display for RunStage {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Initial => Ok(()),
            // These are named after keys of the manifest, so they take no article.
            Self::Prepare | Self::Setup | Self::Teardown => f.write_str(&self.label()),
            _ => write!(f, "the {}", self.label()),
        }
    }
}
