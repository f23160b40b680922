//! The definition of a metric: its name, its unit and how it is judged.

use std::collections::HashSet;

use indexmap::IndexSet;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::reading::Readings;
use crate::units::Unit;

const MAX_NAME_PART_LENGTH: usize = 100;

/// Whether a lower or a higher value is better.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

/// How the values of an arm's runs are combined into one.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Aggregate {
    #[default]
    Median,
    Max,
}

/// How a metric that a scenario defines is judged.
#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
pub struct MetricOptions {
    /// Whether a lower or a higher value is better.
    #[serde(default)]
    better: Better,
    /// Whether the same build always gives the same value. The arms are then compared directly,
    /// without a statistical test, and one run per arm is enough.
    #[serde(default)]
    deterministic: bool,
}

impl MetricOptions {
    pub fn apply(self, metric: Metric) -> Metric {
        Metric {
            better: self.better,
            deterministic: self.deterministic,
            ..metric
        }
    }
}

/// A quantity that each run measures.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Metric {
    /// The full name, `[phase.][group.]metric`.
    pub name: String,
    /// The phase that the name starts with.
    pub phase: Option<String>,
    pub unit: Unit,
    pub better: Better,
    /// Where the values come from.
    pub source: String,
    /// Whether the report's main table leaves it out unless it is gated.
    pub detail: bool,
    /// Whether the same build always gives the same value. The arms are then compared directly,
    /// without a statistical test, and one run per arm is enough.
    pub deterministic: bool,
    #[serde(default)]
    pub aggregate: Aggregate,
    /// Whether it counts the work that was done, such as tokens. The arms should do equal work.
    #[serde(default)]
    pub work: bool,
    /// Whether it is a placeholder for one metric `NAME.KEY` for each key that appears in the runs.
    #[serde(default)]
    pub keyed: bool,
    /// For a metric `NAME.KEY`, the name of its keyed metric, without the phase.
    pub family: Option<String>,
}

impl Metric {
    pub fn new(name: impl Into<String>, unit: Unit, source: impl Into<String>) -> Self {
        Self {
            name: name.into(),
            phase: None,
            unit,
            better: Better::Lower,
            source: source.into(),
            detail: false,
            deterministic: false,
            aggregate: Aggregate::Median,
            work: false,
            keyed: false,
            family: None,
        }
    }

    /// Whether `word` is valid as one of the dot-separated parts of a name.
    pub fn is_name_part(word: &str) -> bool {
        word.starts_with(char::is_alphabetic)
            && word
                .chars()
                .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
    }

    /// `text`, shortened and with `_` for each character that cannot be part of a name.
    pub fn name_part(text: &str) -> String {
        let mut part = String::new();
        for c in text.chars().take(MAX_NAME_PART_LENGTH) {
            let is_allowed = c.is_alphanumeric() || c == '-';
            part.push(if is_allowed { c } else { '_' });
        }
        part
    }

    /// The full name of the metric `name` in `phase`.
    pub fn full_name(phase: Option<&str>, name: &str) -> String {
        match phase {
            Some(phase) => format!("{phase}.{name}"),
            None => name.into(),
        }
    }

    /// `name` without its last part, which names the metric that this one is a detail of, if there
    /// is such a metric. For example, the parent of `idle.wake.p95` is `idle.wake`.
    pub fn parent_name(name: &str) -> Option<&str> {
        name.rsplit_once('.').map(|(parent, _)| parent)
    }

    pub fn in_phase(self, phase: Option<&str>) -> Self {
        Self {
            name: Self::full_name(phase, &self.name),
            phase: phase.map(Into::into),
            ..self
        }
    }

    pub fn name_without_phase(&self) -> &str {
        let prefix_length = self.phase.as_ref().map_or(0, |phase| phase.len() + 1);
        self.name.get(prefix_length..).unwrap_or(&self.name)
    }

    /// Whether a gate or a check on `name` covers this metric. A name without a phase covers every
    /// phase, and the name of a keyed metric covers all its keys.
    pub fn matches_name(&self, name: &str) -> bool {
        if self.name == name || self.name_without_phase() == name {
            return true;
        }
        let Some(family) = &self.family else {
            return false;
        };
        family == name || Self::full_name(self.phase.as_deref(), family) == name
    }

    /// The names by which a manifest can refer to these metrics: without their phase, and in full.
    pub fn known_names(metrics: &[Self]) -> IndexSet<&str> {
        let short_names = metrics.iter().map(Self::name_without_phase);
        let full_names = metrics.iter().map(|metric| metric.name.as_str());
        short_names.chain(full_names).collect()
    }

    /// The metric called `name`, if this metric is keyed and `name` is its name followed by a key.
    pub fn keyed_instance(&self, name: &str) -> Option<Self> {
        let key = name.strip_prefix(&self.name)?.strip_prefix('.')?;
        if !self.keyed || key.contains('.') {
            return None;
        }
        Some(Self {
            name: name.into(),
            keyed: false,
            family: Some(self.name_without_phase().into()),
            ..self.clone()
        })
    }

    /// `metrics`, with each keyed metric replaced by one metric for each of its keys in `runs`.
    /// A keyed metric for which no run has a key stays, so that it can be reported as absent.
    pub fn expand_keyed<'a>(
        metrics: &[Self],
        runs: impl Iterator<Item = &'a Readings>,
    ) -> Vec<Self> {
        if !metrics.iter().any(|metric| metric.keyed) {
            return metrics.to_vec();
        }
        let measured_names: IndexSet<&String> = runs.flat_map(|run| run.metrics.keys()).collect();
        let declared_names: HashSet<&String> = metrics.iter().map(|metric| &metric.name).collect();

        let mut expanded = Vec::new();
        for metric in metrics {
            let instances: Vec<Self> = measured_names
                .iter()
                .filter_map(|name| metric.keyed_instance(name))
                .collect();
            if instances.is_empty() {
                expanded.push(metric.clone());
            }
            for instance in instances {
                if !declared_names.contains(&instance.name) {
                    expanded.push(instance);
                }
            }
        }
        expanded
    }
}
