//! The table of how often each optional step succeeded, failed or timed out.

use indexmap::IndexMap;

use crate::analysis::Summary;
use crate::report::summary_index::all_usable_runs;
use crate::report::table::Table;
use crate::results::StepOutcome;
use crate::units::{Unit, format_value};

/// Identifies a row. Failing fast and hanging are different results, so each outcome has its own
/// row and its own mean time.
#[derive(PartialEq, Eq, Hash)]
struct StepRowKey<'a> {
    step: &'a str,
    phase: Option<&'a str>,
    arm_with_case: String,
    outcome: StepOutcome,
}

struct StepTotals<'a> {
    count: u32,
    seconds: f64,
    /// What went wrong the first time.
    first_error: Option<&'a str>,
}

pub fn optional_steps_table(summary: &Summary) -> Table {
    let mut totals_by_row: IndexMap<StepRowKey, StepTotals> = IndexMap::new();
    for run in all_usable_runs(summary) {
        for step in &run.optional_steps {
            let key = StepRowKey {
                step: &step.step,
                phase: step.phase.as_deref(),
                arm_with_case: run.case.qualify(&run.arm),
                outcome: step.outcome,
            };
            let totals = totals_by_row.entry(key).or_insert(StepTotals {
                count: 0,
                seconds: 0.0,
                first_error: step.why.as_deref(),
            });
            totals.count += step.count;
            totals.seconds += step.seconds * f64::from(step.count);
        }
    }
    let header = [
        "Step",
        "Phase",
        "Arm",
        "Outcome",
        "Count",
        "Mean time",
        "Reason",
    ];
    let rows = totals_by_row.iter().map(|(key, totals)| row(key, totals));
    Table::new("Optional steps", &header, rows)
        .ending_in_sentences()
        .without_empty_columns()
}

fn row(key: &StepRowKey, totals: &StepTotals) -> Vec<String> {
    let outcome = match key.outcome {
        StepOutcome::Ok => "ok",
        StepOutcome::Failed => "failed",
        StepOutcome::TimedOut => "timed out",
    };
    let mean_seconds = totals.seconds / f64::from(totals.count);
    vec![
        key.step.into(),
        key.phase.unwrap_or_default().into(),
        key.arm_with_case.clone(),
        outcome.into(),
        totals.count.to_string(),
        format_value(mean_seconds, &Unit::seconds()),
        totals.first_error.unwrap_or_default().into(),
    ]
}
