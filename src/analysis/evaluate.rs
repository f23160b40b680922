//! Evaluates an experiment: compares the arms on every metric in every case, and decides the gates.

use anyhow::{Context, Result};

use super::adapters::{self, CaseSelection};
use super::comparison::compare_samples;
use super::contributions::find_contributions;
use super::design::Design;
use super::drift::{measure_drift, place_in_band};
use super::equal_work::{less_work, unequal_work_warning};
use super::exit_codes::exit_code_warning;
use super::experiment::Experiment;
use super::gaps::find_gaps;
use super::gates::{decide_bound, decide_regression, withhold_pass};
use super::load_curves::find_load_curves;
use super::looks::ErrorBudget;
use super::outcome::{decide_outcome, inconclusive_cause};
use super::outside_sharing::FootprintCompanions;
use super::reasons::Warning;
use super::run_groups::RunGroups;
use super::sample::ArmSample;
use super::sample_pair::SamplePair;
use super::scenario_info::ScenarioInfo;
use super::summary::{Comparison, Drift, GateResult, Level, Summary};
use super::thin_percentiles::thin_percentile_warnings;
use crate::manifest::{Gate, Scenario, Tolerance, gated_comparisons, gates_on};
use crate::results::{Case, FORMAT, Metric, StoredResults};

/// A summary, with the description and the design of the experiment that it is about.
pub struct JudgedScenario {
    pub info: ScenarioInfo,
    pub design: Design,
    pub summary: Summary,
}

/// Judges the results of one `apply`, against the baseline that is stored with them if there is
/// one.
pub fn judge(stored: StoredResults) -> Result<JudgedScenario> {
    let scenario =
        Scenario::from_resolved(&stored.scenario).context("cannot use the stored scenario.toml")?;
    let experiment = match &stored.reference {
        Some(baseline) => {
            let selection = CaseSelection::AllOfCandidate;
            adapters::from_stored_baseline(&scenario, &stored, baseline, selection)
        }
        None => adapters::from_interleaved(&scenario, stored.provenance, stored.runs),
    };
    Ok(evaluate(experiment))
}

/// Judges `experiment`. Every verdict and outcome in every report comes from this function.
pub fn evaluate(mut experiment: Experiment) -> JudgedScenario {
    let readings = experiment.runs.iter().map(|run| &run.readings);
    experiment.provenance.metrics = Metric::expand_keyed(&experiment.provenance.metrics, readings);

    let groups = RunGroups::new(&experiment.design, &experiment.baseline, &experiment.runs);
    let mut results = evaluate_metrics(&experiment, &groups);
    if let Some(pairing) = experiment.baseline.pairing() {
        results.warnings.extend_from_slice(&pairing.warnings);
    }
    let windows = &experiment.info.variable_windows;
    for gate in windows.rate_gates(&experiment.design.gates, &experiment.provenance.metrics) {
        results.warnings.push(Warning::GateOnRate(gate));
    }
    let reason = decide_outcome(&experiment, &groups, &results.gates);
    let not_covered = find_gaps(&experiment);
    let load_curves = find_load_curves(
        &experiment.info.rated_steps,
        &experiment.design,
        &experiment.provenance.metrics,
        &groups,
    );

    let mut summary = Summary {
        format: FORMAT,
        scenario: experiment.info.name.clone(),
        outcome: reason.outcome(),
        cause: inconclusive_cause(&experiment, &groups, &results.gates),
        reason,
        interleaved: experiment.baseline.is_interleaved(),
        basis: experiment.baseline.basis(),
        provenance: experiment.provenance,
        runs: experiment.runs,
        levels: results.levels,
        comparisons: results.comparisons,
        gates: results.gates,
        drift: results.drift,
        load_curves,
        warnings: results.warnings,
        not_covered,
    };
    summary.warnings.extend(thin_percentile_warnings(&summary));
    JudgedScenario {
        info: experiment.info,
        design: experiment.design,
        summary,
    }
}

/// The parts of a summary to which each metric adds in each case.
#[derive(Default)]
struct MetricResults {
    levels: Vec<Level>,
    comparisons: Vec<Comparison>,
    gates: Vec<GateResult>,
    drift: Vec<Drift>,
    warnings: Vec<Warning>,
}

