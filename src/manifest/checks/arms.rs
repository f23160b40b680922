//! Checks the arms of a scenario, and the number of runs that they and the matrix add up to.

use std::path::{Component, Path};

use crate::manifest::key_path::key_path;
use crate::manifest::problem::{Problem, suggest};
use crate::manifest::types::{MAX_RUNS, Scenario};

/// Checks that the scenario plans a feasible number of runs. The cases are counted rather than
/// listed, and in floating point, because a large matrix has too many to list or to fit an integer.
pub fn check_run_count(scenario: &Scenario) -> Result<(), Problem> {
    let cases: f64 = scenario
        .matrix
        .values()
        .map(|values| values.len() as f64)
        .product();
    let rounds =
        f64::from(scenario.protocol.named_rounds()) + f64::from(scenario.protocol.warmup_runs);
    let runs = cases * scenario.arms().len() as f64 * rounds;
    if runs > MAX_RUNS as f64 {
        // The error underlines the larger of the two factors.
        let at = if cases > rounds {
            key_path!["matrix"]
        } else if scenario.protocol.max_repetitions.is_some() {
            key_path!["protocol", "max_repetitions"]
        } else {
            key_path!["protocol", "repetitions"]
        };
        let message = format!("this plans {runs} runs, and the limit is {MAX_RUNS}");
        return Err(Problem::in_key(at, message));
    }
    Ok(())
}

/// Checks that the baseline exists, and that no arm conflicts with the control or the matrix.
pub(super) fn check_arms(scenario: &Scenario, problems: &mut Vec<Problem>) {
    let baseline = scenario.artifacts.get(scenario.baseline());
    if baseline.is_none() {
        problems.push(missing_baseline(scenario));
    }
    let baseline_has_path = baseline.is_some_and(|baseline| baseline.path.is_some());
    let baseline_has_image = baseline.is_some_and(|baseline| baseline.image.is_some());
    for (arm, artifact) in &scenario.artifacts {
        let at = key_path!["artifacts", arm];
        if scenario.control() == Some(arm) {
            let message = "this name is taken by the arm that `protocol.control` adds; choose \
                another";
            problems.push(Problem::in_key(at.clone(), message));
        }
        for variable in artifact.vars.keys() {
            if scenario.matrix.contains_key(variable) {
                let message = "this variable is set by `matrix`, so an arm cannot override it";
                problems.push(Problem::in_key(at.join("vars").join(variable), message));
            }
        }
        if artifact.rev.is_some() && scenario.build.is_none() {
            let message = "`rev` needs a `build`, which says how to build that commit";
            problems.push(Problem::in_key(at.join("rev"), message));
        }
        let has_path = artifact.path.is_some() || baseline_has_path || scenario.build.is_some();
        let has_image = artifact.image.is_some() || baseline_has_image;
        if artifact.sha256.is_some() && !has_path && !has_image {
            let message =
                "`sha256` needs a `path` or an `image` to verify, in this arm or in the baseline";
            problems.push(Problem::in_key(at.join("sha256"), message));
        }
    }
}

/// Checks that a build's result is in its own checkout, where no other build can replace it.
pub(super) fn check_build(scenario: &Scenario, problems: &mut Vec<Problem>) {
    let Some(build) = &scenario.build else {
        return;
    };
    let mut components = Path::new(&build.path).components();
    if !components.all(|part| matches!(part, Component::Normal(_) | Component::CurDir)) {
        let message = "`path` must be relative to the top of the repository, and inside it";
        problems.push(Problem::new(key_path!["build", "path"], message));
    }
}

fn missing_baseline(scenario: &Scenario) -> Problem {
    let Some(name) = &scenario.baseline else {
        return Problem::in_key(
            key_path!["artifacts"],
            "no arm is called `baseline`; rename one, or choose the baseline with `baseline = \
                \"NAME\"`",
        );
    };
    let hint = suggest(name, scenario.artifacts.keys().map(String::as_str));
    let message = format!("there is no artifact `{name}`{hint}");
    Problem::new(key_path!["baseline"], message)
}
