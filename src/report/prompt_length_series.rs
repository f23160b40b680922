//! Groups the main metrics that an `llm` step measured for each of several prompt lengths.

use indexmap::IndexMap;

use crate::analysis::Summary;
use crate::results::Metric;

/// One metric at each prompt length, from the shortest.
pub type PromptLengthSeries<'a> = Vec<(u32, &'a Metric)>;

/// The series by the name that their metrics share, such as `requests.ttft`.
pub fn prompt_length_series(summary: &Summary) -> IndexMap<&str, PromptLengthSeries<'_>> {
    let mut series_by_name: IndexMap<&str, PromptLengthSeries> = IndexMap::new();
    for metric in summary.main_metrics() {
        if let Some(length) = metric.prompt_length()
            && let Some(name) = metric.pooled_name()
        {
            series_by_name
                .entry(name)
                .or_default()
                .push((length, metric));
        }
    }
    series_by_name
}
