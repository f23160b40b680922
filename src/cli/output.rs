//! The options that choose a report's format and its exit code, which several commands share.

use std::path::PathBuf;

use anyhow::Result;

use super::console::{print_output_as, stream_output_as};
use super::exit_status::ExitStatus;
use super::log_escape::OutputSyntax;
use super::runaway_guard::refuse_runaway_report_template;
use crate::analysis::{JudgedResults, Outcome};
use crate::report::formats::BencherDurations;
use crate::report::{Document, OutputLanguage, ReportTemplate, formats};
use crate::results::Better;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum ReportFormat {
    /// A summary for the terminal
    Text,
    /// The full report in Markdown, as in report.md
    #[value(alias = "markdown")]
    Md,
    /// The full report in HTML, as in report.html
    Html,
    /// The results and verdicts in JSON, as in summary.json
    Json,
    /// CSV with one row for each run and metric
    Csv,
    /// Short Markdown for a comment on a pull request
    PrComment,
    /// JUnit XML with one test case for each gate
    Junit,
    /// Go benchmark text, for `benchstat -col /arm`
    #[value(alias = "gobench")]
    Go,
    /// The Bencher Metric Format, with each duration both in nanoseconds and in seconds
    Bencher,
    /// The Bencher Metric Format, with durations in nanoseconds only
    BencherNs,
    /// The metrics in which lower is better, for github-action-benchmark's customSmallerIsBetter
    GithubActionBenchmark,
    /// The metrics in which higher is better, for github-action-benchmark's customBiggerIsBetter
    GithubActionBenchmarkBigger,
}

impl ReportFormat {
    fn syntax(self) -> OutputSyntax {
        match self {
            Self::Text | Self::Md | Self::Csv | Self::PrComment | Self::Go => OutputSyntax::Text,
            Self::Html | Self::Junit => OutputSyntax::Markup,
            Self::Json
            | Self::Bencher
            | Self::BencherNs
            | Self::GithubActionBenchmark
            | Self::GithubActionBenchmarkBigger => OutputSyntax::Json,
        }
    }

    fn render(self, judged: &JudgedResults) -> Result<String> {
        match self {
            Self::Text => Ok(formats::terminal_text(judged)),
            Self::Md => formats::markdown(judged),
            Self::Html => formats::html(judged),
            Self::Json => formats::summary_json(judged),
            Self::Csv => formats::csv(judged),
            Self::PrComment => Ok(formats::pr_comment(judged)),
            Self::Junit => formats::junit(judged),
            Self::Go => Ok(formats::go_benchmark(judged)),
            Self::Bencher => Ok(formats::bencher(
                judged,
                BencherDurations::NanosecondsAndSeconds,
            )),
            Self::BencherNs => Ok(formats::bencher(judged, BencherDurations::Nanoseconds)),
            Self::GithubActionBenchmark => {
                Ok(formats::github_action_benchmark(judged, Better::Lower))
            }
            Self::GithubActionBenchmarkBigger => {
                Ok(formats::github_action_benchmark(judged, Better::Higher))
            }
        }
    }
}

#[derive(clap::Args)]
pub struct OutputArgs {
    /// The output format [default: md for `report`, otherwise text]
    #[arg(long)]
    format: Option<ReportFormat>,
    /// Render the output with your own Jinja template, which can extend "report.md.j2" or
    /// "report.html.j2"
    #[arg(long, value_name = "FILE", conflicts_with = "format")]
    template: Option<PathBuf>,
}

impl OutputArgs {
    /// Reads the user's template if there is one. `default` applies if neither option is given.
    pub fn printer(&self, default: ReportFormat) -> Result<Printer> {
        match &self.template {
            Some(path) => Ok(Printer::UserTemplate(ReportTemplate::read(path)?)),
            None => Ok(Printer::BuiltIn(self.format.unwrap_or(default))),
        }
    }
}

/// Prints judged results to stdout.
pub enum Printer {
    BuiltIn(ReportFormat),
    UserTemplate(ReportTemplate),
}

impl Printer {
    pub fn print(&self, judged: &JudgedResults) -> Result<()> {
        match self {
            Self::BuiltIn(ReportFormat::Json) => stream_output_as(OutputSyntax::Json, |output| {
                formats::write_summary_json(judged, output)
            }),
            Self::BuiltIn(format) => print_output_as(format.syntax(), &format.render(judged)?),
            Self::UserTemplate(template) => {
                refuse_runaway_report_template()?;
                let text = formats::with_template(judged, template)?;
                print_output_as(syntax_of_template_output(template, &text), &text)
            }
        }
    }
}

fn syntax_of_template_output(template: &ReportTemplate, output: &str) -> OutputSyntax {
    if template.language() == OutputLanguage::Html {
        OutputSyntax::Markup
    } else if serde_json::from_str::<serde::de::IgnoredAny>(output).is_ok() {
        OutputSyntax::Json
    } else {
        OutputSyntax::Text
    }
}

#[derive(clap::Args)]
pub struct InconclusivePolicy {
    /// Exit with code 0 instead of 3 if the outcome is inconclusive. With `=noise`, do so only if
    /// everything was measured and is comparable. The report still says "inconclusive"
    #[arg(
        long,
        alias = "allow-inconclusive",
        value_name = "CAUSE",
        num_args = 0..=1,
        require_equals = true,
        default_missing_value = "any"
    )]
    accept_inconclusive: Option<AcceptedCause>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum AcceptedCause {
    Any,
    Noise,
}

impl InconclusivePolicy {
    pub fn exit_status(&self, results: &JudgedResults) -> ExitStatus {
        let is_accepted = match self.accept_inconclusive {
            None => false,
            Some(AcceptedCause::Any) => true,
            Some(AcceptedCause::Noise) => results.is_only_noise_undecided(),
        };
        match results.outcome() {
            Outcome::Fail => ExitStatus::Fail,
            Outcome::Inconclusive if !is_accepted => ExitStatus::Inconclusive,
            Outcome::Inconclusive | Outcome::Pass => ExitStatus::Pass,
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
    pub fn print(self, document: &Document) -> Result<()> {
        match self {
            Self::Text => print_output_as(OutputSyntax::Text, &document.text()),
            Self::Md => print_output_as(OutputSyntax::Text, &document.markdown()?),
            Self::Html => print_output_as(OutputSyntax::Markup, &document.html()?),
            Self::Json => print_json(document),
        }
    }
}

/// Prints `value` to stdout as indented JSON.
pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    let json = serde_json::to_string_pretty(value)? + "\n";
    print_output_as(OutputSyntax::Json, &json)
}
