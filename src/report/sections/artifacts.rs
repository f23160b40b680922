//! The table of the artifacts and input files that were measured, with their hashes.

use crate::analysis::{ArtifactInfo, ScenarioInfo, Summary};
use crate::manifest::Notes;
use crate::report::table::Table;
use crate::results::Fingerprint;
use crate::units::{Unit, format_value};

pub fn artifacts_table(info: &ScenarioInfo, summary: &Summary) -> Table {
    let mut rows = Vec::new();
    for (arm, artifact) in &info.artifacts {
        // An arm has no fingerprint if it has no path, and several if its path depends on the case.
        let mut fingerprints = summary.provenance.artifacts.iter().collect::<Vec<_>>();
        fingerprints.retain(|fingerprint| fingerprint.name == *arm);
        if fingerprints.is_empty() {
            rows.push(row(arm, None, artifact));
        }
        for fingerprint in fingerprints {
            rows.push(row(arm, Some(fingerprint), artifact));
        }
    }
    for input in &summary.provenance.inputs {
        rows.push(row(
            &format!("input {}", input.name),
            Some(input),
            &ArtifactInfo::default(),
        ));
    }
    let header = [
        "Name",
        "Commit",
        "Path",
        "Size",
        "SHA-256",
        "Variables",
        "Notes",
    ];
    Table::new("Artifacts", &header, rows).without_empty_columns()
}

fn row(name: &str, fingerprint: Option<&Fingerprint>, artifact: &ArtifactInfo) -> Vec<String> {
    let [path, size, hash] = match fingerprint {
        Some(fingerprint) => [
            fingerprint.path.clone(),
            format_value(fingerprint.bytes as f64, &Unit::bytes()),
            fingerprint.sha256.clone(),
        ],
        None => Default::default(),
    };
    vec![
        name.into(),
        artifact.commit.clone().unwrap_or_default(),
        path,
        size,
        hash,
        artifact.describe_vars(),
        describe_notes(&artifact.notes),
    ]
}

pub fn describe_notes(notes: &Notes) -> String {
    let mut texts = Vec::new();
    for (key, note) in notes.entries() {
        if key.is_empty() {
            texts.push(note);
        } else {
            texts.push(format!("{key}: {note}"));
        }
    }
    texts.join(", ")
}
