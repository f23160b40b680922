//! Progress on stderr: a bar on a terminal, and plain lines anywhere else.

use std::io::IsTerminal;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use indicatif::{FormattedDuration, ProgressBar, ProgressState, ProgressStyle};

use super::print_diagnostic;
use crate::engine::{Event, Observer};
use crate::process::wait::lock;
use crate::report::strip_control_characters;
use crate::results::RunStatus;
use crate::units::Span;

/// Drawing costs CPU on the machine being measured, so it is done seldom.
const REDRAW: Duration = Duration::from_secs(1);

#[derive(Default)]
struct State {
    run: String,
    stage_end: Option<Instant>,
    end: Option<Instant>,
    /// When the present run began and what it was planned to take with all later ones.
    run_start: Option<(Instant, Duration)>,
    /// What the finished runs took beyond the plan.
    overrun: Duration,
}

pub struct Progress {
    bar: Option<ProgressBar>,
    state: Arc<Mutex<State>>,
}

impl Progress {
    pub fn new() -> Self {
        let state = Arc::<Mutex<State>>::default();
        let shared = state.clone();
        let left = move |_: &ProgressState, out: &mut dyn std::fmt::Write| {
            let state = lock(&shared);
            let left = |end: Option<Instant>| end?.checked_duration_since(Instant::now());
            let _ = left(state.stage_end)
                .map(|left| write!(out, ", {:.0} s to go", left.as_secs_f64().ceil()));
            let _ =
                left(state.end).map(|left| write!(out, " ({} in all)", FormattedDuration(left)));
        };
        let is_terminal = std::io::stderr().is_terminal()
            && std::env::var_os("TERM").is_some_and(|term| term != "dumb");
        let style = ProgressStyle::with_template("{bar:20} {msg}{left}")
            .ok()
            .filter(|_| is_terminal);
        let bar = style.map(|style| ProgressBar::new(1).with_style(style.with_key("left", left)));
        bar.iter().for_each(|bar| bar.enable_steady_tick(REDRAW));
        Self { bar, state }
    }

    fn line(&self, line: &str) {
        self.bar.as_ref().map_or_else(
            || print_diagnostic(line),
            |bar| {
                bar.println(strip_control_characters(&crate::template::secret::redact(
                    line,
                )))
            },
        );
    }

    fn status(&self, text: &str, detail: &str) {
        match &self.bar {
            Some(bar) => {
                bar.set_message(strip_control_characters(text));
                bar.force_draw();
            }
            None => print_diagnostic(&format!("{text}{detail}")),
        }
    }
}

impl Observer for Progress {
    fn on_event(&self, event: Event) {
        let now = Instant::now();
        match event {
            Event::Hashing(path) => self.status(&format!("hashing {}", path.display()), ""),
            Event::Notice(line) => self.line(&line),
            Event::RunStarted {
                subject,
                round,
                number,
                total,
                left,
            } => {
                let mut state = lock(&self.state);
                if let Some((started, planned)) = state.run_start.replace((now, left)) {
                    state.overrun += (now - started).saturating_sub(planned.saturating_sub(left));
                }
                let expected = left
                    + state
                        .overrun
                        .mul_f64((total + 1 - number) as f64 / (number - 1).max(1) as f64);
                (state.end, state.stage_end) = (now.checked_add(expected), None);
                state.run = format!("[{number}/{total}] {subject}");
                let text = format!("{}: round {round}", state.run);
                drop(state);
                self.bar.iter().for_each(|bar| {
                    bar.update(|bar| (bar.set_len(total as u64), bar.set_pos(number as u64 - 1)).0)
                });
                let known = expected >= REDRAW;
                self.status(
                    &text,
                    &if known {
                        format!(", about {} left", FormattedDuration(expected))
                    } else {
                        String::new()
                    },
                );
            }
            Event::Stage { name, length } => {
                lock(&self.state).stage_end = length.map(|length| now + length);
                let run = lock(&self.state).run.clone();
                let text = if run.is_empty() {
                    name
                } else {
                    format!("{run}: {name}")
                };
                self.status(
                    &text,
                    &length
                        .map(|length| format!(", {}", Span(length)))
                        .unwrap_or_default(),
                );
            }
            Event::RunEnded { status, reason } => {
                let reason = reason.map(|why| format!(": {why}")).unwrap_or_default();
                let line = format!("{}: {status}{reason}", lock(&self.state).run);
                if self.bar.is_none() || status != RunStatus::Ok {
                    self.line(&line);
                }
            }
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.bar.iter().for_each(ProgressBar::finish_and_clear);
    }
}
