//! The choice of what to print, which every command with a report shares.

use std::path::PathBuf;

use anyhow::Result;

use super::Code;
use crate::analysis::Outcome;
use crate::report::{Document, Findings, Template, export};
use crate::results::Better;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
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
pub struct Output {
    /// What to print [default: text, and md for `report`]
    #[arg(long)]
    format: Option<Format>,
    /// Print this Jinja template, which can extend "report.md.j2" or "report.html.j2"
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    template: Option<PathBuf>,
}

pub enum Printer {
    Ours(Format),
    Own(Template),
}

impl Output {
    pub fn printer(&self, default: Format) -> Result<Printer> {
        let own = self.template.as_deref().map(Template::read).transpose()?;
        Ok(own.map_or(Printer::Ours(self.format.unwrap_or(default)), Printer::Own))
    }
}

impl Printer {
    pub fn render(&self, findings: &Findings) -> Result<String> {
        match self {
            Self::Own(template) => findings.render(template),
            Self::Ours(Format::Text) => Ok(findings.text()),
            Self::Ours(Format::Md) => findings.render(&Template::ours("report.md.j2")),
            Self::Ours(Format::Html) => findings.render(&Template::ours("report.html.j2")),
            Self::Ours(Format::Json) => findings.json(),
            Self::Ours(Format::Csv) => export::csv(findings),
            Self::Ours(Format::PrComment) => findings.pr_comment(),
            Self::Ours(Format::Junit) => findings.junit(),
            Self::Ours(Format::Go) => Ok(export::go(findings)),
            Self::Ours(Format::Bencher) => Ok(export::bencher(findings)),
            Self::Ours(Format::GithubActionBenchmark) => {
                Ok(export::github_action_benchmark(findings, Better::Lower))
            }
            Self::Ours(Format::GithubActionBenchmarkBigger) => {
                Ok(export::github_action_benchmark(findings, Better::Higher))
            }
        }
    }
}

#[derive(clap::Args)]
pub struct Leniency {
    /// Exit with 0, not 3, when the outcome is inconclusive. The report still says that it is
    #[arg(long, alias = "allow-inconclusive")]
    accept_inconclusive: bool,
}

impl Leniency {
    pub fn code(&self, outcome: Outcome) -> Code {
        match outcome {
            Outcome::Fail => Code::Fail,
            Outcome::Inconclusive if !self.accept_inconclusive => Code::Inconclusive,
            _ => Code::Pass,
        }
    }
}

/// The formats of whatever is not a scenario's report.
#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Style {
    Text,
    #[value(alias = "markdown")]
    Md,
    Html,
    Json,
}

impl Style {
    pub fn render(self, document: &Document) -> Result<String> {
        match self {
            Self::Text => Ok(document.text()),
            Self::Md => document.markdown(),
            Self::Html => document.html(),
            Self::Json => Ok(serde_json::to_string_pretty(document)? + "\n"),
        }
    }
}
