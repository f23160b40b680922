//! `runner schema`: prints a JSON Schema, or the reference page of the manifest's keys.

use anyhow::Result;

use super::console::print_output;
use super::exit_status::ExitStatus;
use crate::{analysis, manifest};

#[derive(clap::Args)]
#[command(after_help = "Example: runner schema > scenario.schema.json")]
pub struct SchemaArgs {
    /// What to print
    #[arg(default_value = "scenario")]
    of: SchemaSubject,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum SchemaSubject {
    /// The schema of a manifest, for editors
    Scenario,
    /// The schema of a scenario's summary.json
    Summary,
    /// The schema of a suite's summary.json
    SuiteSummary,
    /// The schema of a lever ledger
    Ledger,
    /// The reference of all manifest keys, as Markdown
    Reference,
}

pub fn run(args: SchemaArgs) -> Result<ExitStatus> {
    let text = match args.of {
        SchemaSubject::Scenario => pretty_json(&manifest::editor_schema()),
        SchemaSubject::Summary => pretty_json(&analysis::schema::<analysis::Summary>()),
        SchemaSubject::SuiteSummary => pretty_json(&analysis::schema::<analysis::SuiteSummary>()),
        SchemaSubject::Ledger => pretty_json(&manifest::LEDGER_SCHEMA),
        SchemaSubject::Reference => manifest::reference_page(),
    };
    print_output(&text)?;
    Ok(ExitStatus::Pass)
}

fn pretty_json(schema: &serde_json::Value) -> String {
    format!("{schema:#}\n")
}
