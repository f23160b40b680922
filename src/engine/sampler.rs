//! The sampler: a thread for each instrument that polls, on absolute deadlines, streaming to `samples.jsonl`.

use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use serde_json::json;

use super::halt::{Ending, Halt, Over, next_tick};
use crate::collect::{
    Collector, During, PhaseFilter, RawSample, RunningCollector, TimeWindow, WindowReadings,
};
use crate::platform::Moment;
use crate::process::wait::{self, lock};
use crate::units::Span;

/// A sampler that is this late has not been scheduled, and then the app may not have been either.
pub const STALL: Duration = Duration::from_secs(1);
/// A run to exit may be over long before one interval, so its first samples come sooner.
const FIRST_LOOK: Duration = Duration::from_millis(10);

/// How long a window lasts.
#[derive(Clone, Copy)]
pub enum Length {
    Fixed(Duration),
    AsLongAsItsSteps,
    /// From the launch, which is yet to come, to the exit.
    WholeLife,
}

struct Station {
    name: String,
    during: During,
    phases: PhaseFilter,
    instrument: Mutex<Box<dyn RunningCollector>>,
    schedule: Mutex<Schedule>,
}

#[derive(Clone, Copy)]
struct Schedule {
    origin: Moment,
    due: Option<Moment>,
    in_window: bool,
    from_launch: bool,
    /// When the window is to close, which takes a sample of its own.
    closes: Option<Moment>,
}

impl Schedule {
    fn plan(&mut self, interval: Duration) {
        let (now, regular) = (Moment::now(), next_tick(self.origin, interval));
        self.due = Some(match self.closes {
            _ if self.from_launch => regular.min(now + (now - self.origin).max(FIRST_LOOK)),
            Some(closes) if regular + interval / 10 > closes => regular + interval,
            _ => regular,
        });
    }
}

struct Shared {
    stations: Vec<Station>,
    interval: Duration,
    /// The file, or why it could not be written.
    log: Mutex<Result<File, String>>,
    halt: Arc<Halt>,
}

pub struct Sampler {
    shared: Arc<Shared>,
    over: Option<Over>,
    threads: Vec<JoinHandle<()>>,
}

impl Sampler {
    pub fn start(
        instruments: Vec<(&String, &Collector, Box<dyn RunningCollector>)>,
        interval: Duration,
        log: File,
        halt: Arc<Halt>,
    ) -> std::io::Result<Self> {
        let origin = Moment::now();
        let station =
            |(name, collector, instrument): (&String, &Collector, Box<dyn RunningCollector>)| {
                let due = instrument.polls().then(|| origin + interval);
                let schedule = Schedule {
                    origin,
                    due,
                    in_window: false,
                    from_launch: false,
                    closes: None,
                };
                let (name, during, phases) = (
                    name.clone(),
                    collector.kind().during(),
                    collector.phases.clone(),
                );
                Station {
                    name,
                    during,
                    phases,
                    instrument: instrument.into(),
                    schedule: schedule.into(),
                }
            };
        let stations = instruments.into_iter().map(station).collect();
        let over = Over::default();
        let is_over = over.watcher();
        let shared = Arc::new(Shared {
            stations,
            interval,
            log: Mutex::new(Ok(log)),
            halt,
        });
        let mut sampler = Self {
            shared,
            over: Some(over),
            threads: Vec::new(),
        };
        for (index, _) in sampler
            .shared
            .stations
            .iter()
            .enumerate()
            .filter(|(_, station)| lock(&station.schedule).due.is_some())
        {
            let (shared, is_over) = (sampler.shared.clone(), is_over.clone());
            sampler.threads.push(
                std::thread::Builder::new()
                    .spawn(move || shared.poll(&shared.stations[index], is_over))?,
            );
        }
        Ok(sampler)
    }

    fn stations(&self, phase: Option<&str>) -> impl DoubleEndedIterator<Item = &Station> {
        self.shared
            .stations
            .iter()
            .filter(move |station| station.phases.covers(phase))
    }

