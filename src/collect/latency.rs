//! The `latency` collector: the time from a line, or from one of our steps, to a later line.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;

use super::number::quoted;
use super::stamp::{Stamp, TimestampFormat};
use super::{
    CollectorKind, During, MOST_VALUES, MetricContext, RunningCollector, TimeWindow, Timed,
    WindowReadings, series,
};
use crate::platform::{Capabilities, Moment};
use crate::process::wait::lock;
use crate::results::{Metric, Reading};
use crate::step::{Dependency, LogSource, StepContext};
use crate::template::Pattern;
use crate::units::Unit;

/// How far the time between two stamps may be from the time between their arrivals, when one is our own.
/// More than this is another time zone or clock, not a delay.
const CLOCKS_APART: f64 = 600.0;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Latency {
    /// The line that starts the clock, or `{ step = "NAME" }` for the start of a named step.
    start: Start,
    /// The line that stops the clock.
    end: Pattern,
    /// Take times from the lines' own stamps, in this format, instead of from their arrival.
    timestamp: Option<TimestampFormat>,
    /// `"run"` also takes starts from before and after the windows. The metric then has no phase.
    #[serde(default)]
    #[schemars(extend("default" = "window"))]
    during: During,
    #[serde(flatten)]
    origin: LogSource,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(untagged)]
#[schemars(inline)]
enum Start {
    Line(Pattern),
    Step {
        /// The `name` of a step.
        step: String,
    },
}

impl CollectorKind for Latency {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let start = match &self.start {
            Start::Line(pattern) => format!("`{}`", pattern.as_str()),
            Start::Step { step } => format!("the step {step}"),
        };
        let clock = if self.timestamp.is_some() {
            "the lines' stamps"
        } else {
            "arrival"
        };
        let source = format!("from {start} to `{}`, by {clock}", self.end.as_str());
        let mut metrics = series::metrics(Metric::new(name, Unit::seconds(), source));
        // Cold apart from warm is what a latency is usually asked for.
        metrics
            .iter_mut()
            .take(3)
            .for_each(|metric| metric.detail = false);
        metrics.push(Metric::new(
            format!("{name}.unpaired"),
            Unit::count(),
            format!("starts of {name} without an end"),
        ));
        metrics
    }

    fn dependency(&self) -> Dependency<'_> {
        self.origin.dependency()
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        let apart = self.start_step().is_some() && self.timestamp == Some(TimestampFormat::Llama);
        let why = "these stamps count from the program's start, so they cannot be compared with the time of a step";
        self.origin
            .validate()
            .or(apart.then(|| ("timestamp", why.into())))
    }

    fn during(&self) -> During {
        self.during
    }

    fn start_step(&self) -> Option<&str> {
        if let Start::Step { step } = &self.start {
            Some(step)
        } else {
            None
        }
    }

    fn start(
        &self,
        name: &str,
        stage: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let pairs = Arc::new(Mutex::new(Pairs::default()));
        if let Some(step) = self.start_step() {
            let (pairs, stamped) = (pairs.clone(), self.timestamp.is_some());
            stage.log_streams.on_step_start(step, move |at| {
                lock(&pairs).start(at, stamped.then(|| Stamp::Absolute(jiff::Timestamp::now())))
            });
        }
        let (shared, config) = (pairs.clone(), self.clone());
        stage
            .log_streams
            .subscribe(&self.origin, &stage.scope, move |line| {
                let starts =
                    matches!(&config.start, Start::Line(start) if start.is_match(line.text));
                let ends = config.end.is_match(line.text);
                if !starts && !ends {
                    return;
                }
                let mut pairs = lock(&shared);
                let stamp = config
                    .timestamp
                    .as_ref()
                    .map(|format| format.find(line.text));
                let paired = match stamp {
                    Some(None) => Err("there is no time stamp of the given format"),
                    // A line that is both ends one pair and starts the next.
                    _ if ends => pairs.end(line.at, stamp.flatten(), config.start_step().is_some()),
                    _ => Ok(()),
                };
                if let Err(why) = paired {
                    pairs.error.get_or_insert_with(|| {
                        format!("{why}, in the line: {}", quoted(line.text))
                    });
                } else if starts {
                    pairs.start(line.at, stamp.flatten());
                }
            })?;
        Ok(Box::new(Timer {
            name: name.into(),
            pairs,
        }))
    }
}

#[derive(Default)]
struct Pairs {
    /// Every start, with its latency once it has an end.
    starts: Vec<Timed<Option<f64>>>,
    /// The stamp of the last start.
    stamp: Option<Stamp>,
    error: Option<String>,
}

impl Pairs {
    /// A start that is still waiting stays unpaired: pairing it with the next one's end would invent a delay.
    fn start(&mut self, at: Moment, stamp: Option<Stamp>) {
        if self.starts.len() < MOST_VALUES {
            self.starts.push(Timed { at, what: None });
            self.stamp = stamp;
        } else {
            self.error
                .get_or_insert_with(|| format!("there were more than {MOST_VALUES} starts"));
        }
    }

    fn end(
        &mut self,
        at: Moment,
        stamp: Option<Stamp>,
        from_step: bool,
    ) -> Result<(), &'static str> {
        let Some(start) = self
            .starts
            .last_mut()
            .filter(|start| start.what.is_none() && start.at <= at)
        else {
            return Ok(());
        };
        let by_arrival = (at - start.at).as_secs_f64();
        let seconds = match stamp.zip(self.stamp) {
            None => by_arrival,
            Some((end, start)) => end
                .since(start)
                .ok_or("the stamp is on another clock than the start's")?,
        };
        if from_step && (seconds - by_arrival).abs() > CLOCKS_APART {
            return Err("the stamp is far from this host's time; is it in another time zone?");
        }
        // An end from before the start belongs to an earlier one, and was held back in a buffer.
        if seconds >= 0.0 {
            start.what = Some(seconds);
        }
        Ok(())
    }
}

struct Timer {
    name: String,
    pairs: Arc<Mutex<Pairs>>,
}

impl RunningCollector for Timer {
    /// A pair belongs to the window of its start, so that slow ones are not lost at the window's end.
    fn report(&mut self, window: &TimeWindow, sheet: &mut WindowReadings) -> Result<(), String> {
        let pairs = lock(&self.pairs);
        pairs.error.clone().map_or(Ok(()), Err)?;
        let starts = pairs
            .starts
            .iter()
            .filter(|start| window.contains(start.at));
        let values: Vec<f64> = starts.clone().filter_map(|start| start.what).collect();
        let unpaired = starts.count() - values.len();
        sheet.add_series(
            &self.name,
            &values,
            if unpaired > 0 {
                "no start was followed by an end"
            } else {
                "there was no start"
            },
        );
        sheet.add_reading(
            format!("{}.unpaired", self.name),
            Reading::Exact(unpaired as f64),
        );
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use super::*;

    #[test]
    fn a_lost_start_and_a_stray_end_make_no_pair() {
        let at = |seconds| Moment::default() + Duration::from_secs(seconds);
        let mut pairs = Pairs::default();
        pairs.end(at(1), None, false).unwrap();
        pairs.start(at(2), None);
        pairs.start(at(10), None);
        pairs.end(at(11), None, false).unwrap();
        pairs.end(at(15), None, false).unwrap();
        pairs.start(at(20), None);
        assert_eq!(
            pairs
                .starts
                .iter()
                .map(|start| start.what)
                .collect::<Vec<_>>(),
            [None, Some(1.0), None]
        );
    }
}
