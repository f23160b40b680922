//! The `energy` collector: joules, from the counters of the processor and the GPU. Nothing is estimated.

use std::path::Path;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use super::{CollectorKind, MetricContext, RawSample, RunningCollector, WindowReadings};
use crate::platform::{self, Capabilities, Moment, rapl};
use crate::results::{Metric, Reading};
use crate::step::StepContext;
use crate::units::Unit;

/// No socket draws more, so a counter cannot go round sooner than its range allows at this power.
const MOST_WATTS: f64 = 1000.0;

const SCOPES: [(&str, &str); 3] = [
    (
        "package",
        "RAPL, for the processor packages, whatever runs on them",
    ),
    ("dram", "RAPL, for all of the memory"),
    ("gpu", "NVML, for the GPUs, whatever runs on them"),
];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Energy {
    /// The GPUs, numbered as by nvidia-smi. All count unless this is given.
    #[serde(default)]
    devices: Vec<u32>,
}

impl CollectorKind for Energy {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let metrics = |(scope, source): (&str, &str)| {
            let power = Metric::new(format!("{name}.{scope}.power"), Unit::watts(), source);
            [
                Metric::new(format!("{name}.{scope}"), Unit::joules(), source),
                Metric {
                    detail: true,
                    ..power
                },
            ]
        };
        SCOPES.into_iter().flat_map(metrics).collect()
    }

    fn start(
        &self,
        name: &str,
        _: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let gpu = |gpu: platform::GpuDevice| Counter {
            read: Box::new(move || gpu.microjoules()),
            range: None,
        };
        let counters = |scope| match scope {
            "gpu" => {
                platform::open_gpus(&self.devices).map(|gpus| gpus.into_iter().map(gpu).collect())
            }
            kind => rapl_counters(Path::new(rapl::POWERCAP), kind),
        };
        let meters =
            SCOPES.map(|(scope, _)| (format!("{name}.{scope}"), Meter::new(counters(scope))));
        Ok(Box::new(Meters(meters)))
    }
}

/// Counts microjoules.
struct Counter {
    read: Box<dyn Fn() -> Result<u64, String> + Send>,
    /// Where it starts again from zero, if it does.
    range: Option<u64>,
}

fn rapl_counters(powercap: &Path, kind: &str) -> Result<Vec<Counter>, String> {
    let counter = |zone: rapl::Zone| Counter {
        range: Some(zone.range),
        read: Box::new(move || zone.microjoules()),
    };
    Ok(rapl::zones(powercap, kind)?
        .into_iter()
        .map(counter)
        .collect())
}

/// The counters of one scope, added up over a window.
struct Meter {
    counters: Result<Vec<Counter>, String>,
    last: Option<(Moment, Vec<u64>)>,
    opened: Moment,
    microjoules: Result<u64, String>,
    may_have_lapped: bool,
}

impl Meter {
    fn new(counters: Result<Vec<Counter>, String>) -> Self {
        Self {
            counters,
            last: None,
            opened: Moment::default(),
            microjoules: Ok(0),
            may_have_lapped: false,
        }
    }

    fn open(&mut self, now: Moment) {
        (
            self.last,
            self.opened,
            self.microjoules,
            self.may_have_lapped,
        ) = (None, now, Ok(0), false);
        self.advance(now);
    }

    fn advance(&mut self, now: Moment) {
        self.microjoules = self
            .microjoules
            .clone()
            .and_then(|sum| Ok(sum + self.since_last(now)?));
    }

    fn since_last(&mut self, now: Moment) -> Result<u64, String> {
        let counters = self.counters.as_ref()?;
        let counts = counters
            .iter()
            .map(|counter| (counter.read)())
            .collect::<Result<Vec<_>, _>>()?;
        let Some((then, before)) = self.last.replace((now, counts.clone())) else {
            return Ok(0);
        };
        let most = (now - then).as_secs_f64() * MOST_WATTS * 1e6;
        self.may_have_lapped |= counters
            .iter()
            .any(|counter| counter.range.is_some_and(|range| most > range as f64));
        let step = |((counter, count), before): ((&Counter, u64), u64)| {
            let round = || Some(counter.range?.checked_sub(before)? + count);
            count
                .checked_sub(before)
                .or_else(round)
                .ok_or_else(|| "the counter was reset".to_owned())
        };
        counters.iter().zip(counts).zip(before).map(step).sum()
    }

