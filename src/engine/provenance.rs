//! Describes the setup of an `apply`, and refuses to resume results that had another setup.

use std::collections::HashSet;

use anyhow::{Result, bail, ensure};

use super::fingerprint::Fingerprints;
use super::job_spec::JobSpec;
use crate::manifest::Manifest;
use crate::platform::{self, Capabilities};
use crate::results::{
    FORMAT, Fingerprint, Host, Metric, Provenance, StoredResults, TestMethod, adopt_measured_units,
};
use crate::template::secret;

/// The provenance of results that begin now, on this host.
pub fn current_provenance(
    manifest: &Manifest,
    spec: &JobSpec,
    fingerprints: &Fingerprints,
    capabilities: &Capabilities,
) -> Provenance {
    Provenance {
        format: FORMAT,
        runner: env!("CARGO_PKG_VERSION").into(),
        method: TestMethod::TTest,
        started: Some(jiff::Timestamp::now()),
        commit: spec.commit.clone(),
        profile: spec.profile.clone(),
        smoke: spec.smoke,
        host: Some(current_host()),
        nodes: Vec::new(),
        artifacts: with_redacted_paths(&fingerprints.artifacts),
        inputs: with_redacted_paths(&fingerprints.inputs),
        metrics: manifest.metrics(Some(capabilities)),
    }
}

/// A path can come from a template that reads the environment.
fn with_redacted_paths(fingerprints: &[Fingerprint]) -> Vec<Fingerprint> {
    let mut redacted = fingerprints.to_vec();
    for fingerprint in &mut redacted {
        secret::redact_in_place(&mut fingerprint.path);
    }
    redacted
}

/// Describes this host. The machines of a CI pool have a new name for each job, so `RUNNER_HOST`
/// can give them one name to share.
pub fn current_host() -> Host {
    let mut host = platform::host_info();
    if let Ok(name) = std::env::var("RUNNER_HOST")
        && !name.is_empty()
    {
        host.name = Some(name);
    }
    host
}

/// Fails unless new runs would be comparable with the stored ones: they need the same host, the
/// same artifacts and inputs, and the same source for each metric.
pub fn ensure_same_setup(mut results: StoredResults, mut current: Provenance) -> Result<()> {
    adopt_measured_units(&mut current.metrics, &mut results.runs);
    let stored = &results.provenance;
    let current = &current;
    let stored_host = host_identity(stored);
    let current_host = host_identity(current);
    ensure!(
        stored_host == current_host,
        "these results were started on {stored_host}, but this host is {current_host}"
    );
    let changed =
        first_fingerprint_not_in(stored, current).or(first_fingerprint_not_in(current, stored));
    if let Some(changed) = changed {
        bail!(
            "{} has changed since these results were started",
            changed.path
        );
    }
    // A later version of `runner` may have more metrics, or judge one differently. The resumed
    // results keep their own list, so it is enough that each metric in it is measured as before.
    let current_sources: HashSet<_> = current.metrics.iter().map(measurement_method).collect();
    let mut stored_sources = stored.metrics.iter().map(measurement_method);
    ensure!(
        stored_sources.all(|source| current_sources.contains(&source)),
        "these results were started with different metric sources, perhaps by another user or another version of runner"
    );
    Ok(())
}

fn measurement_method(metric: &Metric) -> (&str, String, &str) {
    (&metric.name, metric.unit.to_string(), &metric.source)
}

fn host_identity(provenance: &Provenance) -> String {
    let identity = provenance.host.as_ref().map(Host::identity);
    identity.unwrap_or_default()
}

/// The first artifact or input of `provenance` that `other` does not have with the same hash.
fn first_fingerprint_not_in<'a>(
    provenance: &'a Provenance,
    other: &Provenance,
) -> Option<&'a Fingerprint> {
    let mut fingerprints = provenance.artifacts.iter().chain(&provenance.inputs);
    fingerprints.find(|fingerprint| {
        !other.artifacts.contains(fingerprint) && !other.inputs.contains(fingerprint)
    })
}
