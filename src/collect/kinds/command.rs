//! The `command` collector, which runs a program and reads numbers from what it prints.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::collect::config_error::CollectorConfigError;
use crate::collect::error::CollectorStartError;
use crate::collect::json_path::{JsonPath, NonNumericValue};
use crate::collect::kind::{CollectorKind, MetricContext, RunningCollector};
use crate::collect::metric_names::with_metric_names;
use crate::collect::number::{self, CaptureError, DecimalSeparator, NumberError};
use crate::collect::polled_value::{PolledMetric, PolledValue, PolledValueKind, ProbeError};
use crate::collect::poller::{PollSchedule, Poller, Probe, ProbeResults};
use crate::collect::series;
use crate::platform::Capabilities;
use crate::process::Stream;
use crate::results::{JsonScanError, JsonScanner, Metric, MetricOptions};
use crate::step::{CommandOutputError, Invocation, StepContext, capture_command_output};
use crate::template::Pattern;
use crate::units::{Span, Unit, WrittenUnit};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct CommandCollector {
    #[serde(flatten)]
    invocation: Invocation,
    /// When the command is run. `"interval"` runs it at the start and the end of each measured
    /// window, and at every `protocol.interval` in between. `"end"` runs it only at the end of each
    /// window.
    #[serde(default)]
    #[schemars(extend("default" = "interval"))]
    at: CommandTiming,
    /// The output stream on which the command prints the numbers.
    #[schemars(extend("default" = "stdout"))]
    stream: Option<Stream>,
    /// The time limit for each execution of the command.
    #[schemars(extend("default" = "30s"))]
    timeout: Option<Span>,
    // The collector's only metric, unless `metrics` is given.
    #[serde(flatten)]
    single_metric: CommandMetric,
    /// Defines several metrics from the same output. Each is named `COLLECTOR.NAME`.
    #[serde(default)]
    metrics: IndexMap<String, CommandMetric>,
}

// When in a window the command is run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum CommandTiming {
    #[default]
    Interval,
    End,
}

/// One metric of a `command` collector: where its number is in the output, and what it means.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Figure")]
struct CommandMetric {
    /// A pattern whose capture group `value`, or else whose first group, is the number. Without
    /// `pattern` or `path`, the whole output must be the number. For an entry of `metrics`, the
    /// number then follows the entry's name on a line, as in `depth=3`.
    pattern: Option<Pattern>,
    /// The path to the number, for a command that prints JSON.
    path: Option<JsonPath>,
    /// The unit in which the number is printed.
    unit: Option<WrittenUnit>,
    /// The decimal separator that the program uses. If it is not set, an ambiguous number such as
    /// 1,234 makes the metric absent.
    decimal: Option<DecimalSeparator>,
    /// Treat the number as a counter, which only increases. The metric is then its increase per
    /// second.
    #[serde(default)]
    counter: bool,
    #[serde(flatten)]
    options: MetricOptions,
}

