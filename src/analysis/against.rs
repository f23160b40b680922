//! Results that were not interleaved, set side by side as the two arms of one scenario.

use std::collections::HashSet;

use indexmap::{IndexMap, IndexSet};

use super::evidence::{Evidence, UNFINISHED};
use super::summary::{Basis, BasisKind, Gap, Outcome};
use super::trend::Series;
use super::{JudgedScenario, summarise};
use crate::manifest::{Scenario, launch_changes, method_changes};
use crate::results::history::StoredBaseline;
use crate::results::{
    Case, Fingerprint, Provenance, Readings, RunRecord, RunStatus, SelectedBaseline, StoredResults,
};
use crate::stats::flag_outliers;

pub(super) const CANDIDATE: &str = "candidate";

/// Why `new` cannot be gated against `old`: another host, protocol or input.
pub fn mismatches(old: &StoredResults, new: &StoredResults) -> Vec<String> {
    let [before, now] = [old, new].map(|stored| &stored.provenance);
    let mut found = Vec::new();
    if let Some((before, now)) = before
        .host
        .as_ref()
        .zip(now.host.as_ref())
        .filter(|(a, b)| a.identity() != b.identity())
    {
        found.push(format!(
            "the host was {}, and is {}",
            before.identity(),
            now.identity()
        ));
    }
    let changed = method_changes(&old.scenario, &new.scenario);
    found.extend(
        (!changed.is_empty()).then(|| format!("the protocol differs in {}", changed.join(", "))),
    );
    let hashes = |inputs: &[Fingerprint], name: &str| -> HashSet<String> {
        inputs
            .iter()
            .filter(|input| input.name == name)
            .map(|input| input.sha256.clone())
            .collect()
    };
    for name in before
        .inputs
        .iter()
        .chain(&now.inputs)
        .map(|input| &input.name)
        .collect::<IndexSet<_>>()
    {
        let (before, now) = (hashes(&before.inputs, name), hashes(&now.inputs, name));
        // A case more or less brings its own file, and changes none.
        let same = !before.is_empty()
            && !now.is_empty()
            && (before.is_subset(&now) || now.is_subset(&before));
        found.extend((!same).then(|| format!("the input {name} differs")));
    }
    found
}

/// What may be the very change that is judged, and may be a mistake.
fn doubts(old: &StoredResults, new: &StoredResults) -> Vec<String> {
    let mut found = Vec::from_iter((old.scenario_name() != new.scenario_name()).then(|| {
        format!(
            "The stored results are of the scenario {}.",
            old.scenario_name()
        )
    }));
    let changed = launch_changes(&old.scenario, &new.scenario);
    found.extend(
        (!changed.is_empty())
            .then(|| format!("The two scenarios differ in {}.", changed.join(", "))),
    );
    if let Some(arm) = arms(new)
        .first()
        .filter(|_| arms(new).len() == 1 && arms(old).len() > 1)
        .and_then(|arm| counterpart(old, arm))
    {
        found.push(format!(
            "Of the stored arms, the one that is compared with is {arm}, whatever its own verdict was."
        ));
    }
    found
}

/// Of a history, the latest entries of the same scenario that `new` can be compared with. If there are none, the
/// latest of all, so that the gates can say what differs.
pub fn select_baseline(
    StoredBaseline(mut past): StoredBaseline,
    new: &StoredResults,
) -> SelectedBaseline {
    const MOST_ENTRIES: usize = 50;
    if past.history {
        let name = new.scenario_name();
        past.entries.retain(|entry| {
            entry.scenario_name() == name && entry.provenance.started < new.provenance.started
        });
        let (mut same, mut other): (Vec<_>, Vec<_>) = past
            .entries
            .into_iter()
            .partition(|entry| mismatches(entry, new).is_empty());
        past.entries = same.split_off(same.len().saturating_sub(MOST_ENTRIES));
        past.entries
            .extend(other.pop().filter(|_| past.entries.is_empty()));
    }
    past
}

/// The arms that were run, other than a control.
fn arms(stored: &StoredResults) -> IndexSet<&str> {
    let control =
        Scenario::from_resolved(&stored.scenario).is_ok_and(|scenario| scenario.protocol.control);
    stored
        .runs
        .iter()
        .map(|run| &*run.arm)
        .filter(|arm| !control || *arm != crate::manifest::CONTROL)
        .collect()
}

