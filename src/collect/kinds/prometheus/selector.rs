//! Picks the time series of one metric from a metrics page.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use super::page::{MetricsPage, PrometheusType, SeriesLine};
use crate::collect::number::excerpt;
use crate::collect::polled_value::{PolledValue, PolledValueKind, ProbeError};
use crate::results::MetricOptions;
use crate::step::HttpError;
use crate::template::{closest_match, secret};
use crate::units::{Unit, WrittenUnit};

/// By Prometheus's naming conventions, a series whose name has one of these endings is a counter.
const COUNTER_SUFFIXES: [&str; 3] = ["_total", "_sum", "_count"];
/// The label that names a quantile of a summary.
const QUANTILE: &str = "quantile";
/// The label that gives the upper limit of a histogram's bucket.
const BUCKET_LIMIT: &str = "le";
/// The status with which a server says that it is still loading.
const SERVICE_UNAVAILABLE: u16 = 503;

/// One metric of a `prometheus` collector: which time series it is made of, and what they mean.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[schemars(rename = "Selection")]
pub struct SeriesSelector {
    /// The name of the Prometheus metric. All time series that have this name and the given
    /// `labels` are added up, except for quantiles and for buckets with different limits.
    pub name: Option<String>,
    /// The label values that a time series must have to be included. Use `quantile` to choose a
    /// quantile of a summary, and `le` to choose a bucket of a histogram.
    #[serde(default)]
    labels: IndexMap<String, String>,
    /// The unit of the values in the time series.
    unit: Option<WrittenUnit>,
    /// Treat the time series as a counter, which only increases. The metric is then its increase
    /// per second. By default the page's `# TYPE` line decides. Without one, a `name` that ends in
    /// `_total`, `_sum` or `_count` is a counter.
    pub counter: Option<bool>,
    #[serde(flatten)]
    pub options: MetricOptions,
}

/// Why one scrape gave no value for a metric, or a value that may be incomplete.
#[derive(Debug, thiserror::Error)]
pub enum ScrapeError {
    /// The page could not be fetched, which affects all of the collector's metrics.
    #[error(transparent)]
    Http(Arc<HttpError>),
    #[error("{count} of the lines on the metrics page cannot be read, such as: {example}")]
    UnreadableLines { count: usize, example: String },
    #[error("{series} is {value}")]
    NotFinite { series: String, value: f64 },
    #[error("the metrics page has {0} twice")]
    Duplicate(String),
    #[error(
        "{count} quantiles of {series} match, and quantiles cannot be added up; choose one with \
         `labels`, as in {example}"
    )]
    SeveralQuantiles {
        series: String,
        count: usize,
        example: String,
    },
    #[error(
        "{count} buckets of {series} match, and each includes the smaller ones; choose one with \
         `labels.le`"
    )]
    SeveralBuckets { series: String, count: usize },
    #[error("{0} is a distribution, which has no single value; use {0}_sum or {0}_count")]
    WholeDistribution(String),
    #[error("no series {0} has these labels")]
    NoSuchLabels(String),
    #[error("the metrics page has no series {series}; did you mean {suggestion}?")]
    MisspeltSeries { series: String, suggestion: String },
    #[error("the metrics page has no series {0}")]
    NoSuchSeries(String),
}

impl ProbeError for ScrapeError {
    fn is_timeout(&self) -> bool {
        let Self::Http(error) = self else {
            return false;
        };
        matches!(
            **error,
            HttpError::NoResponse(ureq::Error::Timeout(_))
                | HttpError::IncompleteBody(ureq::Error::Timeout(_))
        )
    }

    fn may_mean_app_is_down(&self) -> bool {
        let Self::Http(error) = self else {
            return false;
        };
        match **error {
            HttpError::NoResponse(ureq::Error::Io(_) | ureq::Error::ConnectionFailed)
            | HttpError::IncompleteBody(ureq::Error::Io(_)) => true,
            HttpError::UnexpectedStatus { status, .. } => status == SERVICE_UNAVAILABLE,
            _ => false,
        }
    }
}