/// Why one execution of the command gave no value for a metric.
#[derive(Clone, Debug, thiserror::Error)]
enum CommandSampleError {
    /// The command itself failed, which affects all of the collector's metrics.
    #[error(transparent)]
    Command(Arc<CommandOutputError>),
    /// The JSON scanner could not parse the output.
    #[error("{0}")]
    InvalidJson(JsonScanError),
    #[error(transparent)]
    NonNumericJson(#[from] NonNumericValue),
    #[error(transparent)]
    Capture(#[from] CaptureError),
    #[error(transparent)]
    Number(#[from] NumberError),
    #[error("expected one matching number in the output, but found {count}: {output}")]
    NotExactlyOneNumber { count: usize, output: String },
}

impl ProbeError for CommandSampleError {
    /// While the app is down, a command may fail or print anything. It has no reason to hang.
    fn may_mean_app_is_down(&self) -> bool {
        !self.is_timeout()
    }

    fn is_timeout(&self) -> bool {
        matches!(self, Self::Command(error) if matches!(**error, CommandOutputError::TimedOut(_)))
    }
}

impl CollectorKind for CommandCollector {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let program = self.invocation.command.program_source();
        let source = format!("the output of `{program}`");
        let mut metrics = Vec::new();
        for (name, definition) in with_metric_names(name, &self.single_metric, &self.metrics) {
            let as_read = Metric::new(name, definition.unit().base.clone(), &source);
            let metric = definition
                .options
                .apply(definition.value_kind().reading_metric(as_read));
            match self.at {
                CommandTiming::Interval => metrics.extend(series::metrics(metric)),
                CommandTiming::End => metrics.push(metric),
            }
        }
        metrics
    }

    fn check_config(&self) -> Result<(), CollectorConfigError> {
        for definition in self.metrics.values() {
            definition.check_config(self.at)?;
        }
        self.single_metric.check_config(self.at)
    }

    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError> {
        let mut polled_metrics = Vec::new();
        for (name, _) in with_metric_names(name, &self.single_metric, &self.metrics) {
            polled_metrics.push(PolledMetric::of_known_kind(name));
        }
        let schedule = match self.at {
            CommandTiming::Interval => PollSchedule::EveryInterval,
            CommandTiming::End => PollSchedule::AtWindowEnd,
        };
        let probe = CommandProbe {
            config: self.clone(),
            context: StepContext::clone(context),
        };
        Ok(Box::new(Poller::new(polled_metrics, schedule, probe)))
    }
}

/// Runs the command once for each sample.
struct CommandProbe {
    config: CommandCollector,
    context: StepContext,
}

impl CommandProbe {
    fn run_command(&mut self) -> Result<String, CommandOutputError> {
        // The app has no process id yet when the collector starts.
        let context = self.context.with_app_pid();
        let stream = self.config.stream.unwrap_or(Stream::Stdout);
        let timeout = self.config.timeout.unwrap_or(Span::seconds(30));
        capture_command_output(&self.config.invocation, &context, stream, timeout)
    }
}

impl Probe for CommandProbe {
    type Error = CommandSampleError;

    fn read(&mut self) -> ProbeResults<CommandSampleError> {
        let output = self.run_command().map_err(Arc::new);
        let extract = |definition: &CommandMetric, label: Option<&str>| match &output {
            Ok(output) => {
                let value = definition.extract_value(output, label)?;
                Ok(PolledValue::single(definition.value_kind(), value))
            }
            Err(error) => Err(CommandSampleError::Command(error.clone())),
        };
        if self.config.metrics.is_empty() {
            return vec![extract(&self.config.single_metric, None)];
        }
        let table = self.config.metrics.iter();
        table
            .map(|(label, definition)| extract(definition, Some(label)))
            .collect()
    }
}

impl CommandMetric {
    fn unit(&self) -> WrittenUnit {
        self.unit.clone().unwrap_or(Unit::default().into())
    }

    fn value_kind(&self) -> PolledValueKind {
        PolledValueKind::counter_if(self.counter)
    }

    fn check_config(&self, timing: CommandTiming) -> Result<(), CollectorConfigError> {
        if let Some(pattern) = &self.pattern {
            if self.path.is_some() {
                return Err(CollectorConfigError::PatternWithPath);
            }
            // The whole match counts as a group too.
            if pattern.captures_len() == 1 {
                return Err(CollectorConfigError::NoCaptureGroup);
            }
        }
        if self.counter && timing == CommandTiming::End {
            return Err(CollectorConfigError::CounterReadOnce);
        }
        Ok(())
    }

    /// Finds the metric's number in `output`, in base units. It must occur exactly once. `label` is
    /// the metric's key if it is an entry of the `metrics` table.
    fn extract_value(&self, output: &str, label: Option<&str>) -> Result<f64, CommandSampleError> {
        let numbers = if let Some(pattern) = &self.pattern {
            self.numbers_captured_by(pattern, output)
        } else if let Some(path) = &self.path {
            let documents =
                JsonScanner::parse_all(output).map_err(CommandSampleError::InvalidJson)?;
            let numbers = documents.iter().flat_map(|(_, json)| path.numbers(json));
            numbers.map(|number| Ok(number?)).collect()
        } else if let Some(label) = label {
            let texts = output.lines().filter_map(|line| text_after(label, line));
            texts.map(|text| self.parse_number(text)).collect()
        } else {
            vec![self.parse_number(output)]
        };
        let [number] = numbers.as_slice() else {
            return Err(CommandSampleError::NotExactlyOneNumber {
                count: numbers.len(),
                output: number::excerpt(output),
            });
        };
        Ok(self.unit().to_base(number.clone()?))
    }

    /// A result for each line of `output` that matches `pattern`.
    fn numbers_captured_by(
        &self,
        pattern: &Pattern,
        output: &str,
    ) -> Vec<Result<f64, CommandSampleError>> {
        let mut numbers = Vec::new();
        for line in output.lines() {
            if let Some(captures) = pattern.captures(line) {
                let number = number::parse_captured(&captures, line, self.decimal);
                numbers.push(number.map_err(CommandSampleError::Capture));
            }
        }
        numbers
    }

    fn parse_number(&self, text: &str) -> Result<f64, CommandSampleError> {
        Ok(number::parse(text, self.decimal)?)
    }
}

/// The value in a line such as `depth=3`, `depth: 3` or `depth 3`, where `label` is `depth`.
fn text_after<'a>(label: &str, line: &'a str) -> Option<&'a str> {
    let after_label = line.trim().strip_prefix(label)?;
    // A separator is required, so that `depth` does not match `depth_max=3`.
    let after_separator = after_label.strip_prefix([' ', '\t', '=', ':'])?;
    Some(after_separator.trim_start_matches([' ', '=', ':']))
}
