//! Samples the GPUs often enough to see short peaks of memory and every value of utilisation.
//!
//! One thread reads the devices' memory and utilisation at a high rate. Listing the processes of a
//! GPU costs far more, so a second thread does that, and only when the memory in use has changed.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use super::queries::GpuQueries;
use super::timeline::GpuTimeline;
use crate::collect::window::TimeWindow;
use crate::platform::Moment;

/// This is well below [`SHORTEST_PEAK`], so that a thread that is a little late misses nothing.
pub const FAST_INTERVAL: Duration = Duration::from_millis(25);
/// A peak of memory that lasts this long is either seen, or reported as possibly missed.
pub const SHORTEST_PEAK: Duration = Duration::from_millis(100);
/// NVML's documentation gives these limits for the period over which utilisation is averaged.
pub const SHORTEST_DRIVER_PERIOD: Duration = Duration::from_micros(166_667);
pub const LONGEST_DRIVER_PERIOD: Duration = Duration::from_secs(1);

/// The times in which a peak of [`SHORTEST_PEAK`] could have come and gone unseen.
#[derive(Clone, Copy, Debug, Default)]
pub struct SamplingGaps {
    pub count: usize,
    pub longest: Duration,
}

impl SamplingGaps {
    /// Takes the time from the start of one reading to the end of the next.
    pub fn observe(&mut self, gap: Duration) {
        if gap > SHORTEST_PEAK {
            self.count += 1;
            self.longest = self.longest.max(gap);
        }
    }
}

/// What was seen of the whole devices.
#[derive(Default)]
pub struct DeviceRecord {
    pub used: GpuTimeline,
    pub free: GpuTimeline,
    pub memory_gaps: SamplingGaps,
    /// The values as they were read, which is one period of the driver after the work.
    pub utilisation: GpuTimeline,
    /// The time of the driver's periods that may have passed between two readings.
    pub unseen_utilisation: Duration,
    pub driver_period: Option<Duration>,
}

impl DeviceRecord {
    /// How long after the work the driver reports it.
    pub fn utilisation_delay(&self) -> Duration {
        self.driver_period.unwrap_or(SHORTEST_DRIVER_PERIOD)
    }
}

/// What was seen of the app's processes.
#[derive(Default)]
pub struct AppMemoryRecord {
    pub bytes: GpuTimeline,
    /// Whether NVML ever listed one of them.
    pub was_listed: bool,
    /// The changes of memory that were over before the processes had been listed.
    pub gaps: SamplingGaps,
}

/// Everything that was seen in one window.
pub struct GpuRecord {
    pub window: TimeWindow,
    pub device: DeviceRecord,
    pub app: AppMemoryRecord,
}

/// The threads that watch one window. They end soon after this is dropped.
pub struct GpuWatcher {
    opened: Moment,
    closed: Option<Moment>,
    closing: Sender<Moment>,
    device_thread: JoinHandle<DeviceRecord>,
    app_thread: JoinHandle<AppMemoryRecord>,
}

impl GpuWatcher {
    pub fn start(gpus: &Arc<GpuQueries>) -> io::Result<Self> {
        let opened = Moment::now();
        let (closing, closing_receiver) = mpsc::channel();
        let (changes, change_receiver) = mpsc::channel();
        let device_sampler = DeviceSampler {
            gpus: gpus.clone(),
            record: DeviceRecord::default(),
            memory_read: opened,
            utilisation_read: opened,
            previous_used: None,
        };
        let gpus = gpus.clone();
        let watch_devices = move || device_sampler.run(&closing_receiver, changes);
        let watch_app = move || watch_app_memory(&gpus, &change_receiver);
        Ok(Self {
            opened,
            closed: None,
            closing,
            device_thread: thread::Builder::new().spawn(watch_devices)?,
            app_thread: thread::Builder::new().spawn(watch_app)?,
        })
    }

    /// Ends the window. Utilisation is still read until the driver has reported its last part.
    pub fn close(&mut self) {
        let closed = Moment::now();
        self.closed = Some(closed);
        // If the thread has ended, `finish` says so.
        let _ = self.closing.send(closed);
    }

    /// Waits for the threads. Returns `None` if the window was never closed or a thread panicked.
    pub fn finish(self) -> Option<GpuRecord> {
        let window = TimeWindow {
            opened: self.opened,
            closed: self.closed?,
        };
        Some(GpuRecord {
            window,
            device: self.device_thread.join().ok()?,
            app: self.app_thread.join().ok()?,
        })
    }
}

