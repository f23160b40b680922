//! `apply --slurm`: one Slurm job for each scenario and case, each on a node of its own.
//!
//! The nodes must share this machine's file system, because a job gets its instructions and stores
//! its results through files in the results folder.

mod backend;
mod commands;
mod job;
mod job_files;
mod job_id;
mod merge;
mod monitor;
mod node;
mod queue;
mod submitted_job;

pub use backend::SlurmBackend;
pub use job::SLURM_JOB_SUBCOMMAND;
pub use node::run_slurm_job;
