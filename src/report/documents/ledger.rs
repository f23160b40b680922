//! The document of `runner history ledger`: the kept, closed and untried levers.

use anyhow::Result;

use super::document::{Document, DocumentPart};
use crate::analysis::LeverEvidence;
use crate::manifest::{Ledger, Lever, LeverStatus};
use crate::report::table::Table;
use crate::report::value_text::{format_change_with_interval, format_conclusion};
use crate::units::Scale;

/// Fails if the stored results of a kept or closed lever cannot be used. The error names every such
/// lever, and not only the first.
pub fn ledger_document(ledger: &Ledger) -> Result<Document> {
    let mut problems = Vec::new();
    let kept = decided_table("Kept", LeverStatus::Kept, ledger, &mut problems);
    let closed = decided_table("Closed", LeverStatus::Closed, ledger, &mut problems);
    ledger.refuse(problems)?;
    let untried = untried_table(ledger);
    let lead = format!(
        "{} kept, {} closed, {} untried.",
        kept.rows.len(),
        closed.rows.len(),
        untried.rows.len()
    );
    let parts = [kept, closed, untried].map(DocumentPart::from);
    Ok(Document::new(ledger.contents.name.clone(), lead, parts))
}

fn levers_with_status(ledger: &Ledger, status: LeverStatus) -> Vec<(&String, &Lever)> {
    let levers = ledger.contents.levers.iter();
    levers.filter(|(_, lever)| lever.status == status).collect()
}

/// A lever whose results cannot be used is added to `problems`, with the reason, and has no row.
fn decided_table<'a>(
    title: &str,
    status: LeverStatus,
    ledger: &'a Ledger,
    problems: &mut Vec<(&'a String, String)>,
) -> Table {
    let mut rows = Vec::new();
    for (name, lever) in levers_with_status(ledger, status) {
        match LeverEvidence::read(ledger, name, lever) {
            Ok(evidence) => rows.push(decided_row(name, lever, &evidence)),
            Err(error) => problems.push((name, error.to_string())),
        }
    }
    let header = [
        "Lever", "What", "Metric", "Result", "Verdict", "Measured", "Why",
    ];
    Table::new(title, &header, rows)
        .with_badge_column(4)
        .without_empty_columns()
}

fn decided_row(name: &str, lever: &Lever, evidence: &LeverEvidence) -> Vec<String> {
    let LeverEvidence {
        metric,
        comparison,
        provenance,
    } = evidence;
    let [baseline_median, arm_median] = comparison.medians;
    let [_, arm_run_count] = comparison.n;
    let scale = Scale::new(&metric.unit, baseline_median);
    let result = format!(
        "{} to {}, {}",
        scale.format(baseline_median),
        scale.format(arm_median),
        format_change_with_interval(comparison, metric)
    );
    let date = match provenance.started {
        Some(started) => started.strftime("%Y-%m-%d").to_string(),
        None => String::new(),
    };
    vec![
        name.into(),
        lever.what.clone().unwrap_or_default(),
        comparison.case.qualify(&metric.name),
        result,
        format_conclusion(comparison, metric),
        format!("{date} on {}, n={arm_run_count}", provenance.host_name()),
        lever.why.clone().unwrap_or_default(),
    ]
}

/// The levers are in the order of their ranks, and those without a rank come last.
fn untried_table(ledger: &Ledger) -> Table {
    let mut levers = levers_with_status(ledger, LeverStatus::Untried);
    levers.sort_by_key(|(_, lever)| lever.rank.unwrap_or(u32::MAX));
    let mut rows = Vec::new();
    for (name, lever) in levers {
        rows.push(vec![
            lever.rank.map(|rank| rank.to_string()).unwrap_or_default(),
            name.clone(),
            lever.what.clone().unwrap_or_default(),
            lever.cost.clone().unwrap_or_default(),
            lever.first_test.clone().unwrap_or_default(),
            lever.why.clone().unwrap_or_default(),
        ]);
    }
    let header = ["Rank", "Lever", "What", "Cost", "First test", "Why"];
    Table::new("Untried", &header, rows).without_empty_columns()
}
