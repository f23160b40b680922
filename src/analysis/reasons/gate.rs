//! Why one gate passed, failed or was inconclusive.

use std::fmt;

use super::mismatch::Mismatch;
use super::work::WorkDifference;
use crate::analysis::verdict::Outcome;
use crate::manifest::Tolerance;
use crate::results::Aggregate;
use crate::stats::{MIN_HISTORY_ENTRIES, SIGNIFICANCE_LEVEL};
use crate::units::{Scale, Unit, format_percent_change, format_value};

const WITHOUT_SHARING: &str = "if no process outside the app shared its pages";

/// What decided one gate on one metric, case and arm. In the variants for `min` and `max` gates,
/// `limits` is the gate's own description of them, such as "at most 300 MB".
#[derive(Clone, Debug)]
pub enum GateReason {
    /// The change is statistically significant, and its estimate is beyond the tolerance.
    Regression {
        change: MeasuredChange,
        allowed: AllowedRegression,
    },
    /// The bad end of the confidence interval is within the tolerance.
    RegressionRuledOut {
        change: MeasuredChange,
        allowed: AllowedRegression,
    },
    /// The confidence interval is too wide to show a regression or to rule one out.
    Undecided {
        change: MeasuredChange,
        allowed: AllowedRegression,
        prospects: Option<Prospects>,
    },
    /// The arm has significantly more runs that are far worse than usual than the baseline has.
    OftenFarWorse(FarWorseRuns),
    /// The typical run would pass, but too many of the others are far worse.
    MayBeOftenFarWorse {
        change: MeasuredChange,
        runs: FarWorseRuns,
        is_against_history: bool,
    },
    /// There are too few runs for a confidence interval.
    TooFewRuns {
        prospects: Option<Prospects>,
    },
    /// There are too few entries in the history for a prediction interval.
    HistoryTooShort {
        entries: usize,
    },
    /// The gate is on a footprint, and was decided without the effect of other processes on it.
    WithoutOutsideSharing(Box<GateReason>),
    /// A limit on a footprint would be decided otherwise if no other process mapped its pages.
    DependsOnOutsideSharing {
        measured: Box<GateReason>,
        without: Box<GateReason>,
    },
    NotComparable(Vec<Mismatch>),
    FlawedSample(SampleFlaw),
    /// The arm's median, or its maximum, is outside the limits.
    OutOfBounds {
        aggregate: Aggregate,
        value: f64,
        unit: Unit,
        limits: String,
    },
    WithinBounds {
        limits: String,
    },
    /// The arm's median, or its maximum, is within the limits, but some of its runs are not.
    SomeRunsOutOfBounds {
        aggregate: Aggregate,
        limits: String,
        outside: usize,
        total: usize,
    },
}

impl GateReason {
    /// The outcome that follows from this reason.
    pub fn outcome(&self) -> Outcome {
        match self {
            Self::Regression { .. } | Self::OftenFarWorse(_) | Self::OutOfBounds { .. } => {
                Outcome::Fail
            }
            Self::RegressionRuledOut { .. } | Self::WithinBounds { .. } => Outcome::Pass,
            Self::WithoutOutsideSharing(reason) => reason.outcome(),
            Self::Undecided { .. }
            | Self::MayBeOftenFarWorse { .. }
            | Self::DependsOnOutsideSharing { .. }
            | Self::TooFewRuns { .. }
            | Self::HistoryTooShort { .. }
            | Self::NotComparable(_)
            | Self::FlawedSample(_)
            | Self::SomeRunsOutOfBounds { .. } => Outcome::Inconclusive,
        }
    }

    /// About how many runs per arm should decide the gate. `None` if it is decided, or if more runs
    /// cannot help.
    pub fn runs_needed(&self) -> Option<u32> {
        match self {
            Self::MayBeOftenFarWorse {
                runs,
                is_against_history: false,
                ..
            } => Some(2 * runs.arm_runs as u32),
            Self::WithoutOutsideSharing(reason) => reason.runs_needed(),
            _ => Some(self.prospects()?.runs_needed),
        }
    }

    /// The estimate and the interval that a regression gate was judged on, if they decided it.
    pub fn change(&self) -> Option<&MeasuredChange> {
        match self {
            Self::Regression { change, .. }
            | Self::RegressionRuledOut { change, .. }
            | Self::Undecided { change, .. }
            | Self::MayBeOftenFarWorse { change, .. } => Some(change),
            Self::WithoutOutsideSharing(reason) => reason.change(),
            _ => None,
        }
    }

    fn prospects(&self) -> Option<&Prospects> {
        match self {
            Self::Undecided { prospects, .. } | Self::TooFewRuns { prospects } => {
                prospects.as_ref()
            }
            Self::WithoutOutsideSharing(reason) => reason.prospects(),
            _ => None,
        }
    }

