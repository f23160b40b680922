//! Showing the engine's progress on stderr: as a bar on a terminal, and as plain lines elsewhere.

use std::fmt;
use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{FormattedDuration, ProgressBar, ProgressState, ProgressStyle};

use super::console::{print_diagnostic, sanitize_diagnostic};
use crate::engine::{Event, Observer};
use crate::process::wait::lock;
use crate::results::RunStatus;
use crate::units::Span;
use crate::workflow::ApplyObserver;

/// Drawing costs CPU on the machine that is being measured, so it is done seldom.
const REDRAW_INTERVAL: Duration = Duration::from_secs(1);
/// A small program changes the status thousands of times a second.
const MIN_DRAW_INTERVAL: Duration = Duration::from_millis(100);
/// A shorter estimate of the remaining time would be printed as zero, so it is left out.
const MIN_PRINTED_ESTIMATE: Duration = Duration::from_secs(1);
/// The display shows the intervals of at most this many gates.
const MAX_SHOWN_GATES: usize = 8;

/// A run's place among all the runs of a scenario.
#[derive(Clone, Copy)]
struct RunPosition {
    /// Counts from 1.
    number: usize,
    total: usize,
}

/// When a run started, and how long it and all later runs were planned to take.
struct PlanAtRunStart {
    started: Instant,
    planned_remaining: Duration,
}

/// What the display remembers between events. The thread that redraws the bar reads it too.
#[derive(Default)]
struct RunProgress {
    /// Such as `[2/10] candidate`. It is empty before the first run.
    run_label: String,
    /// When the current stage, such as the warm-up, will end, if its length is known.
    stage_end: Option<Instant>,
    /// When the last run is expected to end.
    estimated_end: Option<Instant>,
    current_run: Option<PlanAtRunStart>,
    /// How much longer than planned the finished runs took, in total.
    overrun: Duration,
    /// The lines below the bar, each after a line break: the gates as of the latest look.
    gate_lines: String,
    last_drawn: Option<Instant>,
}

impl RunProgress {
    /// Whether a new status is to be drawn at once. If so, it counts as drawn.
    fn is_draw_due(&mut self) -> bool {
        let is_due = self
            .last_drawn
            .is_none_or(|drawn| drawn.elapsed() >= MIN_DRAW_INTERVAL);
        if is_due {
            self.last_drawn = Some(Instant::now());
        }
        is_due
    }

    /// Notes that a run starts, and returns an estimate of the time that all remaining runs take.
    ///
    /// The plan only covers what is certain, and not the app's startup, for example. So each
    /// remaining run is expected to overrun the plan by as much as the finished ones did on average.
    fn start_run(&mut self, position: RunPosition, planned_remaining: Duration) -> Duration {
        let now = Instant::now();
        if let Some(previous) = &self.current_run {
            let planned = previous.planned_remaining.saturating_sub(planned_remaining);
            self.overrun += (now - previous.started).saturating_sub(planned);
        }
        self.current_run = Some(PlanAtRunStart {
            started: now,
            planned_remaining,
        });

        let finished_runs = (position.number - 1).max(1) as f64;
        let remaining_runs = (position.total + 1 - position.number) as f64;
        let estimate = planned_remaining + self.overrun.mul_f64(remaining_runs / finished_runs);
        self.estimated_end = now.checked_add(estimate);
        self.stage_end = None;
        estimate
    }

    /// Writes the countdowns at the end of the bar, such as `, 4 s left (00:01:30 left in total)`.
    fn write_time_left(&self, out: &mut dyn fmt::Write) {
        let time_until = |end: Option<Instant>| end?.checked_duration_since(Instant::now());
        if let Some(left) = time_until(self.stage_end) {
            let _ = write!(out, ", {:.0} s left", left.as_secs_f64().ceil());
        }
        if let Some(left) = time_until(self.estimated_end) {
            let _ = write!(out, " ({} left in total)", FormattedDuration(left));
        }
    }
}

/// The observer that shows the engine's events to the user.
pub struct ProgressDisplay {
    /// `None` if stderr is not a terminal.
    bar: Option<ProgressBar>,
    progress: Arc<Mutex<RunProgress>>,
}

impl ProgressDisplay {
    /// Draws nothing until [`show`](Self::show) is called or an event arrives.
    pub fn new() -> Self {
        let progress = Arc::default();
        Self {
            bar: create_bar(Arc::clone(&progress)),
            progress,
        }
    }

    pub fn has_bar(&self) -> bool {
        self.bar.is_some()
    }

    /// Starts redrawing the bar at regular intervals.
    pub fn show(&self) {
        if let Some(bar) = &self.bar {
            bar.enable_steady_tick(REDRAW_INTERVAL);
        }
    }

    /// Removes the bar for good, so that other output can follow.
    pub fn clear(&self) {
        if let Some(bar) = &self.bar
            && !bar.is_finished()
        {
            bar.finish_and_clear();
        }
    }

    /// Prints a line that stays on the screen, above the bar if there is one.
    fn print_line(&self, line: &str) {
        match &self.bar {
            Some(bar) => bar.println(sanitize_diagnostic(line)),
            None => print_diagnostic(line),
        }
    }

