//! What a matrix of request rates shows: a row for each rate, and the highest that keeps the
//! objectives.

use crate::analysis::{LoadCurve, Summary};
use crate::report::load_sweeps::{LoadSweep, load_sweeps};
use crate::report::summary_index::SummaryIndex;
use crate::report::table::{NO_VALUE, Table};
use crate::report::value_text::format_level;
use crate::results::Case;
use crate::step::load_metrics::{ATTAINMENT, ERRORS, GOODPUT, REQUEST_THROUGHPUT};
use crate::units::{Scale, Unit};

pub fn load_tables(summary: &Summary, index: &SummaryIndex) -> Vec<Table> {
    let sweeps = load_sweeps(summary);
    sweeps.iter().map(|sweep| table(sweep, index)).collect()
}

fn table(sweep: &LoadSweep, index: &SummaryIndex) -> Table {
    let mut columns = vec![REQUEST_THROUGHPUT.to_owned()];
    columns.extend(sweep.latency_names());
    columns.extend([ERRORS, ATTAINMENT, GOODPUT].map(String::from));

    let mut rows = Vec::new();
    for curve in sweep.curves {
        for point in &curve.points {
            let mut row = vec![curve.arm.clone(), format_rate(point.rate)];
            for name in &columns {
                let cell = level_cell(sweep, index, name, &point.case, &curve.arm);
                row.push(cell.unwrap_or(NO_VALUE.into()));
            }
            row.push(match point.keeps_objectives {
                Some(true) => "kept".into(),
                Some(false) => "missed".into(),
                None => NO_VALUE.into(),
            });
            rows.push(row);
        }
    }
    let mut header = vec!["Arm", "Rate"];
    header.extend(columns.iter().map(String::as_str));
    header.push("Objectives");
    let title = format!("{} by request rate", sweep.first.step);
    Table::new(sweep.first.case.qualify(&title), &header, rows)
        .with_key_columns(2)
        .without_empty_columns()
}

fn level_cell(
    sweep: &LoadSweep,
    index: &SummaryIndex,
    name: &str,
    case: &Case,
    arm: &str,
) -> Option<String> {
    let metric = sweep.metric(name)?;
    let level = index.level(metric, case, arm)?;
    let scale = Scale::new(&metric.unit, level.figure(metric).abs());
    Some(format_level(level, metric, &scale).replace(" requests/", "/"))
}

/// A sentence for each arm and each step that has objectives.
pub fn highest_rate_sentences(summary: &Summary) -> Vec<String> {
    let curves = summary.load_curves.iter();
    curves.filter_map(highest_rate_sentence).collect()
}

fn highest_rate_sentence(curve: &LoadCurve) -> Option<String> {
    let target = curve.target_attainment?;
    let lowest = curve.points.first()?;
    let arm = curve.case.qualify(&curve.arm);
    let objectives = format!("the objectives of {} for {target}% of requests", curve.step);
    let mut sentence = match curve.highest_rate {
        Some(rate) => format!("{arm} keeps {objectives} up to {}", format_rate(rate)),
        None if lowest.keeps_objectives == Some(true) => {
            format!("{arm} has no highest rate that is known to keep {objectives}")
        }
        None => format!(
            "{arm} does not keep {objectives} even at {}",
            format_rate(lowest.rate)
        ),
    };
    if curve.highest_rate == curve.points.last().map(|point| point.rate) {
        sentence += ", which is the highest rate measured";
    }
    if !curve.unmeasured.is_empty() {
        let cases: Vec<String> = curve.unmeasured.iter().map(Case::to_string).collect();
        sentence += &format!("; no run is usable at {}", cases.join(" or "));
    }
    Some(sentence + ".")
}

fn format_rate(rate: f64) -> String {
    Scale::new(&Unit::count().per_second(), rate).format_short(rate)
}
