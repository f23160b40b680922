//! The app's part of a run: from `prepare` until it has stopped and its collectors have reported.

use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use super::halt::{Ending, Over};
use super::phases::{self, Measured, Open};
use super::run::{Findings, Run};
use super::sampler::{Length, Sampler};
use super::services::Exports;
use super::{attach, watches};
use crate::collect::{During, TimeWindow, WindowReadings};

use crate::platform::{Cgroup, Moment};
use crate::process::{AttachedTarget, CapturedOutput, LaunchedTarget, StopPolicy, Target, wait};
use crate::step::{Dependency, LogCursor, StepContext, StepMode};
use crate::units::Span;

/// A program that hangs must not hold up an unattended `apply` for ever.
const RUN_TO_EXIT_LIMIT: Span = Span::seconds(600);
/// A launcher has this long to daemonise, even if the window is open by then.
const TIME_TO_DAEMONISE: Duration = Duration::from_secs(1);
/// How long a window may be gone before we hear that its app has died.
const WORD_OF_A_CRASH: Duration = Duration::from_millis(250);

pub fn live(
    run: &Run,
    stage: &StepContext,
    exports: &Exports,
    findings: &mut Findings,
) -> Result<(), Ending> {
    let scenario = run.scenario;
    let output =
        CapturedOutput::with_log_files([run.dir.join("stdout.log"), run.dir.join("stderr.log")]);
    stage.log_streams.add(None, output.clone());
    run.listen(stage, |needs| !matches!(needs, Dependency::Service(_)))?;
    let mut cursor = LogCursor::starting_at(Moment::default());
    if !scenario.prepare.is_empty() {
        run.enter("prepare", None);
        run.script
            .steps(&scenario.prepare, None, stage, &mut cursor)
            .map_err(|why| run.ending(why))?;
    }

    let target: Option<Arc<dyn Target>> = match (&scenario.launch, &scenario.attach) {
        (Some(launch), _) => {
            let cgroup = run
                .session
                .capabilities
                .cgroup
                .as_ref()
                .ok()
                .and_then(|()| Cgroup::with_unused_name().ok());
            let tree = run.keep(output.clone(), launch.pty, cgroup)?;
            let mut program = launch
                .invocation
                .render(&stage.scope, &exports.over(run.home.environment()))?;
            program.pinning = run.pinning.cloned();
            let stop_policy = StopPolicy {
                signal: launch.stop.signal,
                grace: launch.stop.grace,
                exits_by_itself: scenario.runs_to_exit(),
            };
            Some(Arc::new(LaunchedTarget::new(tree, program, stop_policy)))
        }
        (None, Some(attach)) => Some(Arc::new(AttachedTarget::new(attach::find(
            attach,
            &stage.scope,
        )?))),
        (None, None) => None,
    };
    let stage = Arc::new(StepContext {
        target,
        ..stage.clone()
    });
    let mut sampler = start_sampler(run, &stage)?;
    let mut life = Life {
        run,
        stage: &stage,
        sampler: &sampler,
        cursor,
        measured: Vec::new(),
        findings,
    };
    let mut outcome = life.measure();
    let measured = life.measured;
    if let Err(Ending::Excluded(_)) = outcome {
        outcome = wait::until(Some(Moment::now() + WORD_OF_A_CRASH), || run.halt.hazard())
            .map_or(outcome, Err);
    }
    // Whatever else is still waiting on this run can stop now.
    outcome
        .as_ref()
        .inspect_err(|ending| run.halt.raise((*ending).clone()))
        .ok();
    sampler.stop();

    if let Some(target) = &stage.target {
        if target.is_launched() {
            run.enter("the stop", None);
        }
        if let Some(note) = target.stop()
            && outcome.is_ok()
        {
            findings.notes.push(note.to_string());
        }
    }
    stage.log_streams.finish();
    findings
        .notes
        .extend(output.notes().into_iter().chain(sampler.note()));
    let reported = report(run, &sampler, measured, findings);
    outcome.and(reported.map_err(Ending::Failed))
}

fn start_sampler(run: &Run, stage: &Arc<StepContext>) -> Result<Sampler, String> {
    let mut instruments = Vec::new();
    for (name, collector) in &run.scenario.collectors {
        let instrument = collector
            .kind()
            .start(name, stage, &run.session.capabilities);
        let instrument = instrument.map_err(|why| format!("the collector {name}: {why}"))?;
        instruments.push((name, collector, instrument));
    }
    // The tree's own figures are read closest to the window's edges.
    instruments
        .sort_by_key(|(_, collector, _)| !matches!(collector.kind().dependency(), Dependency::App));
    let log = File::create(run.dir.join("samples.jsonl"));
    let sampler = log.and_then(|log| {
        Sampler::start(
            instruments,
            run.scenario.protocol.interval.0,
            log,
            run.halt.clone(),
        )
    });
    sampler.map_err(|error| format!("cannot start sampling: {error}"))
}

struct Life<'a> {
    run: &'a Run<'a>,
    stage: &'a StepContext,
    sampler: &'a Sampler,
    cursor: LogCursor,
    measured: Vec<Measured>,
    findings: &'a mut Findings,
}

