//! Checks each step, guard, check and collector: that its own keys are consistent, and that the
//! app, service, phase or step that it refers to exists when it is needed.

use indexmap::IndexSet;

use super::timing::MIN_INTERVAL;
use crate::collect::{During, PhaseFilter};
use crate::manifest::key_path::{KeyPath, key_path};
use crate::manifest::problem::{Problem, suggest};
use crate::manifest::top_level_keys::Section;
use crate::manifest::types::{GuardStep, Launch, Scenario, StepPosition};
use crate::process::Stream;
use crate::step::{Dependency, Step};

/// Why a step or a collector cannot have what it depends on.
#[derive(Debug, thiserror::Error)]
enum UnmetDependency {
    #[error("this step needs the app, which has not been launched yet at this point")]
    AppNotStarted,
    #[error("a teardown step cannot use the app, because it must work after the app has stopped")]
    AppInTeardown,
    #[error(
        "a teardown step cannot read a service's output, because it must work after the \
        services have stopped"
    )]
    ServiceInTeardown,
    #[error("this needs an app: add `launch` or `attach`")]
    NoApp,
    #[error("this needs `launch`, because signals are never sent to an attached process")]
    NotLaunched,
    #[error(
        "the app's output can only be read with `launch`; set `file` or `service` to read \
        something else"
    )]
    NoOutput,
    #[error("this reads output that `discard` throws away; set `stream` to one that is kept")]
    DiscardedOutput,
    #[error("there is no service `{name}`{hint}")]
    UnknownService { name: String, hint: String },
    #[error("the service `{0}` starts after this one, so its output cannot be read yet")]
    ServiceStartsLater(String),
}

pub(super) fn check_steps(scenario: &Scenario, problems: &mut Vec<Problem>) {
    for (at, step, position) in scenario.steps() {
        if let Err(error) = step.kind().check_config() {
            problems.push(Problem::in_key(at.join(error.key()), error));
        }
        if let Err(unmet) = check_dependency(scenario, &step.kind().dependency(), position) {
            problems.push(Problem::new(at.join("kind"), unmet));
        }
        check_load_length(scenario, step, position, &at, problems);
    }
}

/// Checks that a load has an end, and that the arms can take turns at it.
fn check_load_length(
    scenario: &Scenario,
    step: &Step,
    position: StepPosition,
    at: &KeyPath,
    problems: &mut Vec<Problem>,
) {
    let Some(load) = step.kind().load() else {
        return;
    };
    let fills_window = matches!(
        position,
        StepPosition::In(phase) if phase.is_continuous_load() && phase.steady.is_some()
    );
    if load.has_rate() && !load.has_request_count() && !fills_window {
        let message = "`rate` needs `requests`, unless the load lasts for a window: the step must \
            then be alone in a phase that has `steady` and neither `repeat` nor `every`, and have \
            no `retry` and no list of `prompt_tokens`";
        problems.push(Problem::in_key(at.join("rate"), message));
    }
    if fills_window && scenario.protocol.runs_together() {
        let key = if load.has_rate() {
            "rate"
        } else {
            "concurrency"
        };
        let message = "a load that lasts for the whole window leaves the other arms no turn; with \
            `order = \"together\"`, give `requests`";
        problems.push(Problem::in_key(at.join(key), message));
    }
}

/// Checks the keys that a guard or a check has besides those of its step.
pub(super) fn check_guards_and_checks(scenario: &Scenario, problems: &mut Vec<Problem>) {
    for (name, guard) in &scenario.guards {
        check_guard_step(scenario, Section::Guards, name, guard, problems);
    }
    for (name, check) in scenario.step_checks() {
        check_guard_step(scenario, Section::Checks, name, check, problems);
    }
}

fn check_guard_step(
    scenario: &Scenario,
    section: Section,
    name: &str,
    guard: &GuardStep,
    problems: &mut Vec<Problem>,
) {
    let at = key_path![section.key(), name];
    check_phases_exist(scenario, &guard.phases, &at, problems);
    if guard.every.is_some_and(|every| every.0 < MIN_INTERVAL) {
        problems.push(Problem::in_key(
            at.join("every"),
            "`every` must be at least 10 ms",
        ));
    }
    let runs_once_at_the_end = section == Section::Checks && guard.every.is_none();
    if runs_once_at_the_end && !guard.phases.is_all() {
        let message = "`phases` needs `every`; without it, a check is evaluated only once, after \
            all phases";
        problems.push(Problem::in_key(at.join("phases"), message));
    }
    if guard.step.name.is_some() {
        let message = "a guard or check cannot have a `name`: its key is its name, and it \
            produces no metric";
        problems.push(Problem::in_key(at.join("name"), message));
    }
}

