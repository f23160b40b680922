//! The `protocol` section: how long, how often and in which order the arms are measured.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::units::Span;

// A new field also needs a variant of `manifest::section::ProtocolKey`; a unit test there checks
// this.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Protocol {
    /// How long to wait after `ready` and `setup`, before anything is measured.
    #[schemars(extend("default" = "0s"))]
    pub warmup: Span,
    /// The length of the measured window. Without it, and without phases, a run is measured from launch to exit.
    pub steady: Option<Span>,
    /// The time between samples.
    #[schemars(extend("default" = "1s"))]
    pub interval: Span,
    /// The number of rounds. Each round runs every arm once in every case.
    #[schemars(range(min = 1))]
    pub repetitions: u32,
    /// While a regression gate is undecided, go on up to this many rounds. The gates are looked at each time
    /// that the rounds have doubled, and these looks share the error budget.
    #[schemars(range(min = 1))]
    pub max_repetitions: Option<u32>,
    /// The order of the arms in each round: `rotate` is AB, BA, …; `alternate` is AB, AB, …; `shuffle` is by `seed`.
    #[schemars(extend("default" = "rotate"))]
    pub order: RunOrder,
    /// Seeds the shuffled order.
    pub seed: u64,
    /// A run fails if it is not over this long after its launch. It is 10 minutes for a run to exit unless given.
    pub timeout: Option<Span>,
    /// More failed runs than this fail the outcome.
    pub allowed_failures: u32,
    /// How many excluded runs are replaced, for each arm in each case.
    pub replacements: u32,
    /// Run the baseline again at the end of each round, as the arm `control`. Its distance from the baseline
    /// is each metric's drift band.
    pub control: bool,
    /// A pause between runs.
    #[schemars(extend("default" = "0s"))]
    pub cooldown: Span,
}

impl Protocol {
    /// The number of rounds that are run if no gate is decided earlier.
    pub fn max_rounds(&self) -> u32 {
        self.max_repetitions.unwrap_or(0).max(self.repetitions)
    }

    /// The round counts at which the gates are evaluated (the "looks" of a sequential test). The
    /// count doubles each time: 5 repetitions with a maximum of 30 give 5, 10, 20 and 30.
    pub fn looks(&self) -> Vec<u32> {
        let doubling = std::iter::successors(Some(self.repetitions.max(1)), |rounds| {
            rounds.checked_mul(2)
        });
        doubling
            .take_while(|rounds| *rounds < self.max_rounds())
            .chain([self.max_rounds()])
            .collect()
    }

    /// The fraction of the significance level that the look after `rounds` rounds may spend. The
    /// last look gets half, and the earlier ones share the other half equally.
    pub fn alpha_share_of_look(&self, rounds: u32) -> f64 {
        let earlier_looks = self.looks().len() - 1;
        if earlier_looks == 0 {
            1.0
        } else if rounds >= self.max_rounds() {
            0.5
        } else {
            0.5 / earlier_looks as f64
        }
    }
}

impl Default for Protocol {
    fn default() -> Self {
        Self {
            warmup: Span::default(),
            steady: None,
            interval: Span::seconds(1),
            repetitions: 5,
            max_repetitions: None,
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
}
