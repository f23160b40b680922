//! Builds the record of a run from what it measured and how it ended.

use std::fmt::Display;

use super::abort::{RunAbort, RunFailure};
use super::bound_checks::check_bounds;
use super::context::{RunContext, RunIdentity};
use super::derived_metrics::add_derived_metrics;
use super::measured_units::drop_values_in_unusable_units;
use super::measurements::RunMeasurements;
use super::shared_readings::remove_distorted;
use super::teardown_error::TeardownError;
use crate::platform::{self, ProcessExit};
use crate::results::{Metric, Readings, RunRecord, RunStatus};
use crate::template::Scope;

/// What came of a run.
pub struct FinishedRun {
    pub record: RunRecord,
    /// How the app exited, if that exit is what failed the run.
    pub app_exit: Option<ProcessExit>,
    /// Set if production may not have been restored. No further run may start then.
    pub teardown_error: Option<TeardownError>,
}

impl FinishedRun {
    fn new(identity: &RunIdentity, status: RunStatus) -> Self {
        let arm = &identity.arm_case.arm;
        let case = identity.arm_case.case.clone();
        Self {
            record: RunRecord::new(identity.id(), arm, case, identity.round, status),
            app_exit: None,
            teardown_error: None,
        }
    }

    /// A run that does not take place, because this host lacks something for it.
    pub fn skipped(identity: &RunIdentity, reason: impl Display) -> Self {
        let mut run = Self::new(identity, RunStatus::Skipped);
        run.record.reason = Some(reason.to_string());
        run
    }

    /// Records the time and the state of the host at the start of a run. The rest is filled in by
    /// [`complete_record`](Self::complete_record).
    pub(super) fn starting_now(identity: &RunIdentity) -> Self {
        let mut run = Self::new(identity, RunStatus::Ok);
        run.record.started = Some(jiff::Timestamp::now());
        run.record.load = platform::load_average().map(|[one_minute, ..]| one_minute);
        run.record.power = platform::power_source();
        run
    }

    /// Adds the measurements and the derived metrics to the record, and decides its status. The
    /// first thing that went wrong counts: `outcome`, then a bound check, then the teardown.
    pub(super) fn complete_record(
        &mut self,
        run: &RunContext,
        declared_metrics: &[Metric],
        scope: &Scope,
        measurements: RunMeasurements,
        mut outcome: Result<(), RunAbort>,
    ) {
        let record = &mut self.record;
        record.readings = measurements.readings;
        record.units = measurements.units;
        record.windows = measurements.windows;
        record.notes = measurements.notes;
        record.placement = measurements.placement;
        record.exit_code = (measurements.exit_code != 0).then_some(measurements.exit_code);
        record.optional_steps = run.step_runner.optional_steps();
        record.warmups = run.warmups();
        drop_values_in_unusable_units(run.scenario, declared_metrics, record);
        let series = &measurements.series;
        add_derived_metrics(run.scenario, declared_metrics, scope, series, record);

        let metrics = Metric::expand_keyed(declared_metrics, std::iter::once(&record.readings));
        remove_distorted(&metrics, record);
        record.readings = readings_to_store(&metrics, &record.readings, &outcome);
        if outcome.is_ok()
            && let Err(error) = check_bounds(run.scenario, &metrics, &record.readings)
        {
            outcome = Err(RunFailure::BoundCheck(error).into());
        }
        if let Some(error) = &self.teardown_error {
            if outcome.is_ok() {
                outcome = Err(RunFailure::Teardown(error.clone()).into());
            } else {
                record.notes.push(error.to_string());
            }
        }
        if let Err(abort) = outcome {
            record.status = abort.status();
            record.reason = Some(abort.to_string());
            self.app_exit = abort.app_exit();
        }
    }
}

/// One reading for each of `metrics`, in their order. A run that ended early keeps only those with
/// a value, so that it gives its reason once and not for every metric that it lacks.
fn readings_to_store(
    metrics: &[Metric],
    measured: &Readings,
    outcome: &Result<(), RunAbort>,
) -> Readings {
    metrics
        .iter()
        .map(|metric| (&metric.name, measured.get(&metric.name)))
        .filter(|(_, reading)| outcome.is_ok() || reading.value().is_some())
        .collect()
}
