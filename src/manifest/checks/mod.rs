//! The checks that a schema cannot make.

mod gates;
mod names;
mod structure;

pub use gates::check_gates;
pub use structure::check as structure;

use super::diagnostic::{InvalidManifest, Problem, Source, suggest};
use super::node::{Node, key_path};
use super::texts::{self, Text};
use super::types::Scenario;
use super::{ArmCase, SCHEMA, catalogue, derivation, validate};
use crate::results::Metric;
use crate::template::Scope;

const MOST_RUNS: f64 = 10_000.0;

/// Checks the keys, types and spellings. A mistake is added to `found` and repaired in `root`, so that the later
/// checks can still be made. `None` if some cannot be repaired.
pub fn form(
    sources: &[Source],
    root: &mut Node,
    found: &mut InvalidManifest,
) -> anyhow::Result<Option<Vec<Text>>> {
    // A repaired key shows the mistakes in its value, and a repaired `kind` those in its table.
    for _ in 0..6 {
        let json = root.to_json();
        let (mut problems, mut texts) =
            (validate::against_schema(&json, &SCHEMA)?, texts::find(root));
        let constants = Scope::new(&sources[0].dir, true).with("vars", json.get("vars"));
        problems.extend(texts::render_constants(root, &mut texts, &constants));
        problems.extend(texts.iter().filter_map(Text::check));
        if problems.is_empty() {
            return Ok(Some(texts));
        }
        found.add(sources, root, &problems);
        if problems
            .iter()
            .filter_map(|problem| root.repair(&problem.at, problem.repair.as_ref()?))
            .count()
            == 0
        {
            break;
        }
    }
    Ok(None)
}

/// This comes before anything is worked out for each case.
pub fn size(scenario: &Scenario) -> Option<Problem> {
    let cases: f64 = scenario
        .matrix
        .values()
        .map(|values| values.len() as f64)
        .product();
    let rounds = f64::from(scenario.protocol.max_rounds());
    let runs = cases * scenario.arms().len() as f64 * rounds;
    let key = if scenario.protocol.max_repetitions.is_some() {
        "max_repetitions"
    } else {
        "repetitions"
    };
    let at = if cases > rounds {
        key_path!["matrix"]
    } else {
        key_path!["protocol", key]
    };
    (runs > MOST_RUNS).then(|| {
        Problem::in_key(
            at,
            format!("this plans {runs} runs, and the limit is {MOST_RUNS}"),
        )
    })
}

/// Whether the metrics' names are distinct, and whatever names a metric finds one that suits it.
pub fn metrics(scenario: &Scenario, settings: &[ArmCase], stored_baseline: bool) -> Vec<Problem> {
    let Some((first, others)) = settings.split_first() else {
        return Vec::new();
    };
    let (placed, mut problems) = catalogue::metrics(scenario, None, &first.scope);
    let derived_well = problems.is_empty();
    problems.extend(names::check(scenario, &placed));
    let metrics: Vec<Metric> = placed.into_iter().map(|(_, metric)| metric).collect();
    // A gate on a derived metric that has a mistake would only be told that there is no such metric.
    if !derived_well {
        return problems;
    }
    for name in scenario.derived.keys() {
        problems.extend(
            others.iter().find_map(|other| {
                derivation::metrics(scenario, name, &metrics, &other.scope).err()
            }),
        );
    }
    for (index, name) in scenario.headline.iter().enumerate() {
        let why = || {
            format!(
                "there is no metric `{name}`{}",
                suggest(name, Metric::known_names(&metrics))
            )
        };
        let unknown = !metrics.iter().any(|metric| metric.matches_name(name));
        problems.extend(unknown.then(|| Problem::new(key_path!["headline", index], why())));
    }
    problems.extend(gates::suited(scenario, &metrics));
    problems.extend(gates::able_to_fail(scenario, &metrics).filter(|_| !stored_baseline));
    problems
}