    /// The reason in words, without its prospects.
    fn main_clause(&self) -> String {
        match self {
            Self::Regression { change, allowed } => {
                format!("{change} is a regression of more than {allowed}")
            }
            Self::RegressionRuledOut { change, allowed } => {
                format!("{change} rules out a regression of more than {allowed}")
            }
            Self::Undecided {
                change, allowed, ..
            } => {
                format!("{change} neither shows nor rules out a regression of more than {allowed}")
            }
            Self::OftenFarWorse(runs) => format!("{runs}, which is more than chance explains"),
            Self::MayBeOftenFarWorse { change, runs, .. } => {
                format!("the typical run is at {change}, but {runs}")
            }
            Self::TooFewRuns { .. } => {
                "there are too few usable runs for a confidence interval".into()
            }
            Self::HistoryTooShort { entries } => format!(
                "the gate needs {MIN_HISTORY_ENTRIES} entries since the metric's last change point, and the history has {entries}"
            ),
            Self::NotComparable(mismatches) => {
                let clauses: Vec<String> = mismatches.iter().map(ToString::to_string).collect();
                format!("the results are not comparable: {}", clauses.join("; "))
            }
            Self::WithoutOutsideSharing(reason) => {
                format!("{WITHOUT_SHARING}, {}", reason.main_clause())
            }
            Self::DependsOnOutsideSharing { measured, without } => {
                format!("{measured}, but {WITHOUT_SHARING}, {without}")
            }
            Self::FlawedSample(flaw) => flaw.to_string(),
            Self::OutOfBounds {
                aggregate,
                value,
                unit,
                limits,
            } => format!(
                "the {} is {}, and must be {limits}",
                aggregate_noun(*aggregate),
                format_value(*value, unit)
            ),
            Self::WithinBounds { limits } => format!("every run is {limits}"),
            Self::SomeRunsOutOfBounds {
                aggregate,
                limits,
                outside,
                total,
            } => format!(
                "the {} is {limits}, but {outside} of {total} runs are not",
                aggregate_noun(*aggregate)
            ),
        }
    }
}

impl fmt::Display for GateReason {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.main_clause())?;
        if let Some(prospects) = self.prospects() {
            write!(f, "; {prospects}")?;
        }
        Ok(())
    }
}

fn aggregate_noun(aggregate: Aggregate) -> &'static str {
    match aggregate {
        Aggregate::Median => "median",
        Aggregate::Max => "maximum",
    }
}

/// Why an arm's values are incomplete, so that no gate can pass on them. Each `reason` is the text
/// that a run recorded.
#[derive(Clone, Debug)]
pub enum SampleFlaw {
    Absent {
        arm: String,
        absent_runs: usize,
        usable_runs: usize,
        reason: String,
    },
    Skipped {
        arm: String,
    },
    NoUsableRun {
        arm: String,
    },
    LowerBound {
        arm: String,
        reason: String,
        /// The same metric for the groups of processes for which every run has it in full.
        exact_alternatives: Vec<String>,
    },
    Partial {
        arm: String,
        reason: String,
    },
    /// An optional step failed or timed out more often than in the baseline.
    StepLessSuccessful {
        arm: String,
        step: String,
        unsuccessful: u64,
        total: u64,
    },
    /// The app gave an accepted exit code more often than in the baseline.
    OtherExitCode {
        arm: String,
        code: i32,
        count: usize,
        total: usize,
    },
    /// The arm did less than the baseline, so its costs are those of a smaller job.
    LessWork {
        arm: String,
        difference: WorkDifference,
    },
    /// Only the baseline has a value for a metric that counts work.
    UnknownWork {
        arm: String,
        metric: String,
    },
    /// Failed runs have no values, and they may be the very runs that cost the most.
    MoreFailuresThanBaseline {
        arm: String,
    },
}

impl fmt::Display for SampleFlaw {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Absent {
                arm,
                absent_runs,
                usable_runs,
                reason,
            } => write!(
                f,
                "the metric is absent in {absent_runs} of {usable_runs} runs of {arm}: {reason}"
            ),
            Self::Skipped { arm } => write!(f, "{arm} was skipped"),
            Self::NoUsableRun { arm } => write!(f, "{arm} has no usable run"),
            Self::LowerBound {
                arm,
                reason,
                exact_alternatives,
            } => {
                write!(f, "only a lower bound is known for {arm}: {reason}")?;
                if !exact_alternatives.is_empty() {
                    let names = exact_alternatives.join(" or ");
                    write!(f, "; {names} is exact, and can be gated instead")?;
                }
                Ok(())
            }
            Self::Partial { arm, reason } => {
                write!(f, "the value for {arm} is only partial: {reason}")
            }
            Self::StepLessSuccessful {
                arm,
                step,
                unsuccessful,
                total,
            } => write!(
                f,
                "in {arm}, the optional step {step} failed or timed out {unsuccessful} of {total} \
                times, which is more often than in the baseline"
            ),
            Self::OtherExitCode {
                arm,
                code,
                count,
                total,
            } => write!(
                f,
                "{arm} exited with code {code} in {count} of {total} runs, which is more often \
                than the baseline did"
            ),
            Self::LessWork { arm, difference } => {
                write!(f, "{arm} did less work than the baseline: {difference}")
            }
            Self::UnknownWork { arm, metric } => {
                write!(
                    f,
                    "{arm} may have done less work than the baseline: it has no {metric}"
                )
            }
            Self::MoreFailuresThanBaseline { arm } => {
                write!(f, "{arm} failed more often than the baseline")
            }
        }
    }
}

