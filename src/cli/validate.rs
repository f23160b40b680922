//! `runner validate`: checks scenarios under every profile, and prints their errors and warnings.

use std::path::PathBuf;

use anyhow::Result;

use super::console::{print_diagnostic, print_output, print_output_as};
use super::exit_status::ExitStatus;
use super::log_escape::OutputSyntax;
use crate::platform;
use crate::report::strip_control_characters;
use crate::workflow::{MessageSeverity, ValidationMessage, validate_with_every_profile};

#[derive(clap::Args)]
#[command(after_help = "Example: runner validate scenarios/*.toml --format github")]
pub struct ValidateArgs {
    /// The manifests (TOML files) to check
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// How to print errors
    #[arg(long, default_value = "text")]
    format: ErrorFormat,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum ErrorFormat {
    /// Each error with the line that causes it
    Text,
    /// GitHub Actions annotations, which appear on the pull request
    Github,
}

pub fn run(args: ValidateArgs) -> Result<ExitStatus> {
    let host = platform::host_info();
    let mut status = ExitStatus::Pass;
    for file in &args.files {
        let messages = validate_with_every_profile(file, &host);
        for message in &messages {
            print_message(message, args.format)?;
        }
        let mut severities = messages.iter().map(|message| message.severity);
        if severities.any(|severity| severity == MessageSeverity::Error) {
            status = ExitStatus::Refused;
        } else {
            print_output(&format!("{}: ok\n", file.display()))?;
        }
    }
    Ok(status)
}

fn print_message(message: &ValidationMessage, format: ErrorFormat) -> Result<()> {
    let profile_note = match &message.profile {
        Some(profile) => format!("with the profile {profile}:\n"),
        None => String::new(),
    };
    let rendered = &message.diagnostic.rendered;
    match format {
        ErrorFormat::Text => print_diagnostic(&format!("{profile_note}{rendered}\n")),
        ErrorFormat::Github => {
            let annotation = github_annotation(message, &profile_note);
            print_output_as(OutputSyntax::GithubCommands, &annotation)?;
        }
    }
    Ok(())
}

/// The workflow command that makes GitHub Actions show a message on a line of a pull request.
///
/// It does not quote the manifest's own lines. GitHub executes the commands that it finds in a log,
/// and the manifest may come from a stranger.
fn github_annotation(message: &ValidationMessage, profile_note: &str) -> String {
    let command = match message.severity {
        MessageSeverity::Error => "error",
        MessageSeverity::Warning => "warning",
    };
    let diagnostic = &message.diagnostic;
    let file = escape_github_property(diagnostic.file.trim_start_matches("./"));
    let text = escape_github_message(&format!("{profile_note}{}", diagnostic.message));
    format!(
        "::{command} file={file},line={},col={}::{text}\n",
        diagnostic.line, diagnostic.column
    )
}

fn escape_github_message(text: &str) -> String {
    strip_control_characters(text)
        .replace('%', "%25")
        .replace('\n', "%0A")
}

fn escape_github_property(text: &str) -> String {
    escape_github_message(text)
        .replace(':', "%3A")
        .replace(',', "%2C")
}
