//! Checks that metric names are unambiguous. They are built from the names of phases, collectors,
//! process groups, derived metrics and steps, so all of those share one namespace.

use std::collections::HashMap;
use std::fmt;

use crate::manifest::key_path::{KeyPath, key_path};
use crate::manifest::metric_catalog::DeclaredMetric;
use crate::manifest::problem::Problem;
use crate::manifest::types::Scenario;
use crate::results::Metric;

/// What a name in the shared namespace belongs to.
#[derive(Clone, Copy)]
enum NameOwner<'a> {
    Phase,
    Collector,
    Group,
    DerivedMetric,
    Step { phase: Option<&'a str> },
}

impl NameOwner<'_> {
    /// Steps in different phases may share a name, since the phase is part of their metrics' names.
    fn may_share_name_with(self, other: Self) -> bool {
        match (self, other) {
            (Self::Step { phase: Some(a) }, Self::Step { phase: Some(b) }) => a != b,
            _ => false,
        }
    }
}

impl fmt::Display for NameOwner<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(match self {
            Self::Phase => "a phase",
            Self::Collector => "a collector",
            Self::Group => "a group",
            Self::DerivedMetric => "a derived metric",
            Self::Step { .. } => "a step",
        })
    }
}

/// A name, with its owner and the place where the manifest gives it.
struct DeclaredName<'a> {
    name: &'a str,
    owner: NameOwner<'a>,
    at: KeyPath,
}

/// Checks the names that the user chose and, if those are fine, the names of the `metrics`.
pub(super) fn check_names(scenario: &Scenario, metrics: &[DeclaredMetric]) -> Vec<Problem> {
    let mut problems = Vec::new();
    let mut owners_by_name: HashMap<&str, Vec<NameOwner>> = HashMap::new();
    for DeclaredName { name, owner, at } in declared_names(scenario) {
        if !Metric::is_name_part(name) {
            let message = "this name becomes part of metric names, so it must start with a \
                letter and contain only letters, digits, `_` and `-`";
            problems.push(Problem::in_key(at.clone(), message));
        }
        let earlier_owners = owners_by_name.entry(name).or_default();
        let conflict = earlier_owners
            .iter()
            .find(|earlier| !earlier.may_share_name_with(owner));
        if let Some(earlier) = conflict {
            let message = format!("`{name}` is already the name of {earlier}");
            problems.push(Problem::in_key(at, message));
        }
        earlier_owners.push(owner);
    }
    if problems.is_empty()
        && let Err(problem) = check_metrics_are_distinct(metrics)
    {
        problems.push(problem);
    }
    problems
}

fn declared_names(scenario: &Scenario) -> Vec<DeclaredName<'_>> {
    let mut names = Vec::new();
    let mut declare = |name, owner, at| names.push(DeclaredName { name, owner, at });
    for (index, phase) in scenario.phases.iter().enumerate() {
        declare(
            phase.name.as_str(),
            NameOwner::Phase,
            key_path!["phases", index, "name"],
        );
    }
    for (name, collector) in &scenario.collectors {
        let at = key_path!["collectors", name];
        declare(name, NameOwner::Collector, at.clone());
        for group in collector.kind().groups() {
            declare(group, NameOwner::Group, at.join("groups").join(group));
        }
    }
    for name in scenario.derived.keys() {
        declare(name, NameOwner::DerivedMetric, key_path!["derived", name]);
    }
    for (at, step, position) in scenario.steps() {
        if let Some(name) = &step.name {
            let phase = position.phase().map(|phase| phase.name.as_str());
            declare(name, NameOwner::Step { phase }, at.join("name"));
        }
    }
    names
}

/// Reports only the first duplicate, since two collectors that clash usually do so in every metric.
fn check_metrics_are_distinct(metrics: &[DeclaredMetric]) -> Result<(), Problem> {
    let mut places_by_name = HashMap::new();
    for DeclaredMetric {
        declared_at,
        metric,
    } in metrics
    {
        if let Some(earlier) = places_by_name.insert(&metric.name, declared_at) {
            let message = format!(
                "this defines the metric `{}`, which `{}` already defines",
                metric.name,
                earlier.dotted()
            );
            return Err(Problem::in_key(declared_at.clone(), message));
        }
    }
    Ok(())
}