/// The rules by which the arms are judged on one metric in one case.
struct MetricRules<'a> {
    /// The gates that cover the metric in the case, with their names.
    gates: Vec<(&'a String, &'a Gate)>,
    /// The tolerance of the first regression gate among them.
    tolerance: Option<Tolerance>,
    budget: ErrorBudget,
    /// It is `None` unless the metric is a footprint, which processes outside the app can move.
    footprint: Option<FootprintCompanions<'a>>,
}

impl<'a> MetricRules<'a> {
    fn new(
        experiment: &'a Experiment,
        metric: &'a Metric,
        case: &'a Case,
        budget: ErrorBudget,
    ) -> Self {
        let gates: Vec<_> = gates_on(&experiment.design.gates, metric, case).collect();
        let tolerance = gates
            .iter()
            .find_map(|(_, gate)| gate.tolerance(&metric.unit).ok().flatten());
        Self {
            gates,
            tolerance,
            budget,
            footprint: FootprintCompanions::find(metric, &experiment.provenance.metrics),
        }
    }

    fn decide_regression(&self, name: &str, gate: &Gate, pair: SamplePair) -> Option<GateResult> {
        let result = decide_regression(name, gate, pair, self.budget)?;
        Some(match self.footprint {
            Some(footprint) => footprint.review_regression(result, gate, pair, self.budget),
            None => result,
        })
    }

    fn decide_bound(
        &self,
        name: &str,
        gate: &Gate,
        sample: &ArmSample,
        baseline: Option<&ArmSample>,
    ) -> Option<GateResult> {
        let result = decide_bound(name, gate, sample, baseline)?;
        Some(match self.footprint {
            Some(footprint) => footprint.review_bound(result, gate, sample),
            None => result,
        })
    }
}

fn evaluate_metrics(experiment: &Experiment, groups: &RunGroups) -> MetricResults {
    let design = &experiment.design;
    let metrics = &experiment.provenance.metrics;
    let candidates = design.arms.candidates.len();
    let test_count = gated_comparisons(&design.gates, metrics, &design.cases, candidates);
    let mut results = MetricResults::default();
    for case in &design.cases {
        let budget = groups.error_budget(case).shared_by(test_count);
        for metric in metrics {
            results.add_metric(experiment, groups, metric, case, budget);
        }
    }
    if let Some(pairing) = experiment.baseline.pairing() {
        for case in &pairing.new_cases {
            let bounds = bounds_in_new_case(experiment, groups, case);
            results.gates.extend(bounds);
        }
    }
    results
}

/// Decides the `min` and `max` gates in a case that the baseline lacks. They need no baseline.
fn bounds_in_new_case(experiment: &Experiment, groups: &RunGroups, case: &Case) -> Vec<GateResult> {
    let mut results = Vec::new();
    for arm in &experiment.design.arms.candidates {
        for metric in &experiment.provenance.metrics {
            let sample = groups.sample(metric, case, arm);
            if sample.has_reading() {
                for (name, gate) in gates_on(&experiment.design.gates, metric, case) {
                    results.extend(decide_bound(name, gate, &sample, None));
                }
            }
        }
    }
    results
}

/// Whether `metric` covers a prompt length that `case` does not send. That is known only if the case
/// has values for its own lengths. If it has none, a gate has to find the metric absent.
fn is_length_of_other_cases(
    experiment: &Experiment,
    groups: &RunGroups,
    metric: &Metric,
    case: &Case,
) -> bool {
    let Some(pooled_name) = metric.pooled_name() else {
        return false;
    };
    let mut has_other_lengths = false;
    for arm in experiment.design.arms.names() {
        let sample = groups.sample(metric, case, arm);
        if !sample.is_not_applicable() {
            return false;
        }
        let mut runs = sample.usable_runs();
        has_other_lengths |= runs.any(|run| run.readings.metrics.contains_key(pooled_name));
    }
    has_other_lengths
}

