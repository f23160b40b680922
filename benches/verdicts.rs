//! `cargo bench --bench verdicts [-- PART…]`. `report` times reports on 1,000 and 10,000 runs. `identical`
//! gates the sample app against itself 100 times.

use std::fs;
use std::path::Path;
use std::time::Instant;

use serde_json::Value;

fn main() {
    let chosen: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    for (name, part) in [("report", report as fn(&Path)), ("identical", identical)] {
        if chosen.is_empty() || chosen.iter().any(|word| word == name) {
            let dir = tempfile::tempdir().unwrap();
            fs::write(dir.path().join("scenario.toml"), SCENARIO).unwrap();
            part(dir.path());
        }
    }
}

const SCENARIO: &str = r#"
format = 1
name = "identical"
artifacts = { baseline.path = "{{ runner.exe }}", candidate = {} }
launch.command = ["{{ artifact.path }}", "sample-app", "--workers=1", "--threads=1", "--poll=10ms", "--work=50us"]
launch.ready = { kind = "log", pattern = "listening" }
protocol = { steady = "200ms", repetitions = 5, max_repetitions = 20 }
gates.cpu.max_regression = "5%"
"#;

fn runner(dir: &Path, words: &str) -> Vec<u8> {
    let command = duct::cmd(env!("CARGO_BIN_EXE_runner"), words.split(' ')).dir(dir);
    let done = command
        .stdout_capture()
        .stderr_capture()
        .unchecked()
        .run()
        .unwrap();
    assert_ne!(
        done.status.code(),
        Some(2),
        "{}",
        String::from_utf8_lossy(&done.stderr)
    );
    done.stdout
}

/// The runs are copies of real ones, with every value moved at random.
fn report(dir: &Path) {
    runner(dir, "apply scenario.toml --out out");
    let journal = fs::read_to_string(dir.join("out/runs.jsonl")).unwrap();
    let real: Vec<Value> = journal
        .lines()
        .take(2)
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    let (mut random, formats) = (fastrand::Rng::with_seed(1), ["md", "html", "json", "csv"]);
    let [small, large] = [1_000, 10_000].map(|runs| {
        let copy = |number: usize| {
            let mut run = real[number % 2].clone();
            run["repetition"] = (number / 2 + 1).into();
            for value in run["metrics"].as_object_mut().unwrap().values_mut() {
                *value = (value.as_f64().unwrap() * (0.9 + 0.2 * random.f64())).into();
            }
            format!("{run}\n")
        };
        fs::write(
            dir.join("out/runs.jsonl"),
            (0..runs).map(copy).collect::<String>(),
        )
        .unwrap();
        formats.map(|format| {
            let once = |_| {
                let began = Instant::now();
                runner(dir, &format!("report out --format {format}"));
                began.elapsed()
            };
            (0..3).map(once).min().unwrap()
        })
    });
    println!("| Format | 1,000 runs | 10,000 runs | Ratio |\n|---|---|---|---|");
    for ((format, small), large) in formats.iter().zip(small).zip(large) {
        println!(
            "| {format} | {small:.0?} | {large:.2?} | {:.1} |",
            large.div_duration_f64(small)
        );
    }
}

fn identical(dir: &Path) {
    let apply = |_| {
        serde_json::from_slice::<Value>(&runner(dir, "apply scenario.toml --format json")).unwrap()
    };
    let summaries: Vec<Value> = (0..100).map(apply).collect();
    for outcome in ["pass", "inconclusive", "fail"] {
        println!(
            "{outcome}: {}",
            summaries
                .iter()
                .filter(|summary| summary["outcome"] == outcome)
                .count()
        );
    }
    let runs: usize = summaries
        .iter()
        .map(|summary| summary["runs"].as_array().unwrap().len())
        .sum();
    println!(
        "mean rounds: {:.1}",
        runs as f64 / 2.0 / summaries.len() as f64
    );
}
