//! The state that the parts of a run share, and the operations that several of them need.

use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::json;

use super::abort::{RunAbort, RunExclusion, RunFailure};
use super::affinity::shared_cpu;
use super::cancel::Cancellation;
use super::home::FreshHome;
use super::lockstep::Lockstep;
use super::observation_log::ObservationLog;
use super::stage::RunStage;
use super::step_runner::{FailedStep, StepAbort, StepRunner};
use super::usual_durations::UsualDurations;
use crate::engine::apply_state::ApplyState;
use crate::engine::event::{Event, Observer};
use crate::engine::profiling::ProfilingOptions;
use crate::manifest::{ArmCase, Manifest, Scenario, ShadowedNames, StepPosition};
use crate::platform::topology::Pinning;
use crate::platform::{Capabilities, Cgroup, Moment};
use crate::process::wait::{self, lock};
use crate::process::{CapturedOutput, IdleKeeper, ProcessTree};
use crate::results::{Metric, ResultsFolder, safe_file_name};
use crate::step::{Dependency, LogCursor, Step, StepContext};
use crate::template::Condition;

/// How long after a failure we may learn of its real cause, such as an exit or a signal.
pub const ROOT_CAUSE_DELAY: Duration = Duration::from_millis(50);

/// What all the runs of one `apply` share.
pub struct ApplyContext<'a> {
    pub manifest: &'a Manifest,
    pub folder: &'a ResultsFolder,
    pub observer: &'a dyn Observer,
    pub capabilities: Capabilities,
    /// Every metric that the scenario has on this host.
    pub metrics: Vec<Metric>,
    pub state: &'a ApplyState,
    /// The manifest as it is stored, with its layers merged.
    pub resolved_manifest: &'a str,
    pub profiling: Option<ProfilingOptions>,
    pub host_name: Option<String>,
    /// When the results were first started, which is before this `apply` if it resumes them.
    pub results_started: Option<jiff::Timestamp>,
    pub between_runs: BetweenRuns,
}

/// What one run leaves for the next, so that a small program is not outweighed by what is around it.
#[derive(Default)]
pub struct BetweenRuns {
    pub(super) durations: UsualDurations,
    keeper: IdleKeeper,
    pub(super) unused_home: Mutex<Option<FreshHome>>,
}

/// Says which run is meant.
pub struct RunIdentity<'a> {
    /// The run's number among all the runs in the results folder, counted from 1.
    pub number: usize,
    pub arm_case: &'a ArmCase,
    pub round: u32,
    /// It is one of `protocol.warmup_runs`.
    pub is_warmup: bool,
}

impl RunIdentity<'_> {
    /// The id in the run's record, which also names its folder, such as `007-baseline`.
    pub fn id(&self) -> String {
        format!("{:03}-{}", self.number, safe_file_name(&self.arm_case.arm))
    }
}

/// What a run needs if its app is a container.
pub struct ContainerRun<'a> {
    pub image: &'a str,
    /// Where the container is noted, so that the watchdog can remove it.
    pub state_dir: &'a Path,
}

/// What the parts of one run share.
pub struct RunContext<'a> {
    pub scenario: &'a Scenario,
    pub observer: &'a dyn Observer,
    /// The run's own folder inside the results folder, for its logs and samples.
    pub dir: PathBuf,
    pub home: FreshHome,
    /// The CPUs and memory nodes that the app is to be confined to.
    pub pinning: Option<Pinning>,
    pub container: Option<ContainerRun<'a>>,
    /// It is set if the app's keeper may serve the next run too.
    pub idle_keeper: Option<IdleKeeper>,
    pub lockstep: Lockstep,
    /// It is set if each window is to be profiled, with the folder for the profiler's own files.
    pub profiling: Option<(ProfilingOptions, PathBuf)>,
    pub cancellation: Arc<Cancellation>,
    pub step_runner: StepRunner,
    pub observation_log: Arc<ObservationLog>,
    /// When the window of the first phase opened.
    pub first_window_opened: Arc<OnceLock<Moment>>,
    /// The start and end of each warm-up, in seconds on the monotonic clock.
    warmups: Mutex<Vec<[f64; 2]>>,
}

