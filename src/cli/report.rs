//! `runner report`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{OutputArgs, ReportFormat};
use super::{ExitStatus, print_output};
use crate::analysis;
use crate::report::JudgedResults;
use crate::results::{ResultsFolder, StoredResults};

#[derive(clap::Args)]
#[command(after_help = "Example: runner report results/tray-20260301T120000Z --format pr-comment")]
pub struct Args {
    /// A results folder, or an entry of a history
    dir: PathBuf,
    #[command(flatten)]
    output: OutputArgs,
}

pub fn run(Args { dir, output }: Args) -> Result<ExitStatus> {
    let findings = match dir.is_file() {
        true => analysis::judge(StoredResults::read(&dir)?)?.into(),
        false => JudgedResults::read(&ResultsFolder::at(&dir)?)?,
    };
    print_output(&output.printer(ReportFormat::Md)?.render(&findings)?)?;
    Ok(ExitStatus::Pass)
}
