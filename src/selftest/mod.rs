//! The self-test: loads of known cost, run through the real engine and compared with their own account.

mod loads;
mod once;
mod sources;

use std::time::Duration;

use anyhow::{Context, Result, bail};
pub use loads::LOADS;
use loads::{Load, Truth};
use once::Once;
pub use once::once;
use serde::Serialize;
use serde_json::json;
pub use sources::sources;

use crate::platform;
use crate::results::{Metric, Reading, Readings, RunStatus};
use crate::sample_app::Spent;
use crate::units::{Span, Unit};

/// One metric on one load.
#[derive(Serialize)]
pub struct Trial {
    pub load: &'static str,
    pub metric: &'static str,
    pub unit: Unit,
    pub expected: f64,
    pub measured: Option<f64>,
    pub lower_bound: bool,
    /// As a fraction of what was expected.
    pub error: Option<f64>,
    /// `None` where this host can only mark the value as incomplete.
    pub tolerance: Option<f64>,
    pub met: bool,
}

struct Measurement {
    metrics: Vec<Metric>,
    readings: Readings,
    /// The load's own account of the window.
    spent: Spent,
    seconds: f64,
}

pub fn run(load: &Load, window: Span, unprivileged: bool) -> Result<Vec<Trial>> {
    let capabilities = &platform::capabilities(unprivileged);
    let flags: Vec<&str> = load.flags.split(' ').collect();
    let Measurement {
        metrics,
        readings,
        spent,
        seconds,
    } = measure(&flags, window.0, unprivileged)?;
    let trial = |target: &loads::Target| {
        let expected = match target.truth {
            Truth::Cpu => (spent.cpu + spent.child_cpu) / seconds * 100.0,
            Truth::ChildCpu => spent.child_cpu / seconds * 100.0,
            Truth::Wakeups => spent.wakeups / seconds,
            Truth::Writes => spent.writes / seconds,
            Truth::Added(bytes) => {
                let without = measure(
                    &flags[..flags.len() - 1],
                    Duration::from_millis(100),
                    unprivileged,
                )?;
                bytes
                    + without
                        .readings
                        .get(target.metric)
                        .value()
                        .context("the load's memory could not be read")?
            }
        };
        let reading = readings.get(target.metric);
        let error = reading
            .value()
            .map(|measured| measured / expected - 1.0)
            .filter(|error| error.is_finite());
        let (tolerance, exact) = (
            (target.tolerance)(capabilities),
            matches!(reading, Reading::Exact(_)),
        );
        Ok(Trial {
            load: load.name,
            metric: target.metric,
            unit: metrics
                .iter()
                .find(|metric| metric.name == target.metric)
                .map(|metric| metric.unit.clone())
                .unwrap_or_default(),
            expected,
            measured: reading.value(),
            lower_bound: matches!(reading, Reading::AtLeast(..)),
            error,
            tolerance,
            met: tolerance.map_or(!exact, |tolerance| {
                exact && error.is_some_and(|error| error.abs() <= tolerance)
            }),
        })
    };
    load.targets.iter().map(trial).collect()
}

fn measure(flags: &[&str], window: Duration, unprivileged: bool) -> Result<Measurement> {
    let command = [
        &["{{ runner.exe }}", "sample-app", "--account={{ run.dir }}"],
        flags,
    ]
    .concat();
    // No sample falls inside the window of the spike, so only the kernel's own peak can show it.
    let interval = if flags.iter().any(|flag| flag.starts_with("--spike")) {
        "1h"
    } else {
        "1s"
    };
    let scenario = json!({
        "launch": {"command": command, "ready": {"kind": "log", "pattern": "listening"}},
        "protocol": {"warmup": "500ms", "steady": format!("{}ms", window.as_millis()), "interval": interval},
        "collectors": {
            "tree": {"kind": "process", "groups": {"main": {"name": "^(sample-app|runner)$"}, "probe": {"name": "^sample-probe$"}}},
            "log": {"kind": "file", "path": "{{ run.home }}/log"},
        },
    });
    let Once {
        run,
        metrics,
        folder,
        ..
    } = &once(scenario, unprivileged)?;
    let Some(window) = run.windows.first().filter(|_| run.status == RunStatus::Ok) else {
        bail!(
            "the load could not be measured: {}",
            run.reason.as_deref().unwrap_or_default()
        );
    };
    let spent = Spent::between(
        &folder.run_dir(&run.id),
        window.opened,
        window.opened + window.seconds,
    )?;
    Ok(Measurement {
        metrics: metrics.clone(),
        seconds: window.seconds,
        readings: run.readings.clone(),
        spent,
    })
}
