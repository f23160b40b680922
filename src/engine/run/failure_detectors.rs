//! Detects that the app has exited unexpectedly, or that the run has timed out.

use std::sync::Arc;
use std::time::Duration;

use super::abort::RunFailure;
use super::context::RunContext;
use crate::platform::Moment;
use crate::process::Target;
use crate::process::wait::Alarm;
use crate::units::Span;

/// The timeout of a run to exit, so that a program that hangs cannot block an unattended `apply`.
const DEFAULT_RUN_TO_EXIT_TIMEOUT: Span = Span::seconds(600);
/// How often waiting threads are woken again once the timeout has passed.
const TIMEOUT_RECHECK_INTERVAL: Duration = Duration::from_millis(500);
/// A launcher has at least this long to daemonise, even if a window is open by then.
const MIN_TIME_TO_DAEMONISE: Duration = Duration::from_secs(1);

/// Adds the detectors to the run's cancellation. Call this just before the app starts.
///
/// Detectors run only when a waiting thread wakes, and neither a timeout nor the end of an
/// attached process wakes one. The alarms that are returned do so, until they are dropped.
pub fn install_failure_detectors(run: &RunContext, target: Option<&Arc<dyn Target>>) -> Vec<Alarm> {
    let started = Moment::now();
    let mut alarms = Vec::new();
    if let Some(target) = target {
        if let Some(interval) = target.poll_interval() {
            alarms.push(Alarm::set(started + interval, interval));
        }
        detect_unexpected_exit(run, target.clone(), started);
    }
    let default_timeout = run
        .scenario
        .runs_to_exit()
        .then_some(DEFAULT_RUN_TO_EXIT_TIMEOUT);
    if let Some(limit) = run.scenario.protocol.timeout.or(default_timeout) {
        // Arms that share a CPU each get only a part of it.
        let slowdown = if run.scenario.runs_to_exit() {
            run.lockstep.group_size() as u32
        } else {
            1
        };
        let deadline = started + limit.0.saturating_mul(slowdown);
        detect_timeout(run, target.cloned(), deadline, limit);
        alarms.push(Alarm::set(deadline, TIMEOUT_RECHECK_INTERVAL));
    }
    alarms
}

/// Fails the run if the app ends. A launcher that exits cleanly and leaves processes behind has
/// daemonised, and has not ended, if it does so early enough.
fn detect_unexpected_exit(run: &RunContext, target: Arc<dyn Target>, started: Moment) {
    let first_window_opened = run.first_window_opened.clone();
    let may_daemonise = move |exited: Moment| {
        let is_before_first_window = first_window_opened
            .get()
            .is_none_or(|opened| exited < *opened);
        is_before_first_window || exited < started + MIN_TIME_TO_DAEMONISE
    };
    run.cancellation.add_failure_detector(move |stage| {
        let exit = target.unexpected_exit(&may_daemonise)?;
        Some(RunFailure::AppExited {
            exit,
            stage: stage.clone(),
            last_lines: target.last_lines(),
        })
    });
}

/// Fails the run at `deadline`. The time spent waiting for other arms does not count, so that an arm
/// that hangs does not fail the others too.
fn detect_timeout(
    run: &RunContext,
    target: Option<Arc<dyn Target>>,
    deadline: Moment,
    limit: Span,
) {
    let waiting = run.lockstep.wait_clock();
    let waited_before = waiting.elapsed();
    run.cancellation.add_failure_detector(move |stage| {
        if Moment::now() < deadline + waiting.elapsed().saturating_sub(waited_before) {
            return None;
        }
        let last_lines = target.as_ref().map(|target| target.last_lines());
        Some(RunFailure::TimedOut {
            stage: stage.clone(),
            limit,
            last_lines: last_lines.unwrap_or_default(),
        })
    });
}
