//! Receives the kernel's taskstats record of every thread that exits on the host. These exit
//! records cover the threads and processes that start and end between two samples.

use std::collections::HashMap;
use std::io;
use std::sync::OnceLock;

use rustix::io::Errno;

use super::netlink::{
    MAX_MESSAGE_BYTES, NetlinkRequest, NetlinkSocket, attributes_of, find_attribute, i32_at,
    u16_at, u64_at,
};
use super::procfs::BYTES_PER_KIB;
use crate::platform::process_id::{Pid, own_pid};
use crate::platform::tree_snapshot::{IoCounters, TaskExit};

// The command and the attribute types, from linux/taskstats.h. There, "PID" means a thread's id.
const TASKSTATS_CMD_GET: u8 = 1;
const TASKSTATS_CMD_ATTR_PID: u16 = 1;
const TASKSTATS_CMD_ATTR_REGISTER_CPUMASK: u16 = 3;
const TASKSTATS_CMD_ATTR_DEREGISTER_CPUMASK: u16 = 4;
const TASKSTATS_TYPE_STATS: u16 = 3;
const TASKSTATS_TYPE_AGGR_PID: u16 = 4;

/// The byte offsets of fields in `struct taskstats`, under the kernel's names for them.
mod offset {
    use std::ops::Range;

    pub const VERSION: usize = 0;
    pub const AC_FLAG: usize = 8;
    /// The thread's CPU time, in nanoseconds.
    pub const CPU_RUN_VIRTUAL_TOTAL: usize = 72;
    /// The thread's name, padded with NULs.
    pub const AC_COMM: Range<usize> = 80..112;
    /// The thread's id.
    pub const AC_PID: usize = 128;
    pub const AC_PPID: usize = 132;
    /// The peak RSS, in KiB.
    pub const HIWATER_RSS: usize = 200;
    pub const WRITE_CHAR: usize = 224;
    pub const WRITE_BYTES: usize = 256;
    /// Voluntary context switches.
    pub const NVCSW: usize = 272;
    /// The pid of the thread's process.
    pub const AC_TGID: usize = 368;
    /// The age of the thread's process, in microseconds.
    pub const AC_TGETIME: usize = 376;
}

/// The bit in `ac_flag` that marks the last thread of a process.
const AGROUP: u8 = 0x20;
/// The first version of `struct taskstats` that has `ac_tgid`.
const MIN_VERSION: u16 = 12;
/// This holds about 60,000 records between two samples. The kernel allocates only what is used.
const RECEIVE_QUEUE_BYTES: usize = 64 << 20;
/// Two records with one pid are from the same process if its age in them differs by less than this.
const AGE_TOLERANCE_MICROS: u64 = 100_000;

/// Whether all the records since the previous read arrived.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RecordDelivery {
    Complete,
    /// The receive queue overflowed.
    SomeDropped,
}

/// A subscription to the exit records from all CPUs.
pub struct TaskstatsListener {
    socket: NetlinkSocket,
    family: u16,
    /// The list of CPUs that was registered, ended by a NUL.
    cpu_list: String,
}

impl TaskstatsListener {
    /// Subscribes to exit records. This needs CAP_NET_ADMIN, and fails inside a container or a
    /// network namespace.
    pub fn open() -> io::Result<Self> {
        // The checks take longer than a small program's run, and their results do not change.
        static CHECKED: OnceLock<(u16, String)> = OnceLock::new();
        let socket = NetlinkSocket::open()?;
        if let Some((family, cpu_list)) = CHECKED.get() {
            return Self::subscribe(socket, *family, cpu_list.clone());
        }
        let family = socket
            .find_family(c"TASKSTATS")?
            .ok_or_else(|| io::Error::other("the kernel has no taskstats interface"))?;
        check_record_layout(&socket, family)?;
        let possible_cpus = std::fs::read_to_string("/sys/devices/system/cpu/possible")?;
        let cpu_list = format!("{}\0", possible_cpus.trim());
        let mut listener = Self::subscribe(socket, family, cpu_list.clone())?;
        listener.check_delivery()?;
        let _ = CHECKED.set((family, cpu_list));
        Ok(listener)
    }

    fn subscribe(socket: NetlinkSocket, family: u16, cpu_list: String) -> io::Result<Self> {
        socket.force_receive_queue_size(RECEIVE_QUEUE_BYTES)?;
        socket.request(&NetlinkRequest {
            family,
            command: TASKSTATS_CMD_GET,
            attribute_type: TASKSTATS_CMD_ATTR_REGISTER_CPUMASK,
            attribute_value: cpu_list.as_bytes(),
        })?;
        Ok(Self {
            socket,
            family,
            cpu_list,
        })
    }

    /// Ends a thread, and looks for its record. In a network namespace the kernel accepts the
    /// subscription, but sends the records to the initial namespace.
    fn check_delivery(&mut self) -> io::Result<()> {
        // The kernel sends the record before it wakes the thread that joins.
        let thread = std::thread::Builder::new().spawn(rustix::thread::gettid)?;
        let thread_id = thread.join().ok().map(|id| id.as_raw_pid());
        let mut exits = Vec::new();
        self.drain_into(&mut exits);
        if exits.iter().any(|exit| Some(exit.thread) == thread_id) {
            Ok(())
        } else {
            Err(io::Error::other("the kernel's exit records do not arrive"))
        }
    }

