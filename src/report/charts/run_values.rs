//! The strip chart of one metric, with a lane for each arm and a dot for each run.

use std::collections::HashSet;

use super::axis::{Axis, is_constant};
use super::chart_data::ChartData;
use super::geometry::{LANE_MIDDLE, Lane, Mark, StripChart, arm_colour};
use crate::analysis::Level;
use crate::report::value_text::format_level;
use crate::results::{Case, Metric};
use crate::units::Scale;

/// Dots take these heights in turn, so that runs with equal values can be told apart.
const DOT_HEIGHTS: [f64; 3] = [LANE_MIDDLE, 28.0, 72.0];

/// With more runs than this, a dot is left out if an earlier one would hide it.
const MAX_RUNS_ALL_DRAWN: usize = 200;

/// Returns `None` if `metric` has no values, or the same one in every run.
pub fn run_values_chart(data: &ChartData, case: &Case, metric: &Metric) -> Option<StripChart> {
    let level_of = |arm| data.index.level(metric, case, arm);
    let levels: Vec<&Level> = data.arms.iter().filter_map(|arm| level_of(arm)).collect();
    let medians = levels.iter().map(|level| level.median.abs());
    let scale = Scale::new(&metric.unit, medians.reduce(f64::max)?);
    let drift_band = data.index.drift(metric, case).map(|drift| drift.band);
    let extremes = levels.iter().flat_map(|level| [level.min, level.max]);
    if is_constant(extremes.clone()) {
        return None;
    }
    let axis = Axis::covering(extremes.chain(drift_band.into_iter().flatten()));

    let mut lanes = Vec::new();
    for (arm_index, &arm) in data.arms.iter().enumerate() {
        let mut lane = Lane {
            label: arm.into(),
            note: "absent".into(),
            ..Lane::default()
        };
        if let Some(level) = level_of(arm) {
            let colour = arm_colour(arm_index);
            lane.note = format_level(level, metric, &scale);
            if let Some(band) = drift_band {
                lane.marks.push(Mark::area(axis, band, "band", ""));
            }
            lane.marks.push(Mark::Rule {
                x: axis.position(level.figure(metric)),
                class: colour.clone(),
            });
            let values = data.run_values(metric, case, arm);
            lane.marks.extend(run_dots(&values, axis, &scale, &colour));
        }
        lanes.push(lane);
    }
    Some(StripChart {
        title: case.qualify(&metric.name),
        ticks: axis.ticks_in_unit(&metric.unit),
        lanes,
    })
}

fn run_dots(values: &[(&str, f64)], axis: Axis, scale: &Scale, colour: &str) -> Vec<Mark> {
    let draws_all = values.len() <= MAX_RUNS_ALL_DRAWN;
    let mut occupied_spots = HashSet::new();
    let mut dots = Vec::new();
    for (run_index, &(run_id, value)) in values.iter().enumerate() {
        let x = axis.position(value);
        let row = run_index % DOT_HEIGHTS.len();
        // A spot is half a percent of the chart wide.
        let is_first_at_spot = occupied_spots.insert(((x * 2.0) as u32, row));
        if draws_all || is_first_at_spot {
            dots.push(Mark::Dot {
                x,
                y: DOT_HEIGHTS[row],
                class: colour.into(),
                title: format!("{run_id}: {}", scale.format(value)),
            });
        }
    }
    dots
}
