//! `bench`: compares commands without a manifest, by writing one and applying it.

mod command_text;
mod scenario;

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

pub use self::scenario::BenchCommands;
use super::apply::{ApplyResult, apply};
use super::backend::BackendConfig;
use super::load::ScenarioSelection;
use super::observer::ApplyObserver;
use super::request::{ApplyRequest, NewApply};
use super::throwaway_run::run_trial;
use super::working_dir::seen_from_scenario;
use crate::engine::Event;
use crate::manifest::LoadPurpose;
use crate::platform::ProcessExit;
use crate::results::{ResultsFolder, RunStatus};

/// How many seconds all rounds take together, unless the commands are too slow for that.
const TARGET_SECONDS: f64 = 3.0;
/// Roughly what it takes to set up one run and to store it.
const SECONDS_AROUND_A_RUN: f64 = 0.002;
const MIN_ROUNDS: u32 = 5;
const MAX_ROUNDS: u32 = 500;
/// How long the rounds may take while a gate is undecided.
const GATE_BUDGET: &str = "30s";

pub struct BenchRequest {
    pub commands: BenchCommands,
    /// Without it, a trial run shows how many rounds fit into a few seconds.
    pub rounds: Option<u32>,
    pub warmup_runs: Option<u32>,
    /// Metrics with the regression that each may have, such as `wall_time` with `5%`.
    pub gates: Vec<(String, String)>,
    /// Where to keep the scenario. The file must not exist.
    pub scenario_path: Option<PathBuf>,
    /// Where to keep the results.
    pub results_dir: Option<PathBuf>,
}

/// Dropping it removes the scenario and the results, unless the request said where to keep them.
pub struct BenchResult {
    pub applied: ApplyResult,
    _temp_dir: TempDir,
}

pub fn bench(request: BenchRequest, observer: &dyn ApplyObserver) -> Result<BenchResult> {
    let working_dir = std::env::current_dir()?;
    let temp_dir = tempfile::Builder::new().prefix("runner-bench-").tempdir()?;
    check_request(&request)?;

    // The gates are checked before anything runs, and before the scenario is saved.
    let mut path = temp_dir.path().join("bench.toml");
    let protocol = json!({"repetitions": request.rounds.unwrap_or(MAX_ROUNDS)});
    write_scenario(&request, &path, &working_dir, protocol)?;
    if !request.gates.is_empty() || request.scenario_path.is_some() {
        selection(&path).load(LoadPurpose::Check)?;
    }

    for sentence in request.commands.legend() {
        observer.on_event(Event::Notice(sentence));
    }
    let protocol = choose_protocol(&request, &working_dir)?;
    let mut seen_from_scenario_dir = working_dir.clone();
    if let Some(saved_path) = &request.scenario_path {
        path = saved_path.clone();
        fs::create_dir_all(working_dir.join(&path).with_file_name(""))?;
        seen_from_scenario_dir = seen_from_scenario(&working_dir, &path);
    }
    write_scenario(&request, &path, &seen_from_scenario_dir, protocol)?;

    let new_apply = NewApply {
        selection: selection(&path),
        results_dir: Some(
            request
                .results_dir
                .unwrap_or(temp_dir.path().join("results")),
        ),
        backend: BackendConfig::Local,
        commit: None,
        allow_disruptive: false,
        unprivileged: false,
        smoke: false,
    };
    Ok(BenchResult {
        applied: apply(ApplyRequest::New(new_apply), observer)?,
        _temp_dir: temp_dir,
    })
}

fn check_request(request: &BenchRequest) -> Result<()> {
    let mut gated = HashSet::new();
    for (metric, _) in &request.gates {
        ensure!(gated.insert(metric), "there are two gates on {metric}");
    }
    ensure!(
        gated.is_empty() || request.commands.commands.len() > 1,
        "a gate compares a command with the first one, so it needs two commands"
    );
    if let Some(dir) = &request.results_dir {
        ResultsFolder::at(dir)?.ensure_unused()?;
    }
    if let Some(path) = &request.scenario_path {
        ensure!(
            path.symlink_metadata().is_err(),
            "{} already exists",
            path.display()
        );
        ensure!(
            !request
                .results_dir
                .as_ref()
                .is_some_and(|dir| path.starts_with(dir)),
            "the scenario cannot be saved in the results folder, which gets a copy of it anyway"
        );
    }
    Ok(())
}

fn selection(path: &Path) -> ScenarioSelection {
    ScenarioSelection {
        path: path.into(),
        ..ScenarioSelection::default()
    }
}

fn write_scenario(
    request: &BenchRequest,
    path: &Path,
    working_dir: &Path,
    protocol: Value,
) -> Result<()> {
    let mut scenario = request.commands.scenario(working_dir)?;
    scenario["protocol"] = protocol;
    for (metric, limit) in &request.gates {
        scenario["gates"][metric]["max_regression"] = limit.as_str().into();
    }
    fs::write(path, toml::to_string(&scenario)?)
        .with_context(|| format!("cannot write {}", path.display()))
}

fn choose_protocol(request: &BenchRequest, working_dir: &Path) -> Result<Value> {
    let warmup_runs = request.warmup_runs.unwrap_or(1);
    if let Some(rounds) = request.rounds {
        return Ok(json!({"warmup_runs": warmup_runs, "repetitions": rounds}));
    }
    let fitting_rounds = (TARGET_SECONDS / time_one_round(&request.commands, working_dir)?) as u32;
    let mut protocol = json!({
        "warmup_runs": warmup_runs,
        "repetitions": fitting_rounds.clamp(MIN_ROUNDS, MAX_ROUNDS),
    });
    // The trial has filled the caches, and a slow command is not worth waiting for twice.
    if fitting_rounds < MIN_ROUNDS {
        protocol["warmup_runs"] = request.warmup_runs.unwrap_or(0).into();
    }
    if !request.gates.is_empty() {
        protocol["budget"] = GATE_BUDGET.into();
    }
    Ok(protocol)
}

/// Runs each command once, and returns the seconds that they took. Fails if one of them does.
fn time_one_round(commands: &BenchCommands, working_dir: &Path) -> Result<f64> {
    let trial = run_trial(commands.scenario(working_dir)?, false)?;
    let mut seconds = 0.0;
    for (run, command) in trial.folder.read()?.runs.iter().zip(&commands.commands) {
        if run.status == RunStatus::Failed {
            let reason = run.reason.as_deref().unwrap_or_default();
            let advice = match trial.app_exit {
                Some(ProcessExit::Code(_)) => {
                    "\nIf that exit code is normal, accept it with --exit-codes."
                }
                _ => "",
            };
            bail!("`{command}` failed: {reason}{advice}");
        }
        seconds += run.readings.get("wall_time").value().unwrap_or(0.0) + SECONDS_AROUND_A_RUN;
    }
    Ok(seconds)
}