    /// Returns when the window opened. Slow instruments go first, so that they do not hold up the others' start.
    pub fn open(&self, length: Length, phase: Option<&str>) -> Moment {
        let at_launch = matches!(length, Length::WholeLife);
        let mut opened = Moment::now();
        for station in self.stations(phase).rev() {
            let mut instrument = lock(&station.instrument);
            self.shared
                .store(station, Some("open"), instrument.open_window(at_launch));
            opened = Moment::now();
            let closes = if let Length::Fixed(steady) = length {
                Some(opened + steady)
            } else {
                None
            };
            let schedule = &mut *lock(&station.schedule);
            *schedule = Schedule {
                origin: opened,
                due: None,
                in_window: true,
                from_launch: at_launch,
                closes,
            };
            if instrument.polls() {
                schedule.plan(self.shared.interval);
            }
        }
        wait::notify();
        opened
    }

    pub fn close(&self, sheet: &mut WindowReadings, phase: Option<&str>) {
        self.shared
            .stations
            .iter()
            .for_each(|station| self.shared.check_lateness(station));
        for station in &self.shared.stations {
            let schedule = &mut *lock(&station.schedule);
            (schedule.in_window, schedule.closes) = (false, None);
        }
        for station in self.stations(phase) {
            let sample = lock(&station.instrument).close_window(sheet);
            self.shared.store(station, Some("close"), sample);
        }
    }

    pub fn stop(&mut self) {
        self.over = None;
        self.threads.drain(..).for_each(|thread| _ = thread.join());
    }

    /// Has the instruments of one sort report on `window`.
    pub fn report(
        &self,
        during: During,
        window: &TimeWindow,
        sheet: &mut WindowReadings,
        phase: Option<&str>,
    ) -> Result<(), String> {
        for station in self
            .stations(phase)
            .filter(|station| station.during == during)
        {
            lock(&station.instrument)
                .report(window, sheet)
                .map_err(|why| format!("the collector {}: {why}", station.name))?;
        }
        Ok(())
    }

    pub fn note(&self) -> Option<String> {
        lock(&self.shared.log)
            .as_ref()
            .err()
            .map(|error| format!("samples.jsonl is incomplete: {error}"))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop();
    }
}

impl Shared {
    fn poll(&self, station: &Station, is_over: impl Fn() -> bool) {
        let due = || lock(&station.schedule).due;
        while !is_over() {
            let planned = due();
            if wait::until(planned, || (is_over() || due() != planned).then_some(())).is_some() {
                continue;
            }
            self.check_lateness(station);
            let mut instrument = lock(&station.instrument);
            // A window opened while we waited for the instrument.
            if lock(&station.schedule)
                .due
                .take_if(|due| Some(*due) == planned)
                .is_none()
            {
                continue;
            }
            self.store(station, None, instrument.sample());
            lock(&station.schedule).plan(self.interval);
        }
    }

    fn check_lateness(&self, station: &Station) {
        let schedule = *lock(&station.schedule);
        if let Some(late) = schedule
            .due
            .map(|due| Moment::now() - due)
            .filter(|late| schedule.in_window && *late > STALL)
        {
            self.halt.raise(stalled(late));
        }
    }

    fn store(&self, station: &Station, edge: Option<&str>, sample: RawSample) {
        let Some(values) = sample else { return };
        let mut line = json!({"t": (Moment::now().seconds() * 1e3).round() / 1e3, "collector": station.name, "values": values});
        edge.inspect(|edge| line["edge"] = json!(edge));
        let mut log = lock(&self.log);
        if let Ok(Err(error)) = log
            .as_mut()
            .map(|file| file.write_all((line.to_string() + "\n").as_bytes()))
        {
            *log = Err(error.to_string());
        }
    }
}

pub fn stalled(late: Duration) -> Ending {
    Ending::Excluded(format!(
        "the sampler stalled for {} inside a window",
        Span(late)
    ))
}
