//! One arm in one case: its variables, its artifact and its inputs, as templates see them.

use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::diagnostic::Problem;
use super::node::{KeyPath, key_path};
use super::placing::{ResolvedPlacement, place};
use super::types::Scenario;
use crate::platform::{self, topology::Topology};
use crate::results::{Case, Host};
use crate::template::{PLACEHOLDER, Scope, resolve_path};

/// A file or folder that is hashed.
#[derive(Clone, Debug)]
pub struct HashedPath {
    pub name: String,
    pub path: PathBuf,
    /// Where the path is written.
    pub key_path: KeyPath,
    /// The hash that it must have, and where that is written.
    pub expected_sha256: Option<(String, KeyPath)>,
}

#[derive(Clone, Debug)]
pub struct ArmCase {
    pub arm: String,
    pub case: Case,
    /// Everything that is known before a run.
    pub scope: Scope,
    pub artifact: Option<HashedPath>,
    pub inputs: Vec<HashedPath>,
    /// The error says what this host lacks for it.
    pub placement: Option<Result<ResolvedPlacement, String>>,
}

/// What templates see whatever the arm and case.
pub fn base_scope(name: &Value, dir: &Path, host: &Host, hide_env: bool) -> Scope {
    let root = rustix::process::geteuid().is_root();
    let host = json!({
        "name": host.name, "os": host.os, "arch": host.arch, "cpus": host.cpus, "cores": host.cores,
        "memory": host.memory, "root": root,
    });
    Scope::new(dir, hide_env)
        .with("scenario", json!({"name": name, "dir": dir.to_string_lossy()}))
        .with(
            "runner",
            json!({"exe": std::env::current_exe().ok().map(|exe| exe.to_string_lossy().into_owned())}),
        )
        .with("host", host)
}

/// Case by case, with the baseline first in each.
pub fn all(scenario: &Scenario, base: &Scope, host: &Host) -> Result<Vec<ArmCase>, Problem> {
    let arms = scenario.arms();
    let topology = &scenario
        .placement
        .as_ref()
        .map(|_| platform::topology(host.memory.unwrap_or_default()));
    scenario
        .cases()
        .iter()
        .flat_map(|case| {
            arms.iter()
                .map(move |arm| ArmCase::new(scenario, base, case, arm)?.placed(scenario, topology))
        })
        .collect()
}

impl ArmCase {
    fn new(scenario: &Scenario, base: &Scope, case: &Case, arm: &str) -> Result<Self, Problem> {
        let like = if scenario.control() == Some(arm) {
            scenario.baseline()
        } else {
            arm
        };
        let own = scenario.artifacts.get(like).cloned().unwrap_or_default();
        let mut vars = scenario.vars.clone();
        vars.extend(case.0.clone().into_iter().chain(own.vars));
        let mut scope = base
            .clone()
            .with("vars", vars)
            .with("case", case)
            .with("artifact", json!({"name": arm}));

        let path_of = |arm| Some((arm, scenario.artifacts.get(arm)?.path.as_ref()?));
        let mut artifact = None;
        if let Some((writer, path)) = path_of(arm).or(path_of(scenario.baseline())) {
            let at = key_path!["artifacts", writer, "path"];
            let written = path
                .render_unresolved(&scope)
                .map_err(|why| Problem::new(at.clone(), why))?;
            let beside = resolve_path(scope.dir(), &written);
            let on_path = (!written.contains('/') && !beside.exists())
                .then(|| which::which(&written).ok())
                .flatten();
            // Where a program was found tells of PATH.
            let path = on_path.map_or(beside, |found| {
                if scope.hides_env() {
                    written.into()
                } else {
                    found
                }
            });
            scope = scope.with(
                "artifact",
                json!({"name": arm, "path": path.to_string_lossy()}),
            );
            let pin = own
                .sha256
                .map(|pin| (pin, key_path!["artifacts", like, "sha256"]));
            artifact = Some(HashedPath {
                name: arm.into(),
                path,
                key_path: at,
                expected_sha256: pin,
            });
        }

        let (mut inputs, mut facts) = (Vec::new(), IndexMap::new());
        for (name, input) in &scenario.inputs {
            let at = key_path!["inputs", name, "path"];
            let path = input
                .path
                .render(&scope)
                .map_err(|why| Problem::new(at.clone(), why))?;
            facts.insert(name, facts_of(&path));
            let pin = input
                .sha256
                .clone()
                .map(|pin| (pin, key_path!["inputs", name, "sha256"]));
            inputs.push(HashedPath {
                name: name.clone(),
                path,
                key_path: at,
                expected_sha256: pin,
            });
        }
        Ok(Self {
            arm: arm.into(),
            case: case.clone(),
            scope: scope.with("inputs", facts),
            artifact,
            inputs,
            placement: None,
        })
    }

    fn placed(
        self,
        scenario: &Scenario,
        topology: &Option<Result<Topology, String>>,
    ) -> Result<Self, Problem> {
        let Some((asked, topology)) = scenario.placement.as_ref().zip(topology.as_ref()) else {
            return Ok(self);
        };
        let cpus = asked
            .cpus
            .as_ref()
            .map(|cpus| cpus.render(&self.scope))
            .filter(|cpus| !cpus.iter().any(|cpus| cpus.contains(PLACEHOLDER)));
        let cpus = cpus
            .map(|cpus| cpus?.parse())
            .transpose()
            .map_err(|why| Problem::new(key_path!["placement", "cpus"], why))?;
        let size = self
            .inputs
            .iter()
            .find(|input| Some(&input.name) == asked.auto.as_ref())
            .map(|input| {
                let files = walkdir::WalkDir::new(&input.path)
                    .into_iter()
                    .flatten()
                    .filter_map(|file| file.path().metadata().ok());
                files
                    .filter(|found| found.is_file())
                    .map(|found| found.len())
                    .sum()
            });
        let placement = topology
            .as_ref()
            .map_err(String::clone)
            .and_then(|host| place(asked, cpus, size, host));
        let scope = self
            .scope
            .with("placement", placement.clone().unwrap_or_default().facts());
        Ok(Self {
            scope,
            placement: Some(placement),
            ..self
        })
    }
}

/// What templates know of an input. One that is not there yet has stand-ins.
fn facts_of(path: &Path) -> Value {
    let mut facts = json!({"path": path.to_string_lossy()});
    match path.metadata() {
        Ok(found) if found.is_file() => {
            facts["size"] = found.len().into();
            seconds_of_audio(path, found.len())
                .inspect(|seconds| facts["duration"] = json!(seconds));
        }
        Ok(_) => {}
        Err(_) => (facts["size"], facts["duration"]) = (1.into(), 1.into()),
    }
    facts
}

/// `None` for anything but a whole WAV file: the header of one that was streamed or cut short claims too much.
fn seconds_of_audio(path: &Path, size: u64) -> Option<f64> {
    let wav = hound::WavReader::open(path).ok()?;
    let claimed = u64::from(wav.len()) * u64::from(wav.spec().bits_per_sample) / 8;
    (0 < claimed && claimed < size)
        .then(|| f64::from(wav.duration()) / f64::from(wav.spec().sample_rate))
}
