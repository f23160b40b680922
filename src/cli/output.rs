//! The choice of what to print, which every command with a report shares.

use std::path::PathBuf;

use anyhow::Result;

use super::ExitStatus;
use crate::analysis::Outcome;
use crate::report::{Document, JudgedResults, ReportTemplate, export};
use crate::results::Better;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    /// The summary for a terminal
    Text,
    /// As report.md
    #[value(alias = "markdown")]
    Md,
    /// As report.html
    Html,
    /// As summary.json
    Json,
    /// A row for each run and metric
    Csv,
    /// Short Markdown for a pull request
    PrComment,
    /// A test case for each gate
    Junit,
    /// Go benchmark text, for `benchstat -col /arm`
    #[value(alias = "gobench")]
    Go,
    /// The Bencher Metric Format
    Bencher,
    /// The metrics in which lower is better, for customSmallerIsBetter
    GithubActionBenchmark,
    /// The metrics in which higher is better, for customBiggerIsBetter
    GithubActionBenchmarkBigger,
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// What to print [default: text, and md for `report`]
    #[arg(long)]
    format: Option<ReportFormat>,
    /// Print this Jinja template, which can extend "report.md.j2" or "report.html.j2"
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    template: Option<PathBuf>,
}

pub enum Printer {
    Ours(ReportFormat),
    Own(ReportTemplate),
}

impl OutputArgs {
    pub fn printer(&self, default: ReportFormat) -> Result<Printer> {
        let own = self
            .template
            .as_deref()
            .map(ReportTemplate::read)
            .transpose()?;
        Ok(own.map_or(Printer::Ours(self.format.unwrap_or(default)), Printer::Own))
    }
}

impl Printer {
    pub fn render(&self, findings: &JudgedResults) -> Result<String> {
        match self {
            Self::Own(template) => findings.render(template),
            Self::Ours(ReportFormat::Text) => Ok(findings.text()),
            Self::Ours(ReportFormat::Md) => {
                findings.render(&ReportTemplate::built_in("report.md.j2"))
            }
            Self::Ours(ReportFormat::Html) => {
                findings.render(&ReportTemplate::built_in("report.html.j2"))
            }
            Self::Ours(ReportFormat::Json) => findings.json(),
            Self::Ours(ReportFormat::Csv) => export::csv(findings),
            Self::Ours(ReportFormat::PrComment) => findings.pr_comment(),
            Self::Ours(ReportFormat::Junit) => findings.junit(),
            Self::Ours(ReportFormat::Go) => Ok(export::go(findings)),
            Self::Ours(ReportFormat::Bencher) => Ok(export::bencher(findings)),
            Self::Ours(ReportFormat::GithubActionBenchmark) => {
                Ok(export::github_action_benchmark(findings, Better::Lower))
            }
            Self::Ours(ReportFormat::GithubActionBenchmarkBigger) => {
                Ok(export::github_action_benchmark(findings, Better::Higher))
            }
        }
    }
}

#[derive(clap::Args)]
pub struct InconclusivePolicy {
    /// Exit with 0, not 3, when the outcome is inconclusive. The report still says that it is
    #[arg(long, alias = "allow-inconclusive")]
    accept_inconclusive: bool,
}

impl InconclusivePolicy {
    pub fn exit_status(&self, outcome: Outcome) -> ExitStatus {
        match outcome {
            Outcome::Fail => ExitStatus::Fail,
            Outcome::Inconclusive if !self.accept_inconclusive => ExitStatus::Inconclusive,
            _ => ExitStatus::Pass,
        }
    }
}

/// The formats of whatever is not a scenario's report.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum DocumentFormat {
    Text,
    #[value(alias = "markdown")]
    Md,
    Html,
    Json,
}

impl DocumentFormat {
    pub fn render(self, document: &Document) -> Result<String> {
        match self {
            Self::Text => Ok(document.text()),
            Self::Md => document.markdown(),
            Self::Html => document.html(),
            Self::Json => Ok(serde_json::to_string_pretty(document)? + "\n"),
        }
    }
}
