//! The stopping rule, which decides whether more rounds are needed.
//!
//! As in a group sequential test, the gates are judged only after certain numbers of rounds, which
//! are called looks. With `repetitions = 5` and `max_repetitions = 20` they are 5, 10 and 20. The
//! `apply` stops at the first look at which no gate is undecided.

use anyhow::Result;

use crate::analysis;
use crate::manifest::Protocol;
use crate::results::{ResultsFolder, RunRecord};

/// The look to work towards at the start. A resumed `apply` goes on to the look that its latest
/// stored round belongs to.
pub fn first_look(protocol: &Protocol, stored_runs: &[RunRecord]) -> Option<u32> {
    let latest_round = stored_runs.iter().map(|run| run.repetition).max();
    let latest_round = latest_round.unwrap_or(0);
    let mut looks = protocol.looks().into_iter();
    looks.find(|look| *look >= latest_round)
}

/// Judges the stored runs, and returns the look after `current_look` if a gate needs more rounds.
pub fn next_look(
    protocol: &Protocol,
    folder: &ResultsFolder,
    current_look: u32,
) -> Result<Option<u32>> {
    let judged = analysis::judge(folder.read()?)?;
    let next_look = judged.summary.next_look(protocol);
    Ok(next_look.filter(|look| *look > current_look))
}
