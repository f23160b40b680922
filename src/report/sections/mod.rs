//! The sentences and tables of a scenario's report, with a file for each part of the report.

mod artifacts;
mod builds;
mod cause;
mod caveats;
mod comparisons;
mod conditions;
mod contributions;
mod fits;
mod gates;
mod headline;
mod host;
mod load;
mod metric_sources;
mod optional_steps;
mod processes;
mod profiles;
mod prompt_lengths;
mod protocol;
mod regressions;
mod runs;
mod sweep;
mod thresholds;

pub use artifacts::artifacts_table;
pub use builds::compared_builds;
pub use cause::{cause_hint, cause_sentences};
pub use caveats::{not_covered, one_sided_gaps, warnings};
pub use comparisons::{ComparisonTables, comparison_tables};
pub use conditions::measurement_conditions;
pub use contributions::contribution_tables;
pub use fits::fits_table;
pub use gates::{
    doubtful_gates_table, failed_gates_table, gate_explanation, gates_table, notable_gates_table,
    passed_gates_table,
};
pub use headline::headline;
pub use host::host_facts;
pub use load::{highest_rate_sentences, load_tables};
pub use metric_sources::metric_sources_table;
pub use optional_steps::optional_steps_table;
pub use processes::process_tables;
pub use profiles::{ProfileSection, profile_scale, profile_section, profile_title};
pub use prompt_lengths::prompt_length_tables;
pub use regressions::{regressions_table, untested_details_table};
pub use runs::{
    discarded_runs_table, failed_runs_table, run_notes, runs_table, unusable_runs_table,
};
pub use sweep::{is_sweep_of_settings, sweep_tables};
pub use thresholds::thresholds_table;