impl<'a> RunContext<'a> {
    /// Creates the run's folder and its fresh home.
    pub fn create(
        apply: &ApplyContext<'a>,
        identity: &RunIdentity<'a>,
        lockstep: Lockstep,
    ) -> Result<Self> {
        let scenario = &apply.manifest.scenario;
        let dir = apply.folder.create_run_dir(&identity.id())?;
        let temp_dir = apply.state.temp_dir();
        let home_root = temp_dir.join(format!("{:03}", identity.number));
        let home = match lock(&apply.between_runs.unused_home).take() {
            Some(unused) => unused.move_to(home_root),
            None => FreshHome::create(home_root),
        };
        let home = home.context("cannot create a fresh home folder")?;
        let mut run = Self::new(scenario, apply.observer, dir, home, lockstep);
        run.profiling = apply.profiling.map(|options| (options, temp_dir.into()));
        run.container = identity.arm_case.image.as_ref().map(|image| ContainerRun {
            image: &image.name,
            state_dir: apply.state.dir(),
        });
        run.pinning = match &identity.arm_case.placement {
            Some(Ok(placement)) => Some(placement.pinning.clone()),
            _ => shared_cpu(scenario, identity.round),
        };
        // A keeper keeps the memory policy of a pinned run. And if one is killed, all that is younger
        // than it is taken for its tree, as what a teardown has started would be.
        if scenario.runs_to_exit() && run.pinning.is_none() && scenario.teardown.is_empty() {
            run.idle_keeper = Some(apply.between_runs.keeper.clone());
        }
        Ok(run)
    }

    pub fn new(
        scenario: &'a Scenario,
        observer: &'a dyn Observer,
        dir: PathBuf,
        home: FreshHome,
        lockstep: Lockstep,
    ) -> Self {
        let observation_log = Arc::new(ObservationLog::in_folder(&dir));
        let shadowed = ShadowedNames::of(scenario);
        Self {
            scenario,
            observer,
            dir,
            home,
            pinning: None,
            container: None,
            idle_keeper: None,
            profiling: None,
            cancellation: lockstep.cancellation().clone(),
            lockstep,
            step_runner: StepRunner::new(observation_log.clone(), shadowed),
            observation_log,
            first_window_opened: Arc::default(),
            warmups: Mutex::default(),
        }
    }

    /// The context for steps at the start of the run, when there is no service and no app yet.
    pub fn initial_step_context(&self, identity: &RunIdentity, ports: Ports) -> StepContext {
        let run_variables = json!({
            "dir": self.dir.to_string_lossy(),
            "home": self.home.path().to_string_lossy(),
            "repetition": identity.round,
        });
        let scope = identity.arm_case.scope.clone();
        let cancellation = self.cancellation.clone();
        StepContext {
            scope: scope
                .with("run", run_variables)
                .with("ports", ports)
                .with("services", json!({})),
            env: std::env::vars_os().collect(),
            target: None,
            log_streams: Arc::default(),
            log_path: self.dir.join("steps.log"),
            is_cancelled: Arc::new(move || cancellation.reason().is_some()),
            detach: false,
            background_trees: Arc::default(),
            counters: Arc::default(),
            connections: None,
            desktop: Arc::default(),
            turn: None,
            phase_schedule: None,
        }
    }

    /// Subscribes the steps whose dependency `is_selected` to their output, before there is any,
    /// so that they miss no line. A service's `ready` and teardown subscribe for themselves.
    pub fn subscribe_steps(
        &self,
        context: &StepContext,
        is_selected: impl Fn(&Dependency) -> bool,
    ) -> Result<(), RunFailure> {
        for (_, step, position) in self.scenario.steps() {
            if matches!(position, StepPosition::Service(_) | StepPosition::Teardown) {
                continue;
            }
            // A `when` that cannot be evaluated yet may still turn out to hold.
            if is_selected(&step.kind().dependency())
                && Condition::applies(&step.when, &context.scope) != Ok(false)
            {
                step.kind()
                    .start_listening(&context.log_streams, &context.scope)
                    .map_err(RunFailure::Subscribe)?;
            }
        }
        Ok(())
    }