/// The stored arm that `arm` is compared with: its namesake, or else the only one.
fn counterpart<'a>(stored: &'a StoredResults, arm: &str) -> Option<&'a str> {
    let arms = arms(stored);
    arms.get(arm)
        .or(arms.first().filter(|_| arms.len() == 1))
        .copied()
}

/// Judges `new` with the gates of `scenario`. Without `keep_new_cases`, those that the reference lacks are only listed.
pub fn against(
    mut scenario: Scenario,
    new: &StoredResults,
    reference: &SelectedBaseline,
    keep_new_cases: bool,
) -> JudgedScenario {
    let own_arms = arms(new);
    // An arm or a case that was never reached has no run to be found by below.
    let is_unfinished = new.provenance.host.is_some()
        && Evidence::new(&scenario, &new.runs)
            .doubt(false)
            .is_some_and(|why| why == UNFINISHED);
    let case_of = |arm: &str, case: &Case| {
        let named = (own_arms.len() > 1).then(|| ("arm".to_owned(), arm.into()));
        Case(case.0.clone().into_iter().chain(named).collect())
    };
    let stored_name = if reference.history {
        "history"
    } else {
        "baseline"
    };
    let (mut metrics, mut warnings) = (new.provenance.metrics.clone(), Vec::new());
    let (mut old_runs, mut artifacts) = (Vec::new(), Vec::new());
    for arm in &own_arms {
        let earlier: Vec<_> = reference
            .entries
            .iter()
            .filter_map(|entry| Some((entry, counterpart(entry, arm)?)))
            .collect();
        let runs = if reference.history {
            entries_as_runs(&earlier)
        } else {
            runs_of(&earlier)
        };
        old_runs.extend(runs.into_iter().map(|run| RunRecord {
            arm: stored_name.into(),
            case: case_of(arm, &run.case),
            ..run
        }));
        let sides = earlier
            .last()
            .map(|(entry, arm)| (*entry, *arm, stored_name))
            .into_iter()
            .chain([(new, *arm, CANDIDATE)]);
        for (stored, arm, side) in sides {
            let prints = stored
                .provenance
                .artifacts
                .iter()
                .filter(|print| print.name == arm);
            artifacts.extend(prints.map(|print| Fingerprint {
                name: side.into(),
                ..print.clone()
            }));
        }
    }
    for old in reference
        .entries
        .last()
        .iter()
        .flat_map(|entry| &entry.provenance.metrics)
    {
        match metrics.iter().find(|metric| metric.name == old.name) {
            Some(metric) if metric.unit != old.unit => {
                warnings.push(format!(
                    "{} was in {} and is in {}, so it is not compared.",
                    old.name, old.unit, metric.unit
                ));
                old_runs
                    .iter_mut()
                    .for_each(|run| _ = run.readings.metrics.shift_remove(&old.name));
            }
            // A gate on a metric that has gone must not go with it.
            None if !reference.history => metrics.push(old.clone()),
            _ => {}
        }
    }
    let new_runs = new.runs.iter().filter(|run| own_arms.contains(&*run.arm));
    let new_runs: Vec<_> = new_runs
        .map(|run| RunRecord {
            arm: CANDIDATE.into(),
            case: case_of(&run.arm, &run.case),
            ..run.clone()
        })
        .collect();

    let [old_cases, new_cases] = [&old_runs, &new_runs].map(|runs| {
        runs.iter()
            .map(|run| run.case.clone())
            .collect::<IndexSet<_>>()
    });
    let only = |case: &Case, side: &str| Gap {
        what: format!("the case {case}"),
        why: format!("only in the {side}"),
    };
    let lost_cases: Vec<Case> = old_cases.difference(&new_cases).cloned().collect();
    let mut gaps: Vec<_> = lost_cases
        .iter()
        .map(|case| only(case, stored_name))
        .collect();
    gaps.extend(
        new_cases
            .difference(&old_cases)
            .filter(|case| !case.0.is_empty())
            .map(|case| only(case, CANDIDATE)),
    );
    let left_over = reference.entries.last().map(arms).unwrap_or_default();
    let left_over = left_over
        .iter()
        .filter(|arm| !keep_new_cases && left_over.len() > 1 && !own_arms.contains(**arm));
    gaps.extend(left_over.map(|arm| Gap {
        what: format!("the arm {arm}"),
        why: format!("only in the {stored_name}"),
    }));

    let cases: IndexSet<_> = new_cases
        .into_iter()
        .filter(|case| keep_new_cases || old_cases.contains(case))
        .collect();
    let runs = old_runs
        .into_iter()
        .chain(new_runs)
        .filter(|run| cases.contains(&run.case))
        .collect();
    let notes = |stored: &StoredResults, arm: Option<&str>| {
        Scenario::from_resolved(&stored.scenario)
            .ok()
            .and_then(|mut scenario| scenario.artifacts.shift_remove(arm?))
    };
    let only_arm = own_arms.first().copied().filter(|_| own_arms.len() == 1);
    let old_arm = reference
        .entries
        .last()
        .and_then(|entry| notes(entry, counterpart(entry, only_arm?)));
    scenario.set_sides(
        [
            (stored_name, old_arm.unwrap_or_default()),
            (CANDIDATE, notes(new, only_arm).unwrap_or_default()),
        ],
        cases.into_iter().collect(),
    );

    let mut mismatched: Vec<String> = reference.mismatches.clone();
    mismatched.extend(
        reference
            .entries
            .last()
            .map(|entry| mismatches(entry, new))
            .unwrap_or_default(),
    );
    let kind = match (reference.history, &new.provenance.host) {
        (true, _) => BasisKind::History,
        (false, Some(_)) => BasisKind::Results,
        (false, None) => BasisKind::Imported,
    };
    let basis = Basis {
        kind,
        source: reference.source.clone(),
        mismatches: mismatched,
    };
    let artifacts = artifacts.into_iter().fold(Vec::new(), |mut all, print| {
        all.extend((!all.contains(&print)).then_some(print));
        all
    });
    let provenance = Provenance {
        metrics,
        artifacts,
        ..new.provenance.clone()
    };
    let mut summary = summarise(&scenario, provenance, runs, Some(basis));
    if is_unfinished && summary.outcome != Outcome::Fail {
        (summary.outcome, summary.why) = (Outcome::Inconclusive, UNFINISHED.into());
    }
    // A gate must not pass because what it covers has gone.
    let is_gated =
        |case: &&Case| !keep_new_cases && scenario.gates.values().any(|gate| gate.covers(case));
    if let Some(case) = lost_cases
        .iter()
        .find(is_gated)
        .filter(|_| summary.outcome == Outcome::Pass)
    {
        (summary.outcome, summary.why) = (
            Outcome::Inconclusive,
            format!("the gated case {case} is only in the {stored_name}"),
        );
    }
    summary.warnings.extend(
        warnings.into_iter().chain(
            reference
                .entries
                .last()
                .iter()
                .flat_map(|old| doubts(old, new)),
        ),
    );
    summary.not_covered.extend(gaps);
    JudgedScenario { scenario, summary }
}

