//! `runner compare`: judges two sets of results that were measured separately.

use std::path::PathBuf;

use anyhow::Result;

use super::exit_status::ExitStatus;
use super::key_value::parse_key_value;
use super::output::{InconclusivePolicy, OutputArgs, ReportFormat};
use crate::analysis::{self, CompareRequest, JudgedResults};
use crate::results::import::BenchmarkTool;

#[derive(Clone, Copy, clap::ValueEnum)]
enum ImportFormat {
    #[value(name = "benchmarkdotnet")]
    BenchmarkDotNet,
    CargoBench,
    Criterion,
    Go,
    #[value(alias = "google")]
    GoogleBenchmark,
    Hyperfine,
    Jmh,
    #[value(alias = "json-lines", alias = "ndjson")]
    Jsonl,
    LlamaBench,
    PytestBenchmark,
    Vitest,
}

impl From<ImportFormat> for BenchmarkTool {
    fn from(format: ImportFormat) -> Self {
        match format {
            ImportFormat::BenchmarkDotNet => Self::BenchmarkDotNet,
            ImportFormat::CargoBench => Self::CargoBench,
            ImportFormat::Criterion => Self::Criterion,
            ImportFormat::Go => Self::Go,
            ImportFormat::GoogleBenchmark => Self::GoogleBenchmark,
            ImportFormat::Hyperfine => Self::Hyperfine,
            ImportFormat::Jmh => Self::Jmh,
            ImportFormat::Jsonl => Self::JsonLines,
            ImportFormat::LlamaBench => Self::LlamaBench,
            ImportFormat::PytestBenchmark => Self::PytestBenchmark,
            ImportFormat::Vitest => Self::Vitest,
        }
    }
}

#[derive(clap::Args)]
#[command(after_help = "Example: runner compare old.json new.json --gate time=5%
Example: runner compare hyperfine.json --gate wall_time=5%")]
pub struct CompareArgs {
    /// The old results: a results folder, a history, JSON Lines, or the output of hyperfine,
    /// pytest-benchmark, JMH, BenchmarkDotNet, Vitest, cargo bench, criterion, Go benchmarks, Google
    /// Benchmark or llama-bench. Reports of one launch each, as from pytest-benchmark, go in a folder
    baseline: PathBuf,
    /// The new results: a results folder, or output of the same tool as the baseline. Leave it out
    /// to compare the commands inside one hyperfine export
    candidate: Option<PathBuf>,
    /// The command of that export that the others are compared with [default: the first]
    #[arg(long, value_name = "COMMAND", conflicts_with = "candidate")]
    reference: Option<String>,
    /// The format of both files [default: detected from their contents]
    #[arg(long, value_name = "FORMAT")]
    from: Option<ImportFormat>,
    /// Fail if a metric regresses by more than this, as in cpu=5%. Gates on the command line
    /// replace all stored gates
    #[arg(long, value_name = "METRIC=LIMIT", value_parser = parse_key_value)]
    gate: Vec<(String, String)>,
    /// Fail if the candidate's value is above this, as in rss.max=300MB
    #[arg(long, value_name = "METRIC=VALUE", value_parser = parse_key_value)]
    max: Vec<(String, String)>,
    /// Fail if the candidate's value is below this
    #[arg(long, value_name = "METRIC=VALUE", value_parser = parse_key_value)]
    min: Vec<(String, String)>,
    /// Use the gates of this manifest
    #[arg(long, value_name = "FILE")]
    gates: Option<PathBuf>,
    /// A field that identifies the case of a row in another tool's file, or a parameter that does in
    /// a single hyperfine export [default: `case`, and the text fields that vary]
    #[arg(long, value_name = "FIELD")]
    key: Vec<String>,
    /// Treat higher values of this metric as better, whatever its name suggests
    #[arg(long, value_name = "METRIC")]
    higher: Vec<String>,
    /// Treat lower values of this metric as better, whatever its name suggests
    #[arg(long, value_name = "METRIC")]
    lower: Vec<String>,
    #[command(flatten)]
    output: OutputArgs,
    #[command(flatten)]
    inconclusive_policy: InconclusivePolicy,
}

pub fn run(args: CompareArgs) -> Result<ExitStatus> {
    let printer = args.output.printer(ReportFormat::Text)?;
    let request = CompareRequest {
        baseline: args.baseline,
        candidate: args.candidate,
        reference: args.reference,
        tool: args.from.map(Into::into),
        gates_file: args.gates,
        max_regressions: args.gate,
        maximums: args.max,
        minimums: args.min,
        case_keys: args.key,
        higher_is_better: args.higher,
        lower_is_better: args.lower,
    };
    let results = JudgedResults::from(analysis::compare(&request)?);
    printer.print(&results)?;
    Ok(args.inconclusive_policy.exit_status(&results))
}