    /// Makes `stage` the current stage, and tells the observer. Runs that are together go through
    /// their stages together, so only the first of them tells.
    pub fn enter_stage(&self, stage: RunStage, length: Option<Duration>) {
        let name = stage.label();
        self.cancellation.set_stage(stage);
        if self.lockstep.position() == 0 {
            self.observer.on_event(Event::Stage { name, length });
        }
    }

    /// Waits out the warm-up of `phase`, or of the whole run. An empty warm-up is not recorded.
    pub fn warm_up(&self, phase: Option<&str>, length: Duration) -> Result<(), RunAbort> {
        let start = Moment::now();
        let end = start + length;
        if !length.is_zero() {
            self.enter_stage(RunStage::WarmUp(phase.map(Into::into)), Some(length));
            lock(&self.warmups).push([start.seconds(), end.seconds()]);
        }
        self.cancellation.sleep_until(end)
    }

    pub fn warmups(&self) -> Vec<[f64; 2]> {
        lock(&self.warmups).clone()
    }

    /// Runs `steps` in order. The first one that fails, and is not optional, ends the run.
    pub fn run_steps(
        &self,
        steps: &[Step],
        phase: Option<&str>,
        context: &StepContext,
        cursor: &mut LogCursor,
    ) -> Result<(), RunAbort> {
        self.step_runner
            .run_all(steps, phase, context, cursor)
            .map_err(|abort| self.root_cause(abort, RunFailure::Step))
    }

    /// Like [`run_steps`](Self::run_steps), for a run that has its turn. A step that sends several
    /// requests may pass the turn on between them.
    pub fn run_steps_with_turn(
        &self,
        steps: &[Step],
        phase: Option<&str>,
        context: &StepContext,
        cursor: &mut LogCursor,
    ) -> Result<(), RunAbort> {
        let context = StepContext {
            turn: Some(Arc::new(self.lockstep.clone())),
            ..context.clone()
        };
        self.run_steps(steps, phase, &context, cursor)
    }

    /// Decides why the run ends, after a step did not succeed.
    ///
    /// That the app died is a better reason than the request that it then did not answer, so this
    /// waits a moment for such a reason. If none comes, `to_failure` describes the failed step.
    pub fn root_cause(
        &self,
        step_abort: StepAbort,
        to_failure: impl FnOnce(FailedStep) -> RunFailure,
    ) -> RunAbort {
        let deadline = Moment::now() + ROOT_CAUSE_DELAY;
        if let Some(reason) = wait::until(Some(deadline), || self.cancellation.reason()) {
            return reason;
        }
        match step_abort {
            StepAbort::Failed(step) => to_failure(step).into(),
            StepAbort::ClientOverloaded(cause) => RunExclusion::ClientOverloaded(cause).into(),
            // Only `ready` and `setup` can be cancelled while the run is not: by the app's exit.
            StepAbort::Cancelled => RunFailure::ExitedDuringSetup.into(),
        }
    }

    /// Starts a keeper for the app or a service. With `use_pty`, the program's output goes to a
    /// pseudo-terminal.
    pub fn start_keeper(
        &self,
        output: CapturedOutput,
        use_pty: bool,
        cgroup: Option<Cgroup>,
    ) -> Result<Arc<ProcessTree>, RunFailure> {
        let tree =
            ProcessTree::start_keeper(output, use_pty, cgroup).map_err(RunFailure::KeeperStart)?;
        Ok(Arc::new(tree))
    }
}

/// One run's TCP ports, by name.
pub type Ports<'a> = IndexMap<&'a str, Option<u16>>;

/// Finds a free port for each name, in each of `run_count` runs.
pub fn find_free_ports(names: &[String], run_count: usize) -> Result<Vec<Ports<'_>>> {
    // The listeners stay open until every name has a port, so that no two ports are the same.
    let mut listeners = Vec::new();
    let mut ports_of_runs = vec![Ports::new(); run_count];
    for ports in &mut ports_of_runs {
        for name in names {
            let listener = TcpListener::bind("127.0.0.1:0").context("cannot find a free port")?;
            let port = listener.local_addr().ok().map(|address| address.port());
            ports.insert(name.as_str(), port);
            listeners.push(listener);
        }
    }
    Ok(ports_of_runs)
}
