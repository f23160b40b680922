//! `runner report`: judges stored results again, and prints a report on them.

use std::path::PathBuf;

use anyhow::Result;

use super::console::print_diagnostic;
use super::exit_status::ExitStatus;
use super::output::{OutputArgs, ReportFormat};
use crate::analysis::JudgedResults;
use crate::engine;
use crate::results::ResultsFolder;

#[derive(clap::Args)]
#[command(after_help = "Example: runner report results/tray-20260301T120000Z --format pr-comment")]
pub struct ReportArgs {
    /// A results folder, or the file of one history entry
    dir: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
}

/// Succeeds whatever the outcome of the results is, because the command only shows them.
pub fn run(args: ReportArgs) -> Result<ExitStatus> {
    for message in engine::describe_pending_teardowns(&ResultsFolder::at(&args.dir)?) {
        print_diagnostic(&format!("warning: {message}"));
    }
    let results = JudgedResults::read_folder_or_entry(&args.dir)?;
    let printer = args.output.printer(ReportFormat::Md)?;
    printer.print(&results)?;
    Ok(ExitStatus::Pass)
}
