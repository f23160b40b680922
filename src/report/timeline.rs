//! What the samples of each arm's typical run looked like over time, with its warm-ups and windows marked.

use super::chart::{Axis, Mark, Plot, colour};
use super::index::Index;
use crate::analysis::Summary;
use crate::results::{Case, ResultsFolder, RunRecord, read_samples};
use crate::units::Unit;

const MOST_ARMS: usize = 8;
const MOST_QUANTITIES: usize = 4;
const ROOM_FOR_LABELS: f64 = 1.15;

pub fn plots(
    summary: &Summary,
    index: &Index,
    case: &Case,
    arms: &[&str],
    folder: &ResultsFolder,
) -> Vec<Plot> {
    let lead = summary
        .main_metrics()
        .first()
        .map(|metric| metric.name.clone())
        .unwrap_or_default();
    let typical = |(number, arm): (usize, &&str)| {
        let mut runs = index.runs(case, arm);
        let value = |run: &RunRecord| run.readings.metrics.get(&lead).copied().unwrap_or_default();
        runs.sort_by(|a, b| value(a).total_cmp(&value(b)));
        let run = *runs.get(runs.len() / 2)?;
        let series = read_samples(&folder.run_dir(&run.id));
        let times = series
            .values()
            .flatten()
            .map(|[time, _]| *time)
            .chain(run.warmups.iter().map(|[began, _]| *began));
        let start = times.fold(run.windows.first()?.opened, f64::min);
        Some((colour(number), run, start, series))
    };
    let runs: Vec<_> = arms
        .iter()
        .enumerate()
        .filter_map(typical)
        .take(MOST_ARMS)
        .collect();
    let lengths = runs.iter().flat_map(|(_, run, start, _)| {
        run.windows
            .iter()
            .map(move |window| window.opened + window.seconds - start)
    });
    let time = Axis::around(lengths.chain([0.0]));

    let names = runs
        .first()
        .into_iter()
        .flat_map(|(.., series)| series.iter().filter(|(_, points)| points.len() > 1));
    let unit = |name: &str| {
        summary
            .provenance
            .metrics
            .iter()
            .find(|metric| metric.matches_name(name))
            .map(|metric| &metric.unit)
    };
    // The summed RSS says little beside the footprint.
    let quantities = names
        .filter(|(name, _)| *name != "rss")
        .filter_map(|(name, _)| Some((name, unit(name)?)));
    let mut plots = Vec::new();
    for (name, unit) in quantities.take(MOST_QUANTITIES) {
        let values = runs
            .iter()
            .filter_map(|(.., series)| series.get(name))
            .flatten()
            .map(|[_, value]| *value);
        let axes = [
            time,
            Axis::around(values.map(|value| value * ROOM_FOR_LABELS).chain([0.0])),
        ];
        for (class, run, start, series) in &runs {
            let area = |ends: [f64; 2], class, label: &str| {
                Mark::area(time, ends.map(|end| end - start), class, label)
            };
            let windows = run.windows.iter().map(|window| {
                area(
                    [window.opened, window.opened + window.seconds],
                    "window",
                    window.phase.as_deref().unwrap_or("measured"),
                )
            });
            let mut marks: Vec<Mark> = run
                .warmups
                .iter()
                .map(|ends| area(*ends, "warmup", "warm-up"))
                .chain(windows)
                .collect();
            let mut points: Vec<[f64; 2]> = series
                .get(name)
                .into_iter()
                .flatten()
                .map(|[at, value]| [at - start, *value])
                .collect();
            // A window's edge may be sampled just after a tick, and a rate over that instant is noise.
            let usual = points
                .last()
                .map_or(0.0, |[end, _]| end / points.len() as f64);
            points.dedup_by(|later, earlier| later[0] - earlier[0] < usual / 10.0);
            marks.push(Mark::line(axes, &points, class));
            let (x, y) = (time.ticks_in(&Unit::seconds()), axes[1].ticks_in(unit));
            plots.push(Plot {
                title: format!("{name} in {}", run.id),
                x,
                y,
                marks,
                legend: Vec::new(),
            });
        }
    }
    plots
}
