//! Whether each gate, and each bound on a metric, can do its job.

use crate::manifest::diagnostic::{Problem, suggest};
use crate::manifest::node::{KeyPath, key_path};
use crate::manifest::types::{Bound, Gates, Scenario, gated_comparisons};
use crate::results::{Case, Metric};
use crate::stats::{SIGNIFICANCE_LEVEL, min_runs_for_significance};

pub fn suited(scenario: &Scenario, metrics: &[Metric]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, metric, bound) in scenario.bound_checks() {
        let at = key_path!["checks", name];
        problems.extend(
            bound
                .is_empty()
                .then(|| Problem::in_key(at.clone(), "a check needs a `kind`, or `max` or `min`")),
        );
        problems.extend(named(metrics, metric, bound, &at, name).err());
    }
    problems.extend(check_gates(&scenario.gates, &scenario.cases(), metrics));
    problems
}

/// Whether each gate names a metric that suits it, in one of `cases`.
pub fn check_gates(gates: &Gates, cases: &[Case], metrics: &[Metric]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, gate) in gates {
        let at = key_path!["gates", name];
        if gate.max_regression.is_none() && gate.bound.is_empty() {
            problems.push(Problem::in_key(
                at.clone(),
                "a gate needs `max_regression`, `max` or `min`",
            ));
        }
        if !cases.iter().any(|case| gate.covers(case)) {
            problems.push(Problem::new(
                at.join("case"),
                "no case of the matrix has these values",
            ));
        }
        let covered = named(metrics, gate.metric(name), &gate.bound, &at, name)
            .map_err(|problem| problems.push(problem));
        let (Ok(covered), Some(_)) = (covered, &gate.max_regression) else {
            continue;
        };

        let at = at.join("max_regression");
        problems.extend(
            covered
                .iter()
                .find_map(|metric| gate.tolerance(&metric.unit).err())
                .map(|why| Problem::new(at.clone(), why)),
        );
    }
    problems
}

/// Whether the planned runs could make each regression gate fail.
pub fn able_to_fail(scenario: &Scenario, metrics: &[Metric]) -> impl Iterator<Item = Problem> {
    let (protocol, shared) = (
        &scenario.protocol,
        gated_comparisons(
            &scenario.gates,
            metrics,
            &scenario.cases(),
            scenario.candidates().count(),
        ),
    );
    let planned = protocol.max_rounds();
    let needed = min_runs_for_significance(
        SIGNIFICANCE_LEVEL * protocol.alpha_share_of_look(planned) / shared.max(1) as f64,
    );
    let regressions = scenario
        .gates
        .iter()
        .filter(|(_, gate)| gate.max_regression.is_some());
    regressions.filter_map(move |(name, gate)| {
        let tested = metrics.iter().any(|metric| metric.matches_name(gate.metric(name)) && !metric.deterministic);
        let sharing = (shared > 1).then(|| format!(", since {shared} gated comparisons share the 5% error budget"));
        let why = if scenario.candidates().next().is_none() {
            "there is only one arm, so there is no baseline to regress from; add an artifact or a `history`, or use `max`".into()
        } else if (planned as usize) < needed && tested {
            format!("this gate could never fail with {planned} repetitions; it needs {needed}{}", sharing.unwrap_or_default())
        } else {
            return None;
        };
        Some(Problem::in_key(key_path!["gates", name, "max_regression"], why))
    })
}

/// The metrics that `wanted` names, provided that `bound` suits them.
fn named<'a>(
    metrics: &'a [Metric],
    wanted: &str,
    bound: &Bound,
    at: &KeyPath,
    key: &str,
) -> Result<Vec<&'a Metric>, Problem> {
    let covered: Vec<&Metric> = metrics
        .iter()
        .filter(|metric| metric.matches_name(wanted))
        .collect();
    if covered.is_empty() {
        let why = format!(
            "there is no metric `{wanted}`{}",
            suggest(wanted, Metric::known_names(metrics))
        );
        return Err(if wanted == key {
            Problem::in_key(at.clone(), why)
        } else {
            Problem::new(at.join("metric"), why)
        });
    }
    let unsuited = covered
        .iter()
        .find_map(|metric| bound.limits(&metric.unit).err());
    unsuited.map_or(Ok(covered), |(key, why)| {
        Err(Problem::new(at.join(key), why))
    })
}