impl SeriesSelector {
    pub fn series_name(&self) -> &str {
        self.name.as_deref().unwrap_or_default()
    }

    pub fn unit(&self) -> WrittenUnit {
        self.unit.clone().unwrap_or(Unit::default().into())
    }

    /// The kind of value, as far as the manifest alone tells.
    pub fn expected_kind(&self) -> PolledValueKind {
        let name = self.series_name();
        let named_as_counter = COUNTER_SUFFIXES.iter().any(|suffix| name.ends_with(suffix));
        PolledValueKind::counter_if(self.counter.unwrap_or(named_as_counter))
    }

    /// The time series on `page` that have the selector's name and labels, in base units.
    pub fn read(&self, page: &MetricsPage) -> Result<PolledValue<ScrapeError>, ScrapeError> {
        let doubt = find_unreadable_lines(page);
        let lines: Vec<&SeriesLine> = page.series.iter().filter(|it| self.selects(it)).collect();
        if lines.is_empty() {
            return Err(doubt.unwrap_or_else(|| self.explain_no_match(page)));
        }
        self.check_can_be_added(&lines)?;
        let unit = self.unit();
        let mut parts = BTreeMap::new();
        for line in lines {
            let series = line.to_string();
            let value = line.value;
            if !value.is_finite() {
                return Err(ScrapeError::NotFinite { series, value });
            }
            if parts.insert(series, unit.to_base(value)).is_some() {
                return Err(ScrapeError::Duplicate(line.to_string()));
            }
        }
        let is_counter = self.counter.or(page.is_counter(self.series_name()));
        Ok(PolledValue {
            kind: is_counter.map_or(self.expected_kind(), PolledValueKind::counter_if),
            kind_is_guessed: is_counter.is_none(),
            parts,
            doubt,
        })
    }

    fn selects(&self, line: &SeriesLine) -> bool {
        let has_label = |(label, wanted): (&String, &String)| {
            let actual = line.labels.get(label);
            actual.is_some_and(|actual| is_same_label_value(label, actual, wanted))
        };
        line.name == self.series_name() && self.labels.iter().all(has_label)
    }

    /// Buckets with the same limit can be added up, such as those of two models. No two quantiles
    /// can.
    fn check_can_be_added(&self, lines: &[&SeriesLine]) -> Result<(), ScrapeError> {
        let series = self.series_name().to_owned();
        let is_quantile = |line: &&&SeriesLine| line.labels.contains_key(QUANTILE);
        if lines.len() > 1
            && let Some(quantile) = lines.iter().find(is_quantile)
        {
            return Err(ScrapeError::SeveralQuantiles {
                series,
                count: lines.len(),
                example: quantile.to_string(),
            });
        }
        let limits: BTreeSet<_> = lines.iter().map(|it| it.labels.get(BUCKET_LIMIT)).collect();
        if limits.len() > 1 {
            let count = limits.len();
            return Err(ScrapeError::SeveralBuckets { series, count });
        }
        Ok(())
    }

    fn explain_no_match(&self, page: &MetricsPage) -> ScrapeError {
        let series = self.series_name().to_owned();
        let names_on_page = page.series.iter().map(|line| line.name.as_str());
        if names_on_page.clone().any(|name| name == series) {
            return ScrapeError::NoSuchLabels(series);
        }
        if let Some(PrometheusType::Histogram | PrometheusType::Summary) =
            page.declared_type(&series)
        {
            return ScrapeError::WholeDistribution(series);
        }
        match closest_match(&series, names_on_page) {
            Some(name) => ScrapeError::MisspeltSeries {
                series,
                suggestion: name.into(),
            },
            None => ScrapeError::NoSuchSeries(series),
        }
    }
}

/// Client libraries write the same quantile or limit in different ways, such as `1` and `1.0`.
fn is_same_label_value(label: &str, actual: &str, wanted: &str) -> bool {
    if [QUANTILE, BUCKET_LIMIT].contains(&label)
        && let (Ok(actual), Ok(wanted)) = (actual.parse::<f64>(), wanted.parse::<f64>())
    {
        return actual == wanted;
    }
    actual == wanted
}

