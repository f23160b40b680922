//! Services: helper programs, such as a display server, that each run starts in order before the
//! app and stops in reverse order at its end.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::abort::{RunAbort, RunFailure, ServiceError};
use super::context::RunContext;
use super::environment::ServiceExports;
use super::home::HomeFileError;
use super::stage::RunStage;
use crate::manifest::{Launch, Service};
use crate::platform::Moment;
use crate::process::{CapturedOutput, ProcessTree};
use crate::results::safe_file_name;
use crate::step::{Dependency, LogCursor, LogStreams, StepContext, StepMode};
use crate::template::{Condition, Scope, TemplateError, secret};

/// The services of one run.
#[derive(Default)]
pub struct Services<'a> {
    pub exports: ServiceExports,
    /// The output of every service of the scenario, whether or not it has started.
    outputs: IndexMap<&'a str, CapturedOutput>,
    /// What templates see as `services.NAME.KEY`: the groups that each service's `ready` captured,
    /// and its exports.
    template_values: IndexMap<&'a str, IndexMap<String, String>>,
    /// The services that have a keeper, in the order in which they started.
    running: Vec<(&'a Launch, Arc<ProcessTree>)>,
}

impl<'a> Services<'a> {
    /// Adds each service's output to `log_streams`, so that steps can subscribe before it starts.
    pub fn new(run: &RunContext<'a>, log_streams: &LogStreams) -> Self {
        let mut services = Self::default();
        for name in run.scenario.services.keys() {
            // Standard output and standard error go to the same file.
            let log_name = format!("service-{}.log", safe_file_name(name));
            let log_path = run.dir.join(log_name);
            let output = CapturedOutput::with_log_files([log_path.clone(), log_path]);
            log_streams.register_output(Some(name), output.clone());
            services.outputs.insert(name, output);
        }
        services
    }

    /// Puts the scenario's files into the fresh home, and starts the services.
    ///
    /// A service may need a file, and a file may need what a service exports. So each file is tried
    /// before the services start, and again afterwards if its template could not be rendered.
    pub fn prepare_home_and_start(
        &mut self,
        run: &RunContext<'a>,
        context: &mut StepContext,
    ) -> Result<(), RunAbort> {
        let mut postponed_files = Vec::new();
        for (name, file) in &run.scenario.files {
            match run.home.add_file(name, file, &context.scope) {
                Ok(()) => {}
                Err(HomeFileError::Template(_)) => postponed_files.push((name, file)),
                Err(error) => return Err(RunFailure::HomeFile(error).into()),
            }
        }
        run.subscribe_steps(context, |dependency| {
            matches!(dependency, Dependency::Service(..))
        })?;
        self.start_all(run, context)?;
        for (name, file) in postponed_files {
            run.home
                .add_file(name, file, &context.scope)
                .map_err(RunFailure::HomeFile)?;
        }
        Ok(())
    }

    /// Starts the services whose `when` holds, each once the one before is ready. Adds what they
    /// export to the scope and the environment of `context`.
    fn start_all(
        &mut self,
        run: &RunContext<'a>,
        context: &mut StepContext,
    ) -> Result<(), RunAbort> {
        for (name, service) in &run.scenario.services {
            let applies = Condition::applies(&service.when, &context.scope)
                .map_err(RunFailure::ServiceCondition)?;
            if !applies {
                continue;
            }
            run.enter_stage(RunStage::ServiceStart(name.clone()), None);
            let captures = self.launch_until_ready(run, context, name, &service.launch)?;
            self.template_values.insert(name, captures);
            self.add_exports(name, service, &context.scope)
                .map_err(|error| service_failure(name, ServiceError::Export(error)))?;
            // A service may make up the API key that a step then uses.
            for variable in run.scenario.secret_variables() {
                if let Some(value) = self.exports.0.get(variable) {
                    secret::register_value(variable, value);
                }
            }
            context.scope = self.with_template_values(&context.scope);
            context.env = self.exports.added_to(std::mem::take(&mut context.env));
        }
        Ok(())
    }

