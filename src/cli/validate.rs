//! `runner validate`.

use std::path::{Path, PathBuf};

use anyhow::Result;
use indexmap::IndexMap;

use super::{ExitStatus, print_diagnostic, print_output};
use crate::manifest::{Diagnostic, InvalidManifest, LoadPurpose, Manifest, Overrides};
use crate::platform;
use crate::report::strip_control_characters;
use crate::results::Host;

#[derive(clap::Args)]
#[command(after_help = "Example: runner validate scenarios/*.toml --format github")]
pub struct Args {
    /// Scenario files
    #[arg(required = true)]
    files: Vec<PathBuf>,
    #[arg(long, default_value = "text")]
    format: Format,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    /// Each error underlined
    Text,
    /// Annotations for the pull request, in GitHub Actions
    Github,
}

pub fn run(args: Args) -> Result<ExitStatus> {
    let (host, mut code) = (platform::host_info(), ExitStatus::Pass);
    for file in &args.files {
        let mistakes = mistakes(file, &host);
        if mistakes.is_empty() {
            print_output(&strip_control_characters(&format!(
                "{}: ok\n",
                file.display()
            )))?;
        }
        for (found, profile) in mistakes.into_values() {
            let lead = profile
                .map(|profile| format!("with the profile {profile}:\n"))
                .unwrap_or_default();
            if args.format == Format::Github {
                // The log of a workflow is read for commands, so a stranger's lines are not quoted there.
                print_output(&annotation(&found, &lead))?;
            } else {
                print_diagnostic(&format!("{lead}{}\n", found.rendered));
            }
            code = ExitStatus::Refused;
        }
    }
    Ok(code)
}

/// Each once, with the profile that it takes to show it.
fn mistakes(file: &Path, host: &Host) -> IndexMap<String, (Diagnostic, Option<String>)> {
    let mut all = IndexMap::new();
    for profile in [None]
        .into_iter()
        .chain(Manifest::profiles(file).into_iter().map(Some))
    {
        let overrides = Overrides {
            profile: profile.clone(),
            ..Overrides::default()
        };
        let loaded = Manifest::load(file, &overrides, host, LoadPurpose::Check);
        let Err(error) =
            loaded.and_then(|manifest| manifest.members(&overrides, host, LoadPurpose::Check))
        else {
            continue;
        };
        let found = error.downcast::<InvalidManifest>().map_or_else(
            |error| {
                let (file, message) = (file.display().to_string(), format!("{error:#}"));
                vec![Diagnostic {
                    file,
                    line: 1,
                    column: 1,
                    rendered: format!("error: {message}"),
                    message,
                }]
            },
            |invalid| invalid.0,
        );
        found.into_iter().for_each(|found| {
            _ = all
                .entry(found.rendered.clone())
                .or_insert((found, profile.clone()))
        });
    }
    all
}

fn annotation(
    Diagnostic {
        file,
        line,
        column,
        message,
        ..
    }: &Diagnostic,
    lead: &str,
) -> String {
    let escaped = |text: &str| {
        strip_control_characters(text)
            .replace('%', "%25")
            .replace('\n', "%0A")
    };
    let file = escaped(file.trim_start_matches("./"))
        .replace(':', "%3A")
        .replace(',', "%2C");
    format!(
        "::error file={file},line={line},col={column}::{}\n",
        escaped(&format!("{lead}{message}"))
    )
}
