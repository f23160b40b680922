//! Gives the metrics the units that their runs found.
//!
//! A metric's unit is declared before anything runs. For a Prometheus series that is a guess,
//! because only the server says whether it is a gauge or a counter, whose unit is per second.

use super::metric::Metric;
use super::reading::Reading;
use super::run::RunRecord;
use crate::units::Unit;

#[derive(Debug, thiserror::Error)]
#[error("its source changed between a gauge and a counter since the run {first_run}")]
struct UnitDiffersBetweenRuns {
    first_run: String,
}

/// Takes each metric's unit from the first run that states one. A value in another unit cannot be
/// compared with that run's, so it becomes absent.
pub fn adopt_measured_units(metrics: &mut [Metric], runs: &mut [RunRecord]) {
    for metric in metrics {
        let Some((unit, first_run)) = first_stated_unit(runs, &metric.name) else {
            continue;
        };
        let reason = UnitDiffersBetweenRuns { first_run };
        for run in runs.iter_mut() {
            let stated = run.units.get(&metric.name);
            if stated.is_some_and(|stated| *stated != unit) {
                run.readings.replace(&metric.name, Reading::absent(&reason));
            }
        }
        metric.unit = unit;
    }
}

/// The unit, and the id of the run that states it.
fn first_stated_unit(runs: &[RunRecord], metric: &str) -> Option<(Unit, String)> {
    runs.iter()
        .find_map(|run| Some((run.units.get(metric)?.clone(), run.id.clone())))
}
