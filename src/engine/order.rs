//! The order of the runs.

use crate::manifest::{Protocol, RunOrder};

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Slot {
    /// An index into the manifest's settings, which are case by case.
    pub setting: usize,
    pub repetition: u32,
}

/// Round by round; in each round case by case, so that the arms being compared run next to each other.
pub fn slots(protocol: &Protocol, cases: usize, arms: usize) -> Vec<Slot> {
    let mut random = fastrand::Rng::with_seed(protocol.seed);
    let mut slots = Vec::new();
    for repetition in 1..=protocol.max_rounds() {
        for case in 0..cases {
            let mut all: Vec<usize> = (0..arms).collect();
            // The control closes every round.
            let turns = &mut all[..arms - usize::from(protocol.control)];
            match protocol.order {
                RunOrder::Rotate => turns.rotate_left((repetition as usize - 1) % turns.len()),
                RunOrder::Alternate => {}
                RunOrder::Shuffle => random.shuffle(turns),
            }
            slots.extend(all.into_iter().map(|arm| Slot {
                setting: case * arms + arm,
                repetition,
            }));
        }
    }
    slots
}