    /// Says what is happening now. `timing` is only printed without a bar, which has its own
    /// countdowns.
    fn set_status(&self, status: &str, timing: &str) {
        match &self.bar {
            Some(bar) => {
                bar.set_message(sanitize_diagnostic(status));
                if lock(&self.progress).is_draw_due() {
                    bar.force_draw();
                }
            }
            None => print_diagnostic(&format!("{status}{timing}")),
        }
    }

    fn on_run_started(
        &self,
        subject: &str,
        round: u32,
        position: RunPosition,
        planned_remaining: Duration,
    ) {
        let run_label = format!("[{}/{}] {subject}", position.number, position.total);
        let status = format!("{run_label}: round {round}");
        // The lock is released before the bar is touched, because drawing the bar takes it too.
        let estimate = {
            let mut progress = lock(&self.progress);
            progress.run_label = run_label;
            // The first run of a suite's next scenario has no gates to show yet.
            if position.number == 1 {
                progress.gate_lines.clear();
            }
            progress.start_run(position, planned_remaining)
        };
        if let Some(bar) = &self.bar {
            bar.update(|state| {
                state.set_len(position.total as u64);
                state.set_pos(position.number as u64 - 1);
            });
        }
        let timing = if estimate >= MIN_PRINTED_ESTIMATE {
            format!(", about {} left", FormattedDuration(estimate))
        } else {
            String::new()
        };
        self.set_status(&status, &timing);
    }

    fn on_stage_started(&self, name: String, length: Option<Duration>) {
        lock(&self.progress).stage_end = length.map(|length| Instant::now() + length);
        let run_label = self.run_label();
        let status = if run_label.is_empty() {
            name
        } else {
            format!("{run_label}: {name}")
        };
        let timing = match length {
            Some(length) => format!(", {}", Span(length)),
            None => String::new(),
        };
        self.set_status(&status, &timing);
    }

    fn on_run_ended(&self, arm: Option<String>, status: RunStatus, reason: Option<String>) {
        // The bar already shows that a run has ended, so only trouble gets a line above it.
        if self.bar.is_some() && status == RunStatus::Ok {
            return;
        }
        let mut run_label = self.run_label();
        if let Some(arm) = arm {
            run_label += &format!(": {arm}");
        }
        match reason {
            Some(reason) => self.print_line(&format!("{run_label}: {status}: {reason}")),
            None => self.print_line(&format!("{run_label}: {status}")),
        }
    }

    fn on_still_undecided(&self, rounds: u32, mut gates: Vec<String>) {
        if gates.len() > MAX_SHOWN_GATES {
            let hidden = gates.split_off(MAX_SHOWN_GATES - 1).len();
            gates.push(format!("{hidden} more gates"));
        }
        if gates.is_empty() {
            gates.push("too few runs for an interval".into());
        }
        let mut gate_lines = String::new();
        for gate in gates {
            let line = format!("after round {rounds}: {gate}");
            gate_lines += &format!("\n{}", sanitize_diagnostic(&line));
            if self.bar.is_none() {
                print_diagnostic(&line);
            }
        }
        lock(&self.progress).gate_lines = gate_lines;
    }

    fn run_label(&self) -> String {
        lock(&self.progress).run_label.clone()
    }
}

/// Returns `None` if stderr is not a terminal that can redraw a line.
fn create_bar(progress: Arc<Mutex<RunProgress>>) -> Option<ProgressBar> {
    let can_redraw = std::io::stderr().is_terminal()
        && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
    if !can_redraw {
        return None;
    }
    let gate_progress = Arc::clone(&progress);
    let write_gates = move |_: &ProgressState, out: &mut dyn fmt::Write| {
        let _ = out.write_str(&lock(&gate_progress).gate_lines);
    };
    let write_time_left = move |_: &ProgressState, out: &mut dyn fmt::Write| {
        lock(&progress).write_time_left(out);
    };
    let style = ProgressStyle::with_template("{bar:20} {msg}{time_left}{gates}")
        .ok()?
        .with_key("time_left", write_time_left)
        .with_key("gates", write_gates);
    Some(ProgressBar::new(1).with_style(style))
}

impl Observer for ProgressDisplay {
    fn on_event(&self, event: Event) {
        match event {
            Event::Hashing(path) => self.set_status(&format!("hashing {}", path.display()), ""),
            Event::Notice(line) => self.print_line(&line),
            Event::WarmupRunStarted { subject } => {
                lock(&self.progress).run_label = format!("[warm-up] {subject}");
            }
            Event::RunStarted {
                subject,
                round,
                number,
                total,
                left,
            } => {
                self.on_run_started(&subject, round, RunPosition { number, total }, left);
            }
            Event::Stage { name, length } => self.on_stage_started(name, length),
            Event::RunEnded {
                arm,
                status,
                reason,
                ..
            } => self.on_run_ended(arm, status, reason),
            Event::StillUndecided { rounds, gates } => self.on_still_undecided(rounds, gates),
        }
    }
}

// One display can serve several applies in a row, because it is not cleared after each.
impl ApplyObserver for ProgressDisplay {}

impl Drop for ProgressDisplay {
    fn drop(&mut self) {
        self.clear();
    }
}
