//! The `protocol` section: how long, how often and in which order the arms are measured.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::Span;

// A new field also needs a variant of `manifest::top_level_keys::ProtocolKey`; a unit test there checks
// this.
/// How long each run is measured, how many runs there are, and in which order the arms run.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Protocol {
    /// How long to wait after `ready` and `setup`, before measurement starts.
    #[schemars(extend("default" = "0s"))]
    pub warmup: Span,
    /// The length of the measured window. With `phases`, it applies to each phase that has neither
    /// `steps` nor its own `steady`. If there are no phases and this is not set, a run is measured
    /// from launch to exit.
    pub steady: Option<Span>,
    /// The sampling interval. The minimum is 10 ms.
    #[schemars(extend("default" = "1s"))]
    pub interval: Span,
    /// How many times each arm runs in each case before the first round, to fill caches. These runs
    /// are not stored, unless they fail.
    #[schemars(range(max = 1000))]
    pub warmup_runs: u32,
    /// The number of rounds. Each round runs every arm once in every case.
    #[schemars(range(min = 1))]
    pub repetitions: u32,
    /// The maximum number of rounds. While a regression gate is inconclusive after `repetitions`
    /// rounds, more rounds are run, and the gates are evaluated after each.
    #[schemars(range(min = 1))]
    pub max_repetitions: Option<u32>,
    /// How long all the rounds may take. While a regression gate is inconclusive after `repetitions`
    /// rounds, more rounds are run until this time is spent, or until `max_repetitions` if that is
    /// set too. The first `repetitions` rounds are run however long they take.
    pub budget: Option<Span>,
    /// The order of the arms within each round. `rotate` starts each round with the next arm (AB,
    /// BA, …), `alternate` keeps the same order (AB, AB, …), and `shuffle` picks a random order
    /// from `seed`. `together` runs the arms at the same time, so that the host's noise hits them
    /// alike. The metrics that this distorts, such as `wall_time`, are then absent.
    #[schemars(extend("default" = "rotate"))]
    pub order: RunOrder,
    /// The random seed for `order = "shuffle"`.
    pub seed: u64,
    /// The time limit for one run, counted from the launch. A run that exceeds it fails. The
    /// default is 10 minutes for a run that is measured from launch to exit, and no limit
    /// otherwise.
    pub timeout: Option<Span>,
    /// How many runs may fail. If more runs fail, the outcome of the scenario is a failure.
    pub allowed_failures: u32,
    /// How many times an excluded run may be repeated, for each arm in each case. A run is excluded
    /// when a guard breaks, for example.
    pub replacements: u32,
    /// Run the baseline a second time at the end of each round, as an arm called `control`. The
    /// difference between the two shows how much the host drifts, and sets each metric's drift
    /// band.
    pub control: bool,
    /// How long to pause between one run and the next.
    #[schemars(extend("default" = "0s"))]
    pub cooldown: Span,
}

impl Protocol {
    /// The greatest number of rounds that the protocol names. A `budget` may allow more.
    pub fn named_rounds(&self) -> u32 {
        self.max_repetitions.unwrap_or(0).max(self.repetitions)
    }

    /// Whether the arms of a round run at the same time, and not in turns.
    pub fn runs_together(&self) -> bool {
        self.order == RunOrder::Together
    }

    /// Whether only the `budget` limits the number of rounds.
    pub fn is_open_ended(&self) -> bool {
        self.budget.is_some() && self.max_repetitions.is_none()
    }
}

impl Default for Protocol {
    fn default() -> Self {
        Self {
            warmup: Span::default(),
            steady: None,
            interval: Span::seconds(1),
            warmup_runs: 0,
            repetitions: 5,
            max_repetitions: None,
            budget: None,
            order: RunOrder::Rotate,
            seed: 0,
            timeout: None,
            allowed_failures: 0,
            replacements: 3,
            control: false,
            cooldown: Span::default(),
        }
    }
}

// The order of the arms within a round. `Protocol::order` describes the variants.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
pub enum RunOrder {
    Rotate,
    Alternate,
    Shuffle,
    Together,
}
