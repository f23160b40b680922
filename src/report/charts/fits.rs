//! The scatter plot of a fit, with the points and the fitted line of one run of each arm.

use super::axis::{Axis, min_and_max};
use super::chart_data::ChartData;
use super::geometry::{Plot, PlotAxes, arm_colour};
use crate::report::summary_index::{all_usable_runs, metric_named};
use crate::results::{Case, FitRecord};
use crate::units::format_value;

/// More dots would make the file larger, but not the plot clearer.
const MAX_DOTS_PER_ARM: usize = 200;

/// The fit that represents an arm.
struct ArmFit<'a> {
    arm: &'a str,
    colour: String,
    fit: &'a FitRecord,
}

/// One plot for each fit of the first usable run in `case` that has any.
pub fn fit_plots(data: &ChartData, case: &Case) -> Vec<Plot> {
    let mut runs = all_usable_runs(data.summary);
    let Some(run) = runs.find(|run| run.case == *case && !run.fits.is_empty()) else {
        return Vec::new();
    };
    // An entry of a history has no points to draw.
    let fits = run.fits.iter().filter(|fit| !fit.points.is_empty());
    fits.filter_map(|fit| fit_plot(data, case, fit)).collect()
}

/// `example` is the fit in any one run. It gives the fit's name and the metrics on its axes.
fn fit_plot(data: &ChartData, case: &Case, example: &FitRecord) -> Option<Plot> {
    let x_unit = &metric_named(data.summary, &example.x)?.unit;
    let y_unit = &metric_named(data.summary, &example.y)?.unit;
    let arm_fits = median_fits(data, case, &example.name);
    let all_points = arm_fits.iter().flat_map(|arm_fit| &arm_fit.fit.points);
    let axes = PlotAxes {
        x: Axis::covering(all_points.clone().map(|[x, _]| *x).chain([0.0])),
        y: Axis::covering(all_points.map(|[_, y]| *y).chain([0.0])),
    };

    let mut marks = Vec::new();
    let mut legend = Vec::new();
    for ArmFit { arm, colour, fit } in arm_fits {
        let x_range = min_and_max(fit.points.iter().map(|[x, _]| *x)).unwrap_or_default();
        let line_ends = x_range.map(|x| [x, fit.fixed + fit.per_unit * x]);
        marks.push(axes.line(&line_ends, &colour));
        for &[x, y] in fit.points.iter().take(MAX_DOTS_PER_ARM) {
            let x_text = format_value(x, x_unit);
            let y_text = format_value(y, y_unit);
            marks.push(axes.dot([x, y], &colour, format!("{arm}: {y_text} for {x_text}")));
        }
        legend.push((colour, arm.to_owned()));
    }
    Some(Plot {
        title: case.qualify(&format!("{} over {}", example.y, example.x)),
        x_ticks: axes.x.ticks_in_unit(x_unit),
        y_ticks: axes.y.ticks_in_unit(y_unit),
        marks,
        legend,
        note: None,
    })
}

/// For each arm that has the fit `name`, the fit of the run with the median slope.
fn median_fits<'a>(data: &ChartData<'a>, case: &Case, name: &str) -> Vec<ArmFit<'a>> {
    let mut arm_fits = Vec::new();
    for (arm_index, &arm) in data.arms.iter().enumerate() {
        let runs = data.index.usable_runs(case, arm).into_iter();
        let mut fits: Vec<&FitRecord> = runs.flat_map(|run| &run.fits).collect();
        fits.retain(|fit| fit.name == name);
        fits.sort_by(|a, b| a.per_unit.total_cmp(&b.per_unit));
        if let Some(fit) = fits.get(fits.len() / 2) {
            let colour = arm_colour(arm_index);
            arm_fits.push(ArmFit { arm, colour, fit });
        }
    }
    arm_fits
}
