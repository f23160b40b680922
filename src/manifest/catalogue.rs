//! The metrics that a scenario gives, known before anything runs.

use super::derivation;
use super::diagnostic::Problem;
use super::node::{KeyPath, key_path};
use super::types::{Scenario, StepPosition};
use crate::collect::{During, MetricContext, series};
use crate::platform::Capabilities;
use crate::results::Metric;
use crate::template::Scope;

/// Each metric, with the place in the manifest that gives it. `scope` has the variables of derived metrics.
pub fn metrics(
    scenario: &Scenario,
    capabilities: Option<&Capabilities>,
    scope: &Scope,
) -> (Vec<(KeyPath, Metric)>, Vec<Problem>) {
    let (mut all, mut problems) = (measured(scenario, capabilities), Vec::new());

    // A row that the manifest names is expected, and is absent if it does not turn up.
    let gated = scenario.gates.iter().map(|(name, gate)| gate.metric(name));
    let operands = scenario
        .derived
        .values()
        .flat_map(|derived| derived.operands());
    for wanted in gated
        .chain(scenario.bound_checks().map(|(_, metric, _)| metric))
        .chain(operands)
    {
        let member = |(at, family): &(KeyPath, Metric)| {
            let in_phase = Metric::full_name(family.phase.as_deref(), wanted);
            Some((
                at.clone(),
                family
                    .keyed_instance(wanted)
                    .or_else(|| family.keyed_instance(&in_phase))?,
            ))
        };
        let new: Vec<_> = all
            .iter()
            .filter_map(member)
            .filter(|found| !all.contains(found))
            .collect();
        all.extend(new);
    }
    for name in scenario.derived.keys() {
        let known: Vec<Metric> = all.iter().map(|(_, metric)| metric.clone()).collect();
        match derivation::metrics(scenario, name, &known, scope) {
            Ok(own) => all.extend(
                own.into_iter()
                    .map(|metric| (key_path!["derived", name], metric)),
            ),
            Err(problem) => problems.push(problem),
        }
    }
    if !scenario.headline.is_empty() {
        let place = |metric: &Metric| {
            scenario
                .headline
                .iter()
                .position(|name| metric.matches_name(name))
        };
        all.iter_mut()
            .for_each(|(_, metric)| metric.detail = place(metric).is_none());
        all.sort_by_key(|(_, metric)| place(metric).unwrap_or(usize::MAX));
    }
    all.sort_by_key(|(_, metric)| {
        scenario
            .phases
            .iter()
            .position(|phase| Some(&phase.name) == metric.phase.as_ref())
    });
    (all, problems)
}

fn measured(scenario: &Scenario, capabilities: Option<&Capabilities>) -> Vec<(KeyPath, Metric)> {
    let circumstances = MetricContext {
        capabilities,
        attached: scenario.attach.is_some(),
        to_exit: scenario.runs_to_exit(),
    };
    let mut all = Vec::new();
    let mut add = |at: KeyPath, phase: Option<&String>, metrics: Vec<Metric>| {
        all.extend(
            metrics
                .into_iter()
                .map(|metric| (at.clone(), metric.in_phase(phase.map(String::as_str)))),
        );
    };
    for (name, collector) in &scenario.collectors {
        let metrics = collector.kind().metrics(name, &circumstances);
        if scenario.phases.is_empty() || collector.kind().during() == During::Run {
            add(key_path!["collectors", name], None, metrics);
            continue;
        }
        let phases = scenario.phases.iter().map(|phase| &phase.name);
        for phase in phases.filter(|phase| collector.phases.covers(Some(phase))) {
            add(key_path!["collectors", name], Some(phase), metrics.clone());
        }
    }
    for (at, step, place) in scenario.steps() {
        let as_series = || {
            step.metrics()
                .into_iter()
                .flat_map(series::metrics)
                .collect()
        };
        match place {
            // One step can make several requests.
            StepPosition::In(phase) if phase.loops() || !step.kind().metrics().is_empty() => {
                add(at, Some(&phase.name), as_series())
            }
            StepPosition::In(phase) => add(at, Some(&phase.name), step.metrics()),
            // A request outside a window is there to warm up, unless it is given a name.
            _ if step.name.is_none() => {}
            StepPosition::Before(phase) => add(at, Some(&phase.name), step.metrics()),
            _ => add(at, None, step.metrics()),
        }
    }
    all
}
