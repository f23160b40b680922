//! Says why the two sides of a comparison have no case in common.

use std::collections::HashSet;
use std::fmt;

use serde_json::Value;

use crate::analysis::experiment::Pairing;
use crate::results::Case;
use crate::results::import::{BenchmarkTool, CASE_LABEL};

/// The error lists at most this many cases of each side.
const MAX_LISTED_CASES: usize = 3;

/// Where the cases of a comparison come from.
#[derive(Clone, Copy)]
pub enum CaseSource {
    Matrix,
    Tool(BenchmarkTool),
}

#[derive(Debug, thiserror::Error)]
enum NoSharedCaseCause {
    #[error("the candidate has no runs")]
    NoCandidateRuns,
    #[error(
        "no arm of the candidate has runs in the baseline; each arm is compared with the stored arm of the same name, or with the only one"
    )]
    NoSharedArm,
    #[error("the two sides have no case in common, because their matrices differ")]
    MatricesDiffer,
    #[error(
        "the benchmarks ran with different GOMAXPROCS, which Go appends to their names; run both with the same `-cpu`"
    )]
    ProcessorCountsDiffer,
    #[error(
        "the two sides have no command in common; give the commands that are to be compared the same `--command-name`"
    )]
    CommandsDiffer,
    #[error("the two sides have no case in common, because their benchmarks have different names")]
    NamesDiffer,
    #[error(
        "the two sides have no case in common, because they share no value of `{0}`; `--key` says which fields make a case"
    )]
    LabelDiffers(String),
    #[error("the two sides have no case in common; `--key` says which fields make a case")]
    CombinationsDiffer,
}

/// The error of a comparison in which there is nothing to compare.
#[derive(Debug)]
pub struct NoSharedCase {
    cause: NoSharedCaseCause,
    baseline: Vec<Case>,
    candidate: Vec<Case>,
}

impl NoSharedCase {
    pub fn new(pairing: &Pairing, source: CaseSource) -> Self {
        let baseline = pairing.missing_cases.clone();
        let candidate = pairing.new_cases.clone();
        let cause = match source {
            _ if candidate.is_empty() => NoSharedCaseCause::NoCandidateRuns,
            CaseSource::Matrix if baseline.is_empty() => NoSharedCaseCause::NoSharedArm,
            CaseSource::Matrix => NoSharedCaseCause::MatricesDiffer,
            CaseSource::Tool(tool) => cause_in_imports(tool, &baseline, &candidate),
        };
        Self {
            cause,
            baseline,
            candidate,
        }
    }
}

impl std::error::Error for NoSharedCase {}

impl fmt::Display for NoSharedCase {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.cause.fmt(f)?;
        for (side, cases) in [("baseline", &self.baseline), ("candidate", &self.candidate)] {
            let named_cases = cases.iter().filter(|case| !case.is_empty());
            for case in named_cases.take(MAX_LISTED_CASES) {
                write!(f, "\n  the case {case} is only in the {side}")?;
            }
        }
        Ok(())
    }
}

fn cause_in_imports(
    tool: BenchmarkTool,
    baseline: &[Case],
    candidate: &[Case],
) -> NoSharedCaseCause {
    let labels = baseline
        .iter()
        .chain(candidate)
        .flat_map(|case| case.0.keys());
    let mut checked_labels = HashSet::new();
    for label in labels {
        if !checked_labels.insert(label) {
            continue;
        }
        let before = values_of(label, baseline);
        let after = values_of(label, candidate);
        if !before.is_disjoint(&after) {
            continue;
        }
        if label != CASE_LABEL {
            return NoSharedCaseCause::LabelDiffers(label.clone());
        }
        let share_go_name = !go_function_names(&before).is_disjoint(&go_function_names(&after));
        return match tool {
            BenchmarkTool::Hyperfine => NoSharedCaseCause::CommandsDiffer,
            BenchmarkTool::Go if share_go_name => NoSharedCaseCause::ProcessorCountsDiffer,
            _ => NoSharedCaseCause::NamesDiffer,
        };
    }
    NoSharedCaseCause::CombinationsDiffer
}

fn values_of<'a>(label: &str, cases: &'a [Case]) -> HashSet<Option<&'a str>> {
    let values = cases.iter().map(|case| case.0.get(label));
    values.map(|value| value.and_then(Value::as_str)).collect()
}

/// `names` without their `-GOMAXPROCS`.
fn go_function_names<'a>(names: &HashSet<Option<&'a str>>) -> HashSet<&'a str> {
    let mut function_names = HashSet::new();
    for &name in names.iter().flatten() {
        function_names.insert(match name.rsplit_once('-') {
            Some((function, count)) if count.parse::<u32>().is_ok() => function,
            _ => name,
        });
    }
    function_names
}
