//! Performs one run: one launch of one arm in one case. `lifecycle` gives the order of its stages.

mod abort;
mod affinity;
mod app;
mod attach;
mod bound_checks;
mod cancel;
mod context;
mod derived_metrics;
mod environment;
mod failure_detectors;
mod guards;
mod home;
mod lifecycle;
mod measured_units;
mod measurements;
mod observation_log;
mod pending_teardown;
mod phases;
mod record;
mod sample_log;
mod sampler;
mod services;
mod stage;
mod step_observations;
mod step_runner;
mod stop_on_drop;
pub mod teardown;
mod teardown_error;
mod window;

pub use attach::find_process_to_attach;
pub use context::{ApplyContext, RunIdentity};
pub use environment::inherited_environment;
pub use lifecycle::perform_run;
pub use pending_teardown::{PENDING_TEARDOWN_FILE, PendingTeardown};
pub use record::FinishedRun;
