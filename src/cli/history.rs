//! `runner history`: adds results to a history, shows its trends, and renders a ledger of levers.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::DocumentFormat;
use super::{ExitStatus, print_diagnostic, print_output};
use crate::analysis::{self, LedgerUpdate};
use crate::manifest::Ledger;
use crate::report::{ledger, trend};
use crate::results::history;

#[derive(clap::Subcommand)]
pub enum Command {
    /// Add results to a history: a folder of plain files that can be committed
    #[command(
        after_help = "Example: runner history add perf/history results/tray-20260301T120000Z"
    )]
    Add {
        /// It is made if it is not there
        history: PathBuf,
        /// Results folders, of scenarios or suites
        #[arg(required = true)]
        results: Vec<PathBuf>,
        /// Name the entry so, and not by the commit that `apply` found
        #[arg(long)]
        commit: Option<String>,
    },
    /// Show how each metric went, and the commits at which it changed
    #[command(
        alias = "trend",
        after_help = "Example: runner history show perf/history --format html > history.html"
    )]
    Show {
        history: PathBuf,
        /// Only these metrics [default: the main ones, and any that changed]
        #[arg(long)]
        metric: Vec<String>,
        #[arg(long, default_value = "text")]
        format: DocumentFormat,
    },
    /// Render a ledger of kept, closed and untried levers
    #[command(
        after_help = "Example: runner history ledger levers.toml --add results/sweep-20260301T120000Z"
    )]
    Ledger {
        ledger: PathBuf,
        /// First add each arm of this sweep: kept if it is better, closed if it is not, untried if that is open
        #[arg(long, value_name = "RESULTS")]
        add: Option<PathBuf>,
        /// The metric that decides the added levers [default: the first main one]
        #[arg(long, requires = "add")]
        metric: Option<String>,
        #[arg(long, default_value = "md")]
        format: DocumentFormat,
    },
}

pub fn run(command: Command) -> Result<ExitStatus> {
    match command {
        Command::Add {
            history,
            results,
            commit,
        } => add_results(&history, &results, commit.as_deref())?,
        Command::Show {
            history,
            metric,
            format,
        } => show_trends(&history, &metric, format)?,
        Command::Ledger {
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
    let text = match format {
        // JSON has the trends themselves, which are of more use to a program than their tables.
        DocumentFormat::Json => serde_json::to_string_pretty(&trends)? + "\n",
        _ => format.render(&trend::document(&trends, entries.len()))?,
    };
    print_output(&text)?;
    Ok(())
}

fn add_levers(ledger_path: &Path, sweep: &Path, metric_name: Option<&str>) -> Result<()> {
    let update = LedgerUpdate::from_sweep(ledger_path, sweep, metric_name)?;
    for lever in &update.already_decided {
        print_diagnostic(&format!("{lever} is decided already, and is left as it is"));
    }
    update.write()
}

fn show_ledger(ledger_path: &Path, format: DocumentFormat) -> Result<()> {
    let document = ledger::document(&Ledger::load(ledger_path)?)?;
    print_output(&format.render(&document)?)?;
    Ok(())
}
