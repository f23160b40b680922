//! What `apply` stores: the records, the folder and the history that hold them, and the importers
//! that turn other tools' files into the same records.

mod case;
mod distortion;
mod file_name;
mod folded_stacks;
mod folder;
mod format;
pub mod history;
mod host;
pub mod import;
mod journal;
mod json_scanner;
mod load;
mod measured_units;
mod metric;
mod metric_index;
mod percentile;
mod provenance;
mod reading;
mod redaction;
pub mod regular_file;
mod run;
mod samples;
mod stored_baseline;
mod stored_results;

pub use case::Case;
pub use distortion::Distortion;
pub use file_name::safe_file_name;
pub use folded_stacks::{EXPLAIN_FOLDER, FoldedStacks, InvalidStackLine, ProfileKind};
pub use folder::ResultsFolder;
pub use format::FORMAT;
pub use host::{Host, PowerSource};
pub use journal::Journal;
pub use json_scanner::{JsonScanError, JsonScanner, ScannedPart, quoted_keys};
pub use measured_units::adopt_measured_units;
pub use metric::{Aggregate, Better, ByPromptLength, Metric, MetricOptions};
pub use metric_index::MetricIndex;
pub use percentile::Percentile;
pub use provenance::{Fingerprint, Provenance, TestMethod};
pub use reading::{Reading, Readings};
pub use run::{
    BudgetUse, FitRecord, OptionalStep, ProcessRow, RunRecord, RunStatus, StepOutcome, ThreadRow,
    WindowRecord,
};
pub use samples::{TimePoint, TimeSeries, read_observed_values, read_samples};
pub use stored_baseline::StoredBaseline;
pub use stored_results::{SelectedBaseline, StoredResults};
