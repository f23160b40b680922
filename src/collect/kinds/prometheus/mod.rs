//! The `prometheus` collector, which scrapes series from a server's metrics page.

mod page;
mod selector;

use std::sync::Arc;
use std::time::Duration;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;

use self::page::MetricsPage;
use self::selector::{ScrapeError, SeriesSelector};
use crate::collect::config_error::CollectorConfigError;
use crate::collect::error::CollectorStartError;
use crate::collect::kind::{CollectorKind, MetricContext, RunningCollector};
use crate::collect::metric_names::with_metric_names;
use crate::collect::polled_value::PolledMetric;
use crate::collect::poller::{PollSchedule, Poller, Probe, ProbeResults};
use crate::collect::series;
use crate::platform::{Capabilities, Moment};
use crate::results::Metric;
use crate::step::{Endpoint, HttpError, HttpRequest, StepContext};

const SCRAPE_TIMEOUT: Duration = Duration::from_secs(10);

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

impl CollectorKind for PrometheusCollector {
    fn metrics(&self, name: &str, _: &MetricContext) -> Vec<Metric> {
        let mut metrics = Vec::new();
        for (name, selector) in with_metric_names(name, &self.single_metric, &self.metrics) {
            let source = format!("the Prometheus series {}", selector.series_name());
            let as_read = Metric::new(name, selector.unit().base.clone(), source);
            let metric = selector.expected_kind().reading_metric(as_read);
            metrics.extend(series::metrics(selector.options.apply(metric)));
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
            polled_metrics.push(PolledMetric {
                name,
                unit_if_kind_unknown: selector.counter.is_none().then(|| selector.unit().base),
            });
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
        let text = self.fetch_page().map_err(Arc::new);
        let page = text.as_deref().map(MetricsPage::parse);
        let extract = |selector: &SeriesSelector| match &page {
            Ok(page) => selector.read(page),
            Err(error) => Err(ScrapeError::Http(Arc::clone(error))),
        };
        self.selectors.iter().map(extract).collect()
    }
}
