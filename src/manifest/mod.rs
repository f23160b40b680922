//! The manifest: the TOML file that describes a scenario or a suite.
//!
//! [`Manifest::load`] (in `validated_manifest.rs`) is the entry point. It goes through these stages:
//!
//! 1. `loading` reads the file and those that it extends, and merges the profile and the command
//!    line over them. Every value remembers where it was written, so that errors can underline it.
//! 2. `checks` validates the merged tree against the JSON Schema, which `schema` generates from
//!    `types`, and parses each of its `typed_strings`.
//! 3. The tree is deserialized into a [`Scenario`], which is expanded into an [`ArmCase`] for each
//!    arm in each case.
//! 4. `checks` applies the rules that a schema cannot express, and `dry_run` renders every
//!    template.
//!
//! `top_level_keys` lists the top-level keys, and says how each one is treated by the code that compares
//! manifests, lists their commands or sends their files to another machine.

mod arm_case;
mod checks;
mod command_list;
mod default_collector;
mod derived_metric_inference;
mod derived_metrics;
pub mod diff;
mod dry_run;
mod expansion_cost;
mod gate_overrides;
pub(crate) mod key_path;
mod loading;
mod metric_catalog;
mod optimisation_ledger;
mod placement;
mod problem;
mod rate_gates;
mod referenced_files;
mod relative_paths;
mod schema;
mod shadowed_names;
mod sharing;
mod suite_members;
mod top_level_keys;
mod typed_strings;
mod types;
mod validated_manifest;

pub use arm_case::{ArmCase, ArmImage, HashedPath};
pub use command_list::CommandList;
pub use derived_metrics::{DerivedError, derived_constant, find_operand};
pub use diff::{launch_changes, method_changes};
pub use gate_overrides::GateOverrides;
pub use key_path::KeyPath;
pub(crate) use key_path::key_path;
pub use loading::{Diagnostic, FileSource, InvalidManifest, Overrides};
pub use optimisation_ledger::{LEDGER_SCHEMA, Ledger, Lever, LeverStatus};
pub use problem::Problem;
pub use rate_gates::{RateGate, VariableWindows};
pub use schema::{editor_schema, reference_page};
pub use shadowed_names::ShadowedNames;
pub use types::{
    Artifact, Attach, BASELINE, BoundError, Build, CONTROL, Gate, Gates, GuardStep, HomeFile,
    Launch, Minimums, Notes, PhaseError, PhasePlan, Preflight, Profiler, Protocol, Requirement,
    RunOrder, Scenario, Service, StepPosition, Suite, Tolerance, VariablePattern,
    gated_comparisons, gates_on,
};
pub use validated_manifest::{LoadPurpose, Manifest};
