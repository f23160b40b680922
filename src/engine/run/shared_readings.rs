//! Makes the readings absent that are wrong because the arms ran together.

use std::collections::HashSet;

use super::measurements::RunMeasurements;
use crate::collect::Sharing;
use crate::platform::topology::Pinning;
use crate::results::{Metric, ProcessRow, Reading, RunRecord};

/// Arms that together keep more than this share of their CPUs busy hold each other back.
const MAX_BUSY_SHARE: f64 = 0.8;

/// An app that would use more of the CPUs than is left for it looks no worse than one that would not.
#[derive(Debug, thiserror::Error)]
#[error(
    "the arms together kept {busy_cpus:.1} of {cpus} CPUs busy, so they held each other back; run \
    them in turns"
)]
struct CpusSaturated {
    busy_cpus: f64,
    cpus: usize,
}

/// Replaces the readings of the metrics that are distorted in every run, in the process rows too.
pub fn remove_distorted(metrics: &[Metric], record: &mut RunRecord) {
    for metric in metrics {
        let Some(distortion) = metric.distortion else {
            continue;
        };
        record
            .readings
            .replace(&metric.name, Reading::absent(distortion));
        let name = metric.name_without_phase();
        for window in &mut record.windows {
            if window.phase == metric.phase && ProcessRow::METRICS.contains(&name) {
                for row in &mut window.processes {
                    row.readings.replace(name, Reading::absent(distortion));
                }
            }
        }
    }
}

/// Replaces the times and rates of each window in which the runs of a group, which are not meant to
/// compete, left too little of their CPUs idle. `pinnings` are those of the runs that have one.
pub fn remove_saturated(
    metrics: &[Metric],
    pinnings: &[Pinning],
    group: &mut [&mut RunMeasurements],
) {
    if group.len() < 2 {
        return;
    }
    let cpus = usable_cpus(pinnings);
    for cpu in metrics {
        if cpu.name_without_phase() != "cpu" || cpu.distortion.is_some() {
            continue;
        }
        let percentages = group
            .iter()
            .filter_map(|run| run.readings.get(&cpu.name).value());
        let busy_cpus = percentages.sum::<f64>() / 100.0;
        if busy_cpus <= MAX_BUSY_SHARE * cpus as f64 {
            continue;
        }
        let reason = CpusSaturated { busy_cpus, cpus };
        for run in group.iter_mut() {
            for metric in Metric::expand_keyed(metrics, std::iter::once(&run.readings)) {
                let is_held_back =
                    metric.cumulative || Sharing::Cpu.distortion_of(&metric).is_some();
                if metric.phase == cpu.phase && is_held_back && run.readings.contains(&metric.name)
                {
                    run.readings.replace(&metric.name, Reading::absent(&reason));
                    run.series.shift_remove(&metric.name);
                }
            }
        }
    }
}

fn usable_cpus(pinnings: &[Pinning]) -> usize {
    let pinned: HashSet<&usize> = pinnings
        .iter()
        .flat_map(|pinning| &pinning.cpus.0)
        .collect();
    // This takes the runner's affinity and a container's CPU quota into account.
    let available = std::thread::available_parallelism().map_or(1, usize::from);
    if pinned.is_empty() {
        available
    } else {
        pinned.len().min(available)
    }
}