impl MetricResults {
    /// Compares every arm with the baseline on `metric` in `case`.
    fn add_metric(
        &mut self,
        experiment: &Experiment,
        groups: &RunGroups,
        metric: &Metric,
        case: &Case,
        budget: ErrorBudget,
    ) {
        let arms = &experiment.design.arms;
        if is_length_of_other_cases(experiment, groups, metric, case) {
            return;
        }
        let rules = MetricRules::new(experiment, metric, case, budget);
        let baseline = groups.sample(metric, case, &arms.baseline);
        self.levels.extend(baseline.level());
        // Without a candidate, `min` and `max` gates apply to the baseline itself.
        if arms.candidates.is_empty() {
            for (name, gate) in &rules.gates {
                self.gates
                    .extend(rules.decide_bound(name, gate, &baseline, None));
            }
        }
        let drift = arms.control.as_ref().and_then(|control| {
            let control = groups.sample(metric, case, control);
            let pair = SamplePair {
                baseline: &baseline,
                arm: &control,
                baseline_source: &experiment.baseline,
                design: &experiment.design,
            };
            measure_drift(pair, &compare_samples(pair, None, budget)?, rules.tolerance)
        });

        for arm in arms.compared() {
            let sample = groups.sample(metric, case, arm);
            // Another tool's cases need not all have the same metrics.
            if experiment.baseline.is_imported() && !baseline.has_reading() && !sample.has_reading()
            {
                continue;
            }
            let pair = SamplePair {
                baseline: &baseline,
                arm: &sample,
                baseline_source: &experiment.baseline,
                design: &experiment.design,
            };
            if arms.is_control(arm) {
                self.add_comparison(pair, None, budget, drift.as_ref());
            } else {
                self.add_comparison(pair, rules.tolerance, budget, drift.as_ref());
                self.review_latest_verdict(pair, &rules);
                self.add_gates(pair, &rules, experiment);
                self.add_contributions(pair, experiment);
            }
        }
        self.drift.extend(drift);
    }

    fn add_comparison(
        &mut self,
        pair: SamplePair,
        gate_tolerance: Option<Tolerance>,
        budget: ErrorBudget,
        drift: Option<&Drift>,
    ) {
        self.levels.extend(pair.arm.level());
        if let Some(mut comparison) = compare_samples(pair, gate_tolerance, budget) {
            comparison.band = drift.and_then(|drift| place_in_band(drift, pair, &comparison));
            self.comparisons.push(comparison);
        }
        self.warnings.extend(unequal_work_warning(pair));
        self.warnings.extend(exit_code_warning(pair));
    }

    /// Takes the effect of processes outside the app out of the verdict on a footprint.
    fn review_latest_verdict(&mut self, pair: SamplePair, rules: &MetricRules) {
        let gate_rules = rules.tolerance.map(|tolerance| (tolerance, rules.budget));
        if let Some(footprint) = rules.footprint
            && let Some(comparison) = self.comparisons.last_mut()
            && let Some((verdict, warning)) =
                footprint.review_verdict(comparison.verdict, pair, gate_rules)
        {
            comparison.verdict = verdict;
            self.warnings.push(warning);
        }
    }

    /// Says where the latest comparison, if it is that of `pair`, got worse.
    fn add_contributions(&mut self, pair: SamplePair, experiment: &Experiment) {
        if !pair.baseline.is_empty()
            && !pair.arm.is_empty()
            && let Some(comparison) = self.comparisons.last_mut()
            && comparison.has_worsened(pair.metric())
            && pair.metric().better.badness(comparison.difference) > 0.0
        {
            let provenance = &experiment.provenance;
            comparison.contributions = find_contributions(pair, provenance, comparison.difference);
        }
    }

    /// A gate that has both a tolerance and a bound gives a result for each.
    fn add_gates(&mut self, pair: SamplePair, rules: &MetricRules, experiment: &Experiment) {
        let metrics = &experiment.provenance.metrics;
        let windows = &experiment.info.variable_windows;
        for (name, gate) in &rules.gates {
            let regression = rules.decide_regression(name, gate, pair);
            let bound = rules.decide_bound(name, gate, pair.arm, Some(pair.baseline));
            let work_flaw = less_work(pair, metrics, windows, rules.tolerance);
            for result in regression.into_iter().chain(bound) {
                self.gates.push(match &work_flaw {
                    Some(flaw) => withhold_pass(result, flaw),
                    None => result,
                });
            }
        }
    }
}
