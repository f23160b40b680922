//! The options that change a scenario, which `apply` and `plan` share.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::parse_key_value;
use crate::manifest::{LoadPurpose, Manifest, Overrides};
use crate::results::{Host, ResultsFolder};
use crate::template::Scope;

#[derive(Clone, clap::Args)]
pub struct Choices {
    /// Lay this profile of the scenario over it
    #[arg(long)]
    profile: Option<String>,
    /// Change one value, as in protocol.steady=10s. Can be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = parse_key_value)]
    sets: Vec<(String, String)>,
    /// Give an arm another file, folder or program; in a suite, NAME can be SCENARIO.ARM. Can be repeated
    #[arg(long = "artifact", value_name = "NAME=PATH", value_parser = parse_key_value)]
    artifacts: Vec<(String, String)>,
    /// Judge against these stored results, or this history, and do not run the baseline arm
    #[arg(long, value_name = "DIR")]
    baseline: Option<PathBuf>,
}

/// A scenario, or a suite with its scenarios.
pub struct Work {
    pub top: Manifest,
    members: Vec<(String, Manifest)>,
}

impl Work {
    pub fn into_scenarios(self) -> Vec<Manifest> {
        if self.members.is_empty() {
            vec![self.top]
        } else {
            self.members
                .into_iter()
                .map(|(_, manifest)| manifest)
                .collect()
        }
    }

    /// Each with its name in the suite.
    pub fn scenarios(&self) -> Vec<(Option<&str>, &Manifest)> {
        let alone = self
            .top
            .scenario
            .suite
            .is_none()
            .then_some((None, &self.top));
        self.members
            .iter()
            .map(|(name, manifest)| (Some(&**name), manifest))
            .chain(alone)
            .collect()
    }
}

impl Choices {
    pub fn load(&self, path: &Path, host: &Host, purpose: LoadPurpose) -> Result<Work> {
        let overrides = Overrides {
            profile: self.profile.clone(),
            stored_baseline: self.baseline.is_some(),
            sets: self.sets.clone(),
            artifacts: self.artifacts.clone(),
            ..Overrides::default()
        };
        let top = Manifest::load(path, &overrides, host, purpose)?;
        Ok(Work {
            members: top.members(&overrides, host, purpose)?,
            top,
        })
    }

    /// Where the results are that `manifest` is judged against.
    pub fn baseline(&self, member: Option<&str>, manifest: &Manifest) -> Result<Option<PathBuf>> {
        if let Some(path) = &self.baseline {
            let is_suite = ResultsFolder::at(path)?.read_suite()?.is_some();
            ensure!(
                !is_suite || member.is_some(),
                "{} holds a suite; name one of the scenarios' folders in it",
                path.display()
            );
            let path = member
                .filter(|_| is_suite)
                .map_or(path.clone(), |name| path.join(name));
            ensure!(
                path.exists(),
                "--baseline: {} does not exist",
                path.display()
            );
            return Ok(Some(std::path::absolute(path)?));
        }
        let history = manifest
            .scenario
            .history
            .as_ref()
            .map(|history| history.render(&Scope::new(manifest.dir(), false)));
        history
            .transpose()
            .map_err(|why| anyhow!("`history`: {why}"))
    }
}
