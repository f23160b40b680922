//! Verdicts, gates and outcomes on runs with chosen values.

use super::Outcome::{Fail, Inconclusive, Pass};
use super::*;
use crate::results::{Better, Metric, Reading};
use crate::units::Unit;

const BASE: [f64; 5] = [100.0, 101.0, 99.0, 100.5, 99.5];

pub struct Setup {
    pub scenario: Scenario,
    pub metrics: Vec<Metric>,
    runs: Vec<RunRecord>,
}

pub fn setup(gates: &str, baseline: &[f64], candidate: &[f64]) -> Setup {
    let repetitions = baseline.len().min(candidate.len());
    let manifest = format!(
        "name = 't'\nartifacts = {{ baseline = {{}}, candidate = {{}} }}\nprotocol.repetitions = {repetitions}\n{gates}"
    );
    let mut runs = Vec::new();
    for (arm, values) in [("baseline", baseline), ("candidate", candidate)] {
        runs.extend(values.iter().zip(1..).map(|(value, round)| {
            let readings = ["x", "y"]
                .into_iter()
                .map(|name| (name, Reading::Exact(*value)))
                .collect();
            RunRecord {
                readings,
                ..RunRecord::new(
                    format!("{arm}{round}"),
                    arm,
                    Case::default(),
                    round,
                    RunStatus::Ok,
                )
            }
        }));
    }
    Setup {
        scenario: Scenario::from_resolved(&manifest).unwrap(),
        metrics: ["x", "y"]
            .map(|name| Metric::new(name, Unit::count().per_second(), ""))
            .into(),
        runs,
    }
}

impl Setup {
    fn with(mut self, change: impl FnOnce(&mut Self)) -> Self {
        change(&mut self);
        self
    }

    /// Replaces `x` in the last run, which is the candidate's.
    fn last_reads(self, reading: Reading) -> Self {
        self.with(|setup| {
            setup.runs.last_mut().unwrap().readings = [("x", reading)].into_iter().collect()
        })
    }

    pub fn judge(self) -> Summary {
        summarise(
            &self.scenario,
            Provenance {
                metrics: self.metrics,
                ..Provenance::default()
            },
            self.runs,
            None,
        )
    }
}

fn scaled(factor: f64) -> [f64; 5] {
    BASE.map(|value| value * factor)
}

pub const GATE: &str = "gates.x.max_regression = '5%'";

#[test]
fn the_interval_decides_against_the_tolerance() {
    let noisy = [80.0, 90.0, 100.0, 110.0, 120.0];
    for (candidate, verdict, outcome) in [
        (scaled(1.2), Verdict::Worse, Fail),
        (scaled(0.8), Verdict::Better, Pass),
        (scaled(1.001), Verdict::Same, Pass),
        (scaled(1.03), Verdict::Same, Pass),
        // Surely higher, but not surely by more than the tolerance.
        (scaled(1.045), Verdict::Inconclusive, Inconclusive),
        // The bad end is inside the tolerance although the good one is not.
        (scaled(0.955), Verdict::Inconclusive, Pass),
        (noisy, Verdict::Inconclusive, Inconclusive),
    ] {
        let summary = setup(GATE, &BASE, &candidate).judge();
        assert_eq!(
            (summary.comparisons[0].verdict, summary.outcome),
            (verdict, outcome),
            "{candidate:?}"
        );
    }
}

#[test]
fn higher_can_be_better() {
    let judge = |factor| {
        setup(GATE, &BASE, &scaled(factor))
            .with(|setup| setup.metrics[0].better = Better::Higher)
            .judge()
            .outcome
    };
    assert_eq!(
        [judge(0.8), judge(1.2), judge(0.955)],
        [Fail, Pass, Inconclusive]
    );
}

#[test]
fn gated_comparisons_share_the_error_budget() {
    // One overlap gives p = 0.016: enough alone, but not when four comparisons share the 5%.
    let candidate = [100.7, 120.0, 121.0, 122.0, 123.0];
    assert_eq!(setup(GATE, &BASE, &candidate).judge().outcome, Fail);
    let four = setup(
        &format!("{GATE}\ngates.y.max_regression = '5%'"),
        &BASE,
        &candidate,
    )
    .with(|setup| {
        let later =
            ["x", "y"].map(|name| Metric::new(name, Unit::count(), "").in_phase(Some("later")));
        setup.metrics.extend(later);
    });
    let summary = four.judge();
    assert_eq!(
        (summary.gates.len(), summary.gates[0].outcome),
        (4, Inconclusive)
    );
}

#[test]
fn a_tolerance_with_a_unit_is_absolute() {
    let judge = |limit| {
        setup(
            &format!("gates.x.max_regression = '{limit}'"),
            &BASE,
            &BASE.map(|value| value + 10.0),
        )
        .judge()
        .outcome
    };
    assert_eq!([judge("3/s"), judge("15/s")], [Fail, Pass]);
}

