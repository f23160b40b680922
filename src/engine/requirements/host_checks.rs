//! Checks everything that a scenario needs of this host: its declared requirements, and the files,
//! programs, CPUs, environment variables and processes that it uses.

use std::io;
use std::path::{Path, PathBuf};

use super::declared::{RequirementsCheck, UnmetRequirement};
use super::memory::too_little_memory;
use super::program_lookup::{ProgramNotRunnable, check_runnable};
use crate::engine::desktop_needs::{may_start_desktop, prepare_desktop};
use crate::engine::run::{find_attach_target, inherited_environment};
use crate::manifest::{
    ArmCase, InvalidManifest, KeyPath, Launch, Manifest, Problem, Scenario, key_path,
};
use crate::platform;
use crate::platform::topology::Pinning;
use crate::results::regular_file;
use crate::step::{DesktopConnection, InvocationError};
use crate::template::{Condition, PLACEHOLDER, Scope, secret};

/// Something that the scenario uses and this host does not provide.
#[derive(Debug, thiserror::Error)]
enum HostProblem<'a> {
    #[error("{} does not exist", .0.display())]
    MissingFile(&'a Path),
    #[error("cannot read {}: {error}", .path.display())]
    UnreadableFile { path: PathBuf, error: io::Error },
    #[error("cannot pin the app to {pinning}: {error}")]
    PinningRefused {
        pinning: &'a Pinning,
        error: io::Error,
    },
    #[error("the environment variable {0} is not set")]
    ApiKeyNotSet(&'a str),
    #[error("the environment variable {0} is not set")]
    SecretNotSet(&'a str),
    #[error(
        "{0} is shorter than {min} bytes, so it cannot be redacted reliably",
        min = secret::MIN_LENGTH
    )]
    SecretTooShort(&'a str),
}

/// Why the app or a service could not be launched.
#[derive(Debug, thiserror::Error)]
enum LaunchProblem {
    #[error(transparent)]
    InvalidCommand(#[from] InvocationError),
    #[error(transparent)]
    NotRunnable(#[from] ProgramNotRunnable),
}

/// Fails with the problems of the first check that finds any. Otherwise returns, for each of the
/// manifest's arm-cases, the unmet requirement for which it is skipped.
pub fn check_host(manifest: &Manifest) -> Result<Vec<Option<UnmetRequirement>>, InvalidManifest> {
    // The declared requirements come first, because their hints say more than the errors that
    // follow from them.
    let RequirementsCheck { unmet, problems } = RequirementsCheck::of(manifest);
    manifest.fail_on_problems(problems)?;

    let mut arm_cases = Vec::new();
    for (arm_case, skip_reason) in manifest.arm_cases.iter().zip(&unmet) {
        if skip_reason.is_none() {
            arm_cases.push(arm_case);
        }
    }
    manifest.fail_on_problems(missing_files(&arm_cases))?;
    manifest.fail_on_problems(missing_programs(manifest, &arm_cases))?;
    manifest.fail_on_problems(impossible_placements(&arm_cases))?;
    manifest.fail_on_problems(Vec::from_iter(too_little_memory(manifest)))?;
    let mut variable_problems = missing_api_keys(&manifest.scenario);
    variable_problems.extend(unusable_secrets(&manifest.scenario));
    manifest.fail_on_problems(variable_problems)?;
    manifest.fail_on_problems(missing_attach_targets(manifest, &arm_cases))?;
    manifest.fail_on_problems(unanswerable_desktop_steps(manifest, &arm_cases))?;
    Ok(unmet)
}

/// The artifacts and inputs that do not exist.
fn missing_files(arm_cases: &[&ArmCase]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for arm_case in arm_cases {
        for file in arm_case.artifact.iter().chain(&arm_case.inputs) {
            if !file.path.exists() {
                let problem = HostProblem::MissingFile(&file.path);
                problems.push(Problem::new(file.key_path.clone(), problem));
            }
        }
    }
    problems
}

/// The services and apps whose programs cannot be started.
fn missing_programs(manifest: &Manifest, arm_cases: &[&ArmCase]) -> Vec<Problem> {
    let scenario = &manifest.scenario;
    let mut problems = Vec::new();
    for arm_case in arm_cases {
        let scope = manifest.dry_run_scope(arm_case);
        for (table, launch) in launches(scenario, &scope) {
            if let Err(problem) = check_launch(scenario, launch, &scope) {
                let program_key = table.join("command").join(0);
                problems.push(Problem::new(program_key, problem));
            }
            if let Some(path) = known_stdin(scenario, launch, &scope)
                && let Err(error) = regular_file::open(&path)
            {
                let problem = HostProblem::UnreadableFile { path, error };
                problems.push(Problem::new(table.join("stdin"), problem));
            }
        }
    }
    problems
}

/// The file for the program's standard input, unless the run itself may create it.
fn known_stdin(scenario: &Scenario, launch: &Launch, scope: &Scope) -> Option<PathBuf> {
    let path = launch.stdin.as_ref()?.render(scope).ok()?;
    let depends_on_run = path.to_string_lossy().contains(PLACEHOLDER);
    (scenario.prepare.is_empty() && !depends_on_run).then_some(path)
}

/// The services that apply in `scope` and then the app, each with its table in the manifest.
fn launches<'a>(scenario: &'a Scenario, scope: &Scope) -> Vec<(KeyPath, &'a Launch)> {
    let mut launches = Vec::new();
    for (name, service) in &scenario.services {
        if Condition::applies(&service.when, scope) == Ok(true) {
            launches.push((key_path!["services", name], &service.launch));
        }
    }
    if let Some(launch) = &scenario.launch {
        launches.push((key_path!["launch"], launch));
    }
    launches
}

fn check_launch(scenario: &Scenario, launch: &Launch, scope: &Scope) -> Result<(), LaunchProblem> {
    let program = launch.to_program(scope, &inherited_environment())?;
    let search_path = program
        .env
        .iter()
        .find(|(name, _)| name == "PATH")
        .map(|(_, value)| value.clone());

    // A program that the run itself may create cannot be looked for yet. The placeholder stands
    // for a value that only a run knows, such as its home.
    let name_depends_on_run = program.name().contains(PLACEHOLDER);
    let search_path_depends_on_run = search_path
        .as_ref()
        .is_some_and(|path| path.to_string_lossy().contains(PLACEHOLDER));
    let prepare_may_create_it = program.name().contains('/') && !scenario.prepare.is_empty();
    if name_depends_on_run || search_path_depends_on_run || prepare_may_create_it {
        return Ok(());
    }
    Ok(check_runnable(program.name(), search_path, scope.dir())?)
}

/// The placements for which this host lacks the CPUs or memory nodes, or the permission.
fn impossible_placements(arm_cases: &[&ArmCase]) -> Vec<Problem> {
    let mut problems = Vec::new();
    for arm_case in arm_cases {
        let at = key_path!["placement"];
        match &arm_case.placement {
            None => {}
            Some(Err(error)) => problems.push(Problem::in_key(at, error)),
            Some(Ok(placement)) => {
                if let Err(problem) = try_pinning(&placement.pinning) {
                    problems.push(Problem::in_key(at, problem));
                }
            }
        }
    }
    problems
}

/// Finds out whether the system calls for `pinning` are allowed, which in a container they may not
/// be. They are made on a temporary thread, so that the runner itself does not stay pinned.
fn try_pinning(pinning: &Pinning) -> Result<(), HostProblem<'_>> {
    let thread_result =
        std::thread::scope(|threads| threads.spawn(|| platform::apply_pinning(pinning)).join());
    match thread_result {
        Ok(Err(error)) => Err(HostProblem::PinningRefused { pinning, error }),
        _ => Ok(()),
    }
}

/// The unset API keys of the steps that always run, which are those without `when`.
fn missing_api_keys(scenario: &Scenario) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (step_key, step, _) in scenario.steps() {
        if step.when.is_none()
            && let Some(variable) = step.kind().api_key_variable()
            && std::env::var_os(variable).is_none_or(|key| key.is_empty())
        {
            let problem = HostProblem::ApiKeyNotSet(variable);
            problems.push(Problem::new(step_key.join("api_key_env"), problem));
        }
    }
    problems
}

