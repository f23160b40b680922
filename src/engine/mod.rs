//! The engine turns a manifest into stored runs. It reports progress as events and never prints.
//!
//! [`apply`] is the entry point. It checks the host (`requirements`), hashes what is measured
//! (`fingerprint`) and hands over to `rounds`, which decides which run comes next. `run` performs
//! one run. `recovery` cleans up after an `apply` that was killed.

mod apply;
mod apply_abort;
mod apply_state;
mod busy_host;
mod cache_dir;
mod deadlines;
mod desktop_needs;
mod event;
mod fingerprint;
mod host_lock;
mod job_spec;
mod plan;
mod profiling;
mod provenance;
mod recovery;
mod remove_folder;
mod requirements;
mod rounds;
mod run;
mod short_temp_dir;
mod teardown_slot;
mod withheld_variables;

pub use apply::{ApplyJob, apply, check_requirements};
pub use apply_abort::{ApplyAbort, Interrupted};
pub use cache_dir::cache_dir;
pub use event::{Event, Observer};
pub use fingerprint::{HashCache, hash_file};
pub use job_spec::JobSpec;
pub use plan::{Plan, plan};
pub use profiling::{ProfilingOptions, check_profiler};
pub use recovery::{describe_pending_teardowns, recover_first, watchdog};
pub use remove_folder::remove_folder;
pub use teardown_slot::TeardownSlot;
