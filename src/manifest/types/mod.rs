//! The types that a manifest is deserialized into, and that its JSON Schema is generated from.
//!
//! Doc comments on the types that derive `JsonSchema`, and on their fields, become descriptions in
//! the schema and in `docs/reference.md`. Remarks for developers on those types are `//` comments.

mod app;
mod artifact;
mod bound;
mod build;
mod check;
mod derived;
mod gate;
mod home_file;
mod layer_keys;
mod notes;
mod phase;
mod phase_plan;
mod placement;
mod preflight;
mod protocol;
mod requirement;
mod scenario;
mod step_position;
mod suite;
mod variable_pattern;

pub use app::{Attach, Launch, Service};
pub use artifact::Artifact;
pub use bound::{Bound, BoundError};
pub use build::{Build, Profiler};
pub use check::GuardStep;
pub use derived::{Derived, Fit};
pub use gate::{Gate, Gates, Tolerance, gated_comparisons, gates_on};
pub use home_file::HomeFile;
pub use layer_keys::FORMAT_VERSION;
pub use notes::Notes;
pub use phase::Phase;
pub use phase_plan::{PhaseError, PhasePlan};
pub use placement::Placement;
pub use preflight::Preflight;
pub use protocol::{Protocol, RunOrder};
pub use requirement::Requirement;
pub use scenario::{BASELINE, CONTROL, MAX_RUNS, Scenario};
pub use step_position::StepPosition;
pub use suite::{Member, Minimums, Suite};
pub use variable_pattern::VariablePattern;
