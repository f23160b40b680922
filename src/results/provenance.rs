//! `provenance.json`: what was measured, when, and on which host.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::case::Case;
use super::host::Host;
use super::metric::Metric;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Provenance {
    pub format: u32,
    /// The version of `runner` that measured.
    pub runner: String,
    /// The statistical method by which these results are judged.
    #[serde(default)]
    pub method: TestMethod,
    /// When the measurement started. This and `host` are null for results imported from another tool.
    #[schemars(with = "Option<String>")]
    pub started: Option<jiff::Timestamp>,
    /// The commit that was measured, which labels these results in a history.
    pub commit: Option<String>,
    pub profile: Option<String>,
    /// The results are of `apply --smoke`, and so are no evidence for any gate.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub smoke: bool,
    pub host: Option<Host>,
    /// Under Slurm, the node that ran each case. `host` is then the first of them.
    #[serde(default)]
    pub nodes: Vec<(Case, Host)>,
    pub artifacts: Vec<Fingerprint>,
    pub inputs: Vec<Fingerprint>,
    pub metrics: Vec<Metric>,
}

impl Provenance {
    /// What names these results in a table: the commit, or else the start time.
    pub fn label(&self) -> String {
        if let Some(commit) = &self.commit {
            return commit.clone();
        }
        match self.started {
            Some(started) => started.strftime("%Y-%m-%d %H:%M:%S").to_string(),
            None => String::new(),
        }
    }

    pub fn ensure_is_evidence(&self) -> anyhow::Result<()> {
        anyhow::ensure!(
            !self.smoke,
            "these results are of a smoke test, so nothing can be judged by them"
        );
        Ok(())
    }

    pub fn host_name(&self) -> &str {
        let name = self.host.as_ref().and_then(|host| host.name.as_deref());
        name.unwrap_or("unnamed")
    }
}

// Results keep the method that they were started with, so that their verdicts never change.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum TestMethod {
    /// The Mann-Whitney test, with a look each time that the number of rounds has doubled. It is the
    /// method of results that name none.
    #[default]
    RankTest,
    /// A t-test without far outliers, with a look after every round.
    TTest,
}

/// The hash of an artifact or an input. A name has several if its path depends on the case.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Fingerprint {
    pub name: String,
    pub path: String,
    pub sha256: String,
    pub bytes: u64,
}