impl Life<'_> {
    fn measure(&mut self) -> Result<(), Ending> {
        let (run, stage) = (self.run, self.stage);
        let (scenario, began) = (run.scenario, Moment::now());
        let _alarm = self
            .watch_for_hazards()
            .map_err(|error| format!("cannot start a thread: {error}"))?;
        let whole_life = scenario
            .runs_to_exit()
            .then(|| Open::new(self.sampler, stage, Length::WholeLife, None));
        if let Some(launch) = &scenario.launch {
            run.enter(
                if whole_life.is_some() && launch.ready.is_none() {
                    "the run"
                } else {
                    "the start"
                },
                None,
            );
            self.cursor.since = Moment::now();
        }
        if let Some(target) = &stage.target {
            target.start()?;
            self.findings.placement = target.applied_pinning().map(|given| given.to_string());
        }
        self.set_up()?;

        if let (Some(open), Some(target)) = (whole_life, &stage.target) {
            run.halt.enter("the run");
            let measured = watches::during(run, stage, None, true, || {
                let exited = || {
                    target
                        .status()
                        .exit
                        .filter(|(exit, _)| exit.success())
                        .map(|_| Ok(()))
                };
                wait::until(None, || exited().or_else(|| run.halt.cause().map(Err)))
                    .unwrap_or(Ok(()))
                    .map(|()| open.close(run))
            });
            self.measured.push(measured?);
        } else {
            run.warm_up("the warm-up", scenario.protocol.warmup.0)?;
        }
        for plan in scenario.phase_plans(&stage.scope).map_err(|(_, why)| why)? {
            self.measured.push(phases::measure(
                run,
                stage,
                self.sampler,
                &plan,
                &mut self.cursor,
            )?);
            run.halt.check()?;
        }
        run.halt.check()?;
        watches::at_end(run, stage, began)
    }

    /// `ready`, then `setup`.
    fn set_up(&mut self) -> Result<(), Ending> {
        let (run, app, halted) = (
            self.run,
            self.stage.target.clone(),
            self.stage.is_cancelled.clone(),
        );
        // In a run to exit the exit is no hazard, but these steps still cannot go on after it.
        let gone = move || app.as_ref().is_some_and(|target| target.status().empty);
        let stage = StepContext {
            is_cancelled: Arc::new(move || gone() || halted()),
            ..self.stage.clone()
        };
        if let Some(ready) = run
            .scenario
            .launch
            .as_ref()
            .and_then(|launch| launch.ready.as_ref())
        {
            let ready = run.script.step(
                ready,
                None,
                &stage,
                &mut self.cursor,
                StepMode::UntilSuccess,
            );
            ready.map_err(|why| {
                run.ending(why.map(|why| format!("the program did not get ready: {why}")))
            })?;
        }
        if !run.scenario.setup.is_empty() {
            run.enter("setup", None);
            run.script
                .steps(&run.scenario.setup, None, &stage, &mut self.cursor)
                .map_err(|why| run.ending(why))?;
        }
        self.findings.add_steps(&run.script);
        Ok(())
    }

    /// Returns the alarms that make waits notice the hazards that give no notice themselves.
    fn watch_for_hazards(&self) -> std::io::Result<Vec<Over>> {
        const RECHECK: Duration = Duration::from_millis(500);
        let (halt, to_exit, began) = (
            &self.run.halt,
            self.run.scenario.runs_to_exit(),
            Moment::now(),
        );
        let (app, measuring, mut alarms) = (
            self.stage.target.clone(),
            self.run.measuring.clone(),
            Vec::new(),
        );
        if let Some(target) = app.clone() {
            if let Some(interval) = target.poll_interval() {
                alarms.push(Over::alarm(began + interval, interval)?);
            }
            halt.watch(move |stage| {
                let early = |at: Moment| {
                    at < began + TIME_TO_DAEMONISE
                        || measuring.get().is_none_or(|opened| at < *opened)
                };
                let exit = target.unexpected_exit(&early)?.describe("the program");
                Some(target.with_last_lines(&format!("{exit} during {stage}")))
            });
        }
        if let Some(limit) = self
            .run
            .scenario
            .protocol
            .timeout
            .or(to_exit.then_some(RUN_TO_EXIT_LIMIT))
        {
            halt.watch(move |stage| {
                let why = (Moment::now() >= began + limit.0)
                    .then(|| format!("timed out during {stage}: `protocol.timeout` is {limit}"))?;
                Some(if let Some(target) = &app {
                    target.with_last_lines(&why)
                } else {
                    why
                })
            });
            alarms.push(Over::alarm(began + limit.0, RECHECK)?);
        }
        Ok(alarms)
    }
}

/// Has the collectors that listen report, now that all the output is in.
fn report(
    run: &Run,
    sampler: &Sampler,
    measured: Vec<Measured>,
    findings: &mut Findings,
) -> Result<(), String> {
    let mut sheet = WindowReadings::default();
    let mut outcome = sampler.report(During::Run, &TimeWindow::whole_run(), &mut sheet, None);
    findings.add(None, sheet);
    for Measured {
        mut window,
        record,
        mut sheet,
    } in measured
    {
        if run.scenario.runs_to_exit() {
            window = TimeWindow::whole_run();
        }
        outcome = outcome.and(sampler.report(
            During::Window,
            &window,
            &mut sheet,
            record.phase.as_deref(),
        ));
        findings.add(record.phase.as_deref(), sheet);
        findings.windows.push(record);
    }
    outcome
}
