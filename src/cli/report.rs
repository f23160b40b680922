//! `runner report`.

use std::path::PathBuf;

use anyhow::Result;

use super::output::{Format, Output};
use super::{Code, print};
use crate::analysis;
use crate::report::Findings;
use crate::results::{Folder, Stored};

#[derive(clap::Args)]
#[command(after_help = "Example: runner report results/tray-20260301T120000Z --format pr-comment")]
pub struct Args {
    /// A results folder, or an entry of a history
    dir: PathBuf,
    #[command(flatten)]
    output: Output,
}

pub fn run(Args { dir, output }: Args) -> Result<Code> {
    let findings = match dir.is_file() {
        true => analysis::judge(Stored::read(&dir)?)?.into(),
        false => Findings::read(&Folder::at(&dir)?)?,
    };
    print(&output.printer(Format::Md)?.render(&findings)?)?;
    Ok(Code::Pass)
}
