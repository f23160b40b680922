//! Reads NVIDIA GPUs through NVML, the driver's management library, which is loaded at run time.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use nvml_wrapper::enum_wrappers::device::Sampling;
use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::process_id::Pid;

static NVML: LazyLock<Result<Nvml, NvmlError>> = LazyLock::new(Nvml::init);

/// Why NVML gave no GPU or no reading.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NvmlFailure {
    #[error("the NVML library was not found; it is installed with the NVIDIA driver")]
    NoLibrary,
    #[error("cannot initialise NVML: {0}")]
    InitFailed(&'static NvmlError),
    #[error("there is no GPU {index}: NVML lists {count}")]
    NoSuchGpu { index: u32, count: u32 },
    #[error("the GPU does not report this metric")]
    NotSupported,
    #[error("NVML: {0}")]
    QueryFailed(Arc<NvmlError>),
}

impl From<NvmlError> for NvmlFailure {
    fn from(error: NvmlError) -> Self {
        match error {
            NvmlError::NotSupported => Self::NotSupported,
            error => Self::QueryFailed(Arc::new(error)),
        }
    }
}

/// One NVIDIA GPU.
pub struct GpuDevice(Device<'static>);

/// The memory of a GPU, in bytes.
#[derive(Clone, Copy, Default)]
pub struct VideoMemory {
    pub used: u64,
    pub free: u64,
    pub total: u64,
}

/// Opens the GPUs with the `requested` indexes, each once, or all if none is requested.
pub fn open_gpus(requested: &[u32]) -> Result<Vec<GpuDevice>, NvmlFailure> {
    let nvml = load_nvml()?;
    let count = nvml.device_count()?;
    let indexes: BTreeSet<u32> = if requested.is_empty() {
        // GPU 0 is always asked for, so that a host without GPUs gives an error, not an empty list.
        (0..count.max(1)).collect()
    } else {
        requested.iter().copied().collect()
    };
    let mut gpus = Vec::new();
    for index in indexes {
        if index >= count {
            return Err(NvmlFailure::NoSuchGpu { index, count });
        }
        gpus.push(GpuDevice(nvml.device_by_index(index)?));
    }
    Ok(gpus)
}

/// Loads the library on the first call. Later calls give the same result.
fn load_nvml() -> Result<&'static Nvml, NvmlFailure> {
    match &*NVML {
        Ok(nvml) => Ok(nvml),
        Err(NvmlError::LibloadingError(_)) => Err(NvmlFailure::NoLibrary),
        Err(error) => Err(NvmlFailure::InitFailed(error)),
    }
}

impl GpuDevice {
    /// The product names of `gpus`, joined by "and".
    pub fn names(gpus: &[Self]) -> String {
        let names: Vec<String> = gpus
            .iter()
            .map(|gpu| gpu.0.name().unwrap_or("an unnamed GPU".into()))
            .collect();
        names.join(" and ")
    }

    pub fn memory(&self) -> Result<VideoMemory, NvmlFailure> {
        let memory = self.0.memory_info()?;
        Ok(VideoMemory {
            used: memory.used,
            free: memory.free,
            total: memory.total,
        })
    }

    /// The percentage of time in which the GPU was running a kernel, during the latest of the
    /// driver's periods that has ended.
    pub fn utilisation(&self) -> Result<f64, NvmlFailure> {
        let rates = self.0.utilization_rates()?;
        Ok(rates.gpu.into())
    }

    /// The length of those periods, from the times in the driver's own buffer of utilisation samples.
    /// Some GPUs have no such buffer, and some fill it only while they are busy.
    pub fn utilisation_period(&self) -> Option<Duration> {
        let samples = self.0.samples(Sampling::GpuUtilization, None).ok()?;
        let times: BTreeSet<u64> = samples.iter().map(|sample| sample.timestamp).collect();
        let pairs = times.iter().zip(times.iter().skip(1));
        let mut microseconds: Vec<u64> = pairs.map(|(earlier, later)| later - earlier).collect();
        microseconds.sort_unstable();
        let median = microseconds.get(microseconds.len() / 2)?;
        Some(Duration::from_micros(*median))
    }

    /// The power that the GPU draws now.
    pub fn watts(&self) -> Result<f64, NvmlFailure> {
        let milliwatts = self.0.power_usage()?;
        Ok(f64::from(milliwatts) / 1e3)
    }

    /// The energy that the GPU has used since the driver was loaded.
    pub fn microjoules(&self) -> Result<u64, NvmlFailure> {
        let millijoules = self.0.total_energy_consumption()?;
        Ok(millijoules.saturating_mul(1000))
    }

    /// The processes that use the GPU, each with its bytes of GPU memory if the driver reports
    /// them. A process that does both compute and graphics work is listed twice.
    pub fn processes(&self) -> Result<Vec<(Pid, Option<u64>)>, NvmlFailure> {
        let mut processes = self.0.running_compute_processes()?;
        processes.extend(self.0.running_graphics_processes()?);
        Ok(processes
            .into_iter()
            .map(|process| (process.pid as Pid, used_bytes(process.used_gpu_memory)))
            .collect())
    }
}

fn used_bytes(memory: UsedGpuMemory) -> Option<u64> {
    match memory {
        UsedGpuMemory::Used(bytes) => Some(bytes),
        UsedGpuMemory::Unavailable => None,
    }
}