    /// Launches one service and waits for its `ready`. Returns the groups that `ready` captured.
    fn launch_until_ready(
        &mut self,
        run: &RunContext,
        context: &StepContext,
        name: &str,
        launch: &'a Launch,
    ) -> Result<IndexMap<String, String>, RunAbort> {
        let failure = |error| service_failure(name, error);
        let output = self.outputs[name].clone();
        let environment = self.exports.added_to(run.home.environment_for(launch));
        let program = launch
            .to_program(&context.scope, &environment)
            .map_err(|error| failure(ServiceError::Command(error)))?;

        let ready_context = self.context_for_ready(context, &output);
        if let Some(ready) = &launch.ready {
            ready
                .kind()
                .start_listening(&ready_context.log_streams, &ready_context.scope)
                .map_err(|error| failure(ServiceError::Subscribe(error)))?;
        }

        let tree = run.start_keeper(output, launch.pty, None)?;
        self.running.push((launch, tree.clone()));
        let mut cursor = LogCursor::starting_at(Moment::now());
        tree.launch(&program)
            .map_err(|error| failure(ServiceError::Launch(error)))?;
        detect_unexpected_exit(run, name, tree);

        let Some(ready) = &launch.ready else {
            return Ok(IndexMap::new());
        };
        let mode = StepMode::UntilSuccess;
        run.step_runner
            .run(ready, None, &ready_context, &mut cursor, mode)
            .map_err(|abort| run.root_cause(abort, |step| failure(ServiceError::NotReady(step))))
    }

    /// The context for a service's `ready`, in which its own `output` takes the place of the app's.
    fn context_for_ready(&self, context: &StepContext, output: &CapturedOutput) -> StepContext {
        let log_streams = LogStreams::default();
        log_streams.register_output(None, output.clone());
        for (name, output) in &self.outputs {
            log_streams.register_output(Some(name), output.clone());
        }
        StepContext {
            log_streams: Arc::new(log_streams),
            // A later service may export another display.
            desktop: Arc::default(),
            ..context.clone()
        }
    }

    /// Renders the exports of a service that is ready. Each can refer to those before it.
    fn add_exports(
        &mut self,
        name: &'a str,
        service: &Service,
        scope: &Scope,
    ) -> Result<(), TemplateError> {
        for (variable, template) in &service.exports {
            let value = template.render(&self.with_template_values(scope))?;
            let values = self.template_values.entry(name).or_default();
            values.insert(variable.clone(), value.clone());
            self.exports.insert(variable.clone(), value);
        }
        Ok(())
    }

    fn with_template_values(&self, scope: &Scope) -> Scope {
        scope.clone().with("services", &self.template_values)
    }

    pub fn any_exited(&self) -> bool {
        let mut statuses = self.running.iter().map(|(_, tree)| tree.status());
        statuses.any(|status| status.empty || status.keeper_lost)
    }

    /// A note for each service's log that is incomplete. Both of its streams may report the same.
    pub fn log_notes(&self) -> IndexSet<String> {
        self.outputs
            .values()
            .flat_map(CapturedOutput::notes)
            .collect()
    }

    /// Stops the services, the last one first.
    pub fn stop(self) {
        for (launch, tree) in self.running.into_iter().rev() {
            tree.stop(launch.stop.signal, launch.stop.grace.0);
        }
    }
}

fn service_failure(name: &str, error: ServiceError) -> RunFailure {
    let name = name.to_owned();
    RunFailure::Service { name, error }
}

/// Fails the run if the service ends. Unlike the app, a service may daemonise at any time.
fn detect_unexpected_exit(run: &RunContext, name: &str, tree: Arc<ProcessTree>) {
    let name = name.to_owned();
    run.cancellation.add_failure_detector(move |stage| {
        let exit = tree.status().unexpected_exit(&|_| true)?;
        Some(RunFailure::ServiceExited {
            name: name.clone(),
            exit,
            stage: stage.clone(),
            last_lines: tree.output.last_lines(),
        })
    });
}
