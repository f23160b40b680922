//! The runs sorted by case and arm, and the values that count.

use indexmap::IndexMap;

use super::Level;
use crate::manifest::Scenario;
use crate::results::{Case, Metric, RunRecord, RunStatus};
use crate::stats::median;

pub const UNFINISHED: &str = "the planned runs were not all made";

pub struct Evidence<'a> {
    scenario: &'a Scenario,
    runs: IndexMap<(Case, &'a str), Vec<&'a RunRecord>>,
}

/// One metric in one arm and case.
pub struct Sample<'a> {
    pub metric: &'a Metric,
    pub case: &'a Case,
    pub arm: &'a str,
    runs: &'a [&'a RunRecord],
    /// One for each `ok` run that has a value. None is dropped for its size.
    pub values: Vec<f64>,
}

fn count(runs: &[&RunRecord], status: RunStatus) -> usize {
    runs.iter().filter(|run| run.status == status).count()
}

impl<'a> Evidence<'a> {
    pub fn new(scenario: &'a Scenario, all: &'a [RunRecord]) -> Self {
        let mut runs: IndexMap<_, Vec<_>> = IndexMap::new();
        for case in scenario.cases() {
            runs.extend(
                scenario
                    .arms()
                    .into_iter()
                    .map(|arm| ((case.clone(), arm), Vec::new())),
            );
        }
        all.iter().for_each(|run| {
            runs.entry((run.case.clone(), run.arm.as_str()))
                .or_default()
                .push(run)
        });
        Self { scenario, runs }
    }

    fn of(&self, case: &Case, arm: &'a str) -> &[&'a RunRecord] {
        self.runs
            .get(&(case.clone(), arm))
            .map_or(&[], Vec::as_slice)
    }

    pub fn sample(&'a self, metric: &'a Metric, case: &'a Case, arm: &'a str) -> Sample<'a> {
        let mut sample = Sample {
            metric,
            case,
            arm,
            runs: self.of(case, arm),
            values: Vec::new(),
        };
        sample.values = sample.by_run().map(|(_, value)| value).collect();
        sample
    }

    /// The look that `case` has reached or is on its way to. Cases that ran as separate jobs differ in it.
    pub fn look(&self, case: &Case, stored_baseline: bool) -> u32 {
        let arms = self
            .scenario
            .arms()
            .into_iter()
            .skip(stored_baseline.into());
        let runs = arms
            .flat_map(|arm| self.of(case, arm))
            .filter(|run| run.status != RunStatus::Interrupted);
        let (rounds, protocol) = (
            runs.map(|run| run.repetition).max().unwrap_or(0),
            &self.scenario.protocol,
        );
        protocol
            .looks()
            .into_iter()
            .find(|look| *look >= rounds)
            .unwrap_or(protocol.max_rounds())
    }

    /// Why the runs as a whole cannot support a pass.
    pub fn doubt(&self, stored_baseline: bool) -> Option<String> {
        let baseline = self.scenario.baseline();
        let made_now = self
            .runs
            .iter()
            .filter(|((_, arm), _)| !stored_baseline || *arm != baseline);
        made_now
            .filter(|(_, runs)| count(runs, RunStatus::Skipped) == 0)
            .find_map(|((case, arm), runs)| {
                let last = runs
                    .iter()
                    .rfind(|run| run.status != RunStatus::Interrupted);
                let subject = case.qualify(arm);
                if last.is_none_or(|run| run.repetition < self.look(case, stored_baseline)) {
                    Some(UNFINISHED.into())
                } else if count(runs, RunStatus::Ok) == 0 {
                    Some(format!("no run of {subject} was usable"))
                } else {
                    let failed =
                        [runs, self.of(case, baseline)].map(|runs| count(runs, RunStatus::Failed));
                    (failed[0] > failed[1])
                        .then(|| format!("{subject} failed more often than the baseline"))
                }
            })
    }
}

impl Sample<'_> {
    fn ok_runs(&self) -> impl Iterator<Item = &RunRecord> {
        self.runs
            .iter()
            .copied()
            .filter(|run| run.status == RunStatus::Ok)
    }

    pub fn by_run(&self) -> impl Iterator<Item = (&RunRecord, f64)> {
        self.ok_runs()
            .filter_map(|run| Some((run, *run.readings.metrics.get(&self.metric.name)?)))
    }

    pub fn failures(&self) -> usize {
        count(self.runs, RunStatus::Failed)
    }

    /// Why some value is incomplete.
    pub fn lower_bound(&self) -> Option<&String> {
        self.ok_runs()
            .find_map(|run| run.readings.lower_bounds.get(&self.metric.name))
    }

    /// Why nothing can pass on these values.
    pub fn flaw(&self) -> Option<String> {
        let (arm, name) = (self.arm, &self.metric.name);
        if let Some(run) = self
            .ok_runs()
            .find(|run| !run.readings.metrics.contains_key(name))
        {
            let (absent, all) = (
                self.ok_runs().count() - self.values.len(),
                self.ok_runs().count(),
            );
            let reading = run.readings.get(name);
            return Some(format!(
                "absent in {absent} of {all} runs of {arm}: {}",
                reading.reason().unwrap_or_default()
            ));
        }
        let none = || {
            if count(self.runs, RunStatus::Skipped) > 0 {
                format!("{arm} was skipped")
            } else {
                format!("{arm} has no usable run")
            }
        };
        self.values.is_empty().then(none).or_else(|| {
            Some(format!(
                "only a lower bound is known for {arm}: {}",
                self.lower_bound()?
            ))
        })
    }

    /// What stands for the arm.
    pub fn typical(&self) -> Option<f64> {
        Some(self.level()?.figure(self.metric))
    }

    pub fn level(&self) -> Option<Level> {
        Some(Level {
            metric: self.metric.name.clone(),
            case: self.case.clone(),
            arm: self.arm.into(),
            n: self.values.len(),
            median: median(&self.values)?,
            min: self.values.iter().copied().reduce(f64::min)?,
            max: self.values.iter().copied().reduce(f64::max)?,
            lower_bound: self.lower_bound().is_some(),
        })
    }
}
