//! One arm in one case: its variables, artifact, inputs and placement, and the template scope that
//! holds them.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use serde_json::{Value, json};

use super::key_path::{KeyPath, key_path};
use super::placement::{PlacementError, ResolvedPlacement};
use super::problem::Problem;
use super::types::{Placement, Scenario};
use crate::platform::topology::{CpuList, Topology};
use crate::platform::{self, process_control};
use crate::results::{Case, Host};
use crate::template::budget::{self, Resource};
use crate::template::{PLACEHOLDER, Scope, resolve_path};

/// What it costs the budget to look at one file.
const STEPS_PER_FILE: usize = 50;
/// No WAV file is shorter. The files in `/proc` claim a size of zero, and reading one can block.
const WAV_HEADER_BYTES: u64 = 44;

/// An artifact or an input: a file or folder whose hash is recorded with the results.
#[derive(Clone, Debug)]
pub struct HashedPath {
    /// The name of the arm or of the input.
    pub name: String,
    pub path: PathBuf,
    /// Where the manifest gives the path.
    pub key_path: KeyPath,
    /// The hash that it must have, and where the manifest gives that.
    pub expected_sha256: Option<(String, KeyPath)>,
}

/// The container image of an arm.
#[derive(Clone, Debug)]
pub struct ArmImage {
    pub name: String,
    /// Where the manifest gives it.
    pub key_path: KeyPath,
    /// The id that it must have, and where the manifest gives that.
    pub expected_sha256: Option<(String, KeyPath)>,
}

/// What `plan` shows as the folder of an arm that is yet to be built.
const UNBUILT_FOLDER: &str = "/<build>";

/// One arm in one case of the matrix. Each round runs each of these once.
#[derive(Clone, Debug)]
pub struct ArmCase {
    pub arm: String,
    pub case: Case,
    /// The template values that are known before a run starts.
    pub scope: Scope,
    pub artifact: Option<HashedPath>,
    pub image: Option<ArmImage>,
    pub inputs: Vec<HashedPath>,
    /// `None` without a `placement` section. An error says what this host lacks. It does not make
    /// the manifest invalid, since the scenario may be meant for another host.
    pub placement: Option<Result<ResolvedPlacement, PlacementError>>,
}

/// Adds the values that are the same for every arm and case: `scenario`, `runner` and `host`.
pub fn base_scope(empty_scope: Scope, scenario: &Scenario, host: &Host) -> Scope {
    let scenario = json!({"name": scenario.name, "dir": empty_scope.dir().to_string_lossy()});
    let executable = std::env::current_exe().ok();
    let runner = json!({"exe": executable.as_deref().map(Path::to_string_lossy)});
    let host = json!({
        "name": host.name,
        "os": host.os,
        "arch": host.arch,
        "cpus": host.cpus,
        "cores": host.cores,
        "memory": host.memory,
        "root": process_control::is_root(),
    });
    empty_scope
        .with("scenario", scenario)
        .with("runner", runner)
        .with("host", host)
}

impl ArmCase {
    /// Every arm in every case, ordered by case, with the baseline first in each.
    pub(super) fn expand_all(
        scenario: &Scenario,
        base_scope: &Scope,
        host: &Host,
    ) -> Result<Vec<Self>, Problem> {
        // The topology is read once, and only if the scenario needs it.
        let mut topology = None;
        let mut arm_cases = Vec::new();
        let mut sizes_by_path = HashMap::new();
        let arms = scenario.arms();
        for case in scenario.cases() {
            for arm in &arms {
                let mut arm_case = Self::new(scenario, base_scope, &case, arm)?;
                if let Some(requested) = &scenario.placement {
                    let topology = topology.get_or_insert_with(|| read_topology(host));
                    arm_case = arm_case.with_placement(requested, topology, &mut sizes_by_path)?;
                }
                arm_cases.push(arm_case);
            }
        }
        Ok(arm_cases)
    }

