//! What the results do not show.

use indexmap::{IndexMap, IndexSet};

use super::summary::Gap;
use crate::manifest::Scenario;
use crate::results::{RunRecord, RunStatus};

pub fn gaps(scenario: &Scenario, runs: &[RunRecord]) -> Vec<Gap> {
    let by_design = scenario
        .not_covered
        .iter()
        .map(|what| (what.clone(), "outside this scenario".to_owned()));
    let skipped = runs.iter().filter(|run| run.status == RunStatus::Skipped);
    let skipped = skipped.map(|run| {
        (
            run.case.qualify(&run.arm),
            format!("skipped: {}", run.reason.as_deref().unwrap_or_default()),
        )
    });

    let ok: Vec<_> = runs
        .iter()
        .filter(|run| run.status == RunStatus::Ok)
        .collect();
    let mut counts: IndexMap<(&str, &str, &str), usize> = IndexMap::new();
    for run in &ok {
        for (prefix, reasons) in [
            ("", &run.readings.absent),
            ("a lower bound: ", &run.readings.lower_bounds),
        ] {
            reasons
                .iter()
                .for_each(|(metric, why)| *counts.entry((metric, prefix, why)).or_default() += 1);
        }
    }
    let unmeasured = counts.into_iter().map(|((metric, prefix, why), count)| {
        let share = if count < ok.len() {
            format!(" (in {count} of {} runs)", ok.len())
        } else {
            String::new()
        };
        (metric.to_owned(), format!("{prefix}{why}{share}"))
    });
    let all: IndexSet<_> = by_design.chain(skipped).chain(unmeasured).collect();
    all.into_iter()
        .map(|(what, why)| Gap { what, why })
        .collect()
}
