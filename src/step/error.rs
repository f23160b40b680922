//! The ways in which a step can fail.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::units::Span;

/// Why a step failed. It is a trait object because each kind of step has its own error enum.
pub type FailureCause = Arc<dyn Error + Send + Sync>;

/// Why a step did not succeed. `?` turns any error into `Failed`.
///
/// This type does not implement `Error`, because that would conflict with the conversion.
#[derive(Debug)]
pub enum StepError {
    /// The step failed, and may be retried.
    Failed(FailureCause),
    TimedOut(StepTimeout),
    /// The run is ending for a reason that has nothing to do with this step.
    Cancelled,
}

impl<E: Error + Send + Sync + 'static> From<E> for StepError {
    fn from(error: E) -> Self {
        Self::Failed(Arc::new(error))
    }
}

impl StepError {
    /// If this is a timeout, records `cause` as what was still wrong when the time ran out.
    pub fn with_timeout_cause(self, cause: FailureCause) -> Self {
        match self {
            Self::TimedOut(timeout) => Self::TimedOut(StepTimeout {
                cause: Some(cause),
                ..timeout
            }),
            other => other,
        }
    }
}

/// A step ran out of time.
#[derive(Clone, Debug)]
pub struct StepTimeout {
    pub limit: Span,
    /// What was still wrong at the deadline, if that is known.
    pub cause: Option<FailureCause>,
}

impl fmt::Display for StepTimeout {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "timed out after {}", self.limit)?;
        if let Some(cause) = &self.cause {
            write!(f, ": {cause}")?;
        }
        Ok(())
    }
}

impl Error for StepTimeout {}

/// The operating system refused to start a thread that a step needs.
#[derive(Debug, thiserror::Error)]
#[error("cannot start a thread: {0}")]
pub struct ThreadNotStarted(pub std::io::Error);