/// Tells the app's thread that the memory in use has changed, or may have.
struct MemoryChange {
    /// The change came after this moment, which is the start of the previous reading.
    earliest: Moment,
    seen: Moment,
    /// `None` if the devices' memory could not be read.
    used: Option<u64>,
}

struct DeviceSampler {
    gpus: Arc<GpuQueries>,
    record: DeviceRecord,
    /// When the latest reading of each quantity started.
    memory_read: Moment,
    utilisation_read: Moment,
    previous_used: Option<u64>,
}

impl DeviceSampler {
    fn run(mut self, closing: &Receiver<Moment>, changes: Sender<MemoryChange>) -> DeviceRecord {
        let closed = loop {
            if let Some(change) = self.read_memory() {
                // If the app's thread has ended, `finish` says so.
                let _ = changes.send(change);
            }
            self.read_utilisation();
            match closing.recv_timeout(self.memory_read + FAST_INTERVAL - Moment::now()) {
                Ok(closed) => break closed,
                Err(RecvTimeoutError::Timeout) => {}
                Err(RecvTimeoutError::Disconnected) => return self.record,
            }
        };
        drop(changes);
        self.record.memory_gaps.observe(closed - self.memory_read);

        let period = self.gpus.utilisation_period();
        self.record.driver_period = period.filter(|period| *period <= LONGEST_DRIVER_PERIOD);
        let all_reported = closed + self.record.utilisation_delay();
        while self.utilisation_read < all_reported && self.record.utilisation.failure_count == 0 {
            thread::sleep(self.utilisation_read + FAST_INTERVAL - Moment::now());
            self.read_utilisation();
        }
        self.record
    }

    fn read_memory(&mut self) -> Option<MemoryChange> {
        let earliest = std::mem::replace(&mut self.memory_read, Moment::now());
        let memory = self.gpus.memory();
        self.record.memory_gaps.observe(Moment::now() - earliest);
        let seen = self.memory_read;
        let used = memory.as_ref().ok().map(|memory| memory.used);
        let free = memory.clone().map(|memory| memory.free as f64);
        self.record.free.add(seen, free);
        self.record
            .used
            .add(seen, memory.map(|memory| memory.used as f64));

        let previous_used = std::mem::replace(&mut self.previous_used, used);
        if used.is_some() && used == previous_used {
            return None;
        }
        Some(MemoryChange {
            earliest,
            seen,
            used,
        })
    }

    fn read_utilisation(&mut self) {
        let previous = std::mem::replace(&mut self.utilisation_read, Moment::now());
        let utilisation = self.gpus.mean_utilisation();
        let now = Moment::now();
        self.record.utilisation.add(now, utilisation);
        self.record.unseen_utilisation += (now - previous).saturating_sub(SHORTEST_DRIVER_PERIOD);
    }
}

/// Lists the processes after each change, until the devices' thread stops sending changes.
fn watch_app_memory(gpus: &GpuQueries, changes: &Receiver<MemoryChange>) -> AppMemoryRecord {
    let mut record = AppMemoryRecord::default();
    let mut next_change = changes.recv().ok();
    while let Some(oldest) = next_change {
        let mut pending = vec![oldest];
        pending.extend(changes.try_iter());
        let newest_seen = pending[pending.len() - 1].seen;
        record.list_processes(gpus, newest_seen);
        let listed = Moment::now();
        // A slow listing has missed nothing if the memory in use is still what caused it.
        let used_now = gpus.memory().ok().map(|memory| memory.used);
        for change in pending {
            if used_now.is_none() || used_now != change.used {
                record.gaps.observe(listed - change.earliest);
            }
        }
        next_change = match changes.recv_timeout(2 * FAST_INTERVAL) {
            Ok(change) => Some(change),
            Err(RecvTimeoutError::Timeout) => {
                // The driver may have charged the memory to the device before the process.
                record.list_processes(gpus, Moment::now());
                changes.recv().ok()
            }
            Err(RecvTimeoutError::Disconnected) => None,
        };
    }
    record
}

impl AppMemoryRecord {
    fn list_processes(&mut self, gpus: &GpuQueries, at: Moment) {
        let bytes = gpus.app_memory();
        self.was_listed |= matches!(bytes, Ok(Some(_)));
        self.bytes
            .add(at, bytes.map(|bytes| bytes.unwrap_or(0) as f64));
    }
}
