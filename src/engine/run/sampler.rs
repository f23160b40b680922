//! Drives the collectors of a run: polls them, and tells them when a window opens and closes.
//!
//! Each collector that polls has a thread of its own, so a slow one does not delay the others.
//! Deadlines are absolute, so the time that a sample takes does not add up to a drift.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;
use std::time::Duration;

use super::abort::{RunExclusion, RunFailure};
use super::cancel::Cancellation;
use super::measurements::RunNote;
use super::sample_log::{SampleLog, WindowEdge};
use super::stop_on_drop::{StopFlag, StopOnDrop};
use crate::collect::{
    Collector, During, PhaseFilter, RunningCollector, TimeWindow, WindowReadings,
};
use crate::engine::deadlines::{next_tick, wait_for};
use crate::manifest::ShadowedNames;
use crate::platform::Moment;
use crate::process::wait::{self, lock};
use crate::step::Observation;
use crate::units::Span;

/// A thread that is later than this was not given a CPU, and then the app may not have been either.
const MAX_LATENESS: Duration = Duration::from_secs(1);
/// How far other collectors may push a collector's first or last sample from the window's edge.
/// Beyond this, its values would cover too much time outside the window.
const MAX_EDGE_DELAY: Duration = Duration::from_secs(5);
/// The shortest time between two samples at the start of a run to exit.
const MIN_EARLY_INTERVAL: Duration = Duration::from_millis(10);

/// Fails if `due` is so long ago that the measurement cannot be trusted.
pub fn check_lateness(due: Moment) -> Result<(), RunExclusion> {
    let lateness = Moment::now() - due;
    if lateness > MAX_LATENESS {
        return Err(RunExclusion::SamplerStalled(Span(lateness)));
    }
    Ok(())
}

/// How long a window lasts.
#[derive(Clone, Copy, PartialEq)]
pub enum WindowLength {
    Fixed(Duration),
    UntilStepsEnd,
    /// The window opens just before the app is launched, and closes when the app exits.
    LaunchToExit,
}

/// A collector that has been started, for the sampler to take over.
pub struct StartedCollector<'a> {
    pub name: &'a str,
    pub config: &'a Collector,
    pub running: Box<dyn RunningCollector>,
    pub shadowed: ShadowedNames,
}

/// Owns the collectors of one run and their threads. Dropping it stops the threads.
pub struct Sampler {
    state: Arc<SamplerState>,
    /// This is `None` once the threads have been told to stop.
    stop_threads: Option<StopOnDrop>,
    threads: Vec<JoinHandle<()>>,
}

impl Sampler {
    /// Starts polling every `interval`. The collectors that come first are read closest to the
    /// edges of each window: last when it opens, and first when it closes.
    pub fn start(
        collectors: Vec<StartedCollector>,
        interval: Duration,
        log_file: File,
        cancellation: Arc<Cancellation>,
    ) -> io::Result<Self> {
        let origin = Moment::now();
        let collectors = collectors
            .into_iter()
            .map(|collector| ScheduledCollector::new(collector, origin, interval))
            .collect();
        let stop_threads = StopOnDrop::default();
        let stop = stop_threads.flag();
        let mut sampler = Self {
            state: Arc::new(SamplerState {
                collectors,
                interval,
                log: SampleLog::new(log_file),
                cancellation,
            }),
            stop_threads: Some(stop_threads),
            threads: Vec::new(),
        };
        for (index, collector) in sampler.state.collectors.iter().enumerate() {
            if collector.next_due().is_none() {
                continue;
            }
            let state = sampler.state.clone();
            let stop = stop.clone();
            let thread = std::thread::Builder::new()
                .spawn(move || state.poll_until_stopped(&state.collectors[index], &stop))?;
            sampler.threads.push(thread);
        }
        Ok(sampler)
    }

    /// The collectors that report on `phase`.
    fn collectors_in(
        &self,
        phase: Option<&str>,
    ) -> impl DoubleEndedIterator<Item = &ScheduledCollector> {
        let collectors = self.state.collectors.iter();
        collectors.filter(move |collector| collector.phases.covers(phase))
    }

    /// Returns what the collectors have measured of the start-up, which has just ended.
    pub fn end_startup(&self) -> WindowReadings {
        let ready = Moment::now();
        let mut readings = WindowReadings::default();
        for collector in &self.state.collectors {
            let sample = lock(&collector.running).app_is_ready(ready, &mut readings);
            self.state.log.append(&collector.name, None, sample);
        }
        readings
    }

