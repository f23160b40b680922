//! Finding the errors in a manifest under each of its profiles, without running anything.

use std::collections::HashSet;
use std::path::Path;

use anyhow::Result;

use crate::manifest::{Diagnostic, InvalidManifest, LoadPurpose, Manifest, Overrides};
use crate::results::Host;

/// One error in a manifest.
pub struct ValidationError {
    pub diagnostic: Diagnostic,
    /// The first profile under which it appears, or `None` if it appears without any.
    pub profile: Option<String>,
}

/// Checks the file without a profile, and then with each. Every error is returned only once.
pub fn validate_with_every_profile(file: &Path, host: &Host) -> Vec<ValidationError> {
    let mut profiles = vec![None];
    profiles.extend(Manifest::profiles(file).into_iter().map(Some));

    let mut seen = HashSet::new();
    let mut errors = Vec::new();
    for profile in profiles {
        let Err(error) = check(file, profile.clone(), host) else {
            continue;
        };
        for diagnostic in into_diagnostics(error, file) {
            if seen.insert(diagnostic.rendered.clone()) {
                errors.push(ValidationError {
                    diagnostic,
                    profile: profile.clone(),
                });
            }
        }
    }
    errors
}

/// Loads the manifest and, if it is a suite, its scenarios.
fn check(file: &Path, profile: Option<String>, host: &Host) -> Result<()> {
    let overrides = Overrides {
        profile,
        ..Overrides::default()
    };
    let manifest = Manifest::load(file, &overrides, host, LoadPurpose::Check)?;
    manifest.members(&overrides, host, LoadPurpose::Check)?;
    Ok(())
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
