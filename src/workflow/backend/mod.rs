//! The places where an `apply` can measure: this machine, an SSH host or a Slurm cluster.

mod config;
mod interface;
mod local;
pub mod slurm;
pub mod ssh;

pub use config::BackendConfig;
pub use interface::{Backend, ScenarioJob};
