//! Runs the scenario's `teardown` steps, which restore production.
//!
//! They must run whatever has happened to the run, so each thing that they may use and that is gone
//! is replaced: the run's folder, its home, its services and the scenario's folder.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::context::RunContext;
use super::home::FreshHome;
use super::lockstep::Lockstep;
use super::pending_teardown::PendingTeardown;
use super::services::Services;
use super::step_runner::StepRunner;
use super::teardown_error::TeardownError;
use crate::engine::event::{Event, Observer};
use crate::manifest::Scenario;
use crate::platform::{self, Moment, files};
use crate::process::wait;
use crate::step::{LogCursor, StepContext, StepMode};

/// A teardown that is about to run.
pub struct Teardown<'a> {
    pub scenario: &'a Scenario,
    pub pending: PendingTeardown,
    /// The file that says that it is due, for the error message.
    pub record: &'a Path,
    /// Where to make the replacements for what is gone. It is `None` if the disk has no room.
    pub temp_dir: Option<&'a Path>,
    pub observer: &'a dyn Observer,
}

impl Teardown<'_> {
    /// Runs the teardown at the end of its own run, and then stops the run's `services`.
    pub(super) fn run_and_stop_services(
        mut self,
        step_runner: &StepRunner,
        services: Services,
    ) -> Result<(), TeardownError> {
        self.replace_missing_run_dir();
        let _new_home = self.replace_missing_home();
        let result = self.run_steps(&self.pending, step_runner);
        let has_lost_service = services.any_exited();
        // If a keeper is killed, its processes become our children, so that we can still end them.
        platform::set_subreaper(true);
        services.stop();
        platform::set_subreaper(false);
        match result {
            Err(error) if has_lost_service => self.retry_with_new_services(error),
            result => result,
        }
    }

    /// Runs the teardown of a run whose process has died, and its services with it.
    ///
    /// Few teardowns use a service, and starting one may take long or give other exports. So the
    /// steps first run with the values that the run had, and with new services only if that fails.
    pub fn run_after_crash(mut self) -> Result<(), TeardownError> {
        self.replace_missing_run_dir();
        let _new_home = self.replace_missing_home();
        match self.run_steps(&self.pending, &StepRunner::default()) {
            Err(error) if !self.scenario.services.is_empty() => self.retry_with_new_services(error),
            result => result,
        }
    }

    fn replace_missing_run_dir(&mut self) {
        if !self.pending.run_dir().is_dir()
            && let Some(dir) = self.create_temp_folder("run")
        {
            self.pending.set_run_dir(&dir);
        }
    }

    /// Makes a home with the scenario's `files`, if that of the run is gone.
    fn replace_missing_home(&mut self) -> Option<FreshHome> {
        if self.pending.home()?.is_dir() {
            return None;
        }
        let home = FreshHome::create(self.create_temp_folder("home")?).ok()?;
        self.pending.set_home(&home.path());
        for (name, file) in &self.scenario.files {
            // Most files are for the app, and a step that needs a missing one says so.
            let _ = home.add_file(name, file, &self.pending.scope);
        }
        Some(home)
    }

    /// Starts the services again, on the same ports and in a new home, and repeats the teardown.
    fn retry_with_new_services(&self, first_error: TeardownError) -> Result<(), TeardownError> {
        let Some(run) = self.context_for_services() else {
            return Err(first_error);
        };
        self.notify("the teardown failed without the run's services; starting them to try again");
        let mut pending = self.pending.clone();
        pending.set_home(&run.home.path());
        let mut context = StepContext {
            detach: false,
            log_path: run.dir.join("steps.log"),
            ..self.step_context(&pending)
        };
        let mut services = Services::new(&run, &context.log_streams);
        let result = match services.prepare_home_and_start(&run, &mut context) {
            Ok(()) => {
                pending.scope = context.scope;
                pending.exports = services.exports.clone();
                self.run_steps(&pending, &StepRunner::default())
            }
            Err(abort) => {
                self.notify(&format!("the services did not start: {abort}"));
                Err(first_error)
            }
        };
        services.stop();
        result
    }

    fn context_for_services(&self) -> Option<RunContext<'_>> {
        if wait::interrupted_twice() {
            return None;
        }
        let dir = self.create_temp_folder("services")?;
        let home = FreshHome::create(dir.clone()).ok()?;
        Some(RunContext::new(
            self.scenario,
            self.observer,
            dir,
            home,
            Lockstep::alone(),
        ))
    }

    /// Attempts every step, even after one has failed.
    fn run_steps(
        &self,
        pending: &PendingTeardown,
        step_runner: &StepRunner,
    ) -> Result<(), TeardownError> {
        // What teardown starts has to outlive us, so we must not adopt it and end it as an orphan.
        platform::set_subreaper(false);
        let steps = &self.scenario.teardown;
        let context = self.step_context(pending);
        let mut cursor = LogCursor::starting_at(Moment::now());
        for step in steps {
            // A step that cannot subscribe reports that when it runs.
            let _ = step
                .kind()
                .start_listening(&context.log_streams, &context.scope);
        }
        let mut failures = Vec::new();
        for step in steps {
            if let Err(failure) = step_runner.run(step, None, &context, &mut cursor, StepMode::Once)
            {
                failures.push(failure);
            }
        }
        if failures.is_empty() {
            return Ok(());
        }
        Err(TeardownError {
            failures,
            instructions: self.pending.instructions(self.scenario, self.record),
        })
    }

    fn step_context(&self, pending: &PendingTeardown) -> StepContext {
        let mut scope = pending.scope.clone();
        // A CI job's checkout may have been deleted. The folder that takes its place is empty, so
        // that a relative path in a command cannot reach a file that it was not meant for.
        if !scope.dir().is_dir()
            && let Some(empty_dir) = self.create_temp_folder("scenario")
        {
            let missing_dir = scope.dir().display();
            self.notify(&format!(
                "{missing_dir} is gone, so the teardown runs in an empty folder"
            ));
            scope = scope.with_dir(empty_dir);
        }
        StepContext {
            scope,
            env: pending.exports.added_to(std::env::vars_os().collect()),
            target: None,
            log_streams: Arc::default(),
            log_path: pending.log_path.clone(),
            // The first Ctrl-C ends the run, and it takes a second one to cut the teardown short.
            is_cancelled: Arc::new(wait::interrupted_twice),
            // A production server that a step starts has to outlive the runner.
            detach: true,
            background_trees: Arc::default(),
            counters: Arc::default(),
            connections: None,
            desktop: Arc::default(),
            turn: None,
            phase_schedule: None,
        }
    }

    /// A new folder that is removed along with the temporary folder.
    fn create_temp_folder(&self, purpose: &str) -> Option<PathBuf> {
        let parent = self.temp_dir?;
        files::create_private_dir_all(parent).ok()?;
        let folder = tempfile::Builder::new().prefix(purpose).tempdir_in(parent);
        Some(folder.ok()?.keep())
    }

    fn notify(&self, notice: &str) {
        self.observer.on_event(Event::Notice(notice.into()));
    }
}
