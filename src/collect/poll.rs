//! The instrument of every collector that asks something for its numbers, at each interval of a window.

use serde_json::Value;

use super::{RawSample, RunningCollector, WindowReadings, series};
use crate::platform::Moment;
use crate::results::Metric;

/// One value for each dial, or why there is none.
pub type Values = Vec<Result<f64, String>>;

pub struct Dial {
    pub name: String,
    /// It only ever grows, and its metric is how fast. Any other is a level, and gives a series.
    pub counter: bool,
}

/// The metrics of a dial that reads `metric`.
pub fn metrics(metric: Metric, counter: bool) -> Vec<Metric> {
    if counter {
        vec![Metric {
            unit: metric.unit.per_second(),
            ..metric
        }]
    } else {
        series::metrics(metric)
    }
}

pub struct Poller {
    dials: Vec<Dial>,
    read: Box<dyn FnMut() -> Values + Send>,
    /// It is read once, when the window closes.
    at_end: bool,
    /// `None` outside a window, where asking could disturb the app and would give nothing.
    taken: Option<Vec<(Moment, Values)>>,
    whole_life: bool,
}

impl Poller {
    pub fn start(
        dials: Vec<Dial>,
        at_end: bool,
        read: impl FnMut() -> Values + Send + 'static,
    ) -> Box<dyn RunningCollector> {
        Box::new(Self {
            dials,
            read: Box::new(read),
            at_end,
            taken: None,
            whole_life: false,
        })
    }
}

impl RunningCollector for Poller {
    fn polls(&self) -> bool {
        !self.at_end
    }

    fn sample(&mut self) -> RawSample {
        let taken = self.taken.as_mut()?;
        let values = (self.read)();
        let shown = self
            .dials
            .iter()
            .zip(&values)
            .map(|(dial, value)| (dial.name.clone(), Value::from(value.clone().ok())));
        let sample = shown.collect();
        taken.push((Moment::now(), values));
        Some(sample)
    }

    fn open_window(&mut self, at_launch: bool) -> RawSample {
        (self.taken, self.whole_life) = (Some(Vec::new()), at_launch);
        if at_launch || self.at_end {
            None
        } else {
            self.sample()
        }
    }

    fn close_window(&mut self, sheet: &mut WindowReadings) -> RawSample {
        let sample = if self.whole_life && !self.at_end {
            None
        } else {
            self.sample()
        };
        let taken = self.taken.take().unwrap_or_default();
        for (index, dial) in self.dials.iter().enumerate() {
            let all: Vec<_> = taken
                .iter()
                .filter_map(|(at, values)| Some((*at, values.get(index)?.clone())))
                .collect();
            let values = complete(&all, self.whole_life);
            if dial.counter {
                sheet.add_reading(&dial.name, values.and_then(|values| rate(&values)).into());
            } else {
                sheet.add_series_or_absent(
                    &dial.name,
                    values.map(|values| values.iter().map(|(_, value)| *value).collect()),
                );
            }
        }
        sample
    }
}

/// The readings, unless one failed. An app that is starting or ending is not expected to answer.
fn complete(
    all: &[(Moment, Result<f64, String>)],
    whole_life: bool,
) -> Result<Vec<(Moment, f64)>, String> {
    let answered = |(_, value): &(Moment, Result<f64, String>)| value.is_ok();
    let counted = match all
        .iter()
        .position(answered)
        .zip(all.iter().rposition(answered))
    {
        Some((first, last)) if whole_life => &all[first..=last],
        _ if all.is_empty() => return Err("the run was over before the first reading".into()),
        _ => all,
    };
    let failed = counted.iter().filter(|reading| !answered(reading)).count();
    let share = if failed < counted.len() {
        "some readings failed: "
    } else {
        ""
    };
    let reading = |(at, value): &(Moment, Result<f64, String>)| Ok((*at, value.clone()?));
    counted
        .iter()
        .map(reading)
        .collect::<Result<_, String>>()
        .map_err(|why| format!("{share}{why}"))
}

fn rate(values: &[(Moment, f64)]) -> Result<f64, String> {
    match values {
        _ if !values.is_sorted_by(|before, after| before.1 <= after.1) => {
            Err("the counter went down".into())
        }
        [(opened, first), .., (closed, last)] => {
            Ok((last - first) / (*closed - *opened).as_secs_f64())
        }
        _ => Err("a counter needs two readings".into()),
    }
}
