//! Gathers all the charts of one scenario's HTML report.

use serde::Serialize;

use super::changes::changes_chart;
use super::chart_data::ChartData;
use super::fits::fit_plots;
use super::flame_graph::FlameGraph;
use super::geometry::{Plot, StripChart};
use super::history::candidate_against_history_plot;
use super::load::load_plots;
use super::process_cpu::process_cpu_chart;
use super::prompt_lengths::prompt_length_plots;
use super::run_values::run_values_chart;
use super::timelines::case_timelines;
use crate::analysis::ScenarioResults;
use crate::report::process_breakdown::process_breakdowns;

/// Further cases appear only in the tables, so that the file stays small enough for a browser.
const MAX_CHARTED_CASES: usize = 24;
/// Further metrics of a case have no chart of their runs, for the same reason.
const MAX_CHARTED_METRICS: usize = 100;

/// Templates receive this as `pictures`, and read its fields by name.
#[derive(Default, Serialize)]
pub struct ScenarioCharts {
    changes: Vec<StripChart>,
    runs: Vec<StripChart>,
    history: Vec<Plot>,
    /// The name of each case, with its plots.
    timelines: Vec<(String, Vec<Plot>)>,
    /// Sentences on the metrics and arms that have no timeline.
    timeline_notes: Vec<String>,
    prompt_lengths: Vec<Plot>,
    /// These are in the same order as the report's tables of processes.
    breakdowns: Vec<StripChart>,
    fits: Vec<Plot>,
    loads: Vec<Plot>,
    /// These are in the same order as the report's profiles.
    flame_graphs: Vec<FlameGraph>,
    #[serde(rename = "left_out")]
    uncharted_case_count: usize,
}

impl ScenarioCharts {
    pub fn new(scenario: &ScenarioResults) -> Self {
        let design = &scenario.judged.design;
        let data = ChartData::new(&scenario.judged);
        let mut charts = Self {
            uncharted_case_count: design.cases.len().saturating_sub(MAX_CHARTED_CASES),
            flame_graphs: scenario.profiles.iter().map(FlameGraph::new).collect(),
            loads: load_plots(&data, MAX_CHARTED_CASES),
            ..Self::default()
        };
        for case in design.cases.iter().take(MAX_CHARTED_CASES) {
            for arm in design.arms.compared() {
                charts.changes.extend(changes_chart(&data, case, arm));
            }
            for metric in data.main_metrics.iter().take(MAX_CHARTED_METRICS) {
                charts.runs.extend(run_values_chart(&data, case, metric));
                let history = candidate_against_history_plot(&data, case, metric);
                charts.history.extend(history);
            }
            if let Some(folder) = &scenario.folder {
                let timelines = case_timelines(&data, case, folder);
                if !timelines.plots.is_empty() {
                    charts.timelines.push((case.to_string(), timelines.plots));
                }
                charts.timeline_notes.extend(timelines.notes);
            }
            charts
                .prompt_lengths
                .extend(prompt_length_plots(&data, case));
            charts.fits.extend(fit_plots(&data, case));
        }
        let breakdowns = process_breakdowns(data.summary);
        for breakdown in breakdowns.iter().take(MAX_CHARTED_CASES) {
            let chart = process_cpu_chart(breakdown, &data.arms);
            charts.breakdowns.push(chart);
        }
        charts
    }
}
