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

pub use documents::Documents;
pub use folder::{Folder, Stored, file_name};
pub use history::Reference;
pub use journal::Journal;
pub use metric::{Aggregate, Better, Judging, Metric, Reading, Readings};
pub use provenance::{Fingerprint, Host, Power, Provenance};
pub use run::{
    Case, FitRecord, OptionalStep, ProcessRow, RunRecord, Status, StepOutcome, WindowRecord,
};
pub use samples::samples;

/// The version of the results format that this build writes, and the newest that it reads.
pub const FORMAT: u32 = 1;
