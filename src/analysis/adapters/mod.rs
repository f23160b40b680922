//! Builds an `Experiment` from each kind of source.

mod history_runs;
mod imports;
mod interleaved;
mod merge_separate_results;
mod stored_baseline;

pub use imports::{from_commands, from_imports};
pub use interleaved::from_interleaved;
pub use merge_separate_results::CaseSelection;
pub use stored_baseline::from_stored_baseline;
