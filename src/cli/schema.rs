//! `runner schema`.

use anyhow::Result;

use super::{ExitStatus, print_output};
use crate::{analysis, manifest};

#[derive(clap::Args)]
#[command(after_help = "Example: runner schema > scenario.schema.json")]
pub struct Args {
    #[arg(default_value = "scenario")]
    of: Subject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Subject {
    /// A scenario's manifest
    Scenario,
    /// summary.json
    Summary,
    /// A suite's summary.json
    SuiteSummary,
    /// A ledger of levers
    Ledger,
    /// The keys of a manifest, as Markdown
    Reference,
}

pub fn run(args: Args) -> Result<ExitStatus> {
    let schema = match args.of {
        Subject::Scenario => manifest::editor_schema(),
        Subject::Summary => analysis::schema::<analysis::Summary>(),
        Subject::SuiteSummary => analysis::schema::<analysis::SuiteSummary>(),
        Subject::Reference => {
            return print_output(&manifest::reference_page()).map(|()| ExitStatus::Pass);
        }
        Subject::Ledger => manifest::LEDGER_SCHEMA.clone(),
    };
    print_output(&format!("{schema:#}\n"))?;
    Ok(ExitStatus::Pass)
}
