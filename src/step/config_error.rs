//! Mistakes in a step's keys that the schema cannot detect.

use super::log_source::LogSourceConflict;

#[derive(Debug, thiserror::Error)]
pub enum StepConfigError {
    #[error(transparent)]
    LogSource(#[from] LogSourceConflict),
    #[error("`close` and `state` cannot be used together")]
    CloseWithState,
    #[error("give only one of `prompt_tokens`, `prompt` and `prompts`")]
    SeveralPromptSources,
    #[error("cannot infer the API, because the URL ends in none of {}; give `api`", .known_endings.join(", "))]
    UnknownLlmApi { known_endings: Vec<&'static str> },
    #[error("`{0}` is set by the step itself")]
    ReservedBodyField(&'static str),
}

impl StepConfigError {
    /// The key of the step's table that the error message should point at.
    pub fn key(&self) -> &'static str {
        match self {
            Self::LogSource(_) => LogSourceConflict::KEY,
            Self::CloseWithState => "close",
            Self::SeveralPromptSources => "kind",
            Self::UnknownLlmApi { .. } => "url",
            Self::ReservedBodyField(_) => "body",
        }
    }
}