    /// Ends the warm-up of a window: the collectors do now what is too costly to do inside it.
    pub fn prepare_window(&self, phase: Option<&str>) {
        for collector in self.collectors_in(phase) {
            let sample = lock(&collector.running).prepare_window();
            self.state.log.append(&collector.name, None, sample);
        }
    }

    /// Takes the opening samples, and restarts each collector's schedule from its own. Returns
    /// when the window opened, which is after the last of them. The collectors that may be slow go
    /// first, so that they do not come between the others' samples and that moment.
    pub fn open_window(&self, length: WindowLength, phase: Option<&str>) -> Moment {
        let at_launch = length == WindowLength::LaunchToExit;
        let mut opened = Moment::now();
        let mut first_sampled = None;
        for collector in self.collectors_in(phase).rev() {
            let mut running = lock(&collector.running);
            let sample = running.open_window(at_launch);
            let edge = Some(WindowEdge::Open);
            self.state.log.append(&collector.name, edge, sample);
            opened = Moment::now();
            if let Some((delayed, sampled)) = first_sampled {
                self.state.exclude_run_if_delayed(delayed, opened - sampled);
            } else if collector.polls {
                first_sampled = Some((collector, opened));
            }

            let mut schedule = lock(&collector.schedule);
            *schedule = SampleSchedule::for_window(opened, length);
            if running.polls() {
                schedule.plan_next_sample(self.state.interval);
            }
        }
        wait::notify();
        opened
    }

    /// Takes the closing samples, from which collectors add to `readings`.
    pub fn close_window(&self, phase: Option<&str>, readings: &mut WindowReadings) {
        // A thread that is still stalled has not had the chance to report that itself.
        for collector in &self.state.collectors {
            self.state.exclude_run_if_stalled(collector);
        }
        for collector in &self.state.collectors {
            lock(&collector.schedule).leave_window();
        }
        // A collector that does not poll may run a long command now, so it must not come first.
        let mut collectors: Vec<_> = self.collectors_in(phase).collect();
        collectors.sort_by_key(|collector| !collector.polls);
        let closed = Moment::now();
        for collector in collectors {
            if collector.polls {
                self.state
                    .exclude_run_if_delayed(collector, Moment::now() - closed);
            }
            let mut own = WindowReadings::default();
            let sample = lock(&collector.running).close_window(&mut own);
            collector.add_readings(own, readings);
            let edge = Some(WindowEdge::Close);
            self.state.log.append(&collector.name, edge, sample);
        }
    }

    /// Stops polling, and waits for the threads to end.
    pub fn stop(&mut self) {
        self.stop_threads = None;
        for thread in self.threads.drain(..) {
            let _ = thread.join();
        }
    }

    /// Has the collectors of `phase` whose values are taken `during` report on `window`.
    pub fn report(
        &self,
        during: During,
        window: &TimeWindow,
        phase: Option<&str>,
        readings: &mut WindowReadings,
    ) -> Result<(), RunFailure> {
        for collector in self.collectors_in(phase) {
            if collector.during != during {
                continue;
            }
            let mut own = WindowReadings::default();
            let reported = lock(&collector.running).report_window(window, &mut own);
            collector.add_readings(own, readings);
            if let Err(error) = reported {
                let name = collector.name.clone();
                return Err(RunFailure::CollectorReport { name, error });
            }
        }
        Ok(())
    }

    /// Gives `store` everything that the collectors observed, with the name of the collector.
    pub fn store_observations(&self, mut store: impl FnMut(&str, Observation)) {
        for collector in &self.state.collectors {
            let mut store_one = |observation| store(&collector.name, observation);
            lock(&collector.running).store_observations(&mut store_one);
        }
    }

    /// A note for the run's record, if not all samples could be written.
    pub fn note(&self) -> Option<RunNote> {
        let error = self.state.log.write_error()?;
        Some(RunNote::SampleLogIncomplete(error))
    }
}

impl Drop for Sampler {
    fn drop(&mut self) {
        self.stop();
    }
}

/// What the [`Sampler`] shares with its threads.
struct SamplerState {
    collectors: Vec<ScheduledCollector>,
    interval: Duration,
    log: SampleLog,
    cancellation: Arc<Cancellation>,
}

impl SamplerState {
    /// The body of a collector's thread.
    fn poll_until_stopped(&self, collector: &ScheduledCollector, stop: &StopFlag) {
        while !stop.is_set() {
            let due = collector.next_due();
            let is_obsolete = || stop.is_set() || collector.next_due() != due;
            if wait_for(due, is_obsolete) {
                continue;
            }
            self.exclude_run_if_stalled(collector);
            let mut running = lock(&collector.running);
            // A window may have opened, and changed the schedule, while we waited for that lock.
            if !lock(&collector.schedule).claim_sample(due) {
                continue;
            }
            self.log.append(&collector.name, None, running.sample());
            lock(&collector.schedule).plan_next_sample(self.interval);
        }
    }

