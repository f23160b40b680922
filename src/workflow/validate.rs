//! Finding the errors and warnings in a manifest under each of its profiles, without running anything.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::manifest::{Diagnostic, InvalidManifest, LoadPurpose, Manifest, Overrides};
use crate::results::Host;
use crate::template::budget;

/// One error or warning about a manifest.
pub struct ValidationMessage {
    pub severity: MessageSeverity,
    pub diagnostic: Diagnostic,
    /// The first profile under which it appears, or `None` if it appears without any.
    pub profile: Option<String>,
}

/// Only an error makes a manifest invalid.
#[derive(Clone, Copy, PartialEq)]
pub enum MessageSeverity {
    Error,
    Warning,
}

/// Checks the file without a profile, and then with each. Every message is returned only once.
pub fn validate_with_every_profile(file: &Path, host: &Host) -> Vec<ValidationMessage> {
    match budget::within(|| Ok(check_every_profile(file, host))) {
        Ok(messages) => messages,
        Err(exceeded) => into_diagnostics(exceeded.context(file.display().to_string()), file)
            .into_iter()
            .map(|diagnostic| ValidationMessage {
                severity: MessageSeverity::Error,
                diagnostic,
                profile: None,
            })
            .collect(),
    }
}

fn check_every_profile(file: &Path, host: &Host) -> Vec<ValidationMessage> {
    let mut profiles = vec![None];
    profiles.extend(Manifest::profiles(file).into_iter().map(Some));

    let mut seen = HashSet::new();
    let mut messages = Vec::new();
    for profile in profiles {
        if budget::is_exceeded() {
            break;
        }
        let (severity, diagnostics) = match check(file, profile.clone(), host) {
            Ok(warnings) => (MessageSeverity::Warning, warnings),
            Err(error) => (MessageSeverity::Error, into_diagnostics(error, file)),
        };
        for diagnostic in diagnostics {
            if seen.insert(diagnostic.rendered.clone()) {
                messages.push(ValidationMessage {
                    severity,
                    diagnostic,
                    profile: profile.clone(),
                });
            }
        }
    }
    messages
}

/// Loads the manifest and, if it is a suite, its scenarios. Returns their warnings.
fn check(file: &Path, profile: Option<String>, host: &Host) -> Result<Vec<Diagnostic>> {
    let overrides = Overrides {
        profile,
        ..Overrides::default()
    };
    let manifest = Manifest::load(file, &overrides, host, LoadPurpose::Check)?;
    let mut warnings = manifest.warnings();
    for (_, member) in manifest.members(&overrides, host, LoadPurpose::Check)? {
        warnings.extend(member.warnings());
    }
    Ok(warnings)
}

/// An error that has no place in the text, such as a file that cannot be read, is put at the start
/// of the file.
fn into_diagnostics(error: anyhow::Error, file: &Path) -> Vec<Diagnostic> {
    match error.downcast::<InvalidManifest>() {
        Ok(invalid) => invalid.0,
        Err(error) => vec![Diagnostic {
            file: file.display().to_string(),
            line: 1,
            column: 1,
            message: format!("{error:#}"),
            rendered: format!("error: {error:#}"),
        }],
    }
}