    /// Builds the scope in stages, so that an artifact's path can use the variables, and an input's
    /// path can use the artifact.
    fn new(
        scenario: &Scenario,
        base_scope: &Scope,
        case: &Case,
        arm: &str,
    ) -> Result<Self, Problem> {
        // The case overrides the scenario's variables, and the arm overrides both.
        let mut vars = scenario.vars.clone();
        vars.extend(case.0.clone());
        if let Some(definition) = scenario.artifacts.get(defining_arm(scenario, arm)) {
            vars.extend(definition.vars.clone());
        }
        let mut scope = base_scope
            .clone()
            .with("vars", vars)
            .with("case", case)
            .with("artifact", json!({"name": arm}));

        let artifact = resolve_artifact(scenario, arm, &scope)?;
        let mut image = resolve_image(scenario, arm, &scope)?;
        let mut values = json!({"name": arm});
        if let Some(artifact) = &artifact {
            values["path"] = artifact.path.to_string_lossy().into();
        }
        if let Some(image) = &mut image {
            values["image"] = image.name.as_str().into();
            if artifact.is_none() {
                image.expected_sha256 = expected_sha256(scenario, arm);
            }
        }
        scope = scope.with("artifact", values);

        let mut inputs = resolve_inputs(scenario, &scope)?;
        let input_values: IndexMap<&String, Value> = inputs
            .iter()
            .map(|input| (&input.name, input_template_values(&input.path)))
            .collect();
        scope = scope.with("inputs", input_values);
        if let Some(stdin) = resolve_stdin(scenario, &scope)
            && inputs.iter().all(|input| input.path != stdin.path)
        {
            inputs.push(stdin);
        }

        Ok(Self {
            arm: arm.into(),
            case: case.clone(),
            scope,
            artifact,
            image,
            inputs,
            placement: None,
        })
    }

    /// Resolves the placement, and adds it to the scope. If the host cannot provide it, templates
    /// see an empty placement, so that they can still be checked.
    fn with_placement(
        mut self,
        requested: &Placement,
        topology: &Result<Topology, PlacementError>,
        sizes_by_path: &mut HashMap<PathBuf, u64>,
    ) -> Result<Self, Problem> {
        let cpus = requested_cpus(requested, &self.scope)?;
        let auto_input = self
            .inputs
            .iter()
            .find(|input| requested.auto.as_ref() == Some(&input.name));
        let placement = match (topology, auto_input) {
            (Err(error), _) => Err(error.clone()),
            (Ok(topology), Some(input)) => {
                let size = sizes_by_path
                    .entry(input.path.clone())
                    .or_insert_with(|| total_file_size(&input.path));
                Ok(ResolvedPlacement::for_input_size(*size, topology))
            }
            (Ok(topology), None) => ResolvedPlacement::as_requested(requested, cpus, topology),
        };
        let values = placement.clone().unwrap_or_default().template_values();
        self.scope = self.scope.with("placement", values);
        self.placement = Some(placement);
        Ok(self)
    }
}

/// The entry of `artifacts` that defines `arm`. The control arm uses the baseline's.
fn defining_arm<'a>(scenario: &'a Scenario, arm: &'a str) -> &'a str {
    if scenario.control() == Some(arm) {
        scenario.baseline()
    } else {
        arm
    }
}

/// The artifact of `arm`. An arm without a `path` uses the baseline's, rendered with its own
/// variables. `None` if the baseline has no `path` either.
fn resolve_artifact(
    scenario: &Scenario,
    arm: &str,
    scope: &Scope,
) -> Result<Option<HashedPath>, Problem> {
    let path_of = |arm| Some((arm, scenario.artifacts.get(arm)?.path.as_ref()?));
    // Until the arm is built, the path at which its build will be stands for it.
    if let Some(build) = &scenario.build
        && path_of(defining_arm(scenario, arm)).is_none()
    {
        return Ok(Some(HashedPath {
            name: arm.into(),
            path: Path::new(UNBUILT_FOLDER).join(&build.path),
            key_path: key_path!["build", "path"],
            expected_sha256: None,
        }));
    }
    let Some((arm_with_path, template)) = path_of(arm).or(path_of(scenario.baseline())) else {
        return Ok(None);
    };
    let key_path = key_path!["artifacts", arm_with_path, "path"];
    let rendered = template
        .render_unresolved(scope)
        .map_err(|error| Problem::new(key_path.clone(), error))?;

    Ok(Some(HashedPath {
        name: arm.into(),
        path: locate_artifact(&rendered, scope),
        key_path,
        expected_sha256: expected_sha256(scenario, arm),
    }))
}

fn expected_sha256(scenario: &Scenario, arm: &str) -> Option<(String, KeyPath)> {
    let arm = defining_arm(scenario, arm);
    let hash = scenario.artifacts.get(arm)?.sha256.clone()?;
    Some((hash, key_path!["artifacts", arm, "sha256"]))
}

/// The image of `arm`. Like a path, it defaults to the baseline's.
fn resolve_image(
    scenario: &Scenario,
    arm: &str,
    scope: &Scope,
) -> Result<Option<ArmImage>, Problem> {
    let image_of = |arm| Some((arm, scenario.artifacts.get(arm)?.image.as_ref()?));
    let Some((arm_with_image, template)) = image_of(arm).or(image_of(scenario.baseline())) else {
        return Ok(None);
    };
    let key_path = key_path!["artifacts", arm_with_image, "image"];
    match template.render(scope) {
        Ok(name) if name.trim().is_empty() => Err(Problem::new(key_path, "this cannot be empty")),
        Ok(name) => Ok(Some(ArmImage {
            name: name.trim().into(),
            key_path,
            expected_sha256: None,
        })),
        Err(error) => Err(Problem::new(key_path, error)),
    }
}