/// How many runs of each side are far worse than usual.
#[derive(Clone, Copy, Debug)]
pub struct FarWorseRuns {
    pub in_baseline: usize,
    pub baseline_runs: usize,
    pub in_arm: usize,
    pub arm_runs: usize,
    /// The counts are of runs that are far better than usual instead, which the arm lacks.
    pub are_better: bool,
}

impl fmt::Display for FarWorseRuns {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let verb = if self.in_arm == 1 { "is" } else { "are" };
        let side = if self.are_better { "better" } else { "worse" };
        write!(
            f,
            "{} of {} runs {verb} far {side} than usual, against {} of {} in the baseline",
            self.in_arm, self.arm_runs, self.in_baseline, self.baseline_runs
        )
    }
}

/// A gate's tolerance on a metric in `unit`, displayed as in "5%" or "20 MB".
#[derive(Clone, Debug)]
pub struct AllowedRegression {
    pub tolerance: Tolerance,
    pub unit: Unit,
}

impl fmt::Display for AllowedRegression {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self.tolerance {
            Tolerance::Relative(fraction) => {
                // Rounding to six decimals undoes the error of having divided the percentage by
                // 100.
                let percent = (fraction * 1e8).round() / 1e6;
                f.write_str(&format_value(percent, &Unit::percent()))
            }
            Tolerance::Absolute(amount) => {
                let signed = Scale::new(&self.unit, amount).format_difference(amount);
                f.write_str(&signed.replace('+', ""))
            }
        }
    }
}

/// How the numbers that describe a change are displayed.
#[derive(Clone, Debug)]
pub enum ChangeScale {
    /// They are fractions of the baseline, and are displayed as percentages.
    Relative,
    /// They are in `unit`, and are displayed with the prefix that suits `magnitude`.
    Absolute { unit: Unit, magnitude: f64 },
}

impl ChangeScale {
    fn format(&self, change: f64) -> String {
        match self {
            Self::Relative => format_percent_change(change),
            Self::Absolute { unit, magnitude } => {
                Scale::new(unit, *magnitude).format_difference(change)
            }
        }
    }
}

/// An estimate with its confidence interval, displayed as in "+12% (+9% to +15%)". The confidence
/// level is named only if it is not the usual 95%.
#[derive(Clone, Debug)]
pub struct MeasuredChange {
    pub estimate: f64,
    pub interval: Option<[f64; 2]>,
    /// The significance level of the interval.
    pub alpha: f64,
    pub scale: ChangeScale,
}

impl fmt::Display for MeasuredChange {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.scale.format(self.estimate))?;
        if let Some([low, high]) = self.interval
            && low != high
        {
            let low = self.scale.format(low);
            let high = self.scale.format(high);
            write!(f, " ({low} to {high}")?;
            if self.alpha != SIGNIFICANCE_LEVEL {
                // There are enough decimals for the level not to be rounded up to 100%.
                let decimals = (-(100.0 * self.alpha).log10()).ceil().max(1.0) as usize;
                write!(
                    f,
                    " at {:.decimals$}% confidence",
                    100.0 * (1.0 - self.alpha)
                )?;
            }
            f.write_str(")")?;
        }
        Ok(())
    }
}

/// The result of a power analysis for an undecided gate.
#[derive(Clone, Debug)]
pub struct Prospects {
    /// The smallest regression that the runs so far could have detected, if they could detect any.
    pub detectable: Option<f64>,
    pub scale: ChangeScale,
    /// About how many runs per arm, in all, should decide the gate.
    pub runs_needed: u32,
}

impl fmt::Display for Prospects {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let sensitivity = match self.detectable {
            Some(size) => {
                let size = self.scale.format(size).replace('+', "");
                format!("can reliably detect only a regression of {size} or more")
            }
            None => "cannot detect any regression".into(),
        };
        write!(
            f,
            "these runs {sensitivity}, and about {} runs per arm should decide the gate",
            self.runs_needed
        )
    }
}
