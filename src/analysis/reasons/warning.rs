//! Warnings: what makes a comparison less than fair, without changing its outcome.

use std::fmt;

use super::gate::SampleFlaw;
use super::unjudged::UnjudgedResults;
use super::work::WorkDifference;
use crate::manifest::RateGate;
use crate::results::import::{BenchmarkTool, LabelDifference};
use crate::results::{Better, Case, Percentile};
use crate::stats::MIN_RUNS_FOR_INTERVAL;
use crate::units::{Unit, format_value};

const SAMPLES_FROM_ONE_LAUNCH: &str = "The samples of each side come from one launch, so the \
    confidence intervals leave out the variation between launches.";

/// Something that a reader should know before trusting a comparison.
#[derive(Clone, Debug)]
pub enum Warning {
    /// Two arms differ in a metric that counts the work done, such as the number of tokens.
    UnequalWork {
        case: Case,
        arm: String,
        baseline: String,
        difference: WorkDifference,
    },
    /// The arms differ in their exit codes.
    OtherExitCode(SampleFlaw),
    /// A gate is on a cost per second, and so cannot see that a build takes longer.
    GateOnRate(RateGate),
    /// Processes outside the app lowered the footprints of two arms by different amounts, in bytes.
    OutsideSharing {
        metric: String,
        /// The arm, with its case.
        arm: String,
        arm_share: f64,
        baseline: String,
        baseline_share: f64,
    },
    /// These metrics are a percentile of too few values. `fewest` is the smallest number in a run.
    ThinPercentile {
        percentile: Percentile,
        metrics: Vec<String>,
        fewest: f64,
    },
    /// A metric has a different unit in the stored baseline.
    UnitChanged {
        metric: String,
        baseline: Unit,
        candidate: Unit,
    },
    /// The stored baseline is of a scenario with another name.
    OtherScenario {
        name: String,
    },
    /// The manifest sections that say what is run differ from the stored baseline's.
    LaunchDiffers {
        sections: Vec<&'static str>,
    },
    /// The stored baseline has several arms, and only this one is compared with.
    OneStoredArmUsed {
        arm: String,
    },
    /// Another tool's files were made with different settings.
    SettingsDiffer(Vec<LabelDifference>),
    /// Another tool took all the samples of a side in one process.
    SamplesFromOneLaunch,
    /// Each launch of this tool is one run, and some case has too few for a confidence interval.
    TooFewLaunches(BenchmarkTool),
    /// criterion keeps the old samples of a benchmark that was not run again.
    NotRunAgain(Case),
    /// A gate depends on a direction that was guessed from the metric's name.
    GuessedDirection {
        metric: String,
        better: Better,
    },
    Unjudged(UnjudgedResults),
}

impl fmt::Display for Warning {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::UnequalWork {
                case,
                arm,
                baseline,
                difference,
            } => describe_unequal_work(f, &case.qualify(arm), baseline, difference),
            Self::OtherExitCode(flaw) => write!(f, "The work may differ: {flaw}."),
            Self::GateOnRate(gate) => gate.fmt(f),
            Self::OutsideSharing {
                metric,
                arm,
                arm_share,
                baseline,
                baseline_share,
            } => write!(
                f,
                "Processes outside the app share its pages, which lowers {metric} by {} in {baseline} and by {} in {arm}. The verdict leaves that out.",
                format_value(*baseline_share, &Unit::bytes()),
                format_value(*arm_share, &Unit::bytes()),
            ),
            Self::ThinPercentile {
                percentile,
                metrics,
                fewest,
            } => describe_thin_percentile(f, *percentile, metrics, *fewest),
            Self::UnitChanged {
                metric,
                baseline,
                candidate,
            } => write!(
                f,
                "The unit of {metric} changed from {baseline} to {candidate}, so it is not compared."
            ),
            Self::OtherScenario { name } => {
                write!(f, "The stored results are from another scenario, {name}.")
            }
            Self::LaunchDiffers { sections } => {
                write!(f, "The two scenarios differ in {}.", sections.join(", "))
            }
            Self::OneStoredArmUsed { arm } => write!(
                f,
                "The stored results have several arms. The arm {arm} is used as the baseline, whatever its own verdict was."
            ),
            Self::SettingsDiffer(differences) => describe_settings(f, differences),
            Self::SamplesFromOneLaunch => f.write_str(SAMPLES_FROM_ONE_LAUNCH),
            Self::TooFewLaunches(tool) => describe_too_few_launches(f, *tool),
            Self::NotRunAgain(case) => write!(
                f,
                "{} has the very same samples as the baseline, so that benchmark was probably not run again.",
                case.qualify("The candidate")
            ),
            Self::GuessedDirection { metric, better } => write!(
                f,
                "For {metric}, {}. Use --higher or --lower to set the direction.",
                assumed_direction(*better)
            ),
            Self::Unjudged(results) => write!(f, "Not judged: {results}."),
        }
    }
}

fn describe_unequal_work(
    f: &mut fmt::Formatter,
    arm: &str,
    baseline: &str,
    difference: &WorkDifference,
) -> fmt::Result {
    write!(
        f,
        "{arm} and {baseline} did different amounts of work: {difference}."
    )
}

fn describe_thin_percentile(
    f: &mut fmt::Formatter,
    percentile: Percentile,
    metrics: &[String],
    fewest: f64,
) -> fmt::Result {
    write!(
        f,
        "Too few requests or samples for {}: a run had only {fewest}, and {} needs {}.",
        metrics.join(", "),
        percentile.description(),
        percentile.values_needed()
    )
}

fn describe_too_few_launches(f: &mut fmt::Formatter, tool: BenchmarkTool) -> fmt::Result {
    let remedy = match tool {
        BenchmarkTool::Jmh => "Run JMH with `-f 5`.",
        BenchmarkTool::BenchmarkDotNet => {
            "Run BenchmarkDotNet with `--launchCount 5 --exporters fulljson`."
        }
        BenchmarkTool::CargoBench => {
            "Run `cargo bench` 5 times for each side, and append the output to that side's file."
        }
        _ => "Run the benchmarks 5 times for each side, and compare two folders of reports.",
    };
    write!(
        f,
        "The iterations of one process are not independent, so each launch counts as one run, and a verdict needs {MIN_RUNS_FOR_INTERVAL} on each side. {remedy}"
    )
}

fn describe_settings(f: &mut fmt::Formatter, differences: &[LabelDifference]) -> fmt::Result {
    let clauses: Vec<String> = differences.iter().map(ToString::to_string).collect();
    write!(
        f,
        "The baseline and the candidate have different settings: {}.",
        clauses.join("; ")
    )
}

fn assumed_direction(better: Better) -> &'static str {
    match better {
        Better::Higher => "higher is assumed to be better",
        Better::Lower => "lower is assumed to be better",
        Better::Neither => {
            "it is not known which direction is better, so a change in either counts as a regression"
        }
    }
}
