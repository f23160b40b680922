//! The checks that a schema cannot make.

mod gates;
mod names;
mod structure;

use super::catalogue;
use super::diagnostic::Problem;
use super::types::Scenario;

const MOST_RUNS: f64 = 10_000.0;

pub fn all(scenario: &Scenario) -> Vec<Problem> {
    // Before anything is worked out for each case.
    let cases: f64 = scenario.matrix.values().map(|values| values.len() as f64).product();
    let runs = cases * scenario.artifacts.len() as f64 * f64::from(scenario.protocol.repetitions);
    if runs > MOST_RUNS {
        let at = if cases > f64::from(scenario.protocol.repetitions) {
            super::at!["matrix"]
        } else {
            super::at!["protocol", "repetitions"]
        };
        return vec![Problem::in_key(at, format!("this plans {runs} runs, and the limit is {MOST_RUNS}"))];
    }
    let placed = catalogue::metrics(scenario, None);
    let mut problems = structure::check(scenario);
    problems.extend(names::check(scenario, &placed));
    problems
        .extend(gates::check(scenario, &placed.into_iter().map(|(_, metric)| metric).collect::<Vec<_>>()));
    problems
}
