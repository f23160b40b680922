//! The metrics that a scenario gives, known before anything runs.

use super::node::{At, at};
use super::types::{Place, Scenario};
use crate::collect::{Circumstances, During, series};
use crate::platform::Capabilities;
use crate::results::Metric;

/// Each metric, with the place in the manifest that gives it.
pub fn metrics(scenario: &Scenario, capabilities: Option<&Capabilities>) -> Vec<(At, Metric)> {
    let circumstances =
        Circumstances { capabilities, attached: scenario.attach.is_some(), to_exit: scenario.runs_to_exit() };
    let mut all = Vec::new();
    let mut add = |at: At, phase: Option<&String>, metrics: Vec<Metric>| {
        all.extend(
            metrics.into_iter().map(|metric| (at.clone(), metric.in_phase(phase.map(String::as_str)))),
        );
    };
    for (name, collector) in &scenario.collectors {
        let metrics = collector.kind().metrics(name, &circumstances);
        if scenario.phases.is_empty() || collector.kind().during() == During::Run {
            add(at!["collectors", name], None, metrics);
            continue;
        }
        let phases = scenario.phases.iter().map(|phase| &phase.name);
        for phase in phases.filter(|phase| collector.phases.covers(Some(phase))) {
            add(at!["collectors", name], Some(phase), metrics.clone());
        }
    }
    for (at, step, place) in scenario.steps() {
        match place {
            Place::In(phase) if phase.loops() => {
                add(at, Some(&phase.name), step.metrics().into_iter().flat_map(series::metrics).collect())
            }
            Place::In(phase) | Place::Before(phase) => add(at, Some(&phase.name), step.metrics()),
            Place::Watch => {}
            Place::Service(_) | Place::Prepare | Place::Setup | Place::Teardown => {
                add(at, None, step.metrics())
            }
        }
    }
    all.sort_by_key(|(_, metric)| {
        scenario.phases.iter().position(|phase| Some(&phase.name) == metric.phase.as_ref())
    });
    all
}
