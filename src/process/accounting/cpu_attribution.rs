//! Works out the total CPU time of the tree, and which buckets its residual CPU belongs to.
//!
//! All times in this file are in nanoseconds.

use super::bucket::PerBucket;
use super::counters::{ResidualCpu, ResidualSource, UsageCounters};
use super::window_counters::WindowCounters;

/// The most that rounding takes from one reaper's residual CPU: `/proc` rounds both `cutime` and
/// `cstime` down to a clock tick of 10 ms.
const MAX_ROUNDING_ERROR: u64 = 20_000_000;
/// However many reapers there are, the comparison with the cgroup allows for this many such errors.
const MAX_TOLERATED_ROUNDING_ERRORS: u64 = 10;
/// The processes may exceed the cgroup by this much and by 1%, because both of the kernel's counters
/// lag behind a thread that is running.
const MAX_COUNTER_LAG: u64 = 500_000;

/// The CPU time of the whole tree in a window.
#[derive(Clone, Copy)]
pub struct TreeCpu {
    pub nanoseconds: u64,
    /// The figure is the cgroup's, which misses nothing. Otherwise it is a sum over the processes.
    pub is_from_cgroup: bool,
}

impl TreeCpu {
    /// Takes the cgroup's figure if there is one, unless some process ran outside the cgroup. That
    /// is so if one was seen there, or if the processes are known to have used more than it counted.
    pub fn compute(window: &WindowCounters, residuals: &PerBucket<ResidualCpu>) -> Self {
        let cpu_in_buckets = window.cpu_in_buckets();
        let mut total_residual = ResidualCpu::default();
        for residual in residuals.values() {
            total_residual.add(*residual);
        }
        let sum_over_processes = cpu_in_buckets + total_residual.clamped_to_zero();

        let rounding_errors =
            u64::from(total_residual.reaper_count).min(MAX_TOLERATED_ROUNDING_ERRORS);
        let certain_residual = total_residual
            .clamped_to_zero()
            .saturating_sub(MAX_ROUNDING_ERROR * rounding_errors);
        let certain_cpu = cpu_in_buckets + certain_residual;
        let tolerance = window.cgroup_skew() + MAX_COUNTER_LAG + cpu_in_buckets / 100;
        match window.cgroup_cpu() {
            Some(cgroup_cpu) if !window.left_cgroup && cgroup_cpu + tolerance >= certain_cpu => {
                Self {
                    nanoseconds: cgroup_cpu,
                    is_from_cgroup: true,
                }
            }
            cgroup_cpu => Self {
                nanoseconds: sum_over_processes.max(cgroup_cpu.unwrap_or(0)),
                is_from_cgroup: false,
            },
        }
    }
}

/// How the CPU time of the tree divides among the buckets.
pub struct CpuAttribution {
    pub tree: TreeCpu,
    /// The counters of the window, plus the residual CPU that exit records trace to each bucket.
    pub usage: PerBucket<UsageCounters>,
    /// The residual CPU that could not be traced, by the bucket of its reaper. All that is known of
    /// it is that descendants of that bucket used it.
    pub untraced_residuals: PerBucket<u64>,
    /// The part of the tree's CPU time that is not in `usage`. It includes `untraced_residuals`.
    pub unattributed: u64,
}

impl CpuAttribution {
    /// Adds each residual to the bucket that used it, if exit records show that only one did.
    pub fn compute(window: &WindowCounters, residuals: &PerBucket<ResidualCpu>) -> Self {
        let tree = TreeCpu::compute(window, residuals);
        let mut attribution = Self {
            tree,
            usage: window.usage.clone(),
            untraced_residuals: PerBucket::default(),
            unattributed: tree.nanoseconds.saturating_sub(window.cpu_in_buckets()),
        };
        // If only one bucket reaped anything, all that the cgroup counted beyond the buckets is its
        // residual. That is more precise than the clock ticks in which `/proc` gives it.
        let reaping_buckets = residuals.values().filter(|residual| residual.has_reaper());
        let cgroup_measures_residual =
            tree.is_from_cgroup && window.all_exits_recorded && reaping_buckets.count() == 1;

        // Together, the residuals cannot be more than the total has beyond the buckets.
        let mut remaining = attribution.unattributed;
        for (reaper_bucket, residual) in residuals.iter() {
            if !residual.has_reaper() {
                continue;
            }
            if shows_discarded_children(residual) {
                attribution.usage.entry(reaper_bucket).children_auto_reaped = true;
            }
            let amount = if cgroup_measures_residual {
                remaining
            } else {
                remaining.min(residual.clamped_to_zero())
            };
            remaining -= amount;

            if let ResidualSource::SingleName { bucket, .. } = residual.source
                && window.all_exits_recorded
            {
                let source = attribution.usage.entry(bucket);
                source.cpu += amount;
                source.had_process = true;
                attribution.unattributed -= amount;
            } else {
                *attribution.untraced_residuals.entry(reaper_bucket) = amount;
            }
        }
        attribution
    }
}

/// Whether the reapers received less CPU time than their children were seen to use, by more than
/// rounding explains. The kernel must then have reaped some of the children itself.
fn shows_discarded_children(residual: &ResidualCpu) -> bool {
    residual.nanoseconds < -(MAX_ROUNDING_ERROR as i64) * i64::from(residual.reaper_count)
}
