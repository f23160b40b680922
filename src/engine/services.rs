//! Services: helpers that each run starts in order and stops in reverse, and what they export.

use std::ffi::OsStr;
use std::sync::Arc;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::halt::Ending;
use super::run::Run;
use crate::manifest::{Launch, Service};
use crate::platform::Moment;
use crate::process::{CapturedOutput, ProcessTree};
use crate::step::{Environment, LogCursor, LogStreams, StepContext, StepMode};
use crate::template::Condition;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Exports(IndexMap<String, String>);

impl Exports {
    pub fn over(&self, mut env: Environment) -> Environment {
        // A toolkit that finds both displays would open its window on the user's own desktop.
        if self.0.contains_key("DISPLAY") {
            env.remove(OsStr::new("WAYLAND_DISPLAY"));
            env.remove(OsStr::new("XDG_SESSION_TYPE"));
        }
        env.extend(
            self.0
                .iter()
                .map(|(name, value)| (name.into(), value.into())),
        );
        env
    }
}

#[derive(Default)]
pub struct Services<'a> {
    pub exports: Exports,
    outputs: IndexMap<&'a str, CapturedOutput>,
    values: IndexMap<&'a str, IndexMap<String, String>>,
    running: Vec<(&'a Launch, Arc<ProcessTree>)>,
}

impl<'a> Services<'a> {
    /// Makes each service's output available to listeners, before any is started.
    pub fn new(run: &Run<'a>, feeds: &LogStreams) -> Self {
        let output = |name: &'a String| {
            let log = run.dir.join(format!(
                "service-{}.log",
                crate::results::safe_file_name(name)
            ));
            (
                name.as_str(),
                CapturedOutput::with_log_files([log.clone(), log]),
            )
        };
        let outputs: IndexMap<_, _> = run.scenario.services.keys().map(output).collect();
        outputs
            .iter()
            .for_each(|(name, output)| feeds.add(Some(name), output.clone()));
        Self {
            outputs,
            ..Self::default()
        }
    }

    /// Adds what they export to `stage`.
    pub fn start(&mut self, run: &Run<'a>, stage: &mut StepContext) -> Result<(), Ending> {
        for (name, service) in &run.scenario.services {
            if Condition::applies(&service.when, &stage.scope)? {
                run.enter(&format!("the start of {name}"), None);
                self.start_one(run, stage, name, service)?;
            }
        }
        Ok(())
    }

    fn start_one(
        &mut self,
        run: &Run,
        stage: &mut StepContext,
        name: &'a str,
        service: &'a Service,
    ) -> Result<(), Ending> {
        let named = |why: String| format!("the service {name}: {why}");
        let (launch, output) = (&service.launch, self.outputs[name].clone());
        let program = launch
            .invocation
            .render(&stage.scope, &self.exports.over(run.home.environment()))
            .map_err(named)?;

        // In its `ready`, the service's own output takes the place of the app's.
        let own = StepContext {
            log_streams: Arc::default(),
            ..stage.clone()
        };
        own.log_streams.add(None, output.clone());
        self.outputs
            .iter()
            .for_each(|(name, output)| own.log_streams.add(Some(name), output.clone()));
        launch
            .ready
            .iter()
            .try_for_each(|ready| ready.kind().subscribe(&own.log_streams, &own.scope))
            .map_err(named)?;

        let tree = run.keep(output, launch.pty, None)?;
        self.running.push((launch, tree.clone()));
        let mut cursor = LogCursor::starting_at(Moment::now());
        tree.launch(&program).map_err(named)?;
        let subject = format!("the service {name}");
        run.halt.watch(move |stage| {
            let exit = tree.status().unexpected_exit(&|_| true)?.describe(&subject);
            Some(
                tree.output
                    .with_last_lines(&format!("{exit} during {stage}")),
            )
        });

        let ready = launch.ready.as_ref().map(|ready| {
            run.script
                .step(ready, None, &own, &mut cursor, StepMode::UntilSuccess)
        });
        let captures = ready
            .transpose()
            .map_err(|why| run.ending(why.map(named)))?;
        self.values.insert(name, captures.unwrap_or_default());
        for (key, value) in &service.exports {
            let value = value
                .render(&stage.scope.clone().with("services", &self.values))
                .map_err(|error| named(error.to_string()))?;
            self.values[name].insert(key.clone(), value.clone());
            self.exports.0.insert(key.clone(), value);
        }
        stage.scope = stage.scope.clone().with("services", &self.values);
        stage.env = self.exports.over(std::mem::take(&mut stage.env));
        Ok(())
    }

    pub fn stop(self) {
        for (launch, tree) in self.running.into_iter().rev() {
            tree.stop(launch.stop.signal, launch.stop.grace.0);
        }
    }
}
