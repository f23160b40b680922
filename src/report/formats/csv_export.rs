//! CSV with a row for each run and metric.

use anyhow::Result;

use crate::analysis::{JudgedResults, ScenarioResults};
use crate::report::escape::strip_control_characters;
use crate::results::Reading;

const HEADER: [&str; 11] = [
    "scenario",
    "run",
    "arm",
    "case",
    "repetition",
    "status",
    "metric",
    "value",
    "unit",
    "lower_bound",
    "reason",
];

pub fn csv(results: &JudgedResults) -> Result<String> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    writer.write_record(HEADER)?;
    for scenario in &results.members {
        write_scenario(&mut writer, scenario)?;
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}

fn write_scenario(writer: &mut csv::Writer<Vec<u8>>, scenario: &ScenarioResults) -> Result<()> {
    let summary = &scenario.judged.summary;
    // The cells that many rows share are escaped only once, because there can be millions of rows.
    let mut metrics = Vec::new();
    for metric in &summary.provenance.metrics {
        let name_cell = text_cell(&metric.name);
        let unit_cell = text_cell(&metric.unit.to_string());
        metrics.push((metric, name_cell, unit_cell));
    }
    for run in &summary.runs {
        let run_cells = [
            text_cell(&scenario.name),
            text_cell(&run.id),
            text_cell(&run.arm),
            text_cell(&run.case.to_string()),
            run.repetition.to_string(),
            run.status.to_string(),
        ];
        for (metric, name_cell, unit_cell) in &metrics {
            let reading = run.readings.get(&metric.name);
            let value = reading.value().map(|value| value.to_string());
            let is_lower_bound = matches!(reading, Reading::AtLeast(..));
            let reason = run.reason.as_deref().or(reading.reason());
            let metric_cells = [
                name_cell,
                &value.unwrap_or_default(),
                unit_cell,
                &is_lower_bound.to_string(),
                &text_cell(reason.unwrap_or_default()),
            ];
            writer.write_record(run_cells.iter().chain(metric_cells))?;
        }
    }
    Ok(())
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn text_cell(text: &str) -> String {
    let text = strip_control_characters(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) {
        format!("'{text}")
    } else {
        text
    }
}
