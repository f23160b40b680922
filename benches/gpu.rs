//! How well the `gpu` collector sees short loads, and what that costs. It needs Linux but no GPU,
//! because it runs on the stand-in for NVML in `tests/fixtures/nvml.rs`.
//!
//! Run it with `cargo bench --bench gpu`. `RUNNER` names another build to measure.

use std::path::Path;
use std::process::Command;

use serde_json::Value;

const RUNS: u32 = 10;
/// The app's memory, and the device's, during a peak of the stand-in.
const PEAKS: [(&str, f64); 2] = [("gpu.vram.max", 4.3e9), ("gpu.used.max", 5e9)];

/// Launch tables for a window of 5 s, and for a program that exits after about as long.
const STEADY: &str = "launch.command = ['sh', '-c', 'echo $$ > app.pid; exec sleep 600']
    protocol.warmup = '100ms'
    protocol.steady = '5s'";
const TO_EXIT: &str = "launch.command = ['sh', '-c', 'echo $$ > app.pid; exec sleep 5']";

struct BenchLoad {
    label: &'static str,
    launch: &'static str,
    /// The stand-in's settings, without their prefix.
    settings: &'static [(&'static str, u32)],
    /// When the one peak may start, in milliseconds after the app first uses the GPU.
    peak_starts: std::ops::Range<u32>,
    /// The share of the window in which the GPU is busy, in percent.
    duty: f64,
}

const LOADS: [BenchLoad; 6] = [
    BenchLoad {
        label: "busy for 150 ms of every 500",
        launch: STEADY,
        settings: &[("PERIOD", 167), ("CYCLE", 500), ("BUSY", 150)],
        peak_starts: 0..1,
        duty: 30.0,
    },
    BenchLoad {
        label: "busy for 300 ms of every 1000, without the driver's buffer",
        launch: STEADY,
        settings: &[
            ("PERIOD", 200),
            ("CYCLE", 1000),
            ("BUSY", 300),
            ("NO_SAMPLES", 1),
        ],
        peak_starts: 0..1,
        duty: 30.0,
    },
    BenchLoad {
        label: "one peak of 100 ms",
        launch: STEADY,
        settings: &[("PERIOD", 167), ("PEAK", 100)],
        peak_starts: 500..4500,
        duty: 0.0,
    },
    BenchLoad {
        label: "one peak of 100 ms, in the last 500 ms of a run to exit",
        launch: TO_EXIT,
        settings: &[
            ("PERIOD", 167),
            ("IDLE", 4500),
            ("BUSY", 500),
            ("PEAK", 100),
        ],
        peak_starts: 0..390,
        duty: 10.0,
    },
    BenchLoad {
        label: "one peak of 100 ms, and a listing of processes takes 200 ms",
        launch: STEADY,
        settings: &[("PERIOD", 167), ("PEAK", 100), ("SLOW_LIST", 50)],
        peak_starts: 500..4500,
        duty: 0.0,
    },
    BenchLoad {
        label: "the memory changes every 25 ms",
        launch: STEADY,
        settings: &[("PERIOD", 167), ("CYCLE", 50), ("PEAK", 25)],
        peak_starts: 0..1,
        duty: 0.0,
    },
];

fn main() {
    let library_folder = tempfile::tempdir().unwrap();
    let compiled = Command::new("rustc")
        .args(["-O", "--edition=2021", "--crate-type=cdylib", "-o"])
        .arg(library_folder.path().join("libnvidia-ml.so.1"))
        .arg(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/tests/fixtures/nvml.rs"
        ))
        .status();
    assert!(compiled.unwrap().success());
    for load in &LOADS {
        let runs: Vec<Value> = (0..RUNS)
            .map(|_| measure(load, library_folder.path()))
            .collect();
        print_summary(load, &runs);
    }
}

/// Returns the record of one run.
fn measure(load: &BenchLoad, library_folder: &Path) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let manifest = format!(
        "format = 1\nname = 'gpu'\nprotocol.repetitions = 1\ncollectors.gpu.kind = 'gpu'\n{}",
        load.launch
    );
    std::fs::write(folder.path().join("scenario.toml"), manifest).unwrap();
    let runner = std::env::var("RUNNER").unwrap_or(env!("CARGO_BIN_EXE_runner").into());
    let mut command = Command::new(runner);
    command
        .args(["apply", "scenario.toml", "--out", "out", "--format", "json"])
        .current_dir(&folder)
        .env("RUNNER_LOCK", folder.path().join("lock"))
        .env("LD_LIBRARY_PATH", library_folder)
        .env(
            "NVML_PEAK_AT",
            fastrand::u32(load.peak_starts.clone()).to_string(),
        );
    for (name, value) in load.settings {
        command.env(format!("NVML_{name}"), value.to_string());
    }
    let output = command.output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let summary: Value = serde_json::from_slice(&output.stdout).unwrap();
    summary["runs"].as_array().unwrap().last().unwrap().clone()
}

fn print_summary(load: &BenchLoad, runs: &[Value]) {
    let range = |pointer: &str| {
        let values = runs.iter().filter_map(|run| run.pointer(pointer)?.as_f64());
        let lowest = values.clone().fold(f64::NAN, f64::min);
        format!("{lowest:.2} to {:.2}%", values.fold(f64::NAN, f64::max))
    };
    let count =
        |is_counted: &dyn Fn(&Value) -> bool| runs.iter().filter(|run| is_counted(run)).count();
    println!("{}, {RUNS} runs", load.label);
    println!(
        "  utilisation {} for a duty of {}%, partial in {}",
        range("/metrics/gpu.utilisation"),
        load.duty,
        count(&|run| run["partial"]["gpu.utilisation"].is_string())
    );
    if load.settings.iter().any(|(name, _)| *name == "PEAK") {
        for (metric, peak) in PEAKS {
            let is_seen = |run: &Value| run["metrics"][metric] == peak;
            let is_bound = |run: &Value| run["lower_bounds"][metric].is_string();
            let is_wrong =
                |run: &Value| run["metrics"][metric].is_number() && !is_seen(run) && !is_bound(run);
            println!(
                "  {metric}: seen in {}, a lower bound in {}, missed but called exact in {}",
                count(&is_seen),
                count(&is_bound),
                count(&is_wrong)
            );
        }
    }
    println!(
        "  the runner's CPU: {} of a core",
        range("/windows/0/runner_cpu")
    );
}