/// A line that cannot be read may have been meant for any metric, so it puts all of them in doubt.
fn find_unreadable_lines(page: &MetricsPage) -> Option<ScrapeError> {
    Some(ScrapeError::UnreadableLines {
        // Redaction comes first, because it would not recognise a secret that was cut in two.
        example: excerpt(&secret::redact(page.unreadable_lines.first()?)),
        count: page.unreadable_lines.len(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    const PAGE: &str = r#"
        sent_total{m="x",q="}\" 9"} 1.5e3
        sent_total{m="y"} 2
        sent_total_x 7
        idle NaN
        twice 1
        twice 1
        # TYPE queue_count gauge
        queue_count 7
        # TYPE wait summary
        wait{m="x",quantile="0.5"} 1
        wait{m="x",quantile="0.99"} 4
        wait{m="y",quantile="0.5"} 2
        # TYPE size histogram
        size_bucket{m="x",le="1.0"} 3
        size_bucket{m="x",le="+Inf"} 5
        size_bucket{m="y",le="1.0"} 10
    "#;

    fn select_from(page: &str, keys: &str) -> Result<PolledValue<ScrapeError>, ScrapeError> {
        let selector: SeriesSelector = toml::from_str(keys).unwrap();
        selector.read(&MetricsPage::parse(page))
    }

    fn value(keys: &str) -> (PolledValueKind, f64) {
        let value = select_from(PAGE, keys).unwrap();
        assert!(value.doubt.is_none());
        (value.kind, value.total())
    }

    fn error(keys: &str) -> String {
        select_from(PAGE, keys).err().unwrap().to_string()
    }

    #[test]
    fn series_are_chosen_by_name_and_labels_and_added_up() {
        assert_eq!(value("name = 'sent_total'").1, 1502.0);
        assert_eq!(
            value("name = 'sent_total'\nlabels.q = '}\" 9'\nunit = 'ms'").1,
            1.5
        );
    }

    #[test]
    fn the_manifest_decides_the_kind_then_the_type_line_then_the_name() {
        assert_eq!(
            value("name = 'queue_count'\ncounter = true").0,
            PolledValueKind::Counter
        );
        assert_eq!(value("name = 'queue_count'").0, PolledValueKind::Level);
        assert_eq!(value("name = 'sent_total'").0, PolledValueKind::Counter);
    }

    #[test]
    fn quantiles_and_different_buckets_are_not_added_up() {
        assert!(error("name = 'wait'\nlabels.m = 'x'").starts_with("2 quantiles of wait match"));
        assert!(error("name = 'wait'\nlabels.quantile = '0.5'").starts_with("2 quantiles"));
        let one_quantile = value("name = 'wait'\nlabels.quantile = '0.990'");
        assert_eq!(one_quantile, (PolledValueKind::Level, 4.0));

        assert!(error("name = 'size_bucket'").starts_with("2 buckets of size_bucket match"));
        assert!(error("name = 'size'").starts_with("size is a distribution"));
        let one_limit = value("name = 'size_bucket'\nlabels.le = '1'");
        assert_eq!(one_limit, (PolledValueKind::Counter, 13.0));
    }

    #[test]
    fn a_missing_label_a_duplicate_or_a_value_that_is_not_finite_is_an_error() {
        let no_label = error("name = 'sent_total'\nlabels.m = 'z'");
        assert_eq!(no_label, "no series sent_total has these labels");
        assert_eq!(error("name = 'twice'"), "the metrics page has twice twice");
        assert_eq!(error("name = 'idle'"), "idle is NaN");
    }

    #[test]
    fn an_unreadable_line_puts_the_rest_in_doubt() {
        let value = select_from("a{m=\"x\"} 1\na{m=\"y} 900\n", "name = 'a'").unwrap();
        assert_eq!(
            value.doubt.unwrap().to_string(),
            "1 of the lines on the metrics page cannot be read, such as: a{m=\"y} 900"
        );
    }
}
