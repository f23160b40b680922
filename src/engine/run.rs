//! One run: fresh home → services → prepare → launch → ready → setup → phases → stop → teardown.

use std::net::TcpListener;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use serde_json::json;

use super::aside::Aside;
use super::halt::{Ending, Halt};
use super::home::Home;
use super::script::{Script, Stopped};
use super::services::Services;
use super::teardown::Owed;
use super::{Event, Session, app, derive, watches};
use crate::collect::{TimeWindow, WindowReadings};
use crate::manifest::{ArmCase, Scenario, StepPosition};
use crate::platform::topology::Pinning;
use crate::platform::{self, Cgroup, Moment};
use crate::process::wait::{self, lock};
use crate::process::{CapturedOutput, ProcessTree};
use crate::results::{Metric, Readings, RunRecord, RunStatus, WindowRecord, safe_file_name};
use crate::step::{Dependency, StepContext};

const WORD_OF_AN_EXIT: Duration = Duration::from_millis(50);

/// What the parts of one run share.
pub struct Run<'a> {
    pub session: &'a Session<'a>,
    pub scenario: &'a Scenario,
    /// Its folder among the results.
    pub dir: PathBuf,
    pub home: Home,
    pub pinning: Option<&'a Pinning>,
    pub halt: Arc<Halt>,
    pub script: Script,
    /// When the first window opened.
    pub measuring: Arc<OnceLock<Moment>>,
    warmups: Mutex<Vec<[f64; 2]>>,
}

/// What a run has found so far.
#[derive(Default)]
pub struct Findings {
    readings: Readings,
    series: derive::Series,
    pub windows: Vec<WindowRecord>,
    pub notes: Vec<String>,
    pub placement: Option<String>,
}

impl Findings {
    pub fn add(&mut self, phase: Option<&str>, sheet: WindowReadings) {
        sheet.readings.into_iter().for_each(|(name, reading)| {
            self.readings
                .insert(Metric::full_name(phase, &name), reading)
        });
        self.series.extend(
            sheet
                .series
                .into_iter()
                .map(|(name, values)| (Metric::full_name(phase, &name), values)),
        );
        self.notes.extend(sheet.notes);
    }

    /// Takes what the steps outside phases have measured.
    pub fn add_steps(&mut self, script: &Script) {
        let mut sheet = WindowReadings::default();
        script.collapse(&TimeWindow::whole_run(), &mut sheet);
        self.add(None, sheet);
    }
}

pub fn blank_record(number: usize, setting: &ArmCase, repetition: u32) -> RunRecord {
    let id = format!("{number:03}-{}", safe_file_name(&setting.arm));
    RunRecord::new(
        id,
        &setting.arm,
        setting.case.clone(),
        repetition,
        RunStatus::Ok,
    )
}

/// Fills in `record`. The outer error is this host's, such as a full disk; the inner one is teardown's.
pub fn perform(
    session: &Session,
    setting: &ArmCase,
    record: &mut RunRecord,
) -> Result<Result<(), String>> {
    let (folder, scenario) = (session.folder, &session.manifest.scenario);
    let number = record.id.split('-').next().unwrap_or_default();
    let run = Run {
        session,
        scenario,
        dir: folder.create_run_dir(&record.id)?,
        home: Home::create(session.watchdog.scratch().join(number))
            .context("cannot create a fresh home")?,
        pinning: setting
            .placement
            .iter()
            .flatten()
            .next()
            .map(|placed| &placed.pinning),
        halt: Arc::default(),
        script: Script::default(),
        measuring: Arc::default(),
        warmups: Mutex::default(),
    };
    let mut stage = run.stage(setting, record.repetition)?;
    let mut services = Services::new(&run, &stage.log_streams);
    let (mut findings, mut owed) = (Findings::default(), None);

    platform::set_subreaper(true);
    let aside = run
        .pinning
        .and_then(|pinning| Aside::step(pinning, &mut findings.notes));
    let mut outcome = run.furnish(&mut stage, &mut services);
    if outcome.is_ok() && !scenario.teardown.is_empty() {
        let debt = Owed {
            scope: stage.scope.clone(),
            exports: services.exports.clone(),
            log: stage.log_path.clone(),
        };
        debt.write_down(folder)?;
        owed = Some(debt);
    }
    outcome = outcome.and_then(|()| app::live(&run, &stage, &services.exports, &mut findings));
    // What an unfinished phase's steps measured belongs to no window.
    run.script
        .collapse(&TimeWindow::whole_run(), &mut WindowReadings::default());
    lock(&stage.background_trees).clear();
    // Production must not come back confined to the CPUs that were left over.
    drop(aside);
    // When a whole job is ended, the app is signalled along with us, and that is not its failure.
    if let Err(Ending::Failed(_)) = &outcome {
        let interrupted = wait::until(Some(Moment::now() + WORD_OF_AN_EXIT), || {
            wait::interrupted().then_some(Ending::Interrupted)
        });
        outcome = interrupted.map_or(outcome, Err);
    }

    let teardown = owed.map_or(Ok(()), |owed| {
        run.enter("teardown", None);
        // What teardown starts is not ours to end.
        platform::set_subreaper(false);
        let paid = owed.pay(&scenario.teardown, folder, &run.script);
        platform::set_subreaper(true);
        paid
    });
    services.stop();
    platform::set_subreaper(false);
    findings.add_steps(&run.script);

    record.readings = findings.readings;
    derive::all(
        scenario,
        &session.metrics,
        &setting.scope,
        &findings.series,
        record,
    );
    // A run that ended early says why once, not for each metric that it lacks.
    let metrics = Metric::expand_keyed(&session.metrics, [&record.readings].into_iter());
    let all = metrics
        .iter()
        .map(|metric| (&metric.name, record.readings.get(&metric.name)));
    record.readings = all
        .filter(|(_, reading)| outcome.is_ok() || reading.value().is_some())
        .collect();
    let outcome = outcome.and_then(|()| Ok(watches::bounds(&run, &metrics, &record.readings)?));
    findings
        .notes
        .extend(teardown.clone().err().filter(|_| outcome.is_err()));
    (record.status, record.reason) = match outcome.and_then(|()| Ok(teardown.clone()?)) {
        Ok(()) => (RunStatus::Ok, None),
        Err(Ending::Failed(why)) => (RunStatus::Failed, Some(why)),
        Err(Ending::Excluded(why)) => (RunStatus::Excluded, Some(why)),
        Err(Ending::Interrupted) => (
            RunStatus::Interrupted,
            Some("the runner was told to stop".into()),
        ),
    };
    (record.windows, record.notes, record.optional_steps) = (
        findings.windows,
        findings.notes,
        run.script.optional_steps(),
    );
    record.placement = findings.placement;
    record.warmups = lock(&run.warmups).clone();
    Ok(teardown)
}