/// Resolves an artifact's rendered path. A bare name is looked up on PATH, unless there is a file
/// of that name beside the manifest.
fn locate_artifact(rendered: &str, scope: &Scope) -> PathBuf {
    let beside_manifest = resolve_path(scope.dir(), rendered);
    if rendered.contains('/') || beside_manifest.exists() {
        return beside_manifest;
    }
    match which::which(rendered) {
        // The program's location would reveal part of PATH.
        Ok(_) if scope.hides_env() => rendered.into(),
        Ok(on_path) => on_path,
        Err(_) => beside_manifest,
    }
}

fn resolve_inputs(scenario: &Scenario, scope: &Scope) -> Result<Vec<HashedPath>, Problem> {
    let mut inputs = Vec::new();
    for (name, input) in &scenario.inputs {
        budget::record(Resource::Steps, STEPS_PER_FILE);
        let at = key_path!["inputs", name];
        let path = input
            .path
            .render(scope)
            .map_err(|error| Problem::new(at.join("path"), error))?;
        inputs.push(HashedPath {
            name: name.clone(),
            path,
            key_path: at.join("path"),
            expected_sha256: input.sha256.clone().map(|hash| (hash, at.join("sha256"))),
        });
    }
    Ok(inputs)
}

/// The app's standard input is hashed like any input, unless the run may create it.
fn resolve_stdin(scenario: &Scenario, scope: &Scope) -> Option<HashedPath> {
    let path = scenario
        .launch
        .as_ref()?
        .stdin
        .as_ref()?
        .render(scope)
        .ok()?;
    scenario.prepare.is_empty().then(|| HashedPath {
        name: "launch.stdin".into(),
        path,
        key_path: key_path!["launch", "stdin"],
        expected_sha256: None,
    })
}

/// What templates see as `inputs.NAME`: the `path`, a file's `size`, and a WAV file's `duration`.
fn input_template_values(path: &Path) -> Value {
    let mut values = json!({"path": path.to_string_lossy()});
    let Ok(metadata) = path.metadata() else {
        // The input may not exist yet when a manifest is only checked, so placeholders are used.
        values["size"] = 1.into();
        values["duration"] = 1.into();
        return values;
    };
    if metadata.is_file() {
        values["size"] = metadata.len().into();
        if let Some(seconds) = wav_duration_seconds(path, metadata.len()) {
            values["duration"] = seconds.into();
        }
    }
    values
}

/// `None` for anything but a complete WAV file. The header of a streamed or truncated one claims
/// more samples than the file holds.
fn wav_duration_seconds(path: &Path, file_size: u64) -> Option<f64> {
    if file_size < WAV_HEADER_BYTES {
        return None;
    }
    let wav = hound::WavReader::open(path).ok()?;
    let claimed_bytes = u64::from(wav.len()) * u64::from(wav.spec().bits_per_sample) / 8;
    if claimed_bytes == 0 || claimed_bytes >= file_size {
        return None;
    }
    Some(f64::from(wav.duration()) / f64::from(wav.spec().sample_rate))
}

fn read_topology(host: &Host) -> Result<Topology, PlacementError> {
    platform::topology(host.memory.unwrap_or_default())
        .map_err(|error| PlacementError::NoTopology(error.into()))
}

/// Renders and parses `placement.cpus`. `None` if it is not given, or if it depends on a value that
/// is hidden while the manifest is only checked.
fn requested_cpus(requested: &Placement, scope: &Scope) -> Result<Option<CpuList>, Problem> {
    let Some(template) = &requested.cpus else {
        return Ok(None);
    };
    let at = key_path!["placement", "cpus"];
    let rendered = template
        .render(scope)
        .map_err(|error| Problem::new(at.clone(), error))?;
    if rendered.contains(PLACEHOLDER) {
        return Ok(None);
    }
    match rendered.parse::<CpuList>() {
        Ok(cpus) => Ok(Some(cpus)),
        Err(error) => Err(Problem::new(at, error)),
    }
}

/// The size in bytes of a file, or of all files in a folder. Unreadable ones count as empty.
fn total_file_size(path: &Path) -> u64 {
    let mut size = 0;
    for entry in walkdir::WalkDir::new(path).into_iter().flatten() {
        if budget::spend(Resource::Steps, STEPS_PER_FILE).is_err() {
            break;
        }
        if let Ok(metadata) = entry.path().metadata()
            && metadata.is_file()
        {
            size += metadata.len();
        }
    }
    size
}
