//! The engine turns a manifest into stored runs. It reports progress as events and never prints.
//!
//! [`apply`] is the entry point. It checks the host (`requirements`), hashes what is measured
//! (`fingerprint`) and hands over to `rounds`, which decides which run comes next. `run` performs
//! one run.

mod apply;
mod apply_abort;
mod deadlines;
mod event;
mod fingerprint;
mod job_spec;
mod plan;
mod provenance;
mod requirements;
mod rounds;
mod run;

pub use apply::{ApplyJob, apply, check_requirements};
pub use apply_abort::{ApplyAbort, Interrupted};
pub use event::{Event, Observer};
pub use fingerprint::hash_file;
pub use job_spec::JobSpec;
pub use plan::{Plan, plan};
pub use run::{PENDING_TEARDOWN_FILE, remove_folder, watchdog};
