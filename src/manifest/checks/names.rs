//! The one namespace of phases, groups, collectors and named steps, and the metric names made from it.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use crate::manifest::diagnostic::Problem;
use crate::manifest::node::{KeyPath, key_path};
use crate::manifest::types::{Scenario, StepPosition};
use crate::results::Metric;

pub fn check(scenario: &Scenario, metrics: &[(KeyPath, Metric)]) -> Vec<Problem> {
    // Each with what it names, and its phase if it is a step in one.
    let mut names: Vec<(&str, &str, KeyPath, Option<&str>)> = Vec::new();
    names.extend(scenario.phases.iter().enumerate().map(|(index, phase)| {
        (
            &*phase.name,
            "a phase",
            key_path!["phases", index, "name"],
            None,
        )
    }));
    for (name, collector) in &scenario.collectors {
        names.push((name, "a collector", key_path!["collectors", name], None));
        names.extend(collector.kind().groups().into_iter().map(|group| {
            (
                group,
                "a group",
                key_path!["collectors", name, "groups", group],
                None,
            )
        }));
    }
    names.extend(scenario.derived.keys().map(|name| {
        (
            &**name,
            "a derived metric",
            key_path!["derived", name],
            None,
        )
    }));
    for (at, step, place) in scenario.steps() {
        let phase = if let StepPosition::In(phase) | StepPosition::Before(phase) = place {
            Some(&*phase.name)
        } else {
            None
        };
        names.extend(
            step.name
                .as_deref()
                .map(|name| (name, "a step", at.join("name"), phase)),
        );
    }

    let mut problems = Vec::new();
    let mut taken: HashMap<&str, Vec<(&str, Option<&str>)>> = HashMap::new();
    for (name, what, at, phase) in names {
        if !Metric::is_name_part(name) {
            let why = "this becomes part of metric names, so it is letters, digits, `_` and `-`, and starts with a letter";
            problems.push(Problem::in_key(at.clone(), why));
        }
        // Steps in different phases may share a name, since their metrics do not.
        let earlier = taken.entry(name).or_default();
        if let Some((other, _)) = earlier
            .iter()
            .find(|(_, other)| phase.is_none() || other.is_none() || *other == phase)
        {
            problems.push(Problem::in_key(
                at,
                format!("`{name}` is already the name of {other}"),
            ));
        }
        earlier.push((what, phase));
    }
    if !problems.is_empty() {
        return problems;
    }
    let mut seen = HashMap::new();
    for (at, metric) in metrics {
        match seen.entry(&metric.name) {
            Entry::Vacant(free) => _ = free.insert(at),
            Entry::Occupied(first) if problems.is_empty() => {
                let why = format!(
                    "this gives the metric `{}`, and so does `{}`",
                    metric.name,
                    first.get().0.join(".")
                );
                problems.push(Problem::in_key(at.clone(), why));
            }
            Entry::Occupied(_) => {}
        }
    }
    problems
}
