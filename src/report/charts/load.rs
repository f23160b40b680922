//! The plots of latency against throughput, with a line for each arm and a dot for each rate.

use super::chart_data::ChartData;
use super::geometry::{Curve, Plot};
use crate::analysis::LoadCurve;
use crate::report::load_sweeps::{LoadSweep, load_sweeps};
use crate::results::Metric;
use crate::step::load_metrics::REQUEST_THROUGHPUT;
use crate::units::format_value;

/// A plot for each latency of each of the first `max_sweeps` matrices of rates.
pub fn load_plots(data: &ChartData, max_sweeps: usize) -> Vec<Plot> {
    let mut plots = Vec::new();
    for sweep in load_sweeps(data.summary).iter().take(max_sweeps) {
        for latency in sweep.latency_names() {
            plots.extend(load_plot(data, sweep, &latency));
        }
    }
    plots
}

fn load_plot(data: &ChartData, sweep: &LoadSweep, latency_name: &str) -> Option<Plot> {
    let throughput = sweep.metric(REQUEST_THROUGHPUT)?;
    let latency = sweep.metric(latency_name)?;
    let arms = sweep.curves.iter();
    let curves = arms.map(|arm| rate_dots(data, arm, throughput, latency));
    let title = format!("{} against throughput", latency.name);
    let title = sweep.first.case.qualify(&title);
    Plot::of_curves(title, curves.collect(), &throughput.unit, &latency.unit)
}

fn rate_dots(data: &ChartData, curve: &LoadCurve, throughput: &Metric, latency: &Metric) -> Curve {
    let mut drawn = Curve::new(&curve.arm);
    for point in &curve.points {
        let median = |metric| Some(data.index.level(metric, &point.case, &curve.arm)?.median);
        if let Some(x) = median(throughput)
            && let Some(y) = median(latency)
        {
            let arm = point.case.qualify(&curve.arm);
            let x_text = format_value(x, &throughput.unit);
            let y_text = format_value(y, &latency.unit);
            drawn
                .dots
                .push(([x, y], format!("{arm}: {y_text} at {x_text}")));
        }
    }
    drawn
}
