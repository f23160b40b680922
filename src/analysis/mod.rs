//! Judges runs: compares the arms, decides the gates and the outcome, and finds trends in a
//! history.
//!
//! `adapters` builds an `Experiment` from stored results or from another tool's files, and
//! `evaluate` turns it into a `Summary`. Only `files` touches the disk; the rest is pure.

mod adapters;
mod bisect_findings;
#[cfg(test)]
mod calibration;
mod change;
mod comparability;
mod comparison;
mod contributions;
mod design;
mod drift;
mod equal_work;
mod estimator;
mod evaluate;
mod exit_codes;
mod experiment;
mod far_worse_runs;
mod files;
mod fit_quality;
mod gaps;
mod gates;
mod history_changes;
mod lever_evidence;
mod load_curves;
mod looks;
mod optional_steps;
mod outcome;
mod outside_sharing;
mod plain_change;
mod power;
mod process_values;
mod profile_comparison;
mod rated_step;
mod reasons;
mod run_groups;
mod sample;
mod sample_pair;
mod scenario_info;
mod series;
mod suite_outcome;
mod summary;
mod sweep_decisions;
#[cfg(test)]
mod t_test_tests;
#[cfg(test)]
mod tests;
mod thin_percentiles;
mod trend;
mod trend_selection;
mod verdict;

pub use bisect_findings::{BisectFindings, Culprit, RangeCause, SkippedCommit, SuspectRange};
pub use comparability::select_baseline;
pub use design::Design;
pub use evaluate::{JudgedScenario, judge};
pub use files::{
    CompareRequest, JudgedResults, LedgerUpdate, ScenarioResults, add_to_history, compare,
    scenario_folders,
};
pub use history_changes::{EntryChange, MetricChange, changes_by_entry};
pub use lever_evidence::{LeverEvidence, LeverResult};
pub use looks::LookPlan;
pub use plain_change::LevelChange;
pub use profile_comparison::{FunctionChange, ProfileComparison};
pub use reasons::GapReason;
pub use scenario_info::{ArtifactInfo, ScenarioInfo};
pub use suite_outcome::SuiteSummary;
pub use summary::{
    Comparison, Contribution, Drift, GateResult, Level, LoadCurve, Presence, Summary, schema,
};
pub use trend::{Prominence, Trend};
pub use trend_selection::select_trends;
pub use verdict::{Band, ChangeSide, Conclusion, InconclusiveCause, Outcome, Verdict};