#[test]
fn values_that_reach_zero_are_compared_by_difference() {
    let summary = setup(GATE, &[0.0; 5], &[3.0, 4.0, 5.0, 6.0, 7.0]).judge();
    let found = &summary.comparisons[0];
    assert_eq!(
        (found.change, found.difference, found.difference_interval),
        (None, 5.0, Some([3.0, 7.0]))
    );
    assert_eq!(summary.outcome, Fail);
    assert_eq!(setup(GATE, &[0.0; 5], &[0.0; 5]).judge().outcome, Pass);
}

#[test]
fn too_few_runs_give_no_interval_unless_the_metric_is_deterministic() {
    let summary = setup(GATE, &BASE[..3], &scaled(2.0)[..3]).judge();
    assert_eq!(
        (summary.comparisons[0].interval, summary.outcome),
        (None, Inconclusive)
    );
    let once = |value| {
        setup(GATE, &[100.0], &[value])
            .with(|setup| setup.metrics[0].deterministic = true)
            .judge()
            .outcome
    };
    assert_eq!([once(105.0), once(105.1)], [Pass, Fail]);
}

#[test]
fn a_gate_passes_on_neither_an_absent_value_nor_a_lower_bound() {
    for gate in [GATE, "gates.x.max = 1000"] {
        for reading in [
            Reading::Absent("no counter".into()),
            Reading::AtLeast(50.0, "no counter".into()),
        ] {
            let summary = setup(gate, &BASE, &scaled(0.5)).last_reads(reading).judge();
            assert_eq!(summary.outcome, Inconclusive);
            assert!(
                summary.gates[0].why.contains("no counter")
                    && summary.not_covered[0].why.contains("no counter")
            );
        }
    }
    let at_least_double =
        setup(GATE, &BASE, &scaled(2.0)).last_reads(Reading::AtLeast(200.0, "no counter".into()));
    assert_eq!(at_least_double.judge().outcome, Fail);
}

#[test]
fn a_bound_needs_every_run_to_pass_and_the_median_to_fail() {
    let judge = |bound| {
        setup(&format!("gates.x.{bound}"), &scaled(9.0), &BASE)
            .judge()
            .outcome
    };
    assert_eq!(
        ["max = 101", "max = 100.2", "max = 99.9"].map(judge),
        [Pass, Inconclusive, Fail]
    );
    assert_eq!(
        ["min = 99", "min = 99.9", "min = 100.2"].map(judge),
        [Pass, Inconclusive, Fail]
    );
}

#[test]
fn failed_runs_fail_the_outcome_or_block_a_pass() {
    let judge = |allowed, run: usize| {
        let setup = setup(
            &format!("protocol.allowed_failures = {allowed}\n{GATE}"),
            &BASE,
            &scaled(0.5),
        );
        setup
            .with(|setup| setup.runs[run].status = RunStatus::Failed)
            .judge()
    };
    assert_eq!(
        [
            judge(0, 9).outcome,
            judge(1, 9).outcome,
            judge(1, 0).outcome
        ],
        [Fail, Inconclusive, Pass]
    );
    assert_eq!(judge(1, 9).comparisons[0].n, [5, 4]);
}

#[test]
fn a_run_far_beyond_the_baseline_is_kept_and_listed_beside_a_pass() {
    let mut candidate = [BASE, BASE].concat();
    candidate[3] = 300.0;
    let summary = setup(GATE, &[BASE, BASE].concat(), &candidate).judge();
    assert_eq!(
        (summary.outcome, summary.comparisons[0].n),
        (Pass, [10, 10])
    );
    assert_eq!(summary.gates[0].outliers, ["candidate4"]);
}

#[test]
fn unfinished_results_do_not_pass() {
    assert_eq!(
        setup("", &BASE, &BASE)
            .with(|setup| drop(setup.runs.pop()))
            .judge()
            .outcome,
        Inconclusive
    );
    assert_eq!(setup("", &BASE, &BASE).judge().outcome, Pass);
}

#[test]
fn an_undecided_gate_says_what_it_could_detect_and_gets_more_rounds_at_planned_looks_only() {
    let noisy = [80.0, 90.0, 100.0, 110.0, 120.0].repeat(4);
    let look = |rounds: usize, factor: f64| {
        let candidate: Vec<f64> = noisy[..rounds].iter().map(|value| value * factor).collect();
        let mut trial = setup(GATE, &noisy[..rounds], &candidate);
        (
            trial.scenario.protocol.repetitions,
            trial.scenario.protocol.max_repetitions,
        ) = (5, Some(15));
        let (protocol, summary) = (trial.scenario.protocol.clone(), trial.judge());
        (summary.next_look(&protocol), summary)
    };
    assert_eq!(
        [5, 10, 15].map(|rounds| look(rounds, 1.0).0),
        [Some(10), Some(15), None]
    );
    assert_eq!(look(5, 2.0).0, None);
    let gate = &look(5, 1.0).1.gates[0];
    assert!(
        gate.why.contains("could have detected one of") && gate.runs_needed > Some(100),
        "{gate:?}"
    );
    // Stopping between two looks must not be a way to pass.
    assert_eq!(look(7, 0.5).1.why, "the planned runs were not all made");
}
