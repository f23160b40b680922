//! Renders every template for every arm and case before anything runs, to find mistakes early.
//! Placeholders stand in for the values that only a run knows, such as its ports.

use std::collections::HashSet;

use indexmap::IndexMap;
use serde_json::json;

use super::arm_case::ArmCase;
use super::key_path::{KeyPath, key_path};
use super::problem::{MAX_REPORTED_PROBLEMS, Problem};
use super::top_level_keys::Section;
use super::typed_strings::{StringKind, TypedString, TypedStringError};
use super::types::{PhaseError, Scenario, Service};
use crate::process::container::RunCommand;
use crate::step::{StepAction, StepConfigError};
use crate::template::{PLACEHOLDER, Scope, TemplateError};
use crate::units::Span;

/// The dry run stops once this many arm cases have had problems. The rest are likely to have the
/// same ones, and finding each may be slow.
const MAX_FAILED_ARM_CASES: usize = 8;
/// This keeps the sum over all runs, and every deadline, far from overflow.
const MAX_RUN_DURATION: Span = Span::seconds(10 * 366 * 86_400);
/// A port's placeholder is a number, because templates may do arithmetic on it.
const PLACEHOLDER_PORT: u16 = 1;

/// The scope of `arm_case`, with placeholders for `run`, `ports`, `services` and `app`.
pub fn placeholder_scope(scenario: &Scenario, arm_case: &ArmCase, port_names: &[String]) -> Scope {
    let scope = scope_before_launch(scenario, arm_case, port_names);
    if scenario.has_app() {
        scope.with("app", json!({"pid": 1}))
    } else {
        scope
    }
}

fn scope_before_launch(scenario: &Scenario, arm_case: &ArmCase, port_names: &[String]) -> Scope {
    let placeholder_dir = format!("/{PLACEHOLDER}");
    let run = json!({"dir": placeholder_dir, "home": placeholder_dir, "repetition": 1});
    let ports: IndexMap<_, _> = port_names
        .iter()
        .map(|name| (name, PLACEHOLDER_PORT))
        .collect();
    let services: IndexMap<_, _> = scenario
        .services
        .iter()
        .map(|(name, service)| (name, service_placeholders(service)))
        .collect();
    arm_case
        .scope
        .clone()
        .with("run", run)
        .with("ports", ports)
        .with("services", services)
}

/// A placeholder for each key of `services.NAME`: the named groups of the service's `ready`
/// pattern, and its exports.
fn service_placeholders(service: &Service) -> IndexMap<&str, &'static str> {
    let mut keys = Vec::new();
    if let Some(ready) = &service.launch.ready
        && let StepAction::Log(log) = &ready.action
    {
        keys.extend(log.pattern.capture_names().flatten());
    }
    keys.extend(service.exports.keys().map(String::as_str));
    keys.into_iter().map(|key| (key, PLACEHOLDER)).collect()
}

/// The problems that rendering `strings` for each of `arm_cases` reveals.
pub fn check_templates(
    scenario: &Scenario,
    strings: &[TypedString],
    arm_cases: &[ArmCase],
    port_names: &[String],
) -> Vec<Problem> {
    // Each artifact's path was already rendered, with the variables of its own arm.
    let strings: Vec<&TypedString> = strings
        .iter()
        .filter(|string| Section::containing(&string.at) != Some(Section::Artifacts))
        .filter(|string| string.kind == StringKind::Condition || string.has_template_syntax())
        .collect();
    arm_cases
        .iter()
        .map(|arm_case| check_arm_case(scenario, &strings, arm_case, port_names))
        .filter(|problems| !problems.is_empty())
        .take(MAX_FAILED_ARM_CASES)
        .flatten()
        .collect()
}

fn check_arm_case(
    scenario: &Scenario,
    strings: &[&TypedString],
    arm_case: &ArmCase,
    port_names: &[String],
) -> Vec<Problem> {
    let during_run = placeholder_scope(scenario, arm_case, port_names);
    let profiler = json!({"pid": 1, "output": PLACEHOLDER});
    let mut dry_run = DryRun {
        before_run: &arm_case.scope,
        in_build: scenario.build.as_ref().map(|_| {
            arm_case
                .scope
                .clone()
                .with("build", json!({"cache": PLACEHOLDER}))
        }),
        in_profiler: scenario
            .profiler
            .as_ref()
            .map(|_| during_run.clone().with("profiler", profiler)),
        before_launch: scope_before_launch(scenario, arm_case, port_names),
        during_run,
        skipped_tables: HashSet::new(),
        problems: Vec::new(),
    };
    dry_run.evaluate_conditions(strings);
    dry_run.render_templates(strings);
    dry_run.check_step_values(scenario);
    if dry_run.problems.is_empty()
        && let Some((launch, image)) = scenario.launch.as_ref().zip(arm_case.image.as_ref())
        && let Ok(words) = launch.invocation.command.render(&dry_run.during_run)
        && let Err(error) = RunCommand::check(&words, &image.name)
    {
        return vec![Problem::new(key_path!["launch", "command"], error)];
    }
    if dry_run.problems.is_empty()
        && let Err(problem) = check_durations(scenario, &arm_case.scope)
    {
        return vec![problem];
    }
    dry_run.problems
}