fn runs_of(earlier: &[(&StoredResults, &str)]) -> Vec<RunRecord> {
    let runs = earlier
        .iter()
        .flat_map(|(entry, arm)| entry.runs.iter().filter(move |run| run.arm == *arm));
    runs.map(|run| RunRecord {
        id: format!("stored-{}", run.id),
        ..run.clone()
    })
    .collect()
}

/// One run for each entry and case, with the entry's figure for each metric since that metric last changed.
/// A stray figure is left out: it would widen the interval until nothing could fail.
fn entries_as_runs(earlier: &[(&StoredResults, &str)]) -> Vec<RunRecord> {
    let mut runs: IndexMap<(usize, Case), Readings> = IndexMap::new();
    for series in Series::all(earlier) {
        let since = if series.metric.deterministic {
            series.points.len() - 1
        } else {
            series.changes().pop().unwrap_or(0)
        };
        let values: Vec<f64> = series.points[since..]
            .iter()
            .filter_map(|point| point.reading.value())
            .collect();
        for (point, _) in series.points[since..]
            .iter()
            .zip(flag_outliers(&values))
            .filter(|(_, is_stray)| !is_stray)
        {
            runs.entry((point.entry, series.case.clone()))
                .or_default()
                .insert(series.metric.name.clone(), point.reading.clone());
        }
    }
    runs.sort_by(|a, _, b, _| a.0.cmp(&b.0));
    let run = |((entry, case), readings): ((usize, Case), Readings)| {
        let provenance = &earlier[entry].0.provenance;
        RunRecord {
            started: provenance.started,
            readings,
            ..RunRecord::new(provenance.label(), "", case, 1, RunStatus::Ok)
        }
    };
    runs.into_iter().map(run).collect()
}
