//! The lever ledger as a document, with the figure that decided each lever taken from its stored results.

use anyhow::Result;

use super::comparisons::{change, main_metrics};
use super::index::Index;
use super::{Document, Table};
use crate::analysis::{self, Band, JudgedScenario, Verdict};
use crate::manifest::{Ledger, Lever, LeverStatus};
use crate::results::{Better, Metric, StoredResults};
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
            let figures = figures(ledger, name, lever)
                .map_err(|why| wrong.push((name, why)))
                .unwrap_or_default();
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

fn named<'a>(metrics: &'a [Metric], wanted: &str) -> Result<&'a Metric, String> {
    match metrics
        .iter()
        .filter(|metric| metric.matches_name(wanted))
        .collect::<Vec<_>>()[..]
    {
        [only] => Ok(only),
        [] => Err(format!("these results have no metric `{wanted}`")),
        [first, ..] => Err(format!(
            "`{wanted}` is several metrics here; name one, such as `{}`",
            first.name
        )),
    }
}

fn figures(ledger: &Ledger, name: &str, lever: &Lever) -> Result<[String; 4], String> {
    let (Some(results), Some(wanted)) = (&lever.results, &lever.metric) else {
        return Err(
            "a kept or closed lever needs the `results` and the `metric` that decided it".into(),
        );
    };
    let judged = StoredResults::read(&ledger.dir().join(results)).and_then(analysis::judge);
    let summary = judged.map_err(|error| format!("{error:#}"))?.summary;
    let metric = named(&summary.provenance.metrics, wanted)?;
    let arm = lever.arm.as_deref().unwrap_or(name);
    let found = Index::new(&summary).comparison(metric, &lever.case, arm);
    let found = found.ok_or_else(|| {
        format!(
            "these results do not compare {} on {wanted}",
            lever.case.qualify(arm)
        )
    })?;
    let scale = Scale::new(&metric.unit, found.medians[0]);
    let [from, to] = found.medians.map(|median| scale.format(median));
    let band = found.band.filter(|_| found.difference_interval.is_none());
    let day = summary
        .provenance
        .started
        .map(|time| time.strftime("%Y-%m-%d").to_string())
        .unwrap_or_default();
    Ok([
        found.case.qualify(&metric.name),
        format!("{from} to {to}, {}", change(found, metric, true)),
        band.map_or(found.verdict.to_string(), |band| {
            format!("{band} the drift band")
        }),
        format!(
            "{day} on {}, n={}",
            summary.provenance.host_name(),
            found.n[1]
        ),
    ])
}

/// What a sweep says of each arm, as levers by name: kept if it is better in the metric, closed if it is not, and
/// still untried if the sweep could not tell.
pub fn levers(
    JudgedScenario { scenario, summary }: &JudgedScenario,
    wanted: Option<&str>,
) -> Result<Vec<(String, Lever)>> {
    let metric = match wanted {
        Some(wanted) => {
            Some(named(&summary.provenance.metrics, wanted).map_err(anyhow::Error::msg)?)
        }
        None => main_metrics(summary).first().copied(),
    };
    let metric = metric.ok_or_else(|| anyhow::anyhow!("these results have no main metric"))?;
    let judged = summary
        .comparisons
        .iter()
        .filter(|found| found.metric == metric.name && scenario.control() != Some(&found.arm));
    let lever = |found: &analysis::Comparison| {
        let gained = (found.difference < 0.0) == (metric.better == Better::Lower);
        let status = match (found.difference_interval, found.verdict, found.band) {
            (Some(_), Verdict::Better, _) => LeverStatus::Kept,
            (Some(_), Verdict::Worse | Verdict::Same, _) => LeverStatus::Closed,
            (None, _, Some(Band::Outside)) if gained => LeverStatus::Kept,
            (None, _, Some(_)) => LeverStatus::Closed,
            _ => LeverStatus::Untried,
        };
        let vars = scenario
            .artifacts
            .get(&found.arm)
            .map(|arm| super::setup::variables(&arm.vars));
        let lever = Lever {
            status,
            what: vars.filter(|vars| !vars.is_empty()),
            metric: Some(metric.name.clone()),
            arm: (!found.case.0.is_empty()).then(|| found.arm.clone()),
            case: found.case.clone(),
            ..Lever::default()
        };
        (found.case.qualify(&found.arm), lever)
    };
    Ok(judged.map(lever).collect())
}
