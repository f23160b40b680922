//! Compares `runner bench true` with `hyperfine -N true`: the time that each reports for the program, and
//! how long each takes for all its runs. The two take turns, and `runner` stores every run.
//!
//! Run it with `cargo bench --bench small_programs`. It needs hyperfine.

use std::path::Path;
use std::time::Instant;

use anyhow::{Context, Result};
use serde_json::Value;

const RUNNER: &str = env!("CARGO_BIN_EXE_runner");
const RUNS: &str = "300";
const ROUNDS: usize = 21;

/// Both are in seconds.
struct Timing {
    /// The median of the runs of `true`.
    reported: f64,
    total: f64,
}

fn main() -> Result<()> {
    let dir = tempfile::tempdir()?;
    let mut rounds = Vec::new();
    for round in 0..ROUNDS {
        let results = dir.path().join(round.to_string());
        rounds.push((time_hyperfine(dir.path())?, time_runner(&results)?));
    }
    println!("{ROUNDS} rounds of {RUNS} runs: median (least to most)");
    let print_row = |label: &str, figure: fn(&Timing, &Timing) -> f64| {
        let mut values: Vec<f64> = rounds
            .iter()
            .map(|(hyperfine, runner)| figure(hyperfine, runner))
            .collect();
        values.sort_by(f64::total_cmp);
        println!(
            "{label:24} {:6.2} ({:.2} to {:.2})",
            values[ROUNDS / 2],
            values[0],
            values[ROUNDS - 1]
        );
    };
    print_row("hyperfine reports, ms", |hyperfine, _| {
        hyperfine.reported * 1e3
    });
    print_row("runner reports, ms", |_, runner| runner.reported * 1e3);
    print_row("difference, ms", |hyperfine, runner| {
        (runner.reported - hyperfine.reported) * 1e3
    });
    print_row("hyperfine takes, s", |hyperfine, _| hyperfine.total);
    print_row("runner takes, s", |_, runner| runner.total);
    print_row("ratio", |hyperfine, runner| runner.total / hyperfine.total);
    Ok(())
}

fn time_hyperfine(dir: &Path) -> Result<Timing> {
    let export = dir.join("hyperfine.json");
    let command = duct::cmd!(
        "hyperfine",
        "-N",
        "--warmup",
        "1",
        "--runs",
        RUNS,
        "--export-json",
        &export,
        "true"
    );
    let total = seconds_to_run(command).context("cannot run hyperfine")?;
    let export: Value = serde_json::from_slice(&std::fs::read(export)?)?;
    let reported = export["results"][0]["median"]
        .as_f64()
        .context("no median")?;
    Ok(Timing { reported, total })
}

fn time_runner(results: &Path) -> Result<Timing> {
    let total = seconds_to_run(duct::cmd!(
        RUNNER, "bench", "true", "--runs", RUNS, "--out", results
    ))?;
    let mut times = Vec::new();
    for line in std::fs::read_to_string(results.join("runs.jsonl"))?.lines() {
        let run: Value = serde_json::from_str(line)?;
        times.push(
            run["metrics"]["wall_time"]
                .as_f64()
                .context("no wall_time")?,
        );
    }
    times.sort_by(f64::total_cmp);
    let reported = times[times.len() / 2];
    Ok(Timing { reported, total })
}

/// Cargo's search path for libraries would slow down the start of every program.
fn seconds_to_run(command: duct::Expression) -> Result<f64> {
    let started = Instant::now();
    command
        .env_remove("LD_LIBRARY_PATH")
        .stdout_null()
        .stderr_null()
        .run()?;
    Ok(started.elapsed().as_secs_f64())
}