    /// Excludes the run if other collectors have kept this one too far from an edge of the window.
    fn exclude_run_if_delayed(&self, collector: &ScheduledCollector, delay: Duration) {
        if delay > MAX_EDGE_DELAY {
            let name = collector.name.clone();
            let delay = Span(delay);
            self.cancellation
                .cancel(RunExclusion::CollectorDelayed { name, delay }.into());
        }
    }

    /// Excludes the run if the collector's next sample is long overdue inside a window.
    fn exclude_run_if_stalled(&self, collector: &ScheduledCollector) {
        let schedule = *lock(&collector.schedule);
        if schedule.in_window
            && let Some(due) = schedule.next_due
            && let Err(exclusion) = check_lateness(due)
        {
            self.cancellation.cancel(exclusion.into());
        }
    }
}

/// A running collector and its schedule. Where both are locked, `running` is locked first.
struct ScheduledCollector {
    name: String,
    polls: bool,
    during: During,
    phases: PhaseFilter,
    shadowed: ShadowedNames,
    running: Mutex<Box<dyn RunningCollector>>,
    schedule: Mutex<SampleSchedule>,
}

impl ScheduledCollector {
    fn new(collector: StartedCollector, origin: Moment, interval: Duration) -> Self {
        let schedule = SampleSchedule {
            origin,
            next_due: collector.running.polls().then(|| origin + interval),
            in_window: false,
            starts_at_launch: false,
            window_deadline: None,
        };
        Self {
            name: collector.name.to_owned(),
            polls: collector.running.polls(),
            during: collector.config.kind().during(),
            phases: collector.config.phases.clone(),
            shadowed: collector.shadowed,
            running: Mutex::new(collector.running),
            schedule: Mutex::new(schedule),
        }
    }

    /// Adds what this collector has measured to `window`, except for its shadowed metrics.
    fn add_readings(&self, mut own: WindowReadings, window: &mut WindowReadings) {
        own.remove(|metric| self.shadowed.hides(Some(&self.name), metric));
        window.append(own);
    }

    fn next_due(&self) -> Option<Moment> {
        lock(&self.schedule).next_due
    }
}

/// When one collector is sampled.
#[derive(Clone, Copy)]
struct SampleSchedule {
    /// Samples are due at whole intervals after this moment.
    origin: Moment,
    /// This is `None` for a collector that does not poll, and while a sample is being taken. So a
    /// collector that is merely slow does not count as stalled.
    next_due: Option<Moment>,
    in_window: bool,
    /// Whether `origin` is the launch of an app that runs to its exit.
    starts_at_launch: bool,
    /// When the current window is to close, if it has a fixed length.
    window_deadline: Option<Moment>,
}

impl SampleSchedule {
    /// The schedule of a window that has just opened, with no sample planned yet.
    fn for_window(opened: Moment, length: WindowLength) -> Self {
        let window_deadline = match length {
            WindowLength::Fixed(length) => Some(opened + length),
            WindowLength::UntilStepsEnd | WindowLength::LaunchToExit => None,
        };
        Self {
            origin: opened,
            next_due: None,
            in_window: true,
            starts_at_launch: length == WindowLength::LaunchToExit,
            window_deadline,
        }
    }

    fn leave_window(&mut self) {
        self.in_window = false;
        self.window_deadline = None;
    }

    /// Marks the sample at `due` as being taken. Returns false if it is no longer the next one.
    fn claim_sample(&mut self, due: Option<Moment>) -> bool {
        let is_next = due.is_some() && self.next_due == due;
        if is_next {
            self.next_due = None;
        }
        is_next
    }

    fn plan_next_sample(&mut self, interval: Duration) {
        let now = Moment::now();
        let tick = next_tick(self.origin, interval);
        let is_near_window_end = self
            .window_deadline
            .is_some_and(|deadline| tick + interval / 10 > deadline);
        let due = if self.starts_at_launch {
            // The app may exit long before one interval has passed, so the first samples come
            // sooner: after 10, 20, 40, 80 ms and so on.
            let early_interval = (now - self.origin).max(MIN_EARLY_INTERVAL);
            tick.min(now + early_interval)
        } else if is_near_window_end {
            // Closing the window takes a sample of its own, so this tick is skipped.
            tick + interval
        } else {
            tick
        };
        self.next_due = Some(due);
    }
}
