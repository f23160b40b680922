//! `runner history`: adds results to a history, shows its trends, and renders a ledger of levers.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::console::{print_diagnostic, print_output};
use super::exit_status::ExitStatus;
use super::output::{DocumentFormat, print_json};
use crate::analysis::{self, LedgerUpdate};
use crate::manifest::Ledger;
use crate::report::documents::{history_document, ledger_document};
use crate::results::history;

#[derive(clap::Subcommand)]
pub enum HistoryCommand {
    /// Add results to a history, which is a folder of plain files that you can commit
    #[command(
        after_help = "Example: runner history add perf/history results/tray-20260301T120000Z"
    )]
    Add {
        /// The history folder. It is created if it does not exist
        history: PathBuf,
        /// The results folders to add, of scenarios or suites
        #[arg(required = true)]
        results: Vec<PathBuf>,
        /// Label the entry with this commit, instead of the one that `apply` recorded
        #[arg(long)]
        commit: Option<String>,
    },
    /// Show the trend of each metric, and the commits at which it changed
    #[command(
        alias = "trend",
        after_help = "Example: runner history show perf/history --format html > history.html"
    )]
    Show {
        /// The history folder
        history: PathBuf,
        /// Show only this metric. Can be repeated [default: the gated and the main metrics, and any that
        /// changed on its own]
        #[arg(long)]
        metric: Vec<String>,
        /// The output format
        #[arg(long, default_value = "text")]
        format: DocumentFormat,
    },
    /// Print a ledger of optimisations ("levers") that were kept, were rejected or are still
    /// untried
    #[command(
        after_help = "Example: runner history ledger levers.toml --add results/sweep-20260301T120000Z --metric ttft"
    )]
    Ledger {
        /// The ledger's TOML file
        ledger: PathBuf,
        /// First add each arm of these results as a lever: `kept` if it is better, `closed` if it
        /// is worse or the same, and `untried` if the evidence is weak
        #[arg(long, value_name = "RESULTS")]
        add: Option<PathBuf>,
        /// The metric by which the added levers are judged [default: the gated metrics]
        #[arg(long, requires = "add")]
        metric: Option<String>,
        /// The output format
        #[arg(long, default_value = "md")]
        format: DocumentFormat,
    },
}

pub fn run(command: HistoryCommand) -> Result<ExitStatus> {
    match command {
        HistoryCommand::Add {
            history,
            results,
            commit,
        } => add_results(&history, &results, commit.as_deref())?,
        HistoryCommand::Show {
            history,
            metric,
            format,
        } => show_trends(&history, &metric, format)?,
        HistoryCommand::Ledger {
            ledger,
            add,
            metric,
            format,
        } => {
            if let Some(sweep) = add {
                add_levers(&ledger, &sweep, metric.as_deref())?;
            }
            show_ledger(&ledger, format)?;
        }
    }
    Ok(ExitStatus::Pass)
}

/// Prints the path of each entry as soon as it has been added.
fn add_results(history_dir: &Path, results: &[PathBuf], commit: Option<&str>) -> Result<()> {
    for folder in analysis::scenario_folders(results)? {
        let entry = analysis::add_to_history(history_dir, &folder, commit)?;
        print_output(&format!("{}\n", entry.display()))?;
    }
    Ok(())
}

fn show_trends(history_dir: &Path, metric_names: &[String], format: DocumentFormat) -> Result<()> {
    let entries = history::read(history_dir)?;
    let trends = analysis::select_trends(&entries, metric_names)?;
    match format {
        // JSON has the trends themselves, which are of more use to a program than their tables.
        DocumentFormat::Json => print_json(&trends),
        _ => {
            let changes = analysis::changes_by_entry(&trends);
            format.print(&history_document(&trends, &changes, entries.len()))
        }
    }
}

fn add_levers(ledger_path: &Path, sweep: &Path, metric_name: Option<&str>) -> Result<()> {
    let update = LedgerUpdate::from_sweep(ledger_path, sweep, metric_name)?;
    for lever in &update.already_decided {
        print_diagnostic(&format!(
            "{lever} is already decided, and is left unchanged"
        ));
    }
    update.write()
}

fn show_ledger(ledger_path: &Path, format: DocumentFormat) -> Result<()> {
    let document = ledger_document(&Ledger::load(ledger_path)?)?;
    format.print(&document)
}
