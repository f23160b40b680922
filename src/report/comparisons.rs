//! The tables of medians and changes, and the sentence that sums them up.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::index::Index;
use super::view::{NONE, Table};
use crate::analysis::{Band, Comparison, Conclusion, Design, Level, Summary, Verdict};
use crate::results::{Case, Metric};
use crate::units::{Scale, format_percent_change};

/// One arm against the baseline in one case, or the only arm.
#[derive(Debug, Serialize)]
pub struct Section {
    pub main: Table,
    pub details: Table,
}

pub fn sections(design: &Design, summary: &Summary, index: &Index) -> Vec<Section> {
    let main: HashSet<&str> = summary
        .main_metrics()
        .into_iter()
        .map(|metric| &*metric.name)
        .collect();

    let section = |case: &Case, arms: &[&str]| {
        let runs = |arm: &str| index.usable(case, arm);
        let row = |metric: &Metric| {
            let found: Vec<_> = arms
                .iter()
                .map(|arm| index.level(metric, case, arm))
                .collect();
            let scale = Scale::new(
                &metric.unit,
                found
                    .iter()
                    .flatten()
                    .map(|level| {
                        if level.median == 0.0 {
                            level.max
                        } else {
                            level.median
                        }
                        .abs()
                    })
                    .reduce(f64::max)?,
            );
            let cells = found.iter().zip(arms).map(|(level, arm)| {
                level.map_or(NONE.into(), |level| cell(level, metric, &scale, runs(arm)))
            });
            let comparison = arms
                .get(1)
                .and_then(|arm| index.comparison(metric, case, arm));
            let judged = comparison.map_or([NONE; 3].map(String::from), |found| {
                let conclusion = found.conclusion();
                if let Conclusion::DriftBandOnly(_) = conclusion {
                    return [
                        change(found, metric, true),
                        NONE.into(),
                        conclusion.to_string(),
                    ];
                }
                let p = found.p.map_or(NONE.into(), |p| {
                    if p < 0.001 {
                        "<0.001".into()
                    } else {
                        format!("{p:.3}")
                    }
                });
                [change(found, metric, true), p, conclusion.to_string()]
            });
            Some(
                [metric.name.clone()]
                    .into_iter()
                    .chain(cells)
                    .chain(judged)
                    .collect::<Vec<_>>(),
            )
        };
        let mut header = vec!["Metric".to_owned()];
        header.extend(arms.iter().map(|arm| format!("{arm} (n={})", runs(arm))));
        header.extend(["Change (95% interval)", "p", "Verdict"].map(String::from));
        let title = case.qualify(
            &arms
                .iter()
                .rev()
                .copied()
                .collect::<Vec<_>>()
                .join(" against "),
        );
        let [main, details] = [true, false].map(|wanted| {
            let rows = summary
                .provenance
                .metrics
                .iter()
                .filter(|metric| main.contains(&*metric.name) == wanted)
                .filter_map(row);
            Table {
                title: title.clone(),
                header: header.clone(),
                rows: rows.collect(),
            }
            .trimmed()
        });
        Section { main, details }
    };

    let baseline = design.arms.baseline.as_str();
    let mut pairs: Vec<Vec<&str>> = design
        .arms
        .compared()
        .map(|arm| vec![baseline, arm])
        .collect();
    if pairs.is_empty() {
        pairs.push(vec![baseline]);
    }
    let all = design
        .cases
        .iter()
        .flat_map(|case| pairs.iter().map(|arms| section(case, arms)))
        .collect::<Vec<_>>();
    all.into_iter()
        .filter(|section| !section.main.rows.is_empty() || !section.details.rows.is_empty())
        .collect()
}

/// "median (min–max)", with n where it is not the arm's.
pub fn cell(level: &Level, metric: &Metric, scale: &Scale, runs: usize) -> String {
    let (min, max) = (
        scale.format_number(level.min),
        scale.format_number(level.max),
    );
    let range = match () {
        () if min == max => String::new(),
        () if level.min < 0.0 => format!(" ({min} to {max})"),
        () => format!(" ({min}–{max})"),
    };
    let n = if level.n == runs {
        String::new()
    } else {
        format!(", n={}", level.n)
    };
    format!(
        "{}{}{range}{n}",
        if level.lower_bound { "≥ " } else { "" },
        scale.format(level.figure(metric))
    )
}

pub fn change(found: &Comparison, metric: &Metric, with_interval: bool) -> String {
    let scale = Scale::new(
        &metric.unit,
        found
            .difference_interval
            .map_or(found.difference, |[low, high]| high.max(-low)),
    );
    let (show, estimate, interval): (&dyn Fn(f64) -> String, _, _) = match found.change {
        Some(change) => (&format_percent_change, change, found.interval),
        None => (
            &|value| scale.format_difference(value),
            found.difference,
            found.difference_interval,
        ),
    };
    match interval
        .map(|ends| ends.map(show))
        .filter(|[low, high]| with_interval && low != high)
    {
        Some([low, high]) => format!("{} ({low} to {high})", show(estimate)),
        None => show(estimate),
    }
}

pub fn sentence(summary: &Summary) -> String {
    const MOST_NAMED: usize = 4;
    let main: HashMap<&str, &Metric> = summary
        .main_metrics()
        .into_iter()
        .map(|metric| (&*metric.name, metric))
        .collect();
    let mut moved: IndexMap<String, [Vec<String>; 2]> = IndexMap::new();
    for found in &summary.comparisons {
        let side = [Verdict::Worse, Verdict::Better]
            .iter()
            .position(|verdict| *verdict == found.verdict);
        if let Some((side, metric)) = side.zip(main.get(&*found.metric)) {
            moved.entry(found.case.qualify(&found.arm)).or_default()[side].push(format!(
                "{} ({})",
                metric.name,
                change(found, metric, false)
            ));
        }
    }
    let some = |items: &[String], separator| match items.len().saturating_sub(MOST_NAMED) {
        0 => items.join(separator),
        more => format!(
            "{}{separator}and {more} more",
            items[..MOST_NAMED].join(separator)
        ),
    };
    let clauses = moved.iter().map(|(arm, sides)| {
        let sides = ["worse", "better"]
            .iter()
            .zip(sides)
            .filter(|(_, metrics)| !metrics.is_empty());
        format!(
            "{arm} is {}",
            sides
                .map(|(word, metrics)| format!("{word} in {}", some(metrics, ", ")))
                .collect::<Vec<_>>()
                .join(", and ")
        )
    });
    let changes = match summary.comparisons.first() {
        None => String::new(),
        Some(_) if moved.is_empty() && !summary.drift.is_empty() => {
            let outside = summary
                .comparisons
                .iter()
                .filter(|found| found.band == Some(Band::Outside));
            let outside = outside.filter(|found| main.contains_key(&*found.metric));
            match Vec::from_iter(
                outside
                    .map(|found| found.case.qualify(&found.arm))
                    .collect::<IndexSet<_>>(),
            ) {
                arms if arms.is_empty() => {
                    " Every arm is inside the drift band of every main metric.".into()
                }
                arms => format!(
                    " Outside the drift band of some main metric: {}.",
                    some(&arms, ", ")
                ),
            }
        }
        Some(first) if moved.is_empty() => {
            format!(
                " No main metric was shown to be better or worse than in {}.",
                first.baseline
            )
        }
        Some(first) => format!(
            " Against {}, {}.",
            first.baseline,
            some(&clauses.collect::<Vec<_>>(), "; ")
        ),
    };
    format!("{}.{changes}", summary.reason)
}
