//! The design of an experiment: what was to be compared, how often, and by which rules it is
//! judged.

use crate::manifest::{Gates, Protocol, Scenario};
use crate::results::Case;

/// Everything about an experiment that is decided before it is run, and that bears on its outcome.
#[derive(Clone)]
pub struct Design {
    pub arms: Arms,
    /// Arms are compared within each case. A scenario without a matrix has one empty case.
    pub cases: Vec<Case>,
    pub gates: Gates,
    pub looks: LookPlan,
    /// More failed runs than this fail the outcome.
    pub allowed_failures: u32,
    /// What the scenario says that it does not cover.
    pub declared_gaps: Vec<String>,
}

impl Design {
    pub fn from_scenario(scenario: &Scenario) -> Self {
        Self {
            arms: Arms {
                baseline: scenario.baseline().into(),
                candidates: scenario.candidates().map(Into::into).collect(),
                control: scenario.control().map(Into::into),
            },
            cases: scenario.cases(),
            gates: scenario.gates.clone(),
            looks: LookPlan::from_protocol(&scenario.protocol),
            allowed_failures: scenario.protocol.allowed_failures,
            declared_gaps: scenario.not_covered.clone(),
        }
    }
}

/// The names of the arms, by their role.
#[derive(Clone)]
pub struct Arms {
    /// The arm that the others are compared with.
    pub baseline: String,
    /// The arms that gates judge.
    pub candidates: Vec<String>,
    /// A second arm of the baseline's build, which shows how much the host drifts.
    pub control: Option<String>,
}

impl Arms {
    /// The two arms of a comparison with a baseline that was measured separately.
    pub fn two_sides(baseline: ComparisonSide) -> Self {
        Self {
            baseline: baseline.arm_name().into(),
            candidates: vec![ComparisonSide::Candidate.arm_name().into()],
            control: None,
        }
    }

    /// Every arm, with the baseline first and the control last.
    pub fn names(&self) -> Vec<&str> {
        let baseline = std::iter::once(self.baseline.as_str());
        baseline.chain(self.compared()).collect()
    }

    /// The arms that are compared with the baseline: the candidates, and then the control.
    pub fn compared(&self) -> impl Iterator<Item = &str> {
        let candidates = self.candidates.iter().map(String::as_str);
        candidates.chain(self.control.as_deref())
    }

    pub fn is_control(&self, arm: &str) -> bool {
        self.control.as_deref() == Some(arm)
    }
}

/// One side of a comparison with a baseline that was measured separately. Each side becomes one
/// arm, whatever its arms were called when they were run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum ComparisonSide {
    /// One set of stored results, or another tool's file.
    Baseline,
    /// The entries of a history.
    History,
    Candidate,
}

impl ComparisonSide {
    pub fn arm_name(self) -> &'static str {
        match self {
            Self::Baseline => "baseline",
            Self::History => "history",
            Self::Candidate => "candidate",
        }
    }
}

/// The points at which the gates are evaluated, as in a group sequential test.
#[derive(Clone)]
pub struct LookPlan {
    /// The looks after which more rounds follow if a gate is undecided, in order.
    interim: Vec<Look>,
    last: Look,
}

/// One planned evaluation of the gates.
#[derive(Clone, Copy)]
pub struct Look {
    /// The number of rounds after which it takes place.
    pub rounds: u32,
    /// Its share of the significance level. The shares of all the looks add up to 1.
    pub alpha_share: f64,
}

impl LookPlan {
    /// The plan for data that is judged once, and that is complete with any number of runs.
    pub fn single_look() -> Self {
        Self {
            interim: Vec::new(),
            last: Look {
                rounds: 1,
                alpha_share: 1.0,
            },
        }
    }

    fn from_protocol(protocol: &Protocol) -> Self {
        let look_after = |rounds| Look {
            rounds,
            alpha_share: protocol.alpha_share_of_look(rounds),
        };
        let max_rounds = protocol.max_rounds();
        let planned = protocol.looks().into_iter();
        let interim = planned.filter(|rounds| *rounds < max_rounds);
        Self {
            interim: interim.map(look_after).collect(),
            last: look_after(max_rounds),
        }
    }

    /// The look that `rounds` rounds have reached, or else the one that they are on their way to.
    pub fn look_for(&self, rounds: u32) -> Look {
        let interim = self.interim.iter().find(|look| look.rounds >= rounds);
        *interim.unwrap_or(&self.last)
    }
}
