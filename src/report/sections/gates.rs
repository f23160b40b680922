//! The tables of gates, with the outcome of each and the reason for it.

use crate::analysis::{GateResult, Outcome, Summary};
use crate::report::table::Table;

/// Every gate, in the order of the manifest.
pub fn gates_table(summary: &Summary) -> Table {
    table_in_order("Gates", summary, summary.gates.iter().collect())
}

/// The gates that failed, are undecided, or passed in spite of runs that were far worse.
pub fn notable_gates_table(summary: &Summary) -> Table {
    table_of("Gates", summary, is_notable)
}

/// The gates that `notable_gates_table` leaves out.
pub fn passed_gates_table(summary: &Summary) -> Table {
    table_of("Gates that passed", summary, |gate| !is_notable(gate))
}

pub fn failed_gates_table(summary: &Summary) -> Table {
    table_of("Gates that failed", summary, has_failed)
}

/// The notable gates that did not fail.
pub fn doubtful_gates_table(summary: &Summary) -> Table {
    table_of("Gates in doubt", summary, |gate| {
        is_notable(gate) && !has_failed(gate)
    })
}

fn has_failed(gate: &GateResult) -> bool {
    gate.outcome == Outcome::Fail
}

fn is_notable(gate: &GateResult) -> bool {
    gate.outcome != Outcome::Pass || !gate.outliers.is_empty()
}

/// The gates that `is_listed` selects, with the failed ones first and the passed ones last.
fn table_of(title: &str, summary: &Summary, is_listed: fn(&GateResult) -> bool) -> Table {
    let mut gates: Vec<&GateResult> = summary
        .gates
        .iter()
        .filter(|gate| is_listed(gate))
        .collect();
    gates.sort_by_key(|gate| gate.outcome.urgency_rank());
    table_in_order(title, summary, gates)
}

fn table_in_order(title: &str, summary: &Summary, gates: Vec<&GateResult>) -> Table {
    let mut rows = Vec::new();
    for gate in gates {
        // Most gates are named after their metric, and then the name is not repeated.
        let metric = if gate.metric == gate.name {
            String::new()
        } else {
            gate.metric.clone()
        };
        rows.push(vec![
            gate.name.clone(),
            metric,
            gate.case.qualify(&gate.arm),
            gate.outcome.to_string(),
            gate_explanation(summary, gate),
        ]);
    }
    let header = ["Gate", "Metric", "Arm", "Outcome", "Reason"];
    Table::new(title, &header, rows)
        .with_badge_column(3)
        .ending_in_sentences()
        .without_empty_columns()
}

/// The reason for the gate's outcome, with its outliers and its advice.
pub fn gate_explanation(summary: &Summary, gate: &GateResult) -> String {
    let mut text = gate.reason.to_string();
    if !gate.outliers.is_empty() {
        let run_ids = gate.outliers.join(", ");
        text += &format!("; outliers that are far worse than the baseline's worst run: {run_ids}");
    }
    let advice = if summary.is_imported() {
        gate.reason.advice_for_imports()
    } else {
        gate.advice
    };
    if let Some(advice) = advice {
        text += &format!(". {advice}");
    }
    text
}
