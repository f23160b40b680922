//! The `log` collector: a number out of each matching line, or a count of such lines.

use std::sync::{Arc, Mutex};

use schemars::JsonSchema;
use serde::Deserialize;

use super::number::{self, Decimal};
use super::{
    CollectorKind, During, MOST_VALUES, MetricContext, RunningCollector, TimeWindow, Timed,
    WindowReadings, series,
};
use crate::platform::Capabilities;
use crate::process::wait::lock;
use crate::results::{Metric, MetricOptions, Reading};
use crate::step::{Dependency, LogSource, StepContext};
use crate::template::Pattern;
use crate::units::{Unit, WrittenUnit};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Log {
    /// The number is what its group `value`, or else its first group, captures. Without a group, lines are counted.
    pattern: Pattern,
    /// The unit in which the number is printed.
    unit: Option<WrittenUnit>,
    /// The program's decimal sign. Without it, a number such as 1,234 fails the run.
    decimal: Option<Decimal>,
    /// `"run"` also takes lines from before and after the windows, such as a load time. The metric then has no phase.
    #[serde(default)]
    #[schemars(extend("default" = "window"))]
    during: During,
    #[serde(flatten)]
    origin: LogSource,
    #[serde(flatten)]
    judging: MetricOptions,
}

impl Log {
    fn counts(&self) -> bool {
        self.pattern.captures_len() == 1
    }

    fn unit(&self) -> WrittenUnit {
        self.unit.clone().unwrap_or_else(|| {
            if self.counts() {
                Unit::count()
            } else {
                Unit::default()
            }
            .into()
        })
    }
}

impl CollectorKind for Log {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let source = format!("lines that match `{}`", self.pattern.as_str());
        let metric = self
            .judging
            .apply(Metric::new(name, self.unit().base, source));
        if self.counts() {
            vec![metric]
        } else {
            series::metrics(metric)
        }
    }

    fn dependency(&self) -> Dependency<'_> {
        self.origin.dependency()
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        let base = self.unit().base;
        let measures = base.has_prefixes() || base.parts().1.is_some() || base == Unit::percent();
        let why = "the pattern has no group to capture a number with, so it would only count lines";
        self.origin
            .validate()
            .or((self.counts() && measures).then(|| ("pattern", why.into())))
    }

    fn during(&self) -> During {
        self.during
    }

    fn start(
        &self,
        name: &str,
        stage: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let heard = Arc::new(Mutex::new(Heard::default()));
        let (list, config, unit) = (heard.clone(), self.clone(), self.unit());
        stage
            .log_streams
            .subscribe(&self.origin, &stage.scope, move |line| {
                if !config.pattern.is_match(line.text) {
                    return;
                }
                let found = (!config.counts())
                    .then(|| config.pattern.captures(line.text))
                    .flatten();
                let value = found.map_or(Ok(1.0), |found| {
                    number::captured(&found, line.text, config.decimal)
                });
                let heard = &mut *lock(&list);
                let full = heard.values.len() >= MOST_VALUES;
                match (value, heard.values.last_mut()) {
                    // Lines that arrive together are counted together, so that a flood takes little memory.
                    (Ok(_), Some(last)) if config.counts() && last.at == line.at => {
                        last.what += 1.0
                    }
                    (Ok(_), _) if full => heard.overflowed = true,
                    (Ok(value), _) => heard.values.push(Timed {
                        at: line.at,
                        what: unit.to_base(value),
                    }),
                    (Err(why), _) if heard.errors.len() < 1000 => heard.errors.push(Timed {
                        at: line.at,
                        what: why,
                    }),
                    (Err(_), _) => heard.overflowed = true,
                }
            })?;
        Ok(Box::new(Reader {
            name: name.into(),
            config: self.clone(),
            heard,
        }))
    }
}

#[derive(Default)]
struct Heard {
    values: Vec<Timed<f64>>,
    errors: Vec<Timed<String>>,
    overflowed: bool,
}

struct Reader {
    name: String,
    config: Log,
    heard: Arc<Mutex<Heard>>,
}

impl RunningCollector for Reader {
    fn report(&mut self, window: &TimeWindow, sheet: &mut WindowReadings) -> Result<(), String> {
        let heard = lock(&self.heard);
        if let Some(error) = heard.errors.iter().find(|error| window.contains(error.at)) {
            return Err(error.what.clone());
        }
        if heard.overflowed {
            return Err(format!(
                "too many lines matched to keep their values (the limit is {MOST_VALUES})"
            ));
        }
        let values: Vec<f64> = heard
            .values
            .iter()
            .filter(|value| window.contains(value.at))
            .map(|value| value.what)
            .collect();
        if self.config.counts() {
            sheet.add_reading(&self.name, Reading::Exact(values.iter().sum::<f64>() + 0.0));
        } else if heard.values.is_empty() {
            sheet.add_series(
                &self.name,
                &values,
                &format!("no line matched `{}`", self.config.pattern.as_str()),
            );
        } else {
            sheet.add_series(
                &self.name,
                &values,
                "lines matched only outside the window; `during = \"run\"` takes those too",
            );
        }
        Ok(())
    }
}
