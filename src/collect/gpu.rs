//! The `gpu` collector: the tree's video memory, and the whole device's memory, load and power.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::poll::{self, Dial, Poller, Values};
use super::{CollectorKind, MetricContext, RunningCollector};
use crate::platform::{self, Capabilities, Pid, VideoMemory};
use crate::process::Target;
use crate::results::{Better, Metric};
use crate::step::StepContext;
use crate::units::Unit;

const DIALS: [&str; 6] = ["vram", "used", "free", "total", "utilisation", "power"];

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Gpu {
    /// The GPUs, numbered as by nvidia-smi. All count unless this is given. Their figures are added up, and
    /// their utilisation is averaged.
    #[serde(default)]
    devices: Vec<u32>,
}

impl CollectorKind for Gpu {
    fn metrics(&self, name: &str, circumstances: &MetricContext) -> Vec<Metric> {
        let found = circumstances
            .capabilities
            .and_then(|_| platform::open_gpus(&self.devices).ok());
        let instrument = if found.is_none() && platform::METRIC_SOURCES.system == "macOS" {
            "IOKit"
        } else {
            "NVML"
        };
        let devices = found.map_or("the GPU".into(), |gpus| platform::GpuDevice::names(&gpus));
        let metrics = |dial: &str| {
            let scope = if dial == "vram" {
                "the tree's share of"
            } else {
                "all that runs on"
            };
            let unit = match dial {
                "utilisation" => Unit::percent(),
                "power" => Unit::watts(),
                _ => Unit::bytes(),
            };
            let metric = Metric {
                better: if matches!(dial, "free" | "total") {
                    Better::Higher
                } else {
                    Better::Lower
                },
                detail: matches!(dial, "used" | "free" | "total"),
                ..Metric::new(
                    format!("{name}.{dial}"),
                    unit,
                    format!("{instrument}, for {scope} {devices}"),
                )
            };
            poll::metrics(metric, false)
        };
        DIALS.into_iter().flat_map(metrics).collect()
    }

    fn start(
        &self,
        name: &str,
        stage: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let dials = DIALS.map(|dial| Dial {
            name: format!("{name}.{dial}"),
            counter: false,
        });
        let (gpus, target) = (platform::open_gpus(&self.devices), stage.target.clone());
        Ok(Poller::start(dials.into(), false, move || match &gpus {
            Ok(gpus) => read(gpus, target.as_deref()),
            Err(why) => {
                let other = |dial| {
                    (dial == "utilisation")
                        .then(platform::gpu_utilisation)
                        .flatten()
                        .ok_or(why.clone())
                };
                DIALS.map(other).into()
            }
        }))
    }
}

fn read(gpus: &[platform::GpuDevice], target: Option<&dyn Target>) -> Values {
    let memory: Result<Vec<_>, _> = gpus.iter().map(platform::GpuDevice::memory).collect();
    let bytes =
        |part: fn(&VideoMemory) -> u64| Ok(memory.as_ref()?.iter().map(part).sum::<u64>() as f64);
    let vram = || {
        let target = target.ok_or("there is no app whose share could be told")?;
        let lists = gpus
            .iter()
            .map(platform::GpuDevice::processes)
            .collect::<Result<Vec<_>, _>>()?;
        share(
            &lists,
            |pid| target.contains(pid),
            platform::in_host_pid_namespace(),
        )
    };
    vec![
        vram(),
        bytes(|memory| memory.used),
        bytes(|memory| memory.free),
        bytes(|memory| memory.total),
        gpus.iter()
            .map(|gpu| Ok(gpu.utilisation()? / gpus.len() as f64))
            .sum(),
        gpus.iter().map(platform::GpuDevice::watts).sum(),
    ]
}

/// The tree's bytes, from each device's list of processes.
fn share(
    lists: &[Vec<(Pid, Option<u64>)>],
    is_member: impl Fn(Pid) -> bool,
    same_pids: bool,
) -> Result<f64, String> {
    let mut members = HashMap::new();
    for (device, list) in lists.iter().enumerate() {
        for (pid, bytes) in list.iter().filter(|(pid, _)| is_member(*pid)) {
            members.insert(
                (device, *pid),
                bytes.ok_or("the driver does not tell the memory of single processes")?,
            );
        }
    }
    if members.is_empty() && !same_pids {
        return Err(
            "NVML lists no process of the tree, but in a container it may know them by other ids"
                .into(),
        );
    }
    Ok(members.values().sum::<u64>() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_trees_share_is_counted_once_and_is_zero_only_when_that_is_known() {
        let ours = |pid| pid < 100;
        let lists = [
            vec![
                (1, Some(500)),
                (900, Some(70)),
                (1, Some(500)),
                (2, Some(20)),
            ],
            vec![(1, Some(3))],
        ];
        assert_eq!(share(&lists, ours, false), Ok(523.0));
        let strangers = [vec![(900, None)]];
        assert_eq!(share(&strangers, ours, true), Ok(0.0));
        assert!(
            share(&strangers, ours, false)
                .unwrap_err()
                .contains("container")
        );
        assert!(
            share(&[vec![(1, None)]], ours, true)
                .unwrap_err()
                .contains("does not tell")
        );
    }
}