    /// Joules, and the mean in watts.
    fn close(&mut self, now: Moment) -> [Reading; 2] {
        self.advance(now);
        let gap = "the counter may have gone round unseen between two samples; shorten `interval`";
        let joules = match &self.microjoules {
            Err(why) => Reading::Absent(why.clone()),
            Ok(0) => {
                Reading::Absent("the counter did not move, as happens in a virtual machine".into())
            }
            Ok(sum) => {
                Reading::lower_bound_if(*sum as f64 / 1e6, self.may_have_lapped.then_some(gap))
            }
        };
        [
            joules.clone(),
            joules.map(|joules| joules / (now - self.opened).as_secs_f64()),
        ]
    }
}

struct Meters([(String, Meter); 3]);

impl RunningCollector for Meters {
    fn polls(&self) -> bool {
        self.0.iter().any(|(_, meter)| meter.counters.is_ok())
    }

    fn sample(&mut self) -> RawSample {
        self.0
            .iter_mut()
            .for_each(|(_, meter)| meter.advance(Moment::now()));
        let joules = |meter: &Meter| {
            Value::from(meter.microjoules.as_ref().ok().map(|sum| *sum as f64 / 1e6))
        };
        Some(
            self.0
                .iter()
                .map(|(name, meter)| (name.clone(), joules(meter)))
                .collect(),
        )
    }

    fn open_window(&mut self, _: bool) -> RawSample {
        self.0
            .iter_mut()
            .for_each(|(_, meter)| meter.open(Moment::now()));
        None
    }

    fn close_window(&mut self, sheet: &mut WindowReadings) -> RawSample {
        for (name, meter) in &mut self.0 {
            let [joules, watts] = meter.close(Moment::now());
            sheet.add_reading(&*name, joules);
            sheet.add_reading(format!("{name}.power"), watts);
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::time::Duration;

    use super::*;

    const RANGE: u64 = 262_143_328_850;

    /// Two sockets, as powercap lists them, read at each of these seconds with these counts for the first.
    fn measure(kind: &str, readings: &[(u64, u64)]) -> [Reading; 2] {
        let powercap = tempfile::tempdir().unwrap();
        let set = |zone: &str, name: &str, count: u64| {
            let folder = powercap.path().join(zone);
            fs::create_dir_all(&folder).unwrap();
            for (file, text) in [
                ("name", name.into()),
                ("energy_uj", count.to_string()),
                ("max_energy_range_uj", RANGE.to_string()),
            ] {
                fs::write(folder.join(file), text + "\n").unwrap();
            }
        };
        let set_all = |(second, count)| {
            set("intel-rapl:0", "package-0", count);
            set("intel-rapl:0:0", "core", count);
            set("intel-rapl-mmio:0", "package-0", count);
            set("intel-rapl:1", "package-1", second * 1_000_000);
            set("intel-rapl:1:0", "dram", 5);
            Moment::default() + Duration::from_secs(second)
        };
        let opened = set_all(readings[0]);
        let mut meter = Meter::new(rapl_counters(powercap.path(), kind));
        meter.open(opened);
        readings
            .iter()
            .for_each(|reading| meter.advance(set_all(*reading)));
        meter.close(set_all(readings[readings.len() - 1]))
    }

    #[test]
    fn packages_are_added_up_once_through_a_wrap_around() {
        let readings = [
            (0, RANGE - 30_000_000),
            (1, RANGE - 10_000_000),
            (2, 8_000_000),
        ];
        assert_eq!(
            measure("package", &readings),
            [Reading::Exact(40.0), Reading::Exact(20.0)]
        );
    }

    #[test]
    fn what_the_counters_cannot_tell_is_marked() {
        assert!(matches!(
            measure("package", &[(0, 0), (300, 9)])[0],
            Reading::AtLeast(..)
        ));
        assert!(
            measure("dram", &[(0, 0), (1, 9)])[0]
                .reason()
                .unwrap()
                .contains("did not move")
        );
        assert_eq!(
            measure("psys", &[(0, 0)])[1],
            Reading::Absent("this host has no RAPL psys counter".into())
        );
    }
}
