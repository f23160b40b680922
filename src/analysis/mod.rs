//! From stored runs to comparisons, gates and the outcome. Pure.

mod against;
#[cfg(test)]
mod calibration;
mod comparison;
mod coverage;
mod drift;
mod evidence;
mod gates;
mod power;
mod publication;
mod summary;
#[cfg(test)]
mod tests;
mod trend;

pub use against::{against, select_baseline};
use anyhow::{Context, Result};
use comparison::{Budget, Pair};
use evidence::Evidence;
pub use evidence::UNFINISHED;
pub use publication::{SuiteSummary, judge_suite};
pub use summary::{
    Band, Basis, BasisKind, Comparison, Drift, GateResult, Level, Outcome, Summary, Verdict, schema,
};
pub use trend::{Trend, trends};

use crate::manifest::{Scenario, gated_comparisons, gates_on};
use crate::results::{Case, FORMAT, Metric, Provenance, RunRecord, RunStatus, StoredResults};
use crate::stats::SIGNIFICANCE_LEVEL;

/// A summary, with the scenario whose arms, cases and gates it is about.
pub struct JudgedScenario {
    pub scenario: Scenario,
    pub summary: Summary,
}

pub fn judge(stored: StoredResults) -> Result<JudgedScenario> {
    let scenario =
        Scenario::from_resolved(&stored.scenario).context("cannot use the stored scenario.toml")?;
    Ok(match &stored.reference {
        Some(reference) => against(scenario, &stored, reference, true),
        None => JudgedScenario {
            summary: summarise(&scenario, stored.provenance, stored.runs, None),
            scenario,
        },
    })
}

fn made_now(runs: &[RunRecord], stored_baseline: bool) -> impl Iterator<Item = &RunRecord> + Clone {
    runs.iter()
        .filter(move |run| !stored_baseline || run.arm == against::CANDIDATE)
}

fn summarise(
    scenario: &Scenario,
    mut provenance: Provenance,
    runs: Vec<RunRecord>,
    basis: Option<Basis>,
) -> Summary {
    provenance.metrics =
        Metric::expand_keyed(&provenance.metrics, runs.iter().map(|run| &run.readings));
    let (evidence, gated) = (
        Evidence::new(scenario, &runs),
        gated_comparisons(
            &scenario.gates,
            &provenance.metrics,
            &scenario.cases(),
            scenario.candidates().count(),
        ),
    );
    let mut found = Findings::default();
    for case in &scenario.cases() {
        let to_pass = SIGNIFICANCE_LEVEL
            * scenario
                .protocol
                .alpha_share_of_look(evidence.look(case, basis.is_some()));
        let budget = Budget {
            to_pass,
            to_fail: to_pass / gated.max(1) as f64,
        };
        let terms = Terms {
            scenario,
            evidence: &evidence,
            budget,
            basis: basis.as_ref(),
        };
        provenance
            .metrics
            .iter()
            .for_each(|metric| found.add(&terms, metric, case));
    }
    let Findings {
        levels,
        comparisons,
        gates,
        drift,
        warnings,
    } = found;
    let doubt = evidence.doubt(basis.is_some());
    let (outcome, why) = outcome(scenario, doubt, made_now(&runs, basis.is_some()), &gates);
    let not_covered = coverage::gaps(scenario, &runs);
    Summary {
        format: FORMAT,
        scenario: scenario.name.clone(),
        outcome,
        why,
        interleaved: basis.is_none(),
        basis,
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

/// What every comparison of one case is made on.
struct Terms<'a> {
    scenario: &'a Scenario,
    evidence: &'a Evidence<'a>,
    budget: Budget,
    basis: Option<&'a Basis>,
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
    fn add(&mut self, terms: &Terms, metric: &Metric, case: &Case) {
        let Terms {
            scenario,
            evidence,
            budget,
            basis,
        } = *terms;
        let (kind, mismatches) = (
            basis.map(|basis| basis.kind),
            basis.map_or(&[][..], |basis| &basis.mismatches),
        );
        let covering = gates_on(&scenario.gates, metric, case);
        let tolerance = covering
            .clone()
            .find_map(|(_, gate)| gate.tolerance(&metric.unit).ok().flatten());
        let baseline = evidence.sample(metric, case, scenario.baseline());
        self.levels.extend(baseline.level());
        if scenario.candidates().next().is_none() {
            self.gates.extend(
                covering
                    .clone()
                    .filter_map(|(name, gate)| gates::bound(name, gate, &baseline, None)),
            );
        }
        let control = scenario
            .control()
            .map(|arm| evidence.sample(metric, case, arm));
        let drift = control.and_then(|control| drift::band(&baseline, &control, tolerance));
        for arm in scenario.arms().into_iter().skip(1) {
            let (sample, judged) = (
                evidence.sample(metric, case, arm),
                scenario.control() != Some(arm),
            );
            // Another tool's cases need not all have the same metrics.
            if kind == Some(BasisKind::Imported)
                && baseline.values.is_empty()
                && sample.values.is_empty()
            {
                continue;
            }
            let pair = Pair {
                baseline: &baseline,
                arm: &sample,
                history: kind == Some(BasisKind::History),
            };
            let band = drift
                .as_ref()
                .and_then(|drift| drift.place(&baseline, &sample));
            self.levels.extend(sample.level());
            self.comparisons.extend(
                pair.compare(tolerance.filter(|_| judged), budget)
                    .map(|found| Comparison { band, ..found }),
            );
            self.warnings
                .extend(drift::unequal_work(&baseline, &sample));
            for (name, gate) in covering.clone().filter(|_| judged) {
                self.gates
                    .extend(gates::regression(name, gate, &pair, budget, mismatches));
                self.gates
                    .extend(gates::bound(name, gate, &sample, Some(&baseline)));
            }
        }
        self.drift.extend(drift);
    }
}

fn outcome<'a>(
    scenario: &Scenario,
    doubt: Option<String>,
    runs: impl Iterator<Item = &'a RunRecord> + Clone,
    gates: &[GateResult],
) -> (Outcome, String) {
    let named = |outcome| {
        let names: indexmap::IndexSet<&str> = gates
            .iter()
            .filter(|gate| gate.outcome == outcome)
            .map(|gate| &*gate.name)
            .collect();
        let list = names.iter().copied().collect::<Vec<_>>().join(", ");
        (!names.is_empty()).then(|| {
            format!(
                "the {} {list}",
                if names.len() == 1 { "gate" } else { "gates" }
            )
        })
    };
    let failed = runs
        .clone()
        .filter(|run| run.status == RunStatus::Failed)
        .count();
    let too_many = (failed > scenario.protocol.allowed_failures as usize)
        .then(|| format!("{failed} of {} runs failed", runs.count()));
    let failures: Vec<String> = named(Outcome::Fail)
        .map(|gates| format!("{gates} failed"))
        .into_iter()
        .chain(too_many)
        .collect();
    if !failures.is_empty() {
        return (Outcome::Fail, failures.join(", and "));
    }
    let doubt = doubt.or_else(|| {
        named(Outcome::Inconclusive).map(|gates| format!("{gates} could not be decided"))
    });
    match (doubt, named(Outcome::Pass)) {
        (Some(why), _) => (Outcome::Inconclusive, why),
        (None, Some(gates)) => (Outcome::Pass, format!("{gates} passed")),
        (None, None) if !scenario.gates.is_empty() => (
            Outcome::Inconclusive,
            "no gate had anything to judge".into(),
        ),
        (None, None) => (Outcome::Pass, "the scenario has no gates".into()),
    }
}
