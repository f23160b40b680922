//! The `gpu` collector: the video memory of the app's processes, and the memory, utilisation and
//! power of whole devices.

use std::collections::HashMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use crate::collect::error::CollectorStartError;
use crate::collect::kind::{CollectorKind, MetricContext, RunningCollector};
use crate::collect::polled_value::{PolledMetric, PolledValue, PolledValueKind, ProbeError};
use crate::collect::poller::{PollSchedule, Poller, Probe, ProbeResults};
use crate::collect::series;
use crate::platform::{self, Capabilities, GpuDevice, NvmlFailure, Pid, VideoMemory};
use crate::process::Target;
use crate::results::{Better, Metric};
use crate::step::StepContext;
use crate::units::Unit;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct GpuCollector {
    /// The GPUs to measure, by their index in nvidia-smi. Defaults to all GPUs. Their memory and
    /// power are added up, and their utilisation is averaged.
    #[serde(default)]
    devices: Vec<u32>,
}

/// Why a sample has no value for a metric.
#[derive(Clone, Debug, thiserror::Error)]
enum GpuSampleError {
    #[error(transparent)]
    Nvml(#[from] NvmlFailure),
    #[error("the scenario has no app to attribute GPU memory to")]
    NoApp,
    #[error("the driver does not report GPU memory per process")]
    NoPerProcessMemory,
    #[error(
        "NVML lists none of the app's processes, but inside a container it may report them under other PIDs"
    )]
    ProcessIdsMayDiffer,
}

impl ProbeError for GpuSampleError {
    fn may_mean_app_is_down(&self) -> bool {
        false
    }
}

/// The values that the collector samples.
#[derive(Clone, Copy, PartialEq)]
enum GpuMetric {
    /// The video memory of the app's processes. All other metrics describe whole devices.
    AppMemory,
    UsedMemory,
    FreeMemory,
    TotalMemory,
    Utilisation,
    Power,
}

impl GpuMetric {
    const ALL: [Self; 6] = [
        Self::AppMemory,
        Self::UsedMemory,
        Self::FreeMemory,
        Self::TotalMemory,
        Self::Utilisation,
        Self::Power,
    ];

    fn name(self, collector: &str) -> String {
        let suffix = match self {
            Self::AppMemory => "vram",
            Self::UsedMemory => "used",
            Self::FreeMemory => "free",
            Self::TotalMemory => "total",
            Self::Utilisation => "utilisation",
            Self::Power => "power",
        };
        format!("{collector}.{suffix}")
    }

    /// Describes the metric. `api` is what it is read through, and `devices` names the GPUs.
    fn to_metric(self, collector: &str, api: &str, devices: &str) -> Metric {
        let source = match self {
            Self::AppMemory => format!("{api}, for the tree's share of {devices}"),
            _ => format!("{api}, for all that runs on {devices}"),
        };
        let unit = match self {
            Self::Utilisation => Unit::percent(),
            Self::Power => Unit::watts(),
            _ => Unit::bytes(),
        };
        let better = match self {
            Self::FreeMemory | Self::TotalMemory => Better::Higher,
            _ => Better::Lower,
        };
        Metric {
            better,
            detail: matches!(
                self,
                Self::UsedMemory | Self::FreeMemory | Self::TotalMemory
            ),
            ..Metric::new(self.name(collector), unit, source)
        }
    }
}

impl CollectorKind for GpuCollector {
    fn metrics(&self, name: &str, context: &MetricContext) -> Vec<Metric> {
        let may_probe_host = context.capabilities.is_some();
        let gpus = if may_probe_host {
            platform::open_gpus(&self.devices).ok()
        } else {
            None
        };
        let api = if gpus.is_none() && platform::METRIC_SOURCES.system == "macOS" {
            "IOKit"
        } else {
            "NVML"
        };
        let devices = match gpus {
            Some(gpus) => GpuDevice::names(&gpus),
            None => "the GPU".into(),
        };
        let mut metrics = Vec::new();
        for gpu_metric in GpuMetric::ALL {
            let metric = gpu_metric.to_metric(name, api, &devices);
            metrics.extend(series::metrics(metric));
        }
        metrics
    }

    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError> {
        let polled_metrics =
            GpuMetric::ALL.map(|metric| PolledMetric::of_known_kind(metric.name(name)));
        let probe = GpuProbe {
            gpus: platform::open_gpus(&self.devices).map_err(GpuSampleError::Nvml),
            target: context.target.clone(),
        };
        let poller = Poller::new(polled_metrics.into(), PollSchedule::EveryInterval, probe);
        Ok(Box::new(poller))
    }
}

/// Reads every [`GpuMetric`] for each sample.
struct GpuProbe {
    /// An error here does not fail the run. It becomes the reason why the readings are absent.
    gpus: Result<Vec<GpuDevice>, GpuSampleError>,
    target: Option<Arc<dyn Target>>,
}

impl Probe for GpuProbe {
    type Error = GpuSampleError;

    fn read(&mut self) -> ProbeResults<GpuSampleError> {
        let results = match &self.gpus {
            Ok(gpus) => read_with_nvml(gpus, self.target.as_deref()),
            Err(nvml_error) => read_without_nvml(nvml_error),
        };
        let to_level = |value| PolledValue::single(PolledValueKind::Level, value);
        results
            .into_iter()
            .map(|result| result.map(to_level))
            .collect()
    }
}

