//! The lever ledger as a document, with the figure that decided each lever taken from its stored results.

use anyhow::Result;

use super::comparisons::change;
use super::{Document, Table};
use crate::analysis::LeverEvidence;
use crate::manifest::{Ledger, LeverStatus};
use crate::units::Scale;

pub fn document(ledger: &Ledger) -> Result<Document> {
    let levers = &ledger.contents.levers;
    let with = |status| {
        levers
            .iter()
            .filter(move |(_, lever)| lever.status == status)
    };
    let text = |text: &Option<String>| text.clone().unwrap_or_default();
    let mut wrong = Vec::new();
    let mut decided = |title, status| {
        let rows = with(status).map(|(name, lever)| {
            let figures = match LeverEvidence::read(ledger, name, lever) {
                Ok(evidence) => evidence_cells(&evidence),
                Err(error) => {
                    wrong.push((name, error.to_string()));
                    Default::default()
                }
            };
            [name.clone(), text(&lever.what)]
                .into_iter()
                .chain(figures)
                .chain([text(&lever.why)])
                .collect()
        });
        Table::new(
            title,
            &[
                "Lever", "What", "Metric", "Figure", "Verdict", "Measured", "Why",
            ],
            rows,
        )
        .trimmed()
    };
    let [kept, closed] = [
        decided("Kept", LeverStatus::Kept),
        decided("Closed", LeverStatus::Closed),
    ];
    ledger.refuse(wrong)?;

    let mut untried: Vec<_> = with(LeverStatus::Untried).collect();
    untried.sort_by_key(|(_, lever)| lever.rank.unwrap_or(u32::MAX));
    let rows = untried.into_iter().map(|(name, lever)| {
        let rank = lever.rank.map(|rank| rank.to_string()).unwrap_or_default();
        vec![
            rank,
            name.clone(),
            text(&lever.what),
            text(&lever.cost),
            text(&lever.first_test),
            text(&lever.why),
        ]
    });
    let untried = Table::new(
        "Untried",
        &["Rank", "Lever", "What", "Cost", "First test", "Why"],
        rows,
    )
    .trimmed();
    let lead = format!(
        "{} kept, {} closed, {} untried.",
        kept.rows.len(),
        closed.rows.len(),
        untried.rows.len()
    );
    Ok(Document::new(
        ledger.contents.name.clone(),
        lead,
        [kept, closed, untried].map(Into::into),
    ))
}

/// The cells of the columns Metric, Figure, Verdict and Measured.
fn evidence_cells(evidence: &LeverEvidence) -> [String; 4] {
    let LeverEvidence {
        metric,
        comparison,
        provenance,
    } = evidence;
    let [baseline_median, arm_median] = comparison.medians;
    let [_, arm_runs] = comparison.n;
    let scale = Scale::new(&metric.unit, baseline_median);
    let day = provenance
        .started
        .map(|time| time.strftime("%Y-%m-%d").to_string())
        .unwrap_or_default();
    [
        comparison.case.qualify(&metric.name),
        format!(
            "{} to {}, {}",
            scale.format(baseline_median),
            scale.format(arm_median),
            change(comparison, metric, true)
        ),
        comparison.conclusion().to_string(),
        format!("{day} on {}, n={arm_runs}", provenance.host_name()),
    ]
}
