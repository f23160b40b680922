//! What a metric is, and what one run found for it.

use std::fmt::Display;

use indexmap::{IndexMap, IndexSet};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::units::Unit;

/// Which way is an improvement.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    #[default]
    Lower,
    Higher,
}

/// What stands for all the runs of an arm.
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
    /// Which way is an improvement.
    #[serde(default)]
    better: Better,
    /// The same build always gives the same value, so arms are compared directly, even at one run.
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
    /// The same build always gives the same value, so arms are compared directly, even at one run.
    pub deterministic: bool,
    #[serde(default)]
    pub aggregate: Aggregate,
    /// It counts the work that was done, in which the arms should not differ.
    #[serde(default)]
    pub work: bool,
    /// It stands for a metric `NAME.KEY` for each key that the runs turn up.
    #[serde(default)]
    pub keyed: bool,
    /// The keyed metric that this is one of, without its phase.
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

    /// Whether `word` can stand between the dots of a name.
    pub fn is_name_part(word: &str) -> bool {
        word.starts_with(char::is_alphabetic)
            && word
                .chars()
                .all(|c| c.is_alphanumeric() || c == '_' || c == '-')
    }

    /// `text` with `_` for whatever cannot be part of a name.
    pub fn name_part(text: &str) -> String {
        text.chars()
            .map(|c| {
                if c.is_alphanumeric() || c == '-' {
                    c
                } else {
                    '_'
                }
            })
            .take(100)
            .collect()
    }

    /// The full name of the metric `name` in `phase`.
    pub fn full_name(phase: Option<&str>, name: &str) -> String {
        phase.map_or_else(|| name.into(), |phase| format!("{phase}.{name}"))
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
        let phase = self.phase.as_ref().map_or(0, |phase| phase.len() + 1);
        self.name.get(phase..).unwrap_or(&self.name)
    }

    /// Whether a gate or check on `name` covers this metric. A name without a phase covers every phase.
    pub fn matches_name(&self, name: &str) -> bool {
        let of_family = |family: &String| {
            family == name || Self::full_name(self.phase.as_deref(), family) == name
        };
        self.name == name
            || self.name_without_phase() == name
            || self.family.as_ref().is_some_and(of_family)
    }

    /// The names by which these metrics can be asked for.
    pub fn known_names(metrics: &[Self]) -> IndexSet<&str> {
        metrics
            .iter()
            .map(Self::name_without_phase)
            .chain(metrics.iter().map(|metric| &*metric.name))
            .collect()
    }

    /// The metric with the full name `name`, if this is a keyed one that may give it.
    pub fn keyed_instance(&self, name: &str) -> Option<Self> {
        name.strip_prefix(&self.name)?
            .strip_prefix('.')
            .filter(|key| self.keyed && !key.contains('.'))?;
        Some(Self {
            name: name.into(),
            keyed: false,
            family: Some(self.name_without_phase().into()),
            ..self.clone()
        })
    }

    /// `metrics`, with each keyed one replaced by those that it gave in `runs`, if it gave any.
    pub fn expand_keyed<'a>(
        metrics: &[Self],
        runs: impl Iterator<Item = &'a Readings>,
    ) -> Vec<Self> {
        let runs = runs.filter(|_| metrics.iter().any(|metric| metric.keyed));
        let mut found: IndexSet<&String> = runs.flat_map(|run| run.metrics.keys()).collect();
        let has_members = |family: &Self| {
            found
                .iter()
                .any(|name| family.keyed_instance(name).is_some())
        };
        let replaced: Vec<bool> = metrics.iter().map(has_members).collect();
        found.retain(|name| metrics.iter().all(|metric| metric.name != **name));
        let own = |(metric, replaced): (&Self, bool)| match replaced {
            true => found
                .iter()
                .filter_map(|name| metric.keyed_instance(name))
                .collect(),
            false => vec![metric.clone()],
        };
        metrics.iter().zip(replaced).flat_map(own).collect()
    }
}

/// One run's result for one metric. Anything short of a full measurement carries its reason.
#[derive(Clone, Debug, PartialEq)]
pub enum Reading {
    Exact(f64),
    AtLeast(f64, String),
    Absent(String),
}

impl Reading {
    /// No value. A reading is stored, so this is where a typed reason is put into words.
    pub fn absent(reason: impl Display) -> Self {
        Self::Absent(reason.to_string())
    }

    /// `value` as a lower bound if there is a reason why it is incomplete, and otherwise as exact.
    pub fn lower_bound_if(value: f64, reason: Option<impl Display>) -> Self {
        match reason {
            Some(reason) => Self::AtLeast(value, reason.to_string()),
            None => Self::Exact(value),
        }
    }

    pub fn map(self, convert: impl Fn(f64) -> f64) -> Self {
        match self {
            Self::Exact(value) => Self::Exact(convert(value)),
            Self::AtLeast(value, why) => Self::AtLeast(convert(value), why),
            absent => absent,
        }
    }

    pub fn reason(&self) -> Option<&str> {
        match self {
            Self::Exact(_) => None,
            Self::AtLeast(_, why) | Self::Absent(why) => Some(why),
        }
    }

    pub fn value(&self) -> Option<f64> {
        match self {
            Self::Exact(value) | Self::AtLeast(value, _) => Some(*value),
            Self::Absent(_) => None,
        }
    }
}

impl<Why: Display> From<Result<f64, Why>> for Reading {
    fn from(value: Result<f64, Why>) -> Self {
        value.map_or_else(Self::absent, Self::Exact)
    }
}

/// The readings of one run, by metric name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Readings {
    /// Values in base units. What was not measured is not here.
    pub metrics: IndexMap<String, f64>,
    /// The metrics whose value is known to be incomplete, and why.
    #[serde(default)]
    pub lower_bounds: IndexMap<String, String>,
    /// The metrics without a value, and why.
    #[serde(default)]
    pub absent: IndexMap<String, String>,
}

impl Readings {
    pub fn insert(&mut self, name: String, reading: Reading) {
        match reading {
            Reading::Exact(value) | Reading::AtLeast(value, _) if !value.is_finite() => {
                self.absent
                    .insert(name, "the value is not a finite number".into());
            }
            Reading::Exact(value) => drop(self.metrics.insert(name, value)),
            Reading::AtLeast(value, why) => {
                self.metrics.insert(name.clone(), value);
                self.lower_bounds.insert(name, why);
            }
            Reading::Absent(why) => drop(self.absent.insert(name, why)),
        }
    }

    pub fn get(&self, name: &str) -> Reading {
        match self.metrics.get(name) {
            Some(&value) => {
                Reading::lower_bound_if(value, self.lower_bounds.get(name).map(String::as_str))
            }
            None => Reading::Absent(
                self.absent
                    .get(name)
                    .map_or("it was not measured", String::as_str)
                    .into(),
            ),
        }
    }
}

impl<Name: Into<String>> FromIterator<(Name, Reading)> for Readings {
    fn from_iter<I: IntoIterator<Item = (Name, Reading)>>(all: I) -> Self {
        let mut readings = Self::default();
        all.into_iter()
            .for_each(|(name, reading)| readings.insert(name.into(), reading));
        readings
    }
}