pub(super) fn check_collectors(scenario: &Scenario, problems: &mut Vec<Problem>) {
    let step_names: IndexSet<&str> = scenario
        .steps()
        .into_iter()
        .filter_map(|(_, step, _)| step.name.as_deref())
        .collect();
    for (name, collector) in &scenario.collectors {
        let at = key_path!["collectors", name];
        let kind = collector.kind();
        if let Err(error) = kind.check_config() {
            problems.push(Problem::in_key(at.join(error.key()), error));
        }
        // A collector can depend on the same things as a `setup` step.
        if let Err(unmet) = check_dependency(scenario, &kind.dependency(), StepPosition::Setup) {
            problems.push(Problem::new(at.join("kind"), unmet));
        }
        if let Some(start_step) = kind.start_step()
            && !step_names.contains(&start_step)
        {
            let hint = suggest(start_step, step_names.iter().copied());
            let message = format!("no step is called `{start_step}`{hint}");
            problems.push(Problem::new(at.join("start"), message));
        }
        check_phases_exist(scenario, &collector.phases, &at, problems);
        if !collector.phases.is_all() && kind.during() == During::Run {
            let message = "`phases` and `during = \"run\"` cannot be used together";
            problems.push(Problem::in_key(at.join("phases"), message));
        }
    }
}

/// Checks the `phases` key of the table at `table`.
fn check_phases_exist(
    scenario: &Scenario,
    filter: &PhaseFilter,
    table: &KeyPath,
    problems: &mut Vec<Problem>,
) {
    if filter.is_all() {
        return;
    }
    let phase_names: IndexSet<&str> = scenario
        .phases
        .iter()
        .map(|phase| phase.name.as_str())
        .collect();
    for (index, name) in filter.0.iter().enumerate() {
        if !phase_names.contains(&name.as_str()) {
            let hint = suggest(name, phase_names.iter().copied());
            let message = format!("there is no phase `{name}`{hint}");
            problems.push(Problem::new(table.join("phases").join(index), message));
        }
    }
}

/// Checks that `dependency` is available at `position` in a run.
fn check_dependency(
    scenario: &Scenario,
    dependency: &Dependency,
    position: StepPosition,
) -> Result<(), UnmetDependency> {
    match dependency {
        Dependency::Nothing => Ok(()),
        Dependency::Service(name, stream) => {
            check_service_is_running(scenario, name, position)?;
            check_output_is_kept(&scenario.services[*name].launch, *stream)
        }
        Dependency::Output(stream) => {
            // A service's `ready` step reads the output of that service, not of the app.
            if let StepPosition::Service(index) = position {
                return check_output_is_kept(&scenario.services[index].launch, *stream);
            }
            check_app_is_running(position)?;
            let launch = scenario.launch.as_ref().ok_or(UnmetDependency::NoOutput)?;
            check_output_is_kept(launch, *stream)
        }
        Dependency::App | Dependency::Launch => {
            check_app_is_running(position)?;
            match dependency {
                Dependency::App if !scenario.has_app() => Err(UnmetDependency::NoApp),
                Dependency::Launch if scenario.launch.is_none() => {
                    Err(UnmetDependency::NotLaunched)
                }
                _ => Ok(()),
            }
        }
    }
}

/// A check that some line never appears would always hold on output that is discarded.
fn check_output_is_kept(launch: &Launch, stream: Option<Stream>) -> Result<(), UnmetDependency> {
    if launch.discards(stream) {
        return Err(UnmetDependency::DiscardedOutput);
    }
    Ok(())
}

fn check_app_is_running(position: StepPosition) -> Result<(), UnmetDependency> {
    match position {
        StepPosition::Service(_) | StepPosition::Prepare => Err(UnmetDependency::AppNotStarted),
        StepPosition::Teardown => Err(UnmetDependency::AppInTeardown),
        StepPosition::Setup
        | StepPosition::Before(_)
        | StepPosition::In(_)
        | StepPosition::GuardOrCheck => Ok(()),
    }
}

fn check_service_is_running(
    scenario: &Scenario,
    name: &str,
    position: StepPosition,
) -> Result<(), UnmetDependency> {
    if matches!(position, StepPosition::Teardown) {
        return Err(UnmetDependency::ServiceInTeardown);
    }
    let Some(needed_index) = scenario.services.get_index_of(name) else {
        return Err(UnmetDependency::UnknownService {
            name: name.into(),
            hint: suggest(name, scenario.services.keys().map(String::as_str)),
        });
    };
    if let StepPosition::Service(starting_index) = position
        && needed_index > starting_index
    {
        return Err(UnmetDependency::ServiceStartsLater(name.into()));
    }
    Ok(())
}
