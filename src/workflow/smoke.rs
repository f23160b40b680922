//! Cuts a scenario down to a smoke test: each arm and case once, in short windows, without gates.

use std::time::Duration;

use anyhow::Result;
use indexmap::IndexSet;
use toml::Value;

use super::manifest_edit::ManifestEdit;
use crate::manifest::{LoadPurpose, Manifest, Scenario};
use crate::step::GuardKind;

const MAX_WARMUP: Duration = Duration::from_secs(1);
const MAX_WINDOW: Duration = Duration::from_secs(2);
const MAX_INTERVAL: Duration = Duration::from_millis(500);
/// A second pass shows that the steps can be repeated.
const MAX_REPEAT: u32 = 2;
const MAX_REQUESTS: i64 = 10;
const REMOVED_PROTOCOL_KEYS: [&str; 6] = [
    "warmup_runs",
    "max_repetitions",
    "budget",
    "allowed_failures",
    "control",
    "cooldown",
];
const NOT_COVERED: &str =
    "Gates and limits on metrics: this was a smoke test, with one run and short windows";

pub fn as_smoke_test(manifest: &Manifest, purpose: LoadPurpose) -> Result<Manifest> {
    let scenario = &manifest.scenario;
    let mut edit = ManifestEdit::of(manifest)?;
    edit.set(&["protocol", "repetitions"], 1);
    for key in REMOVED_PROTOCOL_KEYS {
        edit.remove(&["protocol", key]);
    }
    remove_limits(manifest, &mut edit);
    shorten_protocol(scenario, &mut edit);
    shorten_phases(manifest, &mut edit);
    let mut not_covered = scenario.not_covered.clone();
    not_covered.insert(0, NOT_COVERED.into());
    edit.set(&["not_covered"], not_covered);
    edit.load(purpose)
}

/// A limit that suits a long window may not hold in a short one. The metrics that had one go into
/// the main table, which shows whether they are measured.
fn remove_limits(manifest: &Manifest, edit: &mut ManifestEdit) {
    let scenario = &manifest.scenario;
    let mut limited = Vec::new();
    for (name, gate) in &scenario.gates {
        limited.push(gate.metric(name));
    }
    edit.remove(&["gates"]);
    for (name, metric, _) in scenario.bound_checks() {
        limited.push(metric);
        edit.remove(&["checks", name]);
    }
    let mut headline = IndexSet::new();
    for metric in manifest.metrics(None) {
        let is_shown = !metric.detail || limited.iter().any(|name| metric.matches_name(name));
        if is_shown {
            // Without its gate, a member of a family of metrics is not known before the run.
            headline.insert(metric.family.unwrap_or(metric.name));
        }
    }
    edit.set(&["headline"], Vec::from_iter(headline));
}

/// A guard or check may expect an event once in each period, so a window holds the longest period.
fn max_window(scenario: &Scenario) -> Duration {
    let checks = scenario.step_checks().map(|(_, check)| check);
    let mut longest = MAX_WINDOW;
    for monitor in scenario.guards.values().chain(checks) {
        if monitor.step.kind().guard_kind() == GuardKind::RecurringEvent {
            longest = longest.max(monitor.every.unwrap_or(scenario.protocol.interval).0);
        }
    }
    longest
}

fn shorten_protocol(scenario: &Scenario, edit: &mut ManifestEdit) {
    let protocol = &scenario.protocol;
    edit.set(
        &["protocol", "warmup"],
        span(protocol.warmup.0.min(MAX_WARMUP)),
    );
    if let Some(steady) = protocol.steady {
        edit.set(
            &["protocol", "steady"],
            span(steady.0.min(max_window(scenario))),
        );
    }
    // A guard without a period of its own keeps that of the samples.
    for (name, guard) in &scenario.guards {
        edit.set(
            &["guards", name, "every"],
            span(guard.every.unwrap_or(protocol.interval).0),
        );
    }
    edit.set(
        &["protocol", "interval"],
        span(protocol.interval.0.min(MAX_INTERVAL)),
    );
}

/// A value is replaced if it is too large for any arm or case. It may be a template.
fn shorten_phases(manifest: &Manifest, edit: &mut ManifestEdit) {
    let scenario = &manifest.scenario;
    let Some(Value::Array(mut phases)) = edit.remove(&["phases"]) else {
        return;
    };
    let max_window = max_window(scenario);
    for arm_case in &manifest.arm_cases {
        let plans = scenario.render_phases(&arm_case.scope).unwrap_or_default();
        for (plan, phase) in plans.iter().zip(&mut phases) {
            if plan.warmup > MAX_WARMUP {
                replace(phase, "warmup", span(MAX_WARMUP));
            }
            if plan.steady > Some(max_window) {
                replace(phase, "steady", span(max_window));
            }
            if plan.repeat > Some(MAX_REPEAT) {
                replace(phase, "repeat", MAX_REPEAT.into());
            }
        }
    }
    for phase in &mut phases {
        let steps = phase.get_mut("steps").and_then(Value::as_array_mut);
        for step in steps.into_iter().flatten() {
            let requests = step.get("requests").and_then(Value::as_integer);
            if requests.is_none_or(|requests| requests > MAX_REQUESTS) {
                replace(step, "requests", MAX_REQUESTS.into());
            }
        }
    }
    edit.set(&["phases"], phases);
}

/// Does nothing if `table` lacks the key.
fn replace(table: &mut Value, key: &str, new: Value) {
    if let Some(old) = table.get_mut(key) {
        *old = new;
    }
}

fn span(duration: Duration) -> Value {
    format!("{}ms", duration.as_millis()).into()
}