    /// Appends the records that have arrived to `exits`, without waiting for more.
    pub fn drain_into(&mut self, exits: &mut Vec<TaskExit>) -> RecordDelivery {
        let mut delivery = RecordDelivery::Complete;
        let mut records = Vec::new();
        let mut buffer = [0; MAX_MESSAGE_BYTES];
        loop {
            match self.socket.receive(&mut buffer) {
                Ok(message) => {
                    if let Some(record) = TaskstatsRecord::parse(attributes_of(message)) {
                        records.push(record);
                    }
                }
                Err(Errno::NOBUFS) => delivery = RecordDelivery::SomeDropped,
                Err(Errno::INTR) => {}
                // The queue is empty.
                Err(_) => break,
            }
        }
        move_last_flags_to_final_records(&mut records);
        exits.extend(records.into_iter().map(|record| record.exit));
        delivery
    }
}

impl Drop for TaskstatsListener {
    fn drop(&mut self) {
        let _ = self.socket.send(&NetlinkRequest {
            family: self.family,
            command: TASKSTATS_CMD_GET,
            attribute_type: TASKSTATS_CMD_ATTR_DEREGISTER_CPUMASK,
            attribute_value: self.cpu_list.as_bytes(),
        });
    }
}

/// Checks that this kernel's `struct taskstats` has the expected layout. It asks for the record of
/// this process's main thread, whose ids are known.
fn check_record_layout(socket: &NetlinkSocket, family: u16) -> io::Result<()> {
    let pid = own_pid();
    let reply = socket.request(&NetlinkRequest {
        family,
        command: TASKSTATS_CMD_GET,
        attribute_type: TASKSTATS_CMD_ATTR_PID,
        attribute_value: &pid.to_ne_bytes(),
    })?;
    match TaskstatsRecord::parse(&reply) {
        Some(record) if record.exit.pid == pid && record.exit.thread == pid => Ok(()),
        _ => Err(io::Error::other(
            "this kernel's taskstats version is not supported",
        )),
    }
}

/// An exit record, with the age of its process, which tells apart two processes with one pid.
struct TaskstatsRecord {
    exit: TaskExit,
    process_age_micros: u64,
}

impl TaskstatsRecord {
    /// Parses the attributes of a message. Returns `None` if they hold no record of a thread, or
    /// one of a version that is too old.
    fn parse(attributes: &[u8]) -> Option<Self> {
        let thread_attributes = find_attribute(attributes, TASKSTATS_TYPE_AGGR_PID)?;
        let stats = find_attribute(thread_attributes, TASKSTATS_TYPE_STATS)?;
        if u16_at(stats, offset::VERSION)? < MIN_VERSION {
            return None;
        }
        let padded_name = stats.get(offset::AC_COMM)?;
        let name = padded_name.split(|byte| *byte == 0).next()?;
        let exit = TaskExit {
            pid: i32_at(stats, offset::AC_TGID)?,
            thread: i32_at(stats, offset::AC_PID)?,
            parent: i32_at(stats, offset::AC_PPID)?,
            name: String::from_utf8_lossy(name).into_owned(),
            last: stats.get(offset::AC_FLAG)? & AGROUP != 0,
            cpu: u64_at(stats, offset::CPU_RUN_VIRTUAL_TOTAL)?,
            wakeups: u64_at(stats, offset::NVCSW)?,
            io: IoCounters {
                writes: u64_at(stats, offset::WRITE_CHAR)?,
                disk_writes: u64_at(stats, offset::WRITE_BYTES)?,
            },
            peak_rss: u64_at(stats, offset::HIWATER_RSS)?.saturating_mul(BYTES_PER_KIB),
        };
        Some(Self {
            exit,
            process_age_micros: u64_at(stats, offset::AC_TGETIME)?,
        })
    }

    fn has_same_process_age(&self, other: &Self) -> bool {
        self.process_age_micros.abs_diff(other.process_age_micros) < AGE_TOLERANCE_MICROS
    }
}

/// Makes sure that the record that is flagged `last` is the final one of its process.
///
/// When threads exit together, the one that the kernel flags as the last need not report last. The
/// flag is then moved to the record that follows it. A record with a different process age is from
/// a new process that reuses the pid, and does not take the flag.
fn move_last_flags_to_final_records(records: &mut [TaskstatsRecord]) {
    let mut flagged_index_by_pid: HashMap<Pid, usize> = HashMap::new();
    for index in 0..records.len() {
        let pid = records[index].exit.pid;
        if let Some(flagged_index) = flagged_index_by_pid.remove(&pid)
            && !records[index].exit.last
            && records[index].has_same_process_age(&records[flagged_index])
        {
            records[flagged_index].exit.last = false;
            records[index].exit.last = true;
        }
        if records[index].exit.last {
            flagged_index_by_pid.insert(pid, index);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(pid: Pid, last: bool, process_age_micros: u64) -> TaskstatsRecord {
        TaskstatsRecord {
            exit: TaskExit {
                pid,
                last,
                ..TaskExit::default()
            },
            process_age_micros,
        }
    }

    #[test]
    fn a_late_record_takes_the_last_flag_unless_the_pid_was_reused() {
        let mut records = [
            record(7, true, 9_000_000),
            record(8, true, 9_000_000),
            record(7, false, 9_000_040),
            record(8, false, 300),
            record(8, true, 400),
        ];
        move_last_flags_to_final_records(&mut records);
        let flags = records.map(|record| record.exit.last);
        assert_eq!(flags, [false, true, true, false, true]);
    }
}
