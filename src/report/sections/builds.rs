//! Says in a line for each arm which build it is. The table of artifacts has the full hashes.

use super::artifacts::describe_notes;
use crate::analysis::{JudgedScenario, Summary};
use crate::report::value_text::short_list;
use crate::results::Fingerprint;

const SHORT_HASH_LENGTH: usize = 12;
/// An arm has several files if its path depends on the case.
const MAX_LISTED_FILES: usize = 3;

/// Pairs of an arm and its build. It is empty if nothing is known of any arm.
pub fn compared_builds(judged: &JudgedScenario) -> Vec<(String, String)> {
    let mut builds = Vec::new();
    for arm in judged.design.arms.names() {
        let facts = describe_arm(judged, arm);
        if !facts.is_empty() {
            builds.push((arm.to_owned(), facts.join("; ")));
        }
    }
    let baseline = &judged.design.arms.baseline;
    if builds.first().is_some_and(|(arm, _)| arm != baseline) {
        builds.insert(0, (baseline.clone(), "the scenario's defaults".into()));
    }
    builds
}

fn describe_arm(judged: &JudgedScenario, arm: &str) -> Vec<String> {
    let JudgedScenario {
        info,
        design,
        summary,
    } = judged;
    let baseline = &design.arms.baseline;
    if design.arms.is_control(arm) {
        return vec![format!("{baseline}, run again")];
    }
    let mut facts = Vec::new();
    if let Some(basis) = &summary.basis
        && (arm == baseline || summary.is_from_one_export())
    {
        facts.push(format!("read from {}", basis.source));
    }
    let artifact = info.artifacts.get(arm);
    if let Some(commit) = artifact.and_then(|artifact| artifact.commit.as_ref()) {
        facts.push(format!("commit {commit}"));
    }
    facts.push(describe_files(summary, arm, baseline));
    if let Some(artifact) = artifact {
        facts.push(artifact.describe_vars());
        facts.push(describe_notes(&artifact.notes));
    }
    facts.retain(|fact| !fact.is_empty());
    facts
}

fn describe_files(summary: &Summary, arm: &str, baseline: &str) -> String {
    let files = files_of(summary, arm);
    let baseline_files = files_of(summary, baseline);
    let is_like_baseline =
        arm != baseline && !files.is_empty() && hashes(&files) == hashes(&baseline_files);

    let mut descriptions = Vec::new();
    for (index, file) in files.iter().enumerate() {
        if !is_like_baseline {
            let hash = file.sha256.get(..SHORT_HASH_LENGTH).unwrap_or(&file.sha256);
            descriptions.push(format!("{} (SHA-256 {hash})", file.path));
        } else if file.path == baseline_files[index].path {
            descriptions.push(format!("the same file as {baseline}"));
        } else {
            // This is how a pipeline that copied the old build by mistake is noticed.
            descriptions.push(format!("{} (identical to {baseline})", file.path));
        }
    }
    descriptions.dedup();
    short_list(&descriptions, ", ", MAX_LISTED_FILES)
}

fn files_of<'a>(summary: &'a Summary, arm: &str) -> Vec<&'a Fingerprint> {
    let files = summary.provenance.artifacts.iter();
    files.filter(|file| file.name == arm).collect()
}

fn hashes<'a>(files: &[&'a Fingerprint]) -> Vec<&'a str> {
    files.iter().map(|file| file.sha256.as_str()).collect()
}
