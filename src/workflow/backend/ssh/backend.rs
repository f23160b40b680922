//! The SSH backend: one connection for each scenario.

use std::path::PathBuf;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::client::SshClient;
use super::protocol::AgentRequest;
use super::{connection, file_sync, install};
use crate::engine::{ApplyAbort, Observer};
use crate::manifest::Manifest;
use crate::workflow::backend::interface::{Backend, ScenarioJob, measure_in_order};

/// An empty file in a scenario's results folder, which says that all its runs have arrived. The
/// agent deletes its copy of a finished scenario, so `--resume` must not ask for it again.
const FINISHED_MARKER: &str = ".finished";

/// Measures on a host that `ssh` can reach.
#[derive(Clone, Serialize, Deserialize)]
pub struct SshBackend {
    pub host: String,
    /// The file for `ssh -F`.
    #[serde(rename = "config")]
    config_file: Option<PathBuf>,
    /// The path of a runner that is installed on the host. Without it, this executable is sent.
    #[serde(rename = "runner")]
    remote_runner: Option<String>,
    /// A random name for this `apply`, by which `--resume` finds its folder on the host again.
    #[serde(rename = "id")]
    apply_id: String,
}

impl SshBackend {
    pub fn new(host: String, config_file: Option<PathBuf>, remote_runner: Option<String>) -> Self {
        Self {
            host,
            config_file,
            remote_runner,
            apply_id: format!("{:012x}", fastrand::u64(..1 << 48)),
        }
    }

    fn measure_scenario(
        &self,
        job: &ScenarioJob,
        observer: &dyn Observer,
    ) -> Result<Option<ApplyAbort>> {
        let finished_marker = job.folder.path().join(FINISHED_MARKER);
        if !finished_marker.exists() {
            let request = self.agent_request(job, observer)?;
            let client = SshClient {
                host: &self.host,
                config_file: self.config_file.as_deref(),
            };
            let runner = match &self.remote_runner {
                Some(path) => install::quote_runner_path(path)?,
                None => install::install_runner(&client, observer)?,
            };
            let abort = connection::run_agent(&client, &runner, &request, &job.folder, observer)?;
            if abort.is_some() {
                return Ok(abort);
            }
        }
        std::fs::write(finished_marker, "")?;
        Ok(None)
    }

    fn agent_request(&self, job: &ScenarioJob, observer: &dyn Observer) -> Result<AgentRequest> {
        let name_in_suite = job.spec.member.as_deref().unwrap_or_default();
        Ok(AgentRequest {
            work_folder_name: format!("{}{name_in_suite}", self.apply_id),
            spec: job.spec.clone(),
            stored_baseline: job.spec.read_stored_baseline()?,
            files: file_sync::list_files(job.manifest, observer)?,
            secrets: secret_variables(job.manifest),
            is_resuming: job.folder.is_started(),
        })
    }
}

impl Backend for SshBackend {
    fn measure(
        &self,
        jobs: &[ScenarioJob],
        _before_first_write: &dyn Fn() -> Result<()>,
        observer: &dyn Observer,
    ) -> Result<Option<ApplyAbort>> {
        measure_in_order(jobs, observer, |job| self.measure_scenario(job, observer))
    }
}

/// The names and values of the scenario's secrets. Those that are not set are left out.
fn secret_variables(manifest: &Manifest) -> Vec<(String, String)> {
    let names = manifest.scenario.secret_variables().into_iter();
    names
        .filter_map(|name| Some((name.into(), std::env::var(name).ok()?)))
        .collect()
}
