//! The `prometheus` collector, which scrapes series from a server's metrics page.

use std::sync::{Arc, LazyLock};
use std::time::Duration;

use indexmap::IndexMap;
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::collect::config_error::CollectorConfigError;
use crate::collect::error::CollectorStartError;
use crate::collect::kind::{CollectorKind, MetricContext, RunningCollector};
use crate::collect::metric_names::with_metric_names;
use crate::collect::poller::{
    PollSchedule, PolledMetric, PolledValueKind, Poller, Probe, ProbeResults,
};
use crate::platform::{Capabilities, Moment};
use crate::results::{Metric, MetricOptions};
use crate::step::{Endpoint, HttpError, HttpRequest, StepContext};
use crate::template::closest_match;
use crate::units::{Unit, WrittenUnit};

const SCRAPE_TIMEOUT: Duration = Duration::from_secs(10);
/// By Prometheus's naming conventions, a series whose name has one of these endings is a counter.
const COUNTER_SUFFIXES: [&str; 3] = ["_total", "_sum", "_count"];

/// The regexes for Prometheus's text format. They are constant, so this is never `None` in fact.
static PAGE_SYNTAX: LazyLock<Option<MetricsPageSyntax>> = LazyLock::new(MetricsPageSyntax::compile);

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(inline)]
pub struct PrometheusCollector {
    #[serde(flatten)]
    endpoint: Endpoint,
    // The collector's only metric, unless `metrics` is given.
    #[serde(flatten)]
    single_metric: SeriesSelector,
    /// Defines several metrics from the same endpoint, instead of one `name`. Each is named
    /// `COLLECTOR.NAME`.
    #[serde(default)]
    metrics: IndexMap<String, SeriesSelector>,
}

/// One metric of a `prometheus` collector: which time series it is made of, and what they mean.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Selection")]
struct SeriesSelector {
    /// The name of the Prometheus metric. All time series that have this name and the given
    /// `labels` are added up.
    name: Option<String>,
    /// The label values that a time series must have to be included.
    #[serde(default)]
    labels: IndexMap<String, String>,
    /// The unit of the values in the time series.
    unit: Option<WrittenUnit>,
    /// Treat the time series as a counter, which only increases. The metric is then its increase
    /// per second. Defaults to true if `name` ends in `_total`, `_sum` or `_count`.
    counter: Option<bool>,
    #[serde(flatten)]
    options: MetricOptions,
}

/// Why one scrape gave no value for a metric.
#[derive(Debug, thiserror::Error)]
enum ScrapeError {
    /// The page could not be fetched, which affects all of the collector's metrics.
    #[error(transparent)]
    Http(Arc<HttpError>),
    #[error("the metrics page cannot be parsed")]
    SyntaxUnavailable,
    #[error("{series} is {value}")]
    NotFinite { series: String, value: String },
    #[error("no series {0} has these labels")]
    NoSuchLabels(String),
    #[error("the metrics page has no series {series}; did you mean {suggestion}?")]
    MisspeltSeries { series: String, suggestion: String },
    #[error("the metrics page has no series {0}")]
    NoSuchSeries(String),
}

impl CollectorKind for PrometheusCollector {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let mut metrics = Vec::new();
        for (name, selector) in with_metric_names(name, &self.single_metric, &self.metrics) {
            let source = format!("the Prometheus series {}", selector.series_name());
            let metric = Metric::new(name, selector.unit().base, source);
            let metric = selector.options.apply(metric);
            metrics.extend(selector.value_kind().metrics(metric));
        }
        metrics
    }

    fn check_config(&self) -> Result<(), CollectorConfigError> {
        for (key, selector) in &self.metrics {
            if selector.name.is_none() {
                return Err(CollectorConfigError::MetricWithoutSeriesName(key.clone()));
            }
        }
        let has_name = self.single_metric.name.is_some();
        let has_table = !self.metrics.is_empty();
        if has_name == has_table {
            return Err(CollectorConfigError::NeedsEitherNameOrMetrics);
        }
        Ok(())
    }

    fn start_collecting(
        &self,
        name: &str,
        context: &Arc<StepContext>,
        _: &Capabilities,
    ) -> Result<Box<dyn RunningCollector>, CollectorStartError> {
        let request = self.endpoint.request(&context.scope, "GET", None)?;
        let mut polled_metrics = Vec::new();
        let mut selectors = Vec::new();
        for (name, selector) in with_metric_names(name, &self.single_metric, &self.metrics) {
            let kind = selector.value_kind();
            polled_metrics.push(PolledMetric { name, kind });
            selectors.push(selector.clone());
        }
        let probe = PrometheusProbe { request, selectors };
        let poller = Poller::new(polled_metrics, PollSchedule::EveryInterval, probe);
        Ok(Box::new(poller))
    }
}

/// Fetches the page once for each sample.
struct PrometheusProbe {
    request: HttpRequest,
    selectors: Vec<SeriesSelector>,
}

impl PrometheusProbe {
    fn fetch_page(&self) -> Result<String, HttpError> {
        let deadline = Moment::now() + SCRAPE_TIMEOUT;
        let response = self.request.clone().fetch(Some(deadline))?;
        match response.status {
            200 => Ok(response.body),
            status => Err(HttpError::unexpected_status(status, &response.body)),
        }
    }
}

impl Probe for PrometheusProbe {
    type Error = ScrapeError;