impl<'a> Run<'a> {
    fn stage(&self, setting: &ArmCase, repetition: u32) -> Result<StepContext> {
        // All are held until each has been given out, so that no two are the same.
        let held = self
            .session
            .manifest
            .ports
            .iter()
            .map(|name| Ok((name, TcpListener::bind("127.0.0.1:0")?)));
        let held: Vec<_> = held
            .collect::<std::io::Result<_>>()
            .context("cannot find a free port")?;
        let ports: IndexMap<_, _> = held
            .iter()
            .map(|(name, socket)| (name, socket.local_addr().ok().map(|address| address.port())))
            .collect();
        let run = json!({"dir": self.dir.to_string_lossy(), "home": self.home.path().to_string_lossy(), "repetition": repetition});
        let halt = self.halt.clone();
        Ok(StepContext {
            scope: setting
                .scope
                .clone()
                .with("run", run)
                .with("ports", ports)
                .with("services", json!({})),
            env: std::env::vars_os().collect(),
            target: None,
            log_streams: Arc::default(),
            log_path: self.dir.join("steps.log"),
            is_cancelled: Arc::new(move || halt.cause().is_some()),
            detach: false,
            background_trees: Arc::default(),
            counts: Arc::default(),
        })
    }

    /// Fills the home and starts the services.
    fn furnish(&self, stage: &mut StepContext, services: &mut Services<'a>) -> Result<(), Ending> {
        // A service may need a file, and a file may need what a service exports.
        let mut later = Vec::new();
        for (name, file) in &self.scenario.files {
            match self.home.put(name, file, &stage.scope) {
                Ok(written) => written?,
                Err(_) => later.push((name, file)),
            }
        }
        self.listen(stage, |needs| matches!(needs, Dependency::Service(_)))?;
        services.start(self, stage)?;
        Ok(later
            .into_iter()
            .try_for_each(|(name, file)| self.home.put(name, file, &stage.scope)?)?)
    }

    /// Has the steps with these needs start listening.
    pub fn listen(
        &self,
        stage: &StepContext,
        chosen: impl Fn(&Dependency) -> bool,
    ) -> Result<(), String> {
        let steps = self.scenario.steps().into_iter().filter(|(_, _, place)| {
            !matches!(place, StepPosition::Service(_) | StepPosition::Teardown)
        });
        let applies = |step: &crate::step::Step| {
            crate::template::Condition::applies(&step.when, &stage.scope) != Ok(false)
        };
        let mut steps = steps
            .map(|(_, step, _)| step)
            .filter(|step| chosen(&step.kind().dependency()) && applies(step));
        steps.try_for_each(|step| step.kind().subscribe(&stage.log_streams, &stage.scope))
    }

    pub fn enter(&self, stage: &str, length: Option<Duration>) {
        self.halt.enter(stage);
        self.session.observer.on_event(Event::Stage {
            name: stage.trim_start_matches("the ").into(),
            length,
        });
    }

    pub fn warm_up(&self, stage: &str, length: Duration) -> Result<(), Ending> {
        let began = Moment::now();
        if !length.is_zero() {
            self.enter(stage, Some(length));
            lock(&self.warmups).push([began.seconds(), (began + length).seconds()]);
        }
        self.halt.sleep_until(began + length)
    }

    /// How the run ends after a step has stopped. An app that died is a better reason than the request that
    /// it then did not answer.
    pub fn ending(&self, why: Stopped) -> Ending {
        let cause = wait::until(Some(Moment::now() + WORD_OF_AN_EXIT), || self.halt.cause());
        cause.unwrap_or_else(|| {
            Ending::Failed(
                why.unwrap_or_else(|| "the program exited before it was ready and set up".into()),
            )
        })
    }

    pub fn keep(
        &self,
        output: CapturedOutput,
        terminal: bool,
        cgroup: Option<Cgroup>,
    ) -> Result<Arc<ProcessTree>, String> {
        let tree = ProcessTree::start_keeper(output, terminal, cgroup)
            .map_err(|error| format!("cannot start a keeper: {error}"))?;
        self.session.watchdog.outlast(tree.keeper_pid());
        Ok(Arc::new(tree))
    }
}
