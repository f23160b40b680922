//! `runner diff`: explains what changed between two versions of a scenario.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::console::print_diagnostic;
use super::exit_status::ExitStatus;
use super::output::DocumentFormat;
use crate::manifest::FileSource;
use crate::manifest::diff::{self, Differences};
use crate::report::{Document, DocumentPart};
use crate::template::budget;

#[derive(clap::Args)]
#[command(
    after_help = "Example: runner diff main:scenarios/tray.toml scenarios/tray.toml --format md"
)]
pub struct DiffArgs {
    /// The old version: a file, or REVISION:FILE for a file in git. FILE is relative to the working
    /// directory
    old: String,
    /// The new version, in the same form
    new: String,
    /// A file in git. If it is given, OLD and NEW are revisions of this file
    file: Option<PathBuf>,
    /// Compare only with this profile applied [default: without a profile, and then with each one]
    #[arg(long)]
    profile: Option<String>,
    /// Exit with code 1 if a change may make the scenario prove less, such as a looser gate or a
    /// changed command
    #[arg(long)]
    exit_code: bool,
    /// The output format
    #[arg(long, default_value = "text")]
    format: DocumentFormat,
}

pub fn run(args: DiffArgs) -> Result<ExitStatus> {
    let (old_source, old_path) = parse_version(&args.old, args.file.as_deref());
    let (new_source, new_path) = parse_version(&args.new, args.file.as_deref());
    let by_profile = budget::within(|| {
        diff::between(
            (&old_source, old_path),
            (&new_source, new_path),
            args.profile.as_ref(),
        )
    })?;
    let title = format!(
        "From {} to {}",
        old_source.name(old_path),
        new_source.name(new_path)
    );
    let document = Document::new(title, summarize(&by_profile), change_lists(&by_profile));
    args.format.print(&document)?;
    if args.exit_code {
        return Ok(fail_on_weakenings(&by_profile));
    }
    Ok(ExitStatus::Pass)
}

fn fail_on_weakenings(by_profile: &[Differences]) -> ExitStatus {
    let mut status = ExitStatus::Pass;
    for differences in by_profile {
        for weakening in &differences.weakenings {
            let profile = profile_suffix(differences);
            print_diagnostic(&format!(
                "error: the scenario may prove less{profile}. {weakening}"
            ));
            status = ExitStatus::Fail;
        }
    }
    status
}

/// Works out which file the argument OLD or NEW names, and where to read it from.
///
/// If FILE is given, the argument is a git revision of it. Otherwise the argument is
/// `REVISION:FILE` or a path, and a path that exists wins even if it contains a colon.
fn parse_version<'a>(argument: &'a str, file: Option<&'a Path>) -> (FileSource, &'a Path) {
    if let Some(file) = file {
        return (FileSource::Revision(argument.into()), file);
    }
    if let Some((revision, file)) = argument.split_once(':')
        && !Path::new(argument).exists()
    {
        return (FileSource::Revision(revision.into()), Path::new(file));
    }
    (FileSource::Disk, Path::new(argument))
}

/// The opening paragraph: how many changes there are, and whether old results stay comparable.
fn summarize(by_profile: &[Differences]) -> String {
    let mut warning_count = 0;
    let mut change_count = 0;
    for differences in by_profile {
        warning_count += differences.warnings.len();
        change_count += differences.warnings.len() + differences.other_changes.len();
    }
    let noun = match change_count {
        0 => return "No change.".into(),
        1 => "change",
        _ => "changes",
    };
    let comparability = describe_comparability(by_profile);
    format!("{change_count} {noun}, {warning_count} to review carefully. {comparability}")
}

fn describe_comparability(by_profile: &[Differences]) -> String {
    let mut sentences = Vec::new();
    for differences in by_profile {
        if !differences.incomparable.is_empty() {
            sentences.push(format!(
                "Old results{} are no longer comparable, because of changes to {}.",
                profile_suffix(differences),
                differences.incomparable.join(", ")
            ));
        }
    }
    if sentences.is_empty() {
        return "Old results remain comparable.".into();
    }
    sentences.join(" ")
}

/// The warnings of every profile, followed by the other changes of every profile.
fn change_lists(by_profile: &[Differences]) -> Vec<DocumentPart> {
    let mut lists = Vec::new();
    for differences in by_profile {
        let title = format!("Review carefully{}", profile_suffix(differences));
        lists.push(DocumentPart::list(&title, differences.warnings.clone()));
    }
    for differences in by_profile {
        let title = format!("Other changes{}", profile_suffix(differences));
        lists.push(DocumentPart::list(
            &title,
            differences.other_changes.clone(),
        ));
    }
    lists
}

fn profile_suffix(differences: &Differences) -> String {
    match &differences.profile {
        Some(profile) => format!(" with the profile {profile}"),
        None => String::new(),
    }
}