/// The state of the dry run of one arm in one case.
struct DryRun<'a> {
    before_run: &'a Scope,
    before_launch: Scope,
    during_run: Scope,
    in_build: Option<Scope>,
    in_profiler: Option<Scope>,
    /// The tables whose `when` does not hold. Their templates may use values that this case lacks.
    skipped_tables: HashSet<KeyPath>,
    problems: Vec<Problem>,
}

impl DryRun<'_> {
    /// The scope in which a real run would render `string`.
    fn scope_for(&self, string: &TypedString) -> &Scope {
        let own_scope = match Section::containing(&string.at) {
            // Requirements are checked before there is a run.
            Some(Section::Requires) => Some(self.before_run),
            Some(Section::Build) => self.in_build.as_ref(),
            Some(Section::Profiler) => self.in_profiler.as_ref(),
            _ if is_rendered_after_launch(&string.at) => Some(&self.during_run),
            _ => None,
        };
        own_scope.unwrap_or(&self.before_launch)
    }

    /// Evaluates each `when`, and skips its table unless it is true.
    fn evaluate_conditions(&mut self, strings: &[&TypedString]) {
        for string in strings {
            if string.kind != StringKind::Condition {
                continue;
            }
            let holds = match self.scope_for(string).evaluate_condition(&string.text) {
                Ok(holds) => holds,
                Err(error) => {
                    self.problems.push(Problem::new(string.at.clone(), error));
                    false
                }
            };
            if !holds && let Some(table) = string.at.parent() {
                self.skipped_tables.insert(table);
            }
        }
    }

    fn render_templates(&mut self, strings: &[&TypedString]) {
        for string in strings {
            if self.problems.len() < MAX_REPORTED_PROBLEMS
                && self.needs_rendering(string)
                && let Err(error) = self.render_and_check(string)
            {
                self.problems.push(Problem::new(string.at.clone(), error));
            }
        }
    }

    fn check_step_values(&mut self, scenario: &Scenario) {
        for (at, step, _) in scenario.steps() {
            match step.kind().check_values(&self.during_run) {
                Ok(()) | Err(StepConfigError::Template(_)) => {}
                Err(_) if self.skipped_tables.contains(&at) => {}
                Err(error) => self
                    .problems
                    .push(Problem::new(at.join(error.key()), error)),
            }
        }
    }

    fn needs_rendering(&self, string: &TypedString) -> bool {
        string.kind.is_rendered_per_run() && !string.at.is_inside_any(&self.skipped_tables)
    }

    fn render_and_check(&self, string: &TypedString) -> Result<(), TypedStringError> {
        let rendered = self.scope_for(string).render(&string.text)?;
        // The real value is not known yet, so it cannot be judged.
        if rendered.contains(PLACEHOLDER) {
            return Ok(());
        }
        string.kind.check_value(&rendered)
    }
}

/// Whether the template at `at` can read `app`.
fn is_rendered_after_launch(at: &KeyPath) -> bool {
    match at.keys().as_slice() {
        // A log file is followed from before the launch.
        [.., "file"] => false,
        ["setup" | "guards" | "checks", ..]
        | ["launch", "ready", ..]
        | ["phases", _, "before" | "steps", ..]
        | ["collectors", _, "command" | "env" | "cwd", ..] => true,
        _ => false,
    }
}

/// Checks that each phase has a length, and that a run can finish within `protocol.timeout`.
fn check_durations(scenario: &Scenario, scope: &Scope) -> Result<(), Problem> {
    if let Err(invalid) = scenario.render_phases(scope) {
        if is_caused_by_placeholder(&invalid.error) {
            return Ok(());
        }
        return Err(Problem::in_key(
            key_path!["phases", invalid.index],
            invalid.error,
        ));
    }
    let planned = Span(scenario.run_duration(scope));
    if planned > MAX_RUN_DURATION {
        let message = "one run would take longer than the limit of 10 years";
        return Err(Problem::in_key(key_path!["phases"], message));
    }
    if let Some(timeout) = scenario.protocol.timeout
        && timeout <= planned
    {
        let message = format!(
            "every run would time out: the timeout is {timeout}, and a run takes at \
                least {planned}"
        );
        return Err(Problem::new(key_path!["protocol", "timeout"], message));
    }
    Ok(())
}

/// Whether a phase's duration or count is invalid only because it is made from a placeholder, as
/// with an environment variable while the environment is hidden.
fn is_caused_by_placeholder(error: &PhaseError) -> bool {
    matches!(
        error,
        PhaseError::Template(TemplateError::InvalidValue { rendered, .. })
            if rendered.contains(PLACEHOLDER)
    )
}
