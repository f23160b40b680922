//! The plots of an `llm` step's metrics against the length of the prompt, with a line for each arm.

use super::axis::is_constant;
use super::chart_data::ChartData;
use super::geometry::{Curve, Plot};
use crate::report::prompt_length_series::{PromptLengthSeries, prompt_length_series};
use crate::results::Case;
use crate::units::{Unit, format_value};

pub fn prompt_length_plots(data: &ChartData, case: &Case) -> Vec<Plot> {
    let series_by_name = prompt_length_series(data.summary);
    let all_series = series_by_name.iter();
    all_series
        .filter_map(|(name, series)| plot(data, case, name, series))
        .collect()
}

/// Returns `None` if the metric has no values, or the same one at every length and in every arm.
fn plot(data: &ChartData, case: &Case, name: &str, series: &PromptLengthSeries) -> Option<Plot> {
    let (_, first_metric) = series.first()?;
    let unit = &first_metric.unit;
    let mut curves = Vec::new();
    for &arm in &data.arms {
        let mut curve = Curve::new(arm);
        for &(length, metric) in series {
            if let Some(level) = data.index.level(metric, case, arm) {
                let value = level.figure(metric);
                let title = format!("{arm}: {} for {length} tokens", format_value(value, unit));
                curve.dots.push(([f64::from(length), value], title));
            }
        }
        curves.push(curve);
    }
    let dots = curves.iter().flat_map(|curve| &curve.dots);
    if is_constant(dots.map(|([_, value], _)| *value)) {
        return None;
    }
    let title = case.qualify(&format!("{name} by prompt length, in tokens"));
    Plot::of_curves(title, curves, &Unit::count(), unit)
}
