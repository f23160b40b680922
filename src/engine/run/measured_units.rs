//! Deals with a metric whose source has given it another unit than the one that was declared.

use crate::manifest::{Scenario, gates_on};
use crate::results::{Metric, Reading, RunRecord};
use crate::units::Unit;

#[derive(Debug, thiserror::Error)]
#[error(
    "its `# TYPE` is not what its name suggests, which changes the unit that a limit or a derived \
     metric relies on; set `counter` to say which is meant"
)]
struct UnitIsReliedOn;

/// Makes such a metric absent if the scenario depends on its declared unit. A limit in that unit
/// could not be applied, and a derived metric would get the wrong one.
pub fn drop_values_in_unusable_units(
    scenario: &Scenario,
    declared_metrics: &[Metric],
    record: &mut RunRecord,
) {
    for metric in declared_metrics {
        if let Some(unit) = record.units.get(&metric.name)
            && *unit != metric.unit
            && !can_be_used_in(unit, metric, scenario)
        {
            record.units.shift_remove(&metric.name);
            let reading = Reading::absent(UnitIsReliedOn);
            record.readings.replace(&metric.name, reading);
        }
    }
}

/// The stored unit applies to all cases, so the gates of every case must fit it.
fn can_be_used_in(unit: &Unit, metric: &Metric, scenario: &Scenario) -> bool {
    for case in scenario.cases() {
        for (_, gate) in gates_on(&scenario.gates, metric, &case) {
            if gate.bound.limits(unit).is_err() || gate.tolerance(unit).is_err() {
                return false;
            }
        }
    }
    for (_, name, bound) in scenario.bound_checks() {
        if metric.matches_name(name) && bound.limits(unit).is_err() {
            return false;
        }
    }
    let mut operands = scenario.derived.values().flat_map(|it| it.operands());
    !operands.any(|name| metric.matches_name(name))
}
