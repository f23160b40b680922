//! NVIDIA GPUs through NVML, which is loaded at run time.

use std::sync::LazyLock;

use nvml_wrapper::enums::device::UsedGpuMemory;
use nvml_wrapper::error::NvmlError;
use nvml_wrapper::{Device, Nvml};

use super::Pid;

static NVML: LazyLock<Result<Nvml, String>> = LazyLock::new(|| {
    Nvml::init().map_err(|error| match error {
        NvmlError::LibloadingError(_) => {
            "there is no NVML library, which NVIDIA's driver installs".into()
        }
        error => format!("NVML did not start: {error}"),
    })
});

pub struct GpuDevice(Device<'static>);

/// In bytes.
#[derive(Clone, Copy)]
pub struct VideoMemory {
    pub used: u64,
    pub free: u64,
    pub total: u64,
}

fn refusal(error: NvmlError) -> String {
    match error {
        NvmlError::NotSupported => "the GPU does not report this".into(),
        error => format!("NVML: {error}"),
    }
}

/// The GPUs with these indexes, or all of them.
pub fn open_gpus(chosen: &[u32]) -> Result<Vec<GpuDevice>, String> {
    let nvml = NVML.as_ref()?;
    let count = nvml.device_count().map_err(refusal)?;
    let indexes = if chosen.is_empty() {
        (0..count.max(1)).collect()
    } else {
        chosen.to_vec()
    };
    let open = |index| match index < count {
        true => nvml.device_by_index(index).map(GpuDevice).map_err(refusal),
        false => Err(format!("there is no GPU {index}: NVML lists {count}")),
    };
    indexes.into_iter().map(open).collect()
}

impl GpuDevice {
    pub fn names(all: &[Self]) -> String {
        all.iter()
            .map(|gpu| gpu.0.name().unwrap_or("an unnamed GPU".into()))
            .collect::<Vec<_>>()
            .join(" and ")
    }

    pub fn memory(&self) -> Result<VideoMemory, String> {
        let memory = self.0.memory_info().map_err(refusal)?;
        Ok(VideoMemory {
            used: memory.used,
            free: memory.free,
            total: memory.total,
        })
    }

    /// The share of time in which a kernel ran, in percent.
    pub fn utilisation(&self) -> Result<f64, String> {
        self.0
            .utilization_rates()
            .map(|rates| rates.gpu.into())
            .map_err(refusal)
    }

    pub fn watts(&self) -> Result<f64, String> {
        self.0
            .power_usage()
            .map(|milliwatts| f64::from(milliwatts) / 1e3)
            .map_err(refusal)
    }

    /// Since the driver was loaded.
    pub fn microjoules(&self) -> Result<u64, String> {
        self.0
            .total_energy_consumption()
            .map(|millijoules| millijoules.saturating_mul(1000))
            .map_err(refusal)
    }

    /// The processes that use it, with their memory where the driver tells. One that computes and draws is listed twice.
    pub fn processes(&self) -> Result<Vec<(Pid, Option<u64>)>, String> {
        let lists = [
            self.0.running_compute_processes(),
            self.0.running_graphics_processes(),
        ];
        let all = lists
            .into_iter()
            .collect::<Result<Vec<_>, _>>()
            .map_err(refusal)?;
        let bytes = |memory| {
            if let UsedGpuMemory::Used(bytes) = memory {
                Some(bytes)
            } else {
                None
            }
        };
        Ok(all
            .into_iter()
            .flatten()
            .map(|process| (process.pid as Pid, bytes(process.used_gpu_memory)))
            .collect())
    }
}