    fn read(&mut self) -> ProbeResults<ScrapeError> {
        let page = self.fetch_page().map_err(Arc::new);
        let extract = |selector: &SeriesSelector| match &page {
            Ok(page) => selector.sum_matching_series(page),
            Err(error) => Err(ScrapeError::Http(error.clone())),
        };
        self.selectors.iter().map(extract).collect()
    }
}

impl SeriesSelector {
    fn series_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    fn unit(&self) -> WrittenUnit {
        self.unit.clone().unwrap_or(Unit::default().into())
    }

    fn value_kind(&self) -> PolledValueKind {
        let name = self.series_name();
        let named_as_counter = COUNTER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        if self.counter.unwrap_or(named_as_counter) {
            PolledValueKind::Counter
        } else {
            PolledValueKind::Level
        }
    }

    /// Adds up the series on `page` that have the selector's name and labels, in base units.
    fn sum_matching_series(&self, page: &str) -> Result<f64, ScrapeError> {
        let syntax = PAGE_SYNTAX.as_ref().ok_or(ScrapeError::SyntaxUnavailable)?;
        let mut sum = None;
        for line in syntax.series_lines(page) {
            if self.selects(&line, syntax) {
                sum = Some(sum.unwrap_or(0.0) + line.finite_value()?);
            }
        }
        match sum {
            Some(sum) => Ok(self.unit().to_base(sum)),
            None => Err(self.explain_no_match(page, syntax)),
        }
    }

    fn selects(&self, line: &SeriesLine, syntax: &MetricsPageSyntax) -> bool {
        let has_label = |(name, value): (&String, &String)| syntax.has_label(line, name, value);
        line.name == self.series_name() && self.labels.iter().all(has_label)
    }

    fn explain_no_match(&self, page: &str, syntax: &MetricsPageSyntax) -> ScrapeError {
        let series = self.series_name().to_owned();
        let names_on_page = syntax.series_lines(page).map(|line| line.name);
        match closest_match(&series, names_on_page) {
            Some(name) if name == series => ScrapeError::NoSuchLabels(series),
            Some(name) => ScrapeError::MisspeltSeries {
                series,
                suggestion: name.into(),
            },
            None => ScrapeError::NoSuchSeries(series),
        }
    }
}

/// The parts of a line such as `requests_total{model="x"} 42`.
struct SeriesLine<'a> {
    name: &'a str,
    /// All labels with their braces, or an empty string.
    labels: &'a str,
    value: &'a str,
}

impl SeriesLine<'_> {
    fn finite_value(&self) -> Result<f64, ScrapeError> {
        match self.value.parse::<f64>() {
            Ok(value) if value.is_finite() => Ok(value),
            _ => Err(ScrapeError::NotFinite {
                series: self.name.into(),
                value: self.value.into(),
            }),
        }
    }
}

/// Parses Prometheus's text exposition format.
struct MetricsPageSyntax {
    /// Matches the name, the labels and the value at the start of a line.
    series_line: Regex,
    /// Matches one `name="text"`, where the text is still escaped.
    label: Regex,
}

impl MetricsPageSyntax {
    fn compile() -> Option<Self> {
        let quoted = r#""(?<text>(?:[^"\\]|\\.)*)""#;
        // A closing brace inside quotes does not end the labels.
        let labels = format!(r#"\{{(?:{quoted}|[^}}"\n])*\}}"#);
        let series_line =
            format!(r"(?m)^[ \t]*(?<name>[\w:]+)[ \t]*(?<labels>{labels})?[ \t]*(?<value>\S+)");
        Some(Self {
            series_line: Regex::new(&series_line).ok()?,
            label: Regex::new(&format!(r"(?<name>\w+)\s*=\s*{quoted}")).ok()?,
        })
    }

    fn series_lines<'a>(&self, page: &'a str) -> impl Iterator<Item = SeriesLine<'a>> {
        self.series_line.captures_iter(page).map(|captures| {
            let group = |name| captures.name(name).map_or("", |group| group.as_str());
            SeriesLine {
                name: group("name"),
                labels: group("labels"),
                value: group("value"),
            }
        })
    }

    fn has_label(&self, line: &SeriesLine, name: &str, value: &str) -> bool {
        let escaped_value = value
            .replace('\\', r"\\")
            .replace('"', "\\\"")
            .replace('\n', r"\n");
        let mut labels = self.label.captures_iter(line.labels);
        labels.any(|label| &label["name"] == name && label["text"] == escaped_value)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = "# HELP a:b_total 1\n\
                        a:b_total{m=\"x\",q=\"}\\\" 9\"} 1.5e3 1700000000\r\n\
                        a:b_total{m=\"y\"} 2\n\
                        a:b_total_x 7\n\
                        idle NaN\n";

    fn select(keys: &str) -> Result<f64, ScrapeError> {
        let selector: SeriesSelector = toml::from_str(keys).unwrap();
        selector.sum_matching_series(PAGE)
    }

    #[test]
    fn series_are_chosen_by_name_and_labels_and_added_up() {
        assert_eq!(select("name = 'a:b_total'").unwrap(), 1502.0);
        let with_label = "name = 'a:b_total'\nlabels.q = '}\" 9'\nunit = 'ms'";
        assert_eq!(select(with_label).unwrap(), 1.5);
    }

    #[test]
    fn a_missing_label_or_a_value_that_is_not_finite_is_an_error() {
        let error = select("name = 'a:b_total'\nlabels.m = 'z'").unwrap_err();
        assert_eq!(error.to_string(), "no series a:b_total has these labels");
        let error = select("name = 'idle'").unwrap_err();
        assert_eq!(error.to_string(), "idle is NaN");
    }
}
