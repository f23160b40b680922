//! `runner diff`.

use std::path::{Path, PathBuf};

use anyhow::Result;

use super::output::DocumentFormat;
use super::{ExitStatus, print_output};
use crate::manifest::{FileSource, diff};
use crate::report::{Document, Part};

#[derive(clap::Args)]
#[command(
    after_help = "Example: runner diff main:scenarios/tray.toml scenarios/tray.toml --format md"
)]
pub struct Args {
    /// A file, or REVISION:FILE for a file in git. FILE starts at the working directory
    old: String,
    /// Likewise
    new: String,
    /// With this, OLD and NEW are git revisions of it
    file: Option<PathBuf>,
    /// Compare with this profile only [default: without any, and with each]
    #[arg(long)]
    profile: Option<String>,
    #[arg(long, default_value = "text")]
    format: DocumentFormat,
}

fn side<'a>(typed: &'a str, file: Option<&'a Path>) -> (FileSource, &'a Path) {
    match (
        file,
        typed.split_once(':').filter(|_| !Path::new(typed).exists()),
    ) {
        (Some(file), _) => (FileSource::Revision(typed.into()), file),
        (None, Some((revision, file))) => (FileSource::Revision(revision.into()), file.as_ref()),
        (None, None) => (FileSource::Disk, typed.as_ref()),
    }
}

pub fn run(args: Args) -> Result<ExitStatus> {
    let [old, new] = [&args.old, &args.new].map(|typed| side(typed, args.file.as_deref()));
    let all = diff::between((&old.0, old.1), (&new.0, new.1), args.profile.as_ref())?;
    let with = |profile: &Option<String>| {
        profile
            .as_ref()
            .map(|profile| format!(" with the profile {profile}"))
            .unwrap_or_default()
    };
    let (alarms, others): (usize, usize) = (
        all.iter().map(|one| one.warnings.len()).sum(),
        all.iter().map(|one| one.other_changes.len()).sum(),
    );
    let apart = all
        .iter()
        .filter(|one| !one.incomparable.is_empty())
        .map(|one| {
            format!(
                " Old results{} are no longer comparable, because of {}.",
                with(&one.profile),
                one.incomparable.join(", ")
            )
        });
    let comparable = Some(apart.collect::<String>()).filter(|apart| !apart.is_empty());
    let lead = match alarms + others {
        0 => "No change.".into(),
        changes => format!(
            "{changes} {}, {alarms} to look at closely.{}",
            if changes == 1 { "change" } else { "changes" },
            comparable.unwrap_or(" Old results remain comparable.".into())
        ),
    };
    let close = all.iter().map(|one| {
        Part::list(
            &format!("Look closely{}", with(&one.profile)),
            one.warnings.clone(),
        )
    });
    let rest = all.iter().map(|one| {
        Part::list(
            &format!("Other changes{}", with(&one.profile)),
            one.other_changes.clone(),
        )
    });
    let title = format!("From {} to {}", old.0.name(old.1), new.0.name(new.1));
    print_output(
        &args
            .format
            .render(&Document::new(title, lead, close.chain(rest)))?,
    )?;
    Ok(ExitStatus::Pass)
}
