//! The `command` collector: any program that prints numbers.

use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::number::{self, Decimal};
use super::pick::JsonPath;
use super::poll::{self, Dial, Poller};
use super::{CollectorKind, MetricContext, RunningCollector, named};
use crate::platform::Capabilities;
use crate::process::Stream;
use crate::results::{JsonScanner, Metric, MetricOptions};
use crate::step::{Invocation, StepContext};
use crate::template::Pattern;
use crate::units::{Span, Unit, WrittenUnit};

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Command {
    #[serde(flatten)]
    invocation: Invocation,
    /// It is run at each `interval` of a window and at both its edges, or only at its `end`.
    #[serde(default)]
    #[schemars(extend("default" = "interval"))]
    at: When,
    /// Where it prints the numbers.
    #[schemars(extend("default" = "stdout"))]
    stream: Option<Stream>,
    /// How long it may take each time.
    #[schemars(extend("default" = "30s"))]
    timeout: Option<Span>,
    #[serde(flatten)]
    own: Figure,
    /// Several metrics from one output, each named `COLLECTOR.NAME`.
    #[serde(default)]
    metrics: IndexMap<String, Figure>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum When {
    #[default]
    Interval,
    End,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Figure {
    /// The number is what its first group captures. Without it or `path`, it is all of the output or, under
    /// `metrics`, what follows the metric's name on a line, as in `depth=3`.
    pattern: Option<Pattern>,
    /// The output is JSON, and the number is here.
    path: Option<JsonPath>,
    /// The unit in which the number is printed.
    unit: Option<WrittenUnit>,
    /// The program's decimal sign. Without it, a number such as 1,234 is not read.
    decimal: Option<Decimal>,
    /// The number only ever grows, and the metric is by how much a second.
    #[serde(default)]
    counter: bool,
    #[serde(flatten)]
    judging: MetricOptions,
}

impl Figure {
    fn unit(&self) -> WrittenUnit {
        self.unit.clone().unwrap_or(Unit::default().into())
    }

    fn read(&self, label: Option<&str>, output: &str) -> Result<f64, String> {
        let found: Vec<Result<f64, String>> = match (&self.pattern, &self.path, label) {
            (Some(pattern), ..) => {
                let number = |line| {
                    Some(number::captured(
                        &pattern.captures(line)?,
                        line,
                        self.decimal,
                    ))
                };
                output.lines().filter_map(number).collect()
            }
            (_, Some(path), _) => JsonScanner::parse_all(output)?
                .iter()
                .flat_map(|(_, json)| path.numbers(json))
                .collect(),
            (.., Some(label)) => {
                let after = |line: &str| {
                    let rest = line
                        .trim()
                        .strip_prefix(label)?
                        .strip_prefix([' ', '\t', '=', ':'])?;
                    Some(number::parse(
                        rest.trim_start_matches([' ', '=', ':']),
                        self.decimal,
                    ))
                };
                output.lines().filter_map(after).collect()
            }
            _ => vec![number::parse(output, self.decimal)],
        };
        match &found[..] {
            [only] => only.clone().map(|value| self.unit().to_base(value)),
            _ => Err(format!(
                "the output has {} such numbers, not one: {}",
                found.len(),
                number::quoted(output)
            )),
        }
    }
}

impl CollectorKind for Command {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let source = format!(
            "the output of `{}`",
            self.invocation.command.program_source()
        );
        let metrics = |(name, figure): (String, &Figure)| {
            let metric = figure
                .judging
                .apply(Metric::new(name, figure.unit().base, &source));
            if self.at == When::End {
                vec![metric]
            } else {
                poll::metrics(metric, figure.counter)
            }
        };
        named(name, &self.own, &self.metrics)
            .into_iter()
            .flat_map(metrics)
            .collect()
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        let why = self
            .metrics
            .values()
            .chain([&self.own])
            .find_map(|figure| match figure {
                Figure {
                    pattern: Some(_),
                    path: Some(_),
                    ..
                } => Some("`pattern` and `path` do not go together"),
                Figure {
                    pattern: Some(pattern),
                    ..
                } if pattern.captures_len() == 1 => {
                    Some("the pattern has no group to capture a number with")
                }
                Figure { counter: true, .. } if self.at == When::End => {
                    Some("a counter needs more than one reading")
                }
                _ => None,
            });
        why.map(|why| ("kind", why.into()))
    }

    fn start(
        &self,
        name: &str,
        stage: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let dials = named(name, &self.own, &self.metrics).into_iter();
        let dials = dials
            .map(|(name, figure)| Dial {
                name,
                counter: figure.counter,
            })
            .collect();
        let (config, mut stage) = (self.clone(), StepContext::clone(stage));
        Ok(Poller::start(dials, self.at == When::End, move || {
            let app = stage.target.as_ref().and_then(|target| target.main_pid());
            stage
                .env
                .extend(app.map(|pid| ("RUNNER_APP_PID".into(), pid.to_string().into())));
            let output = config.invocation.output(
                &stage,
                config.stream.unwrap_or(Stream::Stdout),
                config.timeout.unwrap_or(Span::seconds(30)),
            );
            let labelled = config
                .metrics
                .iter()
                .map(|(label, figure)| (Some(label.as_str()), figure));
            let figures = labelled.chain(config.metrics.is_empty().then_some((None, &config.own)));
            figures
                .map(|(label, figure)| figure.read(label, output.as_ref()?))
                .collect()
        }))
    }
}
