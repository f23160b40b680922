//! The view: a summary in words and tables, with every number already scaled and rounded.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::comparisons::{self, Section};
use super::index::Index;
use super::{breakdown, derived, runs, setup, sweep};
use crate::analysis::{GapReason, GapSubject, JudgedScenario, Outcome, Summary};
use crate::results::Metric;

/// Stands where there is no value.
pub const NONE: &str = "–";

#[derive(Debug, Default, Serialize)]
pub struct Table {
    pub title: String,
    pub header: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

impl Table {
    pub fn new(
        title: impl Into<String>,
        header: &[&str],
        rows: impl IntoIterator<Item = Vec<String>>,
    ) -> Self {
        Self {
            title: title.into(),
            header: header.iter().map(|&cell| cell.into()).collect(),
            rows: rows.into_iter().collect(),
        }
    }

    /// Leaves out the columns in which no row has anything.
    pub fn trimmed(mut self) -> Self {
        for column in (0..self.header.len()).rev() {
            if self
                .rows
                .iter()
                .all(|row| row[column].is_empty() || row[column] == NONE)
            {
                self.header.remove(column);
                self.rows.iter_mut().for_each(|row| _ = row.remove(column));
            }
        }
        self
    }
}

#[derive(Debug, Serialize)]
pub struct View {
    pub name: String,
    pub description: Option<String>,
    pub outcome: Outcome,
    /// What decided the outcome, and what changed.
    pub sentence: String,
    /// Whether there is an arm besides the baseline.
    pub compared: bool,
    /// Whether the baseline is the entries of a history.
    pub against_history: bool,
    /// Whether some value is a lower bound.
    pub has_lower_bounds: bool,
    /// What makes a comparison less than fair.
    pub warnings: Vec<String>,
    /// The cases and arms that only one side has, a sentence each.
    pub one_sided: Vec<String>,
    /// With a control or many arms, these take the place of the sections' main tables.
    pub sweeps: Vec<Table>,
    pub sections: Vec<Section>,
    pub thresholds: Table,
    pub fits: Table,
    pub gates: Table,
    pub optional_steps: Table,
    pub breakdowns: Vec<Table>,
    pub setup: Vec<(String, String)>,
    pub artifacts: Table,
    pub runs: Table,
    /// The runs that do not count, with the reasons.
    pub troubles: Table,
    pub notes: Vec<String>,
    /// What is not covered, and why.
    pub not_covered: Vec<(String, String)>,
    pub sources: Table,
}

impl View {
    pub fn new(judged: &JudgedScenario) -> Self {
        let JudgedScenario {
            info,
            design,
            summary,
        } = judged;
        let index = Index::new(summary);
        Self {
            name: summary.scenario.clone(),
            description: info.description.clone(),
            outcome: summary.outcome,
            sentence: comparisons::sentence(summary),
            compared: design.arms.names().len() > 1,
            has_lower_bounds: summary.levels.iter().any(|level| level.lower_bound),
            warnings: warnings(summary),
            against_history: summary.is_against_history(),
            one_sided: summary
                .not_covered
                .iter()
                .filter(|gap| matches!(gap.reason, GapReason::OnlyIn(_)))
                .map(|gap| format!("Not compared: {} is {}.", gap.subject, gap.reason))
                .collect(),
            sweeps: sweep::tables(design, summary, &index),
            sections: comparisons::sections(design, summary, &index),
            thresholds: derived::thresholds(summary, &index),
            fits: derived::fits(summary),
            gates: gates(summary),
            optional_steps: runs::optional_steps(summary),
            breakdowns: breakdown::tables(summary),
            setup: setup::facts(judged),
            artifacts: setup::artifacts(info, summary),
            runs: runs::all(summary),
            troubles: runs::troubles(summary),
            notes: runs::notes(summary),
            not_covered: not_covered(summary),
            sources: sources(summary),
        }
    }
}

fn warnings(summary: &Summary) -> Vec<String> {
    let stored = summary.basis.iter().flat_map(|basis| {
        let apart = "Not interleaved: the two sides were measured at different times, so the day differs as well as the build.";
        [apart.to_owned()].into_iter().chain(basis.mismatches.iter().map(|what| format!("Not comparable: {what}.")))
    });
    stored
        .chain(summary.warnings.iter().map(ToString::to_string))
        .collect()
}

fn gates(summary: &Summary) -> Table {
    let rows = summary.gates.iter().map(|gate| {
        let outliers = match &gate.outliers[..] {
            [] => String::new(),
            runs => format!("; far beyond the baseline's worst: {}", runs.join(", ")),
        };
        let metric = if gate.metric == gate.name {
            ""
        } else {
            &gate.metric
        };
        vec![
            gate.name.clone(),
            metric.into(),
            gate.case.qualify(&gate.arm),
            gate.outcome.to_string(),
            format!("{}{outliers}", gate.reason),
        ]
    });
    Table::new("Gates", &["Gate", "Metric", "Arm", "Outcome", "Why"], rows).trimmed()
}

/// Metrics that are missing for one reason are named together, and `wake.p95` goes without saying after `wake`.
fn not_covered(summary: &Summary) -> Vec<(String, String)> {
    let mut lines = Vec::new();
    let mut by_reason: IndexMap<&GapReason, IndexSet<String>> = IndexMap::new();
    for gap in &summary.not_covered {
        if gap.reason == GapReason::Declared {
            lines.push((gap.subject.to_string(), String::new()));
            continue;
        }
        let names = by_reason.entry(&gap.reason).or_default();
        if let GapSubject::Metric(name) = &gap.subject
            && Metric::parent_name(name).is_some_and(|parent| names.contains(parent))
        {
            continue;
        }
        names.insert(gap.subject.to_string());
    }
    for (reason, names) in by_reason {
        lines.push((Vec::from_iter(names).join(", "), reason.to_string()));
    }
    lines
}

fn sources(summary: &Summary) -> Table {
    let measured: IndexSet<&String> = summary.levels.iter().map(|level| &level.metric).collect();
    let mut by_source: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
    for metric in summary
        .provenance
        .metrics
        .iter()
        .filter(|metric| measured.contains(&metric.name))
    {
        by_source
            .entry(&metric.source)
            .or_default()
            .insert(metric.name_without_phase());
    }
    let rows = by_source
        .into_iter()
        .map(|(source, names)| vec![Vec::from_iter(names).join(", "), source.into()]);
    Table::new("Sources", &["Metrics", "Source"], rows)
}
