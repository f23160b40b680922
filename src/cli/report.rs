//! `runner report`, and the rendering that `apply` ends with.

use std::path::PathBuf;

use anyhow::{Context, Result};

use super::{Code, print};
use crate::analysis::{self, Summary};
use crate::manifest::Scenario;
use crate::report::{self, View};
use crate::results::{Folder, Stored};

#[derive(clap::Args)]
#[command(after_help = "Example: runner report results/tray-20260301T120000Z --format json")]
pub struct Args {
    /// A results folder
    dir: PathBuf,
    #[arg(long, default_value = "md")]
    format: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    /// The summary for a terminal
    Text,
    /// As report.md
    Md,
    /// As summary.json
    Json,
}

/// Stored results, judged.
pub struct Findings {
    scenario: Scenario,
    pub summary: Summary,
}

impl Findings {
    pub fn read(folder: &Folder) -> Result<Self> {
        let Stored { scenario, provenance, runs } = folder.read()?;
        let scenario = Scenario::from_resolved(&scenario);
        let scenario = scenario
            .with_context(|| format!("cannot use {}", folder.path().join("scenario.toml").display()))?;
        Ok(Self { summary: analysis::summarise(&scenario, provenance, runs), scenario })
    }

    pub fn render(&self, format: Format) -> Result<String> {
        match format {
            Format::Text => Ok(report::terminal(&View::new(&self.scenario, &self.summary))),
            Format::Md => report::markdown(&View::new(&self.scenario, &self.summary)),
            Format::Json => Ok(serde_json::to_string_pretty(&self.summary)? + "\n"),
        }
    }
}

pub fn run(args: Args) -> Result<Code> {
    print(&Findings::read(&Folder::at(&args.dir)?)?.render(args.format)?)?;
    Ok(Code::Pass)
}
