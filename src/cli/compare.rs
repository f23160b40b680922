//! `runner compare`.

use std::path::{Path, PathBuf};

use anyhow::{Result, bail, ensure};

use super::output::{InconclusivePolicy, OutputArgs, ReportFormat};
use super::{ExitStatus, parse_key_value, print_output};
use crate::analysis::{self, JudgedScenario};
use crate::manifest::{GateOverrides, Scenario};
use crate::report::JudgedResults;
use crate::results::{Better, ResultsFolder, SelectedBaseline, StoredResults, history, import};

#[derive(clap::Args)]
#[command(after_help = "Example: runner compare old.json new.json --gate time=5%")]
pub struct Args {
    /// A results folder or a history, or what hyperfine, llama-bench, Go, Google Benchmark or criterion wrote, or JSON lines
    baseline: PathBuf,
    /// A results folder, or a file from the same tool
    candidate: PathBuf,
    /// Fail on a regression of more than this, as in cpu=5%. Any gate given replaces the stored ones
    #[arg(long, value_name = "METRIC=LIMIT", value_parser = parse_key_value)]
    gate: Vec<(String, String)>,
    /// Fail if the candidate is above this, as in rss.max=300MB
    #[arg(long, value_name = "METRIC=VALUE", value_parser = parse_key_value)]
    max: Vec<(String, String)>,
    /// Fail if the candidate is below this
    #[arg(long, value_name = "METRIC=VALUE", value_parser = parse_key_value)]
    min: Vec<(String, String)>,
    /// Take the gates of this manifest
    #[arg(long, value_name = "FILE")]
    gates: Option<PathBuf>,
    /// In other tools' files: a field that tells cases apart [default: `case`, and the texts that vary]
    #[arg(long, value_name = "FIELD")]
    key: Vec<String>,
    /// A metric in which higher is better, whatever its name suggests
    #[arg(long, value_name = "METRIC")]
    higher: Vec<String>,
    /// A metric in which lower is better, whatever its name suggests
    #[arg(long, value_name = "METRIC")]
    lower: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    leniency: InconclusivePolicy,
}

pub fn run(args: Args) -> Result<ExitStatus> {
    let printer = args.output.printer(ReportFormat::Text)?;
    let findings = JudgedResults::from(judge(&args)?);
    print_output(&printer.render(&findings)?)?;
    Ok(args.leniency.exit_status(findings.outcome()))
}

fn holds_results(path: &Path) -> Result<bool> {
    let folder = ResultsFolder::at(path)?;
    ensure!(
        folder.read_suite()?.is_none(),
        "{} holds a suite; name one of the scenarios' folders in it",
        path.display()
    );
    Ok(folder.has_results())
}

fn judge(args: &Args) -> Result<JudgedScenario> {
    let mut warnings = Vec::new();
    let (reference, mut new) = if holds_results(&args.candidate)? {
        let new = StoredResults::read(&args.candidate)?;
        (
            analysis::select_baseline(history::StoredBaseline::read(&args.baseline)?, &new),
            new,
        )
    } else {
        ensure!(
            !holds_results(&args.baseline)?,
            "{} is not a results folder, as the baseline is",
            args.candidate.display()
        );
        let (old, new) = (
            import::read(&args.baseline, &args.key)?,
            import::read(&args.candidate, &args.key)?,
        );
        let import::Paired {
            sides: [before, now],
            mismatches,
            differences,
        } = import::pair(&old, &new, &args.key)?;
        warnings.extend(
            (!differences.is_empty())
                .then(|| format!("The sides differ: {}.", differences.join("; "))),
        );
        warnings.extend(new.warning);
        let source = args.baseline.display().to_string();
        (
            SelectedBaseline {
                source,
                history: false,
                entries: vec![before],
                mismatches,
            },
            now,
        )
    };
    for (names, better) in [(&args.higher, Better::Higher), (&args.lower, Better::Lower)] {
        for name in names {
            let named = new
                .provenance
                .metrics
                .iter_mut()
                .filter(|metric| metric.matches_name(name));
            ensure!(
                named
                    .map(|metric| (metric.better, metric.source) = (
                        better,
                        metric.source.split(';').next().unwrap_or_default().into()
                    ))
                    .count()
                    > 0,
                "there is no metric `{name}`"
            );
        }
    }

    let flags = [
        ("--gate", "max_regression", &args.gate),
        ("--max", "max", &args.max),
        ("--min", "min", &args.min),
    ];
    let flags = flags.iter().flat_map(|(flag, key, given)| {
        given
            .iter()
            .map(|(metric, value)| [*flag, *key, metric, value])
    });
    let given = args.gates.is_some() || flags.clone().next().is_some();
    let gates = given
        .then(|| GateOverrides::load(args.gates.as_deref(), flags))
        .transpose()?;
    let mut scenario = Scenario::from_resolved(&new.scenario)?;
    if let Some(gates) = &gates {
        scenario.gates = gates.gates()?;
    }

    let mut judged = analysis::against(scenario, &new, &reference, false);
    if judged.summary.runs.is_empty() {
        let gaps = judged
            .summary
            .not_covered
            .iter()
            .take(6)
            .map(|gap| format!("\n  {} is {}", gap.what, gap.why));
        bail!(
            "the two sides have no case in common; `--key` says which fields make a case{}",
            gaps.collect::<String>()
        );
    }
    gates.iter().try_for_each(|gates| {
        gates.check(&judged.scenario.cases(), &judged.summary.provenance.metrics)
    })?;
    let is_gated = |name: &String| {
        judged
            .scenario
            .gates
            .iter()
            .any(|(own, gate)| gate.max_regression.is_some() && gate.metric(own) == name)
    };
    for metric in new
        .provenance
        .metrics
        .iter()
        .filter(|metric| is_gated(&metric.name))
    {
        let guess = metric
            .source
            .split_once(import::GUESSED)
            .map(|(_, guess)| guess);
        warnings.extend(guess.map(|guess| {
            format!(
                "In {},{guess}; --higher and --lower can say otherwise.",
                metric.name
            )
        }));
    }
    judged.summary.warnings.extend(warnings);
    Ok(judged)
}
