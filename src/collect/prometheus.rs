//! The `prometheus` collector: series from a server's metrics page.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use super::poll::{self, Dial, Poller};
use super::{CollectorKind, MetricContext, RunningCollector, named};
use crate::platform::{Capabilities, Moment};
use crate::results::{Metric, MetricOptions};
use crate::step::{Endpoint, StepContext, with_body_excerpt};
use crate::template::closest_match;
use crate::units::{Unit, WrittenUnit};

const PATIENCE: Duration = Duration::from_secs(10);

/// A sample's name, labels and value; and one label.
static SHAPES: LazyLock<Option<[Regex; 2]>> = LazyLock::new(|| {
    let text = r#""((?:[^"\\]|\\.)*)""#;
    let sample = format!(
        r#"(?m)^[ \t]*(?<name>[\w:]+)[ \t]*(?<labels>\{{(?:{text}|[^}}"\n])*\}})?[ \t]*(?<value>\S+)"#
    );
    Some([
        Regex::new(&sample).ok()?,
        Regex::new(&format!(r"(\w+)\s*=\s*{text}")).ok()?,
    ])
});

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct Prometheus {
    #[serde(flatten)]
    endpoint: Endpoint,
    #[serde(flatten)]
    own: Selection,
    /// Several metrics from one page, each named `COLLECTOR.NAME`.
    #[serde(default)]
    metrics: IndexMap<String, Selection>,
}

#[derive(Clone, Debug, Deserialize, JsonSchema)]
pub struct Selection {
    /// The series' name. Those of this name that have the `labels` are added up.
    name: Option<String>,
    /// The labels that a series must have.
    #[serde(default)]
    labels: IndexMap<String, String>,
    /// The unit of the series.
    unit: Option<WrittenUnit>,
    /// The series only ever grows, and the metric is by how much a second. Unless given, this holds for a
    /// name that ends in `_total`, `_sum` or `_count`.
    counter: Option<bool>,
    #[serde(flatten)]
    judging: MetricOptions,
}

impl Selection {
    fn name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn unit(&self) -> WrittenUnit {
        self.unit.clone().unwrap_or(Unit::default().into())
    }

    fn is_counter(&self) -> bool {
        self.counter.unwrap_or(
            ["_total", "_sum", "_count"]
                .iter()
                .any(|ending| self.name().ends_with(ending)),
        )
    }

    fn read(&self, page: &str) -> Result<f64, String> {
        let [sample, label] = SHAPES.as_ref().ok_or("the page cannot be parsed")?;
        let mut sum = None;
        for found in sample
            .captures_iter(page)
            .filter(|found| &found["name"] == self.name())
        {
            let labels = found.name("labels").map_or("", |labels| labels.as_str());
            let has = |(name, wanted): (&String, &String)| {
                let escaped = wanted
                    .replace('\\', r"\\")
                    .replace('"', "\\\"")
                    .replace('\n', r"\n");
                label
                    .captures_iter(labels)
                    .any(|found| found[1] == **name && found[2] == *escaped)
            };
            if self.labels.iter().all(has) {
                let value = found["value"]
                    .parse()
                    .ok()
                    .filter(|value: &f64| value.is_finite());
                *sum.get_or_insert(0.0) +=
                    value.ok_or_else(|| format!("{} is {}", self.name(), &found["value"]))?;
            }
        }
        sum.map(|sum| self.unit().to_base(sum)).ok_or_else(|| {
            let names = sample
                .captures_iter(page)
                .filter_map(|found| Some(found.name("name")?.as_str()));
            match closest_match(self.name(), names) {
                Some(name) if name == self.name() => format!("no series {name} has these labels"),
                Some(near) => format!(
                    "the page has no series {}; did you mean {near}?",
                    self.name()
                ),
                None => format!("the page has no series {}", self.name()),
            }
        })
    }
}

impl CollectorKind for Prometheus {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let metrics = |(name, series): (String, &Selection)| {
            let metric = Metric::new(
                name,
                series.unit().base,
                format!("the Prometheus series {}", series.name()),
            );
            poll::metrics(series.judging.apply(metric), series.is_counter())
        };
        named(name, &self.own, &self.metrics)
            .into_iter()
            .flat_map(metrics)
            .collect()
    }

    fn validate(&self) -> Option<(&'static str, String)> {
        let nameless = self
            .metrics
            .iter()
            .find(|(_, series)| series.name.is_none());
        let neither_or_both = self.own.name.is_some() != self.metrics.is_empty();
        (nameless.map(|(key, _)| {
            (
                "metrics",
                format!("the metric `{key}` needs the `name` of a series"),
            )
        }))
        .or(neither_or_both.then(|| ("kind", "give either `name` or `metrics`".into())))
    }

    fn start(
        &self,
        name: &str,
        stage: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, String> {
        let call = self.endpoint.request(&stage.scope, "GET", None)?;
        let dial = |(name, series): (String, &Selection)| {
            (
                Dial {
                    name,
                    counter: series.is_counter(),
                },
                series.clone(),
            )
        };
        let (dials, wanted): (_, Vec<_>) = named(name, &self.own, &self.metrics)
            .into_iter()
            .map(dial)
            .unzip();
        Ok(Poller::start(dials, false, move || {
            let page =
                call.clone()
                    .fetch(Some(Moment::now() + PATIENCE))
                    .and_then(|(status, page)| match status {
                        200 => Ok(page),
                        _ => Err(with_body_excerpt(
                            &format!("the status was {status}"),
                            &page,
                        )),
                    });
            wanted
                .iter()
                .map(|series| series.read(page.as_ref()?))
                .collect()
        }))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn series_are_chosen_by_name_and_labels_and_added_up() {
        let page = "# HELP a:b_total 1\na:b_total{m=\"x\",q=\"}\\\" 9\"} 1.5e3 1700000000\r\na:b_total{m=\"y\"} 2\na:b_total_x 7\nidle NaN\n";
        let read = |keys: &str| toml::from_str::<Selection>(keys).unwrap().read(page);
        assert_eq!(read("name = 'a:b_total'"), Ok(1502.0));
        assert_eq!(
            read("name = 'a:b_total'\nlabels.q = '}\" 9'\nunit = 'ms'"),
            Ok(1.5)
        );
        assert_eq!(
            read("name = 'a:b_total'\nlabels.m = 'z'").unwrap_err(),
            "no series a:b_total has these labels"
        );
        assert_eq!(read("name = 'idle'").unwrap_err(), "idle is NaN");
    }
}
