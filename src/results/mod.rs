//! What `apply` stores, and the folder it is stored in.

mod documents;
mod folder;
pub mod history;
pub mod import;
mod journal;
mod metric;
mod provenance;
mod run;
mod samples;

pub use documents::JsonScanner;
pub use folder::{ResultsFolder, StoredResults, safe_file_name};
pub use history::SelectedBaseline;
pub use journal::Journal;
pub use metric::{Aggregate, Better, Metric, MetricOptions, Reading, Readings};
pub use provenance::{Fingerprint, Host, PowerSource, Provenance};
pub use run::{
    Case, FitRecord, OptionalStep, ProcessRow, RunRecord, RunStatus, StepOutcome, WindowRecord,
};
pub use samples::read_samples;

/// The version of the results format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;
