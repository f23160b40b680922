//! From stored runs to comparisons, gates and the outcome. Pure.

mod comparison;
mod coverage;
mod drift;
mod evidence;
mod gates;
mod summary;
#[cfg(test)]
mod tests;

use comparison::Pair;
use evidence::Evidence;
pub use summary::{Band, Comparison, Drift, GateResult, Level, Outcome, Summary, Verdict, schema};

use crate::manifest::Scenario;
use crate::results::{Case, FORMAT, Metric, Provenance, RunRecord, Status};
use crate::stats::ERROR_BUDGET;

pub fn summarise(scenario: &Scenario, mut provenance: Provenance, runs: Vec<RunRecord>) -> Summary {
    provenance.metrics = Metric::with_members(&provenance.metrics, runs.iter().map(|run| &run.readings));
    let evidence = Evidence::new(scenario, &runs);
    let alpha = ERROR_BUDGET / scenario.gated_comparisons(&provenance.metrics).max(1) as f64;
    let mut found = Findings::default();
    for case in &scenario.cases() {
        for metric in &provenance.metrics {
            found.add(scenario, &evidence, metric, case, alpha);
        }
    }
    let Findings { levels, comparisons, gates, drift, warnings } = found;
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
        drift,
        warnings,
        not_covered,
    }
}

#[derive(Default)]
struct Findings {
    levels: Vec<Level>,
    comparisons: Vec<Comparison>,
    gates: Vec<GateResult>,
    drift: Vec<Drift>,
    warnings: Vec<String>,
}

impl Findings {
    fn add(&mut self, scenario: &Scenario, evidence: &Evidence, metric: &Metric, case: &Case, alpha: f64) {
        let covering = scenario.gates_on(metric, case);
        let tolerance = covering.clone().find_map(|(_, gate)| gate.tolerance(&metric.unit).ok().flatten());
        let baseline = evidence.sample(metric, case, scenario.baseline());
        self.levels.extend(baseline.level());
        if scenario.candidates().next().is_none() {
            self.gates.extend(
                covering.clone().filter_map(|(name, gate)| gates::bound(name, gate, &baseline, None)),
            );
        }
        let control = scenario.control().map(|arm| evidence.sample(metric, case, arm));
        let drift = control.and_then(|control| drift::band(&baseline, &control, tolerance));
        for arm in scenario.arms().into_iter().skip(1) {
            let (sample, judged) = (evidence.sample(metric, case, arm), scenario.control() != Some(arm));
            let pair = Pair { baseline: &baseline, arm: &sample };
            let band = drift.as_ref().and_then(|drift| drift.place(&baseline, &sample));
            self.levels.extend(sample.level());
            self.comparisons.extend(
                pair.compare(tolerance.filter(|_| judged), alpha).map(|found| Comparison { band, ..found }),
            );
            self.warnings.extend(drift::unequal_work(&baseline, &sample));
            for (name, gate) in covering.clone().filter(|_| judged) {
                self.gates.extend(gates::regression(name, gate, &pair, alpha));
                self.gates.extend(gates::bound(name, gate, &sample, Some(&baseline)));
            }
        }
        self.drift.extend(drift);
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
