//! How often the gates are right, on seeded runs that go through the real analysis and its stopping rule.
//! `cargo test --lib calibration -- --nocapture` prints the table.

use super::tests::{GATE, setup};
use super::{Outcome, Summary};

const TRIALS: usize = 1000;

/// Each run has 5% of noise, one in ten is tripled, and the host slows by `drift` over 20 rounds.
fn apply(random: &mut fastrand::Rng, regression: f64, drift: f64) -> Summary {
    let mut values = [Vec::new(), Vec::new()];
    for run in 0..40 {
        // AB, BA, AB, …
        let arm = (run + run / 2) % 2;
        let normal = (-2.0 * (1.0 - random.f64()).ln()).sqrt()
            * (std::f64::consts::TAU * random.f64()).cos();
        let disturbance = if random.usize(..10) == 0 { 3.0 } else { 1.0 };
        let host = 1.0 + drift * run as f64 / 39.0;
        values[arm].push(
            100.0 * (1.0 + 0.05 * normal) * disturbance * host * [1.0, 1.0 + regression][arm],
        );
    }
    let mut rounds = 5;
    loop {
        let mut trial = setup(GATE, &values[0][..rounds], &values[1][..rounds]);
        trial.metrics.truncate(1);
        (
            trial.scenario.protocol.repetitions,
            trial.scenario.protocol.max_repetitions,
        ) = (5, Some(20));
        let (protocol, summary) = (trial.scenario.protocol.clone(), trial.judge());
        match summary.next_look(&protocol) {
            Some(more) => rounds = more as usize,
            None => return summary,
        }
    }
}

/// The shares that fail and that pass, and the mean number of rounds.
fn calibrate(regression: f64, drift: f64) -> [f64; 3] {
    let (mut random, mut sums) = (fastrand::Rng::with_seed(1), [0.0; 3]);
    for _ in 0..TRIALS {
        let summary = apply(&mut random, regression, drift);
        sums[0] += f64::from(summary.outcome == Outcome::Fail);
        sums[1] += f64::from(summary.outcome == Outcome::Pass);
        sums[2] += summary.runs.len() as f64 / 2.0;
    }
    let [fail, pass, rounds] = sums.map(|sum| sum / TRIALS as f64);
    let [regression, drift, fails, passes] =
        [regression, drift, fail, pass].map(|share| share * 100.0);
    println!(
        "regression {regression}%, drift {drift}%: {fails:.2}% fail, {passes:.2}% pass, {rounds:.1} rounds"
    );
    [fail, pass, rounds]
}

#[test]
fn identical_builds_seldom_fail_even_when_the_host_drifts() {
    assert!(
        [0.0, 0.2]
            .map(|drift| calibrate(0.0, drift)[0])
            .iter()
            .all(|fail| *fail <= 0.025)
    );
}

#[test]
fn a_20_percent_regression_fails_within_10_rounds_on_average() {
    let [fail, _, rounds] = calibrate(0.2, 0.0);
    assert!(fail >= 0.98 && rounds <= 10.0);
    assert!(calibrate(0.2, 0.2)[1] <= 0.01);
}

#[test]
fn a_10_percent_regression_does_not_pass() {
    assert!(
        [0.0, 0.2]
            .map(|drift| calibrate(0.1, drift)[1])
            .iter()
            .all(|pass| *pass <= 0.01)
    );
}
