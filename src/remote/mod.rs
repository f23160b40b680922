//! The same `apply`, over SSH or under Slurm.

pub mod agent;
mod cargo;
pub mod slurm;
pub mod ssh;
mod wire;