fn read_with_nvml(
    gpus: &[GpuDevice],
    target: Option<&dyn Target>,
) -> Vec<Result<f64, GpuSampleError>> {
    // One query of each device serves all three of the metrics of device memory.
    let memory: Result<Vec<VideoMemory>, _> = gpus.iter().map(GpuDevice::memory).collect();
    let sum_memory = |field: fn(&VideoMemory) -> u64| match &memory {
        Ok(devices) => Ok(devices.iter().map(field).sum::<u64>() as f64),
        Err(error) => Err(GpuSampleError::Nvml(error.clone())),
    };
    let mut results = Vec::with_capacity(GpuMetric::ALL.len());
    for metric in GpuMetric::ALL {
        results.push(match metric {
            GpuMetric::AppMemory => read_app_memory(gpus, target),
            GpuMetric::UsedMemory => sum_memory(|memory| memory.used),
            GpuMetric::FreeMemory => sum_memory(|memory| memory.free),
            GpuMetric::TotalMemory => sum_memory(|memory| memory.total),
            GpuMetric::Utilisation => read_mean_utilisation(gpus),
            GpuMetric::Power => read_total_power(gpus),
        });
    }
    results
}

/// Without NVML only the utilisation can be read, and only where the operating system reports it,
/// as macOS does.
fn read_without_nvml(nvml_error: &GpuSampleError) -> Vec<Result<f64, GpuSampleError>> {
    let read = |metric| match metric {
        GpuMetric::Utilisation => platform::gpu_utilisation().ok_or_else(|| nvml_error.clone()),
        _ => Err(nvml_error.clone()),
    };
    GpuMetric::ALL.map(read).into()
}

fn read_mean_utilisation(gpus: &[GpuDevice]) -> Result<f64, GpuSampleError> {
    let mut mean = 0.0;
    for gpu in gpus {
        mean += gpu.utilisation()? / gpus.len() as f64;
    }
    Ok(mean)
}

fn read_total_power(gpus: &[GpuDevice]) -> Result<f64, GpuSampleError> {
    let watts: Result<f64, _> = gpus.iter().map(GpuDevice::watts).sum();
    watts.map_err(GpuSampleError::Nvml)
}

fn read_app_memory(gpus: &[GpuDevice], target: Option<&dyn Target>) -> Result<f64, GpuSampleError> {
    let target = target.ok_or(GpuSampleError::NoApp)?;
    let process_lists: Result<Vec<_>, _> = gpus.iter().map(GpuDevice::processes).collect();
    let process_lists = process_lists.map_err(GpuSampleError::Nvml)?;
    let namespace = if platform::in_host_pid_namespace() {
        PidNamespace::Host
    } else {
        PidNamespace::Container
    };
    sum_app_memory(&process_lists, |pid| target.contains(pid), namespace)
}

/// The PID namespace that the runner is in. NVML may report the host's process ids even inside a
/// container.
#[derive(Clone, Copy, PartialEq)]
enum PidNamespace {
    Host,
    Container,
}

/// The processes that use one GPU, each with its bytes of video memory if the driver reports that.
type GpuProcessList = Vec<(Pid, Option<u64>)>;

/// Adds up the bytes that the app's processes hold on all devices.
fn sum_app_memory(
    process_lists: &[GpuProcessList],
    belongs_to_app: impl Fn(Pid) -> bool,
    namespace: PidNamespace,
) -> Result<f64, GpuSampleError> {
    // A process that both computes and draws is listed twice for a device, but counts once.
    let mut bytes_by_device_and_pid = HashMap::new();
    for (device, processes) in process_lists.iter().enumerate() {
        for &(pid, bytes) in processes {
            if belongs_to_app(pid) {
                let bytes = bytes.ok_or(GpuSampleError::NoPerProcessMemory)?;
                bytes_by_device_and_pid.insert((device, pid), bytes);
            }
        }
    }
    if bytes_by_device_and_pid.is_empty() && namespace == PidNamespace::Container {
        return Err(GpuSampleError::ProcessIdsMayDiffer);
    }
    Ok(bytes_by_device_and_pid.values().sum::<u64>() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn belongs_to_app(pid: Pid) -> bool {
        pid < 100
    }

    #[test]
    fn each_process_of_the_app_counts_once_for_each_device() {
        let first_device = vec![
            (1, Some(500)),
            (900, Some(70)),
            (1, Some(500)),
            (2, Some(20)),
        ];
        let lists = [first_device, vec![(1, Some(3))]];
        let bytes = sum_app_memory(&lists, belongs_to_app, PidNamespace::Container);
        assert_eq!(bytes.unwrap(), 523.0);
    }

    #[test]
    fn the_apps_memory_is_zero_only_when_that_is_known() {
        let others = [vec![(900, None)]];
        let on_host = sum_app_memory(&others, belongs_to_app, PidNamespace::Host);
        assert_eq!(on_host.unwrap(), 0.0);

        let in_container = sum_app_memory(&others, belongs_to_app, PidNamespace::Container);
        assert!(in_container.unwrap_err().to_string().contains("container"));

        let no_size = sum_app_memory(&[vec![(1, None)]], belongs_to_app, PidNamespace::Host);
        assert!(no_size.unwrap_err().to_string().contains("does not report"));
    }
}