/// The secrets that are unset, or too short to be redacted.
fn unusable_secrets(scenario: &Scenario) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, variable) in scenario.secrets.iter().enumerate() {
        let value = std::env::var(variable).unwrap_or_default();
        let problem = match value.trim().len() {
            0 => HostProblem::SecretNotSet(variable),
            1..secret::MIN_LENGTH => HostProblem::SecretTooShort(variable),
            _ => continue,
        };
        problems.push(Problem::new(key_path!["secrets", index], problem));
    }
    problems
}

/// The process to attach to must be running now, unless `prepare` or a service may start it.
fn missing_attach_targets(manifest: &Manifest, arm_cases: &[&ArmCase]) -> Vec<Problem> {
    let scenario = &manifest.scenario;
    let Some(attach) = &scenario.attach else {
        return Vec::new();
    };
    if !scenario.prepare.is_empty() || !scenario.services.is_empty() {
        return Vec::new();
    }
    let mut problems = Vec::new();
    for arm_case in arm_cases {
        if let Err(error) = find_attach_target(attach, &manifest.dry_run_scope(arm_case)) {
            problems.push(Problem::in_key(key_path!["attach"], error));
        }
    }
    problems
}

/// A guard that the user's own desktop cannot answer would exclude every run. A desktop that the
/// scenario starts is checked in each run, before the launch.
fn unanswerable_desktop_steps(manifest: &Manifest, arm_cases: &[&ArmCase]) -> Vec<Problem> {
    let scenario = &manifest.scenario;
    let steps = scenario.steps();
    if steps
        .iter()
        .all(|(_, step, _)| step.kind().desktop_query().is_none())
    {
        return Vec::new();
    }
    let env = std::env::vars_os().collect();
    let desktop = DesktopConnection::default();
    for arm_case in arm_cases {
        let scope = manifest.dry_run_scope(arm_case);
        if !may_start_desktop(scenario, &scope, &env)
            && let Err((at, error)) = prepare_desktop(scenario, &scope, &env, &desktop)
        {
            return vec![Problem::new(at.join("kind"), error)];
        }
    }
    Vec::new()
}
