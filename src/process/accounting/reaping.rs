//! Keeps the usage of a reaped process from being counted twice.
//!
//! When a process is reaped, the kernel adds its lifetime CPU time and writes to the counters of
//! its reaper. The part that we have counted on the process itself is subtracted from the reaper.

use super::bucket::{BucketId, BucketTable};
use super::counters::ResidualSource;
use super::process_table::ProcessTable;
use super::tracked_process::{ParentProcess, ProcessKey};
use super::window_counters::WindowCounters;

/// The ancestor whose counters should now include those of a departed process.
struct Reaper {
    key: ProcessKey,
    /// It is false if the reaper or a process between the two ignores `SIGCHLD`, because the kernel
    /// may then have discarded the counters.
    received_counters: bool,
}

/// Finds the processes of the tree that the latest snapshot has no sample of, and subtracts what
/// was counted for each from its reaper.
pub fn deduct_departed_processes(
    table: &mut ProcessTable,
    buckets: &mut BucketTable,
    window: &mut WindowCounters,
) {
    let snapshot_number = table.snapshot_number();
    let departed: Vec<(ProcessKey, BucketId)> = table
        .iter()
        .filter(|(_, process)| !process.was_sampled_in(snapshot_number))
        .filter_map(|(key, process)| Some((key, process.bucket?)))
        .collect();
    for (key, bucket) in departed {
        deduct_from_reaper(table, key, bucket, buckets, window);
    }
}

fn deduct_from_reaper(
    table: &mut ProcessTable,
    departed_key: ProcessKey,
    departed_bucket: BucketId,
    buckets: &mut BucketTable,
    window: &mut WindowCounters,
) {
    let Some(departed) = table.get_mut(departed_key) else {
        return;
    };
    departed.pending.started_or_exited = true;
    departed.pending.final_counters_missed = true;
    let mut counted_cpu = departed.cpu_including_reaped() as i64;
    let counted_io = departed.io.unwrap_or_default();
    let mut counted_writes = counted_io.writes as i64;
    let mut counted_disk_writes = counted_io.disk_writes as i64;
    let residual_source = if departed.exit_reported {
        ResidualSource::SingleName {
            bucket: departed_bucket,
            without_cmdline: buckets.without_cmdline(departed_bucket),
        }
    } else {
        ResidualSource::Ambiguous
    };

    let Some(reaper) = find_reaper(table, departed_key) else {
        window.reaped_outside_tree = true;
        return;
    };
    let Some(ancestor) = table.get_mut(reaper.key) else {
        return;
    };
    ancestor.residual_cpu.source = ancestor.residual_cpu.source.merge(residual_source);
    ancestor.residual_cpu.reaper_count = 1;
    if !reaper.received_counters {
        // A sample shows that SIGCHLD is ignored, but not since when. The first process of a pid
        // namespace waits for its children, and the kernel makes it ignore SIGCHLD as it exits. So
        // whatever the reaper has gained may be from this process, and is not counted again.
        ancestor.pending.children_auto_reaped = true;
        counted_cpu = counted_cpu.min(ancestor.residual_cpu.nanoseconds.max(0));
        counted_writes = counted_writes.min(ancestor.pending.writes.max(0));
        counted_disk_writes = counted_disk_writes.min(ancestor.pending.disk_writes.max(0));
    }
    ancestor.residual_cpu.nanoseconds -= counted_cpu;
    if ancestor.io.is_some() && !window.reaping_loses_writes {
        ancestor.pending.writes -= counted_writes;
        ancestor.pending.disk_writes -= counted_disk_writes;
    }
}

/// Returns the nearest ancestor that was sampled after the process departed. That is its parent,
/// unless the parent has departed too and passed both their counters on to its own reaper.
fn find_reaper(table: &ProcessTable, departed_key: ProcessKey) -> Option<Reaper> {
    let mut process = table.get(departed_key)?;
    let mut received_counters = true;
    // The bound ends the walk even if reused pids have made a loop of parents.
    for _ in 0..table.process_count() {
        let ParentProcess::Tracked(parent_key) = process.parent else {
            return None;
        };
        let parent = table.get(parent_key)?;
        received_counters &= !parent.ignores_sigchld;
        if parent.was_sampled_in(table.snapshot_number()) {
            return Some(Reaper {
                key: parent_key,
                received_counters,
            });
        }
        process = parent;
    }
    None
}
