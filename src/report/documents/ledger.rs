//! The document of `runner history ledger`: the kept, closed and untried levers.

use anyhow::Result;

use super::document::{Document, DocumentPart};
use crate::analysis::{Conclusion, LeverEvidence, LeverResult};
use crate::manifest::{Ledger, Lever, LeverStatus};
use crate::report::table::Table;
use crate::report::value_text::{
    format_change, format_change_with_interval, format_conclusion, format_level, short_list,
};
use crate::units::Scale;

/// A longer list of the metrics that got worse ends in "and N more".
const MAX_LISTED_METRICS: usize = 6;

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
        "Lever",
        "What",
        "Metric",
        "Result",
        "Verdict",
        "Weak evidence",
        "Also worse",
        "Measured",
        "Why",
    ];
    Table::new(title, &header, rows)
        .with_badge_column(4)
        .without_empty_columns()
}

fn decided_row(name: &str, lever: &Lever, evidence: &LeverEvidence) -> Vec<String> {
    let cells = EvidenceCells::new(lever, evidence);
    vec![
        name.into(),
        lever.what.clone().unwrap_or_default(),
        cells.metric,
        cells.result,
        cells.verdict,
        cells.doubt,
        cells.also_worse,
        cells.measured,
        lever.why.clone().unwrap_or_default(),
    ]
}

/// The levers are in the order of their ranks, and those without a rank come last.
fn untried_table(ledger: &Ledger) -> Table {
    let mut levers = levers_with_status(ledger, LeverStatus::Untried);
    levers.sort_by_key(|(_, lever)| lever.rank.unwrap_or(u32::MAX));
    let mut rows = Vec::new();
    for (name, lever) in levers {
        // An untried lever rests on no results, so it is no error if those that it cites are gone.
        let cells = match LeverEvidence::read(ledger, name, lever) {
            Ok(evidence) => EvidenceCells::new(lever, &evidence),
            Err(_) => EvidenceCells::default(),
        };
        rows.push(vec![
            lever.rank.map(|rank| rank.to_string()).unwrap_or_default(),
            name.clone(),
            lever.what.clone().unwrap_or_default(),
            cells.metric,
            cells.result,
            cells.doubt,
            cells.also_worse,
            lever.cost.clone().unwrap_or_default(),
            lever.first_test.clone().unwrap_or_default(),
            lever.why.clone().unwrap_or_default(),
        ]);
    }
    let header = [
        "Rank",
        "Lever",
        "What",
        "Metric",
        "Result",
        "Weak evidence",
        "Also worse",
        "Cost",
        "First test",
        "Why",
    ];
    Table::new("Untried", &header, rows).without_empty_columns()
}

/// The cells that describe a lever's measurement. Those that do not apply are empty.
#[derive(Default)]
struct EvidenceCells {
    metric: String,
    result: String,
    verdict: String,
    doubt: String,
    also_worse: String,
    measured: String,
}

impl EvidenceCells {
    fn new(lever: &Lever, evidence: &LeverEvidence) -> Self {
        let metric = &evidence.metric;
        let mut cells = Self {
            metric: lever.case.qualify(&metric.name),
            doubt: evidence
                .doubt
                .as_ref()
                .map(ToString::to_string)
                .unwrap_or_default(),
            also_worse: also_worse_cell(evidence),
            ..Self::default()
        };
        let Some(LeverResult {
            baseline,
            arm,
            comparison,
        }) = &evidence.result
        else {
            return cells;
        };
        let scale = Scale::new(&metric.unit, baseline.figure(metric));
        cells.result = format!(
            "{} to {}, {}",
            format_level(baseline, metric, &scale),
            format_level(arm, metric, &scale),
            format_change_with_interval(comparison, metric)
        );
        cells.verdict = format_conclusion(comparison, metric);
        let date = match evidence.started {
            Some(started) => started.strftime("%Y-%m-%d").to_string(),
            None => String::new(),
        };
        cells.measured = format!("{date} on {}, n={}", evidence.host, arm.n);
        cells
    }
}

/// For example: "ttft (+600%), rss (+12.0%, no test)".
fn also_worse_cell(evidence: &LeverEvidence) -> String {
    let mut items = Vec::new();
    for (metric, comparison) in &evidence.also_worse {
        let remark = match comparison.conclusion() {
            Conclusion::Tested { .. } => "",
            Conclusion::DriftBandOnly(_) | Conclusion::TooFewRuns => ", no test",
        };
        let change = format_change(comparison, metric);
        items.push(format!("{} ({change}{remark})", metric.name));
    }
    short_list(&items, ", ", MAX_LISTED_METRICS)
}
