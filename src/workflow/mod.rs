//! What the commands do, as plain functions that print nothing and pick no exit code.
//!
//! The main one is [`apply()`], which measures a scenario or a suite and judges the results.

mod apply;
mod backend;
mod bench;
mod bisect;
mod build;
mod explain;
pub mod init;
mod load;
mod manifest_edit;
mod observer;
mod prepare;
mod record;
mod request;
mod smoke;
mod throwaway_run;
mod validate;
mod working_dir;

pub use apply::apply;
pub use backend::BackendConfig;
pub use backend::slurm::{SLURM_JOB_SUBCOMMAND, SlurmBackend, run_slurm_job};
pub use backend::ssh::{AGENT_SUBCOMMAND, SshBackend, serve_ssh_agent};
pub use bench::{BenchCommands, BenchRequest, bench};
pub use bisect::{BisectRequest, Bisection};
pub use explain::{ExplainRequest, explain};
pub use load::{LoadedScenarios, ScenarioSelection};
pub use observer::ApplyObserver;
pub use request::{ApplyRequest, NewApply, ResumedApply};
pub use throwaway_run::{TrialRefused, run_trial};
pub use validate::{MessageSeverity, ValidationMessage, validate_with_every_profile};
