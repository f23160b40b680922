//! Makes what a run measures: a program to launch, a container to launch, or an app to attach to.

use std::sync::Arc;

use super::abort::RunFailure;
use super::attach::wait_for_attach_target;
use super::context::RunContext;
use super::environment::ServiceExports;
use crate::manifest::Launch;
use crate::platform::{Capabilities, Cgroup};
use crate::process::container::{ContainerRecord, RunCommand};
use crate::process::{
    CapturedOutput, ContainerTarget, LaunchedTarget, ProcessTree, StopPolicy, Target,
};
use crate::step::{Environment, InvocationError, StepContext};
use crate::template::Scope;

/// The target, not started yet. A scenario may have no app at all.
pub fn create_target(
    run: &RunContext,
    capabilities: &Capabilities,
    context: &StepContext,
    exports: &ServiceExports,
    output: &CapturedOutput,
) -> Result<Option<Arc<dyn Target>>, RunFailure> {
    if let Some(attach) = &run.scenario.attach {
        let target = wait_for_attach_target(attach, context).map_err(RunFailure::Attach)?;
        return Ok(Some(Arc::new(target)));
    }
    let Some(launch) = &run.scenario.launch else {
        return Ok(None);
    };
    let mut successful_exits = Vec::new();
    if run.scenario.runs_to_exit() {
        successful_exits = launch.successful_exits();
    }
    let stop_policy = StopPolicy {
        signal: launch.stop.signal,
        grace: launch.stop.grace,
        successful_exits,
    };
    if let Some(container) = &run.container {
        let command = container_command(launch, container.image, &context.scope, &context.env)
            .map_err(RunFailure::AppCommand)?;
        let record = ContainerRecord::create(command.engine(), container.state_dir)
            .map_err(RunFailure::ContainerRecord)?;
        let client = run.start_keeper(output.clone(), launch.pty, None)?;
        let program = command.with_label(&record.label);
        let target = ContainerTarget::new(client, program, record, stop_policy);
        return Ok(Some(Arc::new(target)));
    }

    let cgroup = if capabilities.cgroup.is_ok() {
        Cgroup::with_unused_name().ok()
    } else {
        None
    };
    let tree = match &run.idle_keeper {
        Some(idle) if !launch.pty => {
            let tree = ProcessTree::reuse_keeper(idle, output.clone(), cgroup);
            Arc::new(tree.map_err(RunFailure::KeeperStart)?)
        }
        _ => run.start_keeper(output.clone(), launch.pty, cgroup)?,
    };
    let environment = exports.added_to(run.home.environment_for(launch));
    let mut program = launch
        .to_program(&context.scope, &environment)
        .map_err(RunFailure::AppCommand)?;
    program.pinning = run.pinning.clone();
    Ok(Some(Arc::new(LaunchedTarget::new(
        tree,
        program,
        stop_policy,
    ))))
}

/// The command with which `launch` runs `image`. `env` is the user's own environment, and not that of
/// a fresh home, in which the engine would find neither its images nor its settings.
pub fn container_command(
    launch: &Launch,
    image: &str,
    scope: &Scope,
    env: &Environment,
) -> Result<RunCommand, InvocationError> {
    let program = launch.to_program(scope, env)?;
    Ok(RunCommand::parse(program, image)?)
}
