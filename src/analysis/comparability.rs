//! Decides whether two sets of results that were measured separately can be compared.

use std::collections::HashSet;

use indexmap::IndexSet;

use super::reasons::Mismatch;
use crate::manifest::method_changes;
use crate::results::StoredBaseline;
use crate::results::{Provenance, SelectedBaseline, StoredResults};

/// A candidate is compared with at most this many of the latest entries of a history.
const MAX_HISTORY_ENTRIES: usize = 50;

/// The differences in host, protocol and inputs that keep `candidate` from being gated against
/// `baseline`.
pub fn find_mismatches(baseline: &StoredResults, candidate: &StoredResults) -> Vec<Mismatch> {
    let mut mismatches = Vec::new();
    if let Some(baseline_host) = &baseline.provenance.host
        && let Some(candidate_host) = &candidate.provenance.host
        && baseline_host.identity() != candidate_host.identity()
    {
        mismatches.push(Mismatch::Host {
            baseline: baseline_host.identity(),
            candidate: candidate_host.identity(),
        });
    }

    let keys = method_changes(&baseline.scenario, &candidate.scenario);
    if !keys.is_empty() {
        mismatches.push(Mismatch::Protocol { keys });
    }

    let inputs = baseline.provenance.inputs.iter();
    let inputs = inputs.chain(&candidate.provenance.inputs);
    let input_names: IndexSet<&String> = inputs.map(|input| &input.name).collect();
    for name in input_names {
        if !is_same_input(name, &baseline.provenance, &candidate.provenance) {
            mismatches.push(Mismatch::Input { name: name.clone() });
        }
    }
    mismatches
}

/// An input whose path depends on the case has several files. Adding or removing a case adds or
/// removes a file without changing any, so it is enough that one side has all of the other's.
fn is_same_input(name: &str, baseline: &Provenance, candidate: &Provenance) -> bool {
    let before = input_hashes(name, baseline);
    let after = input_hashes(name, candidate);
    if before.is_empty() || after.is_empty() {
        return false;
    }
    before.is_subset(&after) || after.is_subset(&before)
}

fn input_hashes<'a>(name: &str, provenance: &'a Provenance) -> HashSet<&'a str> {
    let files = provenance.inputs.iter().filter(|input| input.name == name);
    files.map(|input| input.sha256.as_str()).collect()
}

/// Chooses from a history the latest entries that are of the same scenario as `candidate`, older
/// than it, and comparable with it. If none is comparable, the latest one is chosen all the same,
/// so that the gates can say what differs. A baseline that is not a history is returned as it is.
pub fn select_baseline(
    StoredBaseline(mut baseline): StoredBaseline,
    candidate: &StoredResults,
) -> SelectedBaseline {
    if !baseline.history {
        return baseline;
    }
    let scenario = candidate.scenario_name();
    let mut comparable = Vec::new();
    let mut latest_incomparable = None;
    for entry in baseline.entries {
        let is_older = entry.provenance.started < candidate.provenance.started;
        if !is_older || entry.scenario_name() != scenario {
            continue;
        }
        if find_mismatches(&entry, candidate).is_empty() {
            comparable.push(entry);
        } else {
            latest_incomparable = Some(entry);
        }
    }
    baseline.entries = if comparable.is_empty() {
        Vec::from_iter(latest_incomparable)
    } else {
        comparable.split_off(comparable.len().saturating_sub(MAX_HISTORY_ENTRIES))
    };
    baseline
}
