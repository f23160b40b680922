//! `runner plan`.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;

use super::choices::Choices;
use super::output::DocumentFormat;
use super::{ExitStatus, print_output};
use crate::manifest::LoadPurpose;
use crate::report::{Document, plan};
use crate::{engine, platform};

#[derive(clap::Args)]
#[command(after_help = "Example: runner plan scenarios/tray.toml --profile release")]
pub struct Args {
    /// The TOML file of a scenario or a suite
    scenario: PathBuf,
    #[command(flatten)]
    choices: Choices,
    #[arg(long, default_value = "text")]
    format: DocumentFormat,
}

pub fn run(args: Args) -> Result<ExitStatus> {
    let work = args
        .choices
        .load(&args.scenario, &platform::host_info(), LoadPurpose::Check)?;
    let (mut documents, mut total) = (Vec::new(), Duration::ZERO);
    for (name, manifest) in work.scenarios() {
        let found = engine::plan(manifest);
        total = total.saturating_add(plan::length(&found, manifest.scenario.protocol.repetitions));
        let document = plan::document(manifest, &found, &manifest.metrics(None));
        documents.push(Document {
            title: name.map_or(document.title.clone(), Into::into),
            ..document
        });
    }
    if work.top.scenario.suite.is_some() {
        let leads = documents
            .iter()
            .map(|one| format!("\n{}: {}", one.title, one.lead))
            .collect::<String>();
        let parts = documents.into_iter().flat_map(
            |Document {
                 title, mut parts, ..
             }| {
                parts
                    .iter_mut()
                    .for_each(|part| part.table.title = format!("{title}: {}", part.table.title));
                parts
            },
        );
        let lead = format!("At least {} in all.{leads}", plan::in_words(total));
        documents = vec![Document::new(work.top.scenario.name.clone(), lead, parts)];
    }
    documents
        .iter()
        .try_for_each(|document| print_output(&args.format.render(document)?))?;
    Ok(ExitStatus::Pass)
}
