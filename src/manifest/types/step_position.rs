//! Lists all steps of a scenario, each with the point in a run at which it is performed.

use super::phase::Phase;
use super::scenario::Scenario;
use crate::manifest::key_path::{KeyPath, key_path};
use crate::step::Step;

/// The point in a run at which a step is performed.
#[derive(Clone, Copy)]
pub enum StepPosition<'a> {
    /// The `ready` step of the service with this index.
    Service(usize),
    /// A `prepare` step, which comes before the launch.
    Prepare,
    /// The app's `ready` step, or a `setup` step.
    Setup,
    /// One of a phase's `before` steps, which are outside its window.
    Before(&'a Phase),
    /// One of a phase's `steps`, which are inside its window.
    In(&'a Phase),
    GuardOrCheck,
    Teardown,
}

impl<'a> StepPosition<'a> {
    /// The phase that the step belongs to, whether it is before or inside the window.
    pub fn phase(self) -> Option<&'a Phase> {
        match self {
            Self::Before(phase) | Self::In(phase) => Some(phase),
            Self::Service(_)
            | Self::Prepare
            | Self::Setup
            | Self::GuardOrCheck
            | Self::Teardown => None,
        }
    }
}

/// A step, with where the manifest defines it and when a run performs it.
type LocatedStep<'a> = (KeyPath, &'a Step, StepPosition<'a>);

impl Scenario {
    /// The environment variables whose values are redacted: `secrets`, and each `api_key_env`.
    pub fn secret_variables(&self) -> Vec<&str> {
        let mut variables: Vec<&str> = self.secrets.iter().map(String::as_str).collect();
        for (_, step, _) in self.steps() {
            variables.extend(step.kind().api_key_variable());
        }
        variables
    }

    /// Every step of the scenario, from the services' `ready` steps to the teardown.
    pub fn steps(&self) -> Vec<LocatedStep<'_>> {
        use StepPosition::{Before, GuardOrCheck, In, Prepare, Service, Setup, Teardown};

        let mut steps = Vec::new();
        for (index, (name, service)) in self.services.iter().enumerate() {
            if let Some(ready) = &service.launch.ready {
                steps.push((key_path!["services", name, "ready"], ready, Service(index)));
            }
        }
        steps.extend(locate_each(&self.prepare, key_path!["prepare"], Prepare));
        if let Some(launch) = &self.launch
            && let Some(ready) = &launch.ready
        {
            steps.push((key_path!["launch", "ready"], ready, Setup));
        }
        steps.extend(locate_each(&self.setup, key_path!["setup"], Setup));
        for (index, phase) in self.phases.iter().enumerate() {
            let at = key_path!["phases", index];
            steps.extend(locate_each(&phase.before, at.join("before"), Before(phase)));
            steps.extend(locate_each(&phase.steps, at.join("steps"), In(phase)));
        }
        for (name, guard) in &self.guards {
            steps.push((key_path!["guards", name], &guard.step, GuardOrCheck));
        }
        for (name, check) in self.step_checks() {
            steps.push((key_path!["checks", name], &check.step, GuardOrCheck));
        }
        steps.extend(locate_each(&self.teardown, key_path!["teardown"], Teardown));
        steps
    }
}

/// Gives each step of the array at `array_path` its own path.
fn locate_each<'a>(
    steps: &'a [Step],
    array_path: KeyPath,
    position: StepPosition<'a>,
) -> impl Iterator<Item = LocatedStep<'a>> {
    steps
        .iter()
        .enumerate()
        .map(move |(index, step)| (array_path.join(index), step, position))
}
