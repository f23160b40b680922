//! The options that change a scenario, which `apply` and `plan` share.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};

use super::pair;
use crate::manifest::{Manifest, Overrides, Purpose};
use crate::results::history::Past;
use crate::results::{Folder, Host, Reference};
use crate::template::Scope;

#[derive(Clone, clap::Args)]
pub struct Choices {
    /// Lay this profile of the scenario over it
    #[arg(long)]
    profile: Option<String>,
    /// Change one value, as in protocol.steady=10s. Can be repeated
    #[arg(long = "set", value_name = "KEY=VALUE", value_parser = pair)]
    sets: Vec<(String, String)>,
    /// Give an arm another file, folder or program; in a suite, NAME can be SCENARIO.ARM. Can be repeated
    #[arg(long = "artifact", value_name = "NAME=PATH", value_parser = pair)]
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
    /// Each with its name in the suite.
    pub fn scenarios(&self) -> Vec<(Option<&str>, &Manifest)> {
        let alone = self.top.scenario.suite.is_none().then_some((None, &self.top));
        self.members.iter().map(|(name, manifest)| (Some(&**name), manifest)).chain(alone).collect()
    }
}

impl Choices {
    pub fn load(&self, path: &Path, host: &Host, purpose: Purpose) -> Result<Work> {
        let overrides = Overrides {
            profile: self.profile.clone(),
            stored_baseline: self.baseline.is_some(),
            sets: self.sets.clone(),
            artifacts: self.artifacts.clone(),
            ..Overrides::default()
        };
        let top = Manifest::load(path, &overrides, host, purpose)?;
        Ok(Work { members: top.members(&overrides, host, purpose)?, top })
    }

    /// What `manifest` is judged against. A history that the manifest names need not have been begun.
    pub fn past(&self, member: Option<&str>, manifest: &Manifest) -> Result<Option<Past>> {
        if let Some(path) = &self.baseline {
            let is_suite = Folder::at(path)?.suite()?.is_some();
            ensure!(
                !is_suite || member.is_some(),
                "{} holds a suite; name one of the scenarios' folders in it",
                path.display()
            );
            return Past::read(&member.filter(|_| is_suite).map_or(path.clone(), |name| path.join(name)))
                .map(Some);
        }
        let Some(history) = &manifest.scenario.history else { return Ok(None) };
        let path =
            history.render(&Scope::new(manifest.dir(), false)).map_err(|why| anyhow!("`history`: {why}"))?;
        let unbegun = Reference { source: path.display().to_string(), history: true, ..Reference::default() };
        if path.exists() { Past::read(&path).map(Some) } else { Ok(Some(Past(unbegun))) }
    }
}
