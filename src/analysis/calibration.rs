//! Measures how often the gates are right, on seeded runs that go through the real analysis and its
//! stopping rule. `cargo test --lib calibration -- --nocapture` prints the table.

use super::summary::Summary;
use super::tests::{GATE, fixture};
use super::verdict::Outcome;

const TRIALS: usize = 1000;
const MIN_ROUNDS: u32 = 5;
const MAX_ROUNDS: u32 = 20;

/// A draw from the standard normal distribution, by the Box-Muller transform.
fn standard_normal(random: &mut fastrand::Rng) -> f64 {
    let radius = (-2.0 * (1.0 - random.f64()).ln()).sqrt();
    radius * (std::f64::consts::TAU * random.f64()).cos()
}

/// The values of the baseline and of the candidate in every round. Each run has 5% of noise, one
/// run in ten is tripled, and the host slows down by the fraction `drift` from the first run to the
/// last.
fn simulate_runs(random: &mut fastrand::Rng, regression: f64, drift: f64) -> (Vec<f64>, Vec<f64>) {
    let mut baseline = Vec::new();
    let mut candidate = Vec::new();
    let run_count = 2 * MAX_ROUNDS;
    for run in 0..run_count {
        let noise = 1.0 + 0.05 * standard_normal(random);
        let disturbance = if random.usize(..10) == 0 { 3.0 } else { 1.0 };
        let slowdown = 1.0 + drift * f64::from(run) / f64::from(run_count - 1);
        let value = 100.0 * noise * disturbance * slowdown;
        // The arms rotate: AB, BA, AB, …
        if matches!(run % 4, 0 | 3) {
            baseline.push(value);
        } else {
            candidate.push(value * (1.0 + regression));
        }
    }
    (baseline, candidate)
}

/// Judges simulated runs at each planned look, until `apply` would stop.
fn simulate_apply(random: &mut fastrand::Rng, regression: f64, drift: f64) -> Summary {
    let (baseline, candidate) = simulate_runs(random, regression, drift);
    let mut rounds = MIN_ROUNDS as usize;
    loop {
        let mut trial = fixture(GATE, &baseline[..rounds], &candidate[..rounds]);
        trial.metrics.truncate(1);
        let protocol = trial.plan_rounds(MIN_ROUNDS, MAX_ROUNDS);
        let summary = trial.judge();
        match summary.next_look(&protocol) {
            Some(more_rounds) => rounds = more_rounds as usize,
            None => return summary,
        }
    }
}

/// What `TRIALS` simulated applies came to.
struct OutcomeRates {
    fail: f64,
    pass: f64,
    mean_rounds: f64,
}

fn calibrate(regression: f64, drift: f64) -> OutcomeRates {
    let mut random = fastrand::Rng::with_seed(1);
    let mut failures = 0.0;
    let mut passes = 0.0;
    let mut rounds = 0.0;
    for _ in 0..TRIALS {
        let summary = simulate_apply(&mut random, regression, drift);
        match summary.outcome {
            Outcome::Fail => failures += 1.0,
            Outcome::Pass => passes += 1.0,
            Outcome::Inconclusive => {}
        }
        rounds += summary.runs.len() as f64 / 2.0;
    }
    let rates = OutcomeRates {
        fail: failures / TRIALS as f64,
        pass: passes / TRIALS as f64,
        mean_rounds: rounds / TRIALS as f64,
    };
    println!(
        "regression {}%, drift {}%: {:.2}% fail, {:.2}% pass, {:.1} rounds",
        regression * 100.0,
        drift * 100.0,
        rates.fail * 100.0,
        rates.pass * 100.0,
        rates.mean_rounds
    );
    rates
}

#[test]
fn identical_builds_seldom_fail_even_when_the_host_drifts() {
    for drift in [0.0, 0.2] {
        assert!(calibrate(0.0, drift).fail <= 0.025);
    }
}

#[test]
fn a_20_percent_regression_fails_within_10_rounds_on_average() {
    let rates = calibrate(0.2, 0.0);
    assert!(rates.fail >= 0.98 && rates.mean_rounds <= 10.0);
    assert!(calibrate(0.2, 0.2).pass <= 0.01);
}

#[test]
fn a_10_percent_regression_does_not_pass() {
    for drift in [0.0, 0.2] {
        assert!(calibrate(0.1, drift).pass <= 0.01);
    }
}
