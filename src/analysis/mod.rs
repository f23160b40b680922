//! From stored runs to comparisons, gates and the outcome. Pure.

mod comparison;
mod coverage;
mod evidence;
mod gates;
mod summary;
#[cfg(test)]
mod tests;

use comparison::Pair;
use evidence::Evidence;
pub use summary::{Comparison, GateResult, Level, Outcome, Summary, Verdict, schema};

use crate::manifest::Scenario;
use crate::results::{FORMAT, Provenance, RunRecord, Status};
use crate::stats::ERROR_BUDGET;

pub fn summarise(scenario: &Scenario, provenance: Provenance, runs: Vec<RunRecord>) -> Summary {
    let metrics = &provenance.metrics;
    let evidence = Evidence::new(scenario, &runs);
    let alpha = ERROR_BUDGET / scenario.gated_comparisons(metrics).max(1) as f64;
    let (mut levels, mut comparisons, mut gates) = (Vec::new(), Vec::new(), Vec::new());
    for case in &scenario.cases() {
        for metric in metrics {
            let covering: Vec<_> = scenario
                .gates
                .iter()
                .filter(|(name, gate)| metric.answers_to(gate.metric(name)) && gate.covers(case))
                .collect();
            let baseline = evidence.sample(metric, case, scenario.baseline());
            levels.extend(baseline.level());
            if scenario.candidates().next().is_none() {
                gates.extend(
                    covering.iter().filter_map(|(name, gate)| gates::bound(name, gate, &baseline, None)),
                );
            }
            for arm in scenario.candidates() {
                let sample = evidence.sample(metric, case, arm);
                levels.extend(sample.level());
                let pair = Pair { baseline: &baseline, arm: &sample };
                let tolerance =
                    covering.iter().find_map(|(_, gate)| gate.tolerance(&metric.unit).ok().flatten());
                comparisons.extend(pair.compare(tolerance, alpha));
                for (name, gate) in &covering {
                    gates.extend(gates::regression(name, gate, &pair, alpha));
                    gates.extend(gates::bound(name, gate, &sample, Some(&baseline)));
                }
            }
        }
    }
    let (outcome, why) = outcome(scenario, &evidence, &runs, &gates);
    let not_covered = coverage::gaps(scenario, &runs);
    Summary {
        format: FORMAT,
        scenario: scenario.name.clone(),
        outcome,
        why,
        provenance,
        runs,
        levels,
        comparisons,
        gates,
        not_covered,
    }
}

fn outcome(
    scenario: &Scenario,
    evidence: &Evidence,
    runs: &[RunRecord],
    gates: &[GateResult],
) -> (Outcome, String) {
    let named = |outcome| {
        let names: indexmap::IndexSet<&str> =
            gates.iter().filter(|gate| gate.outcome == outcome).map(|gate| &*gate.name).collect();
        let list = names.iter().copied().collect::<Vec<_>>().join(", ");
        (!names.is_empty()).then(|| format!("the {} {list}", if names.len() == 1 { "gate" } else { "gates" }))
    };
    let failed = runs.iter().filter(|run| run.status == Status::Failed).count();
    let too_many = (failed > scenario.protocol.allowed_failures as usize)
        .then(|| format!("{failed} of {} runs failed", runs.len()));
    let failures: Vec<String> =
        named(Outcome::Fail).map(|gates| format!("{gates} failed")).into_iter().chain(too_many).collect();
    if !failures.is_empty() {
        return (Outcome::Fail, failures.join(", and "));
    }
    let doubt = evidence
        .doubt()
        .or_else(|| named(Outcome::Inconclusive).map(|gates| format!("{gates} could not be decided")));
    match (doubt, named(Outcome::Pass)) {
        (Some(why), _) => (Outcome::Inconclusive, why),
        (None, Some(gates)) => (Outcome::Pass, format!("{gates} passed")),
        (None, None) => (Outcome::Pass, "the scenario has no gates".into()),
    }
}
