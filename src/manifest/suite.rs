//! Loading the scenarios of a suite.

use anyhow::{Result, anyhow, bail};
use serde_json::Value;

use super::diagnostic::{Problem, Source};
use super::node::key_path;
use super::{LoadPurpose, Manifest, Overrides, Suite};
use crate::results::{Host, Metric};
use crate::template::Scope;

const OWN_KEYS: [&str; 7] = [
    "format",
    "name",
    "description",
    "notes",
    "not_covered",
    "disruptive",
    "suite",
];

pub(super) fn check(suite: &Suite, manifest: &Value) -> Vec<Problem> {
    let foreign = manifest
        .as_object()
        .into_iter()
        .flatten()
        .filter(|(key, _)| !OWN_KEYS.contains(&key.as_str()));
    let why = "a suite takes the place of a scenario; put this under a scenario's `set`";
    let unfit = suite
        .scenarios
        .keys()
        .filter(|name| !Metric::is_name_part(name));
    let unfit = unfit.map(|name| {
        Problem::in_key(
            key_path!["suite", "scenarios", name],
            "this names a folder, so it is letters, digits, `_` and `-`",
        )
    });
    foreign
        .map(|(key, _)| Problem::in_key(key_path![key], why))
        .chain(unfit)
        .collect()
}

impl Manifest {
    /// A suite's scenarios by name. An arm in `artifacts` is `SCENARIO.ARM`, or just `ARM` for all of them.
    pub fn members(
        &self,
        given: &Overrides,
        host: &Host,
        purpose: LoadPurpose,
    ) -> Result<Vec<(String, Self)>> {
        let Some(suite) = &self.scenario.suite else {
            return Ok(Vec::new());
        };
        let dir = self.dir();
        let mut members = Vec::new();
        for (name, member) in &suite.scenarios {
            let at = key_path!["suite", "scenarios", name, "path"];
            let path = member
                .path
                .render(&Scope::new(dir, true))
                .map_err(String::from)
                .and_then(|path| match path.is_file() {
                    true if path.extension().is_none_or(|found| found != "toml") => {
                        Err("a scenario is a `.toml` file".into())
                    }
                    true => Ok(path),
                    false => Err(format!("{} does not exist", path.display())),
                });
            let path = path.map_err(|why| {
                self.fail_on_problems(vec![Problem::new(at.clone(), why)])
                    .map_or_else(Into::into, |()| anyhow!(""))
            })?;
            let own = |(arm, path): &(String, String)| match arm.split_once('.') {
                Some((scenario, arm)) if suite.scenarios.contains_key(scenario) => {
                    (scenario == name).then(|| (arm.into(), path.clone()))
                }
                _ => Some((arm.clone(), path.clone())),
            };
            let overrides = Overrides {
                profile: member.profile.clone().or(suite.profile.clone()),
                layer: Some(Source {
                    name: format!("suite.scenarios.{name}.set"),
                    text: toml::to_string(&member.set)?,
                    dir: dir.into(),
                }),
                artifacts: given.artifacts.iter().filter_map(own).collect(),
                stored_baseline: given.stored_baseline,
                ..Overrides::default()
            };
            let shown = std::env::current_dir()
                .ok()
                .and_then(|here| path.strip_prefix(here).ok())
                .unwrap_or(&path);
            let manifest = Self::load(shown, &overrides, host, purpose)?;
            if manifest.scenario.suite.is_some() {
                bail!(
                    "{} is a suite, and a suite holds scenarios only",
                    path.display()
                );
            }
            members.push((name.clone(), manifest));
        }
        Ok(members)
    }
}
