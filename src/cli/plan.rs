//! `runner plan`: shows what an `apply` would do, without running anything.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::exit_status::ExitStatus;
use super::output::DocumentFormat;
use super::override_args::OverrideArgs;
use crate::engine;
use crate::manifest::{LoadPurpose, Manifest};
use crate::report::Document;
use crate::report::documents::{format_duration, minimum_duration, plan_document};
use crate::template::budget;
use crate::workflow::{LoadedScenarios, ScenarioSelection};

#[derive(clap::Args)]
#[command(after_help = "Example: runner plan scenarios/tray.toml --profile release")]
pub struct PlanArgs {
    /// The manifest (TOML file) of a scenario or a suite
    scenario: PathBuf,
    #[command(flatten)]
    overrides: OverrideArgs,
    /// The output format
    #[arg(long, default_value = "text")]
    format: DocumentFormat,
}

pub fn run(args: PlanArgs) -> Result<ExitStatus> {
    let selection = args.overrides.into_selection(args.scenario);
    let document = budget::within(|| describe(&selection))?;
    args.format.print(&document)?;
    Ok(ExitStatus::Pass)
}

fn describe(selection: &ScenarioSelection) -> Result<Document> {
    let loaded = selection.load(LoadPurpose::Check)?;
    if loaded.is_suite() {
        return Ok(describe_suite(&loaded));
    }
    let (document, _duration) = describe_scenario(&loaded.root);
    Ok(document)
}

/// The plan of one scenario, and the least time that it will take.
fn describe_scenario(manifest: &Manifest) -> (Document, Duration) {
    let planned = engine::plan(manifest);
    let duration = minimum_duration(&planned, manifest.scenario.protocol.repetitions);
    let document = plan_document(manifest, &planned, &manifest.metrics(None));
    (document, duration)
}

/// Joins the plans of a suite's scenarios, with the scenario's name before each summary and title.
fn describe_suite(suite: &LoadedScenarios) -> Document {
    let mut total_duration = Duration::ZERO;
    let mut summaries = String::new();
    let mut parts = Vec::new();
    for (name_in_suite, manifest) in suite.scenarios() {
        let (document, duration) = describe_scenario(manifest);
        let name = name_in_suite.unwrap_or(&document.title);
        total_duration = total_duration.saturating_add(duration);
        summaries += &format!("\n{name}: {}", document.lead);
        for mut part in document.parts {
            part.table.title = format!("{name}: {}", part.table.title);
            parts.push(part);
        }
    }
    let lead = format!(
        "The suite takes at least {} in total.{summaries}",
        format_duration(total_duration)
    );
    Document::new(suite.root.scenario.name.clone(), lead, parts)
}
