//! Measuring the sample app under one of the self-test's loads.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Value, json};

use crate::results::{Metric, Readings, RunStatus};
use crate::sample_app::Spent;
use crate::units::Unit;
use crate::workflow::run_trial;

/// How to run the sample app for one measurement.
pub struct LoadRun<'a> {
    pub flags: &'a [&'a str],
    pub sample_interval: &'a str,
    pub window: Duration,
    pub unprivileged: bool,
}

/// What the engine measured in one window, beside what the sample app says that it spent in it.
pub struct LoadMeasurement {
    metrics: Vec<Metric>,
    pub readings: Readings,
    pub self_reported: Spent,
    pub window_seconds: f64,
}

impl LoadMeasurement {
    pub fn unit_of(&self, metric_name: &str) -> Unit {
        let metric = self
            .metrics
            .iter()
            .find(|metric| metric.name == metric_name);
        metric.map(|metric| metric.unit.clone()).unwrap_or_default()
    }
}

impl LoadRun<'_> {
    pub fn measure(&self) -> Result<LoadMeasurement> {
        let trial = run_trial(self.scenario(), self.unprivileged)?;
        let run = &trial.run;
        let window = match run.windows.first() {
            Some(window) if run.status == RunStatus::Ok => window,
            _ => bail!(
                "the load could not be measured: {}",
                run.reason.as_deref().unwrap_or_default()
            ),
        };
        let self_reported = Spent::between(
            &trial.folder.run_dir(&run.id),
            window.opened,
            window.opened + window.seconds,
        )?;
        Ok(LoadMeasurement {
            metrics: trial.metrics.clone(),
            readings: run.readings.clone(),
            self_reported,
            window_seconds: window.seconds,
        })
    }

    /// The manifest. With `--account`, the app leaves its own figures in the run's folder.
    fn scenario(&self) -> Value {
        let mut command = vec!["{{ runner.exe }}", "sample-app", "--account={{ run.dir }}"];
        command.extend(self.flags);
        json!({
            "launch": {
                "command": command,
                "ready": {"kind": "log", "pattern": "listening"},
            },
            "protocol": {
                "warmup": "500ms",
                "steady": format!("{}ms", self.window.as_millis()),
                "interval": self.sample_interval,
            },
            "collectors": {
                "tree": {
                    "kind": "process",
                    "groups": {
                        "main": {"name": "^(sample-app|runner)$"},
                        "probe": {"name": "^sample-probe$"},
                    },
                },
                "log": {"kind": "file", "path": "{{ run.home }}/log"},
            },
        })
    }
}
