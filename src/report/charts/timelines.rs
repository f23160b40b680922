//! The plots of quantities over time, each with a line for every arm. The gated metrics come first.

use indexmap::{IndexMap, IndexSet};

use super::axis::{Axis, is_constant, min_and_max};
use super::chart_data::ChartData;
use super::geometry::{Mark, Plot, PlotAxes, arm_colour};
use super::run_timeline::{RunTimeline, quantity_names};
use crate::report::value_text::short_list;
use crate::results::{Case, Metric, ResultsFolder};
use crate::units::{Unit, format_value};

/// There are no more colours than this.
const MAX_PLOTTED_ARMS: usize = 8;
/// Metrics without a gate are plotted only as long as a case has fewer plots than this.
const USUAL_PLOT_COUNT: usize = 4;
const MAX_PLOTS: usize = 12;
const MAX_NAMES_IN_NOTE: usize = 8;

/// A label needs about this percentage of a plot's width for each of its characters.
const LABEL_WIDTH_PER_CHARACTER: f64 = 3.0;

/// The timelines of one case.
#[derive(Default)]
pub struct CaseTimelines {
    pub plots: Vec<Plot>,
    /// Sentences on what has no plot, and why.
    pub notes: Vec<String>,
}

/// Something that has values over time, from which one or more main metrics are computed.
struct PlottedQuantity<'a> {
    unit: &'a Unit,
    is_gated: bool,
}

pub fn case_timelines(data: &ChartData, case: &Case, folder: &ResultsFolder) -> CaseTimelines {
    let mut metrics = data.main_metrics.clone();
    metrics.sort_by_cached_key(|metric| !data.is_gated(metric, case));
    let arm_indices = 0..data.arms.len().min(MAX_PLOTTED_ARMS);
    let runs: Vec<RunTimeline> = arm_indices
        .filter_map(|arm_index| RunTimeline::read(data, case, arm_index, &metrics, folder))
        .collect();

    let mut quantities: IndexMap<&str, PlottedQuantity> = IndexMap::new();
    let mut without_series = IndexSet::new();
    for metric in metrics {
        let is_gated = data.is_gated(metric, case);
        if let Some((name, unit)) = quantity_of(data, metric, &runs) {
            quantities
                .entry(name)
                .or_insert(PlottedQuantity { unit, is_gated });
        } else if is_gated {
            without_series.insert(metric.name.clone());
        }
    }

    let mut timelines = CaseTimelines::default();
    let mut constant = Vec::new();
    for (name, quantity) in quantities {
        let room = if quantity.is_gated {
            MAX_PLOTS
        } else {
            USUAL_PLOT_COUNT
        };
        // The summed RSS counts shared pages repeatedly, and adds little to the footprint's plot.
        let is_redundant = name == "rss" && !quantity.is_gated;
        let values: Vec<f64> = runs
            .iter()
            .flat_map(|run| run.steady_values(name))
            .collect();
        if is_constant(values.iter().copied()) {
            constant.push(name.to_owned());
        } else if timelines.plots.len() < room && !is_redundant {
            timelines
                .plots
                .push(plot(data, &runs, name, &quantity, &values));
        }
    }
    if timelines.plots.is_empty() && constant.is_empty() {
        return timelines;
    }
    timelines.add_note(case, "No timeline, because it is constant", &constant);
    let without_series = Vec::from_iter(without_series);
    timelines.add_note(
        case,
        "No timeline, because it is not sampled over time",
        &without_series,
    );
    let other_arms = data.arms.iter().skip(MAX_PLOTTED_ARMS);
    let other_arms: Vec<String> = other_arms.map(ToString::to_string).collect();
    timelines.add_note(
        case,
        "No line, because there are too many arms",
        &other_arms,
    );
    timelines
}

impl CaseTimelines {
    fn add_note(&mut self, case: &Case, reason: &str, names: &[String]) {
        if !names.is_empty() {
            let names = short_list(names, ", ", MAX_NAMES_IN_NOTE);
            self.notes
                .push(format!("{reason}: {}.", case.qualify(&names)));
        }
    }
}

/// The name and the unit of what `metric` is computed from, if a run has a line's worth of it.
fn quantity_of<'a>(
    data: &ChartData<'a>,
    metric: &'a Metric,
    runs: &[RunTimeline],
) -> Option<(&'a str, &'a Unit)> {
    let has_line = |name: &&str| runs.iter().any(|run| run.steady_values(name).len() >= 2);
    let name = quantity_names(metric).into_iter().find(has_line)?;
    let mut definitions = data.summary.provenance.metrics.iter();
    let definition = definitions.find(|definition| definition.name_without_phase() == name)?;
    definition
        .distortion
        .is_none()
        .then_some((name, &definition.unit))
}

fn plot(
    data: &ChartData,
    runs: &[RunTimeline],
    name: &str,
    quantity: &PlottedQuantity,
    steady_values: &[f64],
) -> Plot {
    let lines: Vec<Vec<[f64; 2]>> = runs.iter().map(|run| run.line(name)).collect();
    let times = lines.iter().flatten().map(|[time, _]| *time);
    let axes = PlotAxes {
        x: Axis::covering(times.chain([0.0])),
        y: value_axis(steady_values, quantity.unit),
    };

    let mut marks = runs
        .first()
        .map(|run| shading(run, axes.x))
        .unwrap_or_default();
    let mut legend = Vec::new();
    for (run, line) in runs.iter().zip(&lines) {
        if !line.is_empty() {
            let colour = arm_colour(run.arm_index);
            marks.push(axes.line(line, &colour));
            legend.push((colour, data.arms[run.arm_index].to_owned()));
        }
    }
    let values = lines.iter().flatten().map(|[_, value]| *value);
    let peak = values.fold(f64::MIN, f64::max);
    let note = (!axes.y.contains(peak)).then(|| {
        format!(
            "Off the scale, it reaches {}.",
            format_value(peak, quantity.unit)
        )
    });
    let suffix = if quantity.is_gated { " (gated)" } else { "" };
    Plot {
        title: format!("{name}{suffix}"),
        x_ticks: axes.x.ticks_in_unit(&Unit::seconds()),
        y_ticks: axes.y.ticks_in_unit(quantity.unit),
        marks,
        legend,
        note,
    }
}

/// Memory changes by a few percent, which a scale from zero would hide. Other scales start at zero.
fn value_axis(values: &[f64], unit: &Unit) -> Axis {
    let [mut low, high] = min_and_max(values.iter().copied()).unwrap_or_default();
    if *unit != Unit::bytes() {
        low = low.min(0.0);
    }
    Axis::covering([low, high])
}

/// The warm-ups and the measured windows of one run.
fn shading(timeline: &RunTimeline, axis: Axis) -> Vec<Mark> {
    let area = |edges: [f64; 2], class, label: &str| {
        let [from, to] = edges.map(|time| timeline.since_origin(time));
        let width = axis.position(to) - axis.position(from);
        let has_room = width >= label.chars().count() as f64 * LABEL_WIDTH_PER_CHARACTER;
        Mark::area(axis, [from, to], class, if has_room { label } else { "" })
    };
    let mut marks = Vec::new();
    for &warmup in &timeline.run.warmups {
        marks.push(area(warmup, "warmup", "warm-up"));
    }
    for window in &timeline.run.windows {
        let label = window.phase.as_deref().unwrap_or("measured");
        marks.push(area(
            [window.opened, window.opened + window.seconds],
            "window",
            label,
        ));
    }
    marks
}
