//! Decodes `struct rusage_info`, the counters that macOS keeps for each process.

use crate::platform::tree_snapshot::IoCounters;

/// The structure starts with a UUID. All the fields after it are 64-bit words.
pub const UUID_WORDS: usize = 2;
/// The number of fields after the UUID in `rusage_info_v4`, the oldest version that is supported.
pub const V4_FIELD_COUNT: usize = 35;

/// The index of each field after the UUID. The names are those in sys/resource.h, without `ri_`.
pub mod field {
    pub const USER_TIME: usize = 0;
    pub const SYSTEM_TIME: usize = 1;
    pub const PKG_IDLE_WKUPS: usize = 2;
    pub const INTERRUPT_WKUPS: usize = 3;
    pub const RESIDENT_SIZE: usize = 6;
    pub const PHYS_FOOTPRINT: usize = 7;
    pub const CHILD_USER_TIME: usize = 10;
    pub const CHILD_SYSTEM_TIME: usize = 11;
    pub const CHILD_PKG_IDLE_WKUPS: usize = 12;
    pub const CHILD_INTERRUPT_WKUPS: usize = 13;
    pub const CHILD_ELAPSED_ABSTIME: usize = 15;
    pub const DISKIO_BYTESWRITTEN: usize = 17;
    pub const LOGICAL_WRITES: usize = 27;
    pub const LIFETIME_MAX_PHYS_FOOTPRINT: usize = 28;
    pub const BILLED_ENERGY: usize = 31;
    /// Only `rusage_info_v6` has this field.
    pub const ENERGY_NJ: usize = 40;
}

/// The counters that a parent inherits from a child when it reaps the child.
#[derive(Clone, Copy, Debug, Default)]
pub struct InheritableCounters {
    /// User and system time together, in nanoseconds.
    pub cpu: u64,
    pub interrupt_wakeups: u64,
    /// The wakeups that took the processor package out of its idle state.
    pub idle_wakeups: u64,
}

impl InheritableCounters {
    /// The higher value of each counter.
    pub(super) fn max_each(self, other: Self) -> Self {
        Self {
            cpu: self.cpu.max(other.cpu),
            interrupt_wakeups: self.interrupt_wakeups.max(other.interrupt_wakeups),
            idle_wakeups: self.idle_wakeups.max(other.idle_wakeups),
        }
    }

    /// Adds to each counter how much it rose from `before` to `after`. A fall adds nothing.
    pub(super) fn add_increase(&mut self, before: Self, after: Self) {
        self.cpu += after.cpu.saturating_sub(before.cpu);
        self.interrupt_wakeups += after
            .interrupt_wakeups
            .saturating_sub(before.interrupt_wakeups);
        self.idle_wakeups += after.idle_wakeups.saturating_sub(before.idle_wakeups);
    }
}

/// One reading of the counters of one process. Sizes are in bytes.
#[derive(Clone, Copy, Debug, Default)]
pub struct RusageInfo {
    /// What the process itself has used.
    pub process: InheritableCounters,
    /// What the children that it has reaped used, including the children that they reaped.
    pub children: InheritableCounters,
    /// The total lifetime of those children, which grows with every child that is reaped.
    pub children_lifetime: u64,
    pub rss: u64,
    pub footprint: u64,
    pub peak_footprint: u64,
    pub io: IoCounters,
    /// A proxy for the energy that other tasks used on behalf of this process.
    pub billed_energy: u64,
    /// A proxy for its energy, from the kernel's model of the CPU. `None` before version 6.
    pub modelled_energy: Option<u64>,
}

impl RusageInfo {
    /// Decodes a `rusage_info_v4` or `rusage_info_v6`, whose times are in ticks of the Mach clock.
    /// Returns `None` if `words` is too short, or if the clock's frequency is unknown (0).
    pub fn decode(words: &[u64], ticks_per_second: u64) -> Option<Self> {
        let all_fields = words.get(UUID_WORDS..)?;
        let fields: &[u64; V4_FIELD_COUNT] = all_fields.first_chunk()?;
        if ticks_per_second == 0 {
            return None;
        }
        let cpu_nanos = |user_time: usize, system_time: usize| {
            let ticks = u128::from(fields[user_time]) + u128::from(fields[system_time]);
            (ticks * 1_000_000_000 / u128::from(ticks_per_second)) as u64
        };
        Some(Self {
            process: InheritableCounters {
                cpu: cpu_nanos(field::USER_TIME, field::SYSTEM_TIME),
                interrupt_wakeups: fields[field::INTERRUPT_WKUPS],
                idle_wakeups: fields[field::PKG_IDLE_WKUPS],
            },
            children: InheritableCounters {
                cpu: cpu_nanos(field::CHILD_USER_TIME, field::CHILD_SYSTEM_TIME),
                interrupt_wakeups: fields[field::CHILD_INTERRUPT_WKUPS],
                idle_wakeups: fields[field::CHILD_PKG_IDLE_WKUPS],
            },
            children_lifetime: fields[field::CHILD_ELAPSED_ABSTIME],
            rss: fields[field::RESIDENT_SIZE],
            footprint: fields[field::PHYS_FOOTPRINT],
            peak_footprint: fields[field::LIFETIME_MAX_PHYS_FOOTPRINT],
            io: IoCounters {
                writes: fields[field::LOGICAL_WRITES],
                disk_writes: fields[field::DISKIO_BYTESWRITTEN],
            },
            billed_energy: fields[field::BILLED_ENERGY],
            modelled_energy: all_fields.get(field::ENERGY_NJ).copied(),
        })
    }
}
