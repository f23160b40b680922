//! How the time of `plan` and `diff` grows with the size of a manifest.
//!
//! Run it with `cargo bench --bench manifests`. Each shape is timed at 1,000 and at 10,000 items, so
//! a ratio of about 10 is linear, and one of 100 is quadratic.

use std::fs;
use std::path::Path;
use std::time::{Duration, Instant};

const HEADER: &str = "format = 1\nname = 'large'\nprotocol.repetitions = 1\n";
const LAUNCH: &str = "launch.command = ['true']\n";

/// A manifest with the given number of items. `version` changes every item, for `diff`.
type Shape = fn(count: usize, version: usize) -> String;

const SHAPES: [(&str, Shape); 4] = [
    ("cases", many_cases),
    ("arms", many_arms),
    ("variables, each used in a template", many_keys),
    ("derived metrics, each with a gate", many_metrics),
];

fn lines(count: usize, line: impl Fn(usize) -> String) -> String {
    (0..count).map(|index| line(index) + "\n").collect()
}

fn many_cases(count: usize, version: usize) -> String {
    let values = Vec::from_iter(version * count..(version + 1) * count);
    format!("launch.command = ['true', '{{{{ case.k }}}}']\nmatrix.k = {values:?}\n")
}

fn many_arms(count: usize, version: usize) -> String {
    let arms = lines(count, |index| {
        format!("artifacts.a{index}.vars.k = {}", index + version)
    });
    format!("baseline = 'a0'\nlaunch.command = ['true', '{{{{ vars.k }}}}']\n{arms}")
}

fn many_keys(count: usize, version: usize) -> String {
    let keys = lines(count, |index| {
        format!("vars.v{index} = {version}\nlaunch.env.E{index} = '{{{{ vars.v{index} }}}}'")
    });
    format!("{LAUNCH}{keys}")
}

fn many_metrics(count: usize, version: usize) -> String {
    let metrics = lines(count, |index| {
        format!("derived.m{index}.expr = 'processes * 2'\ngates.m{index}.max = {version}")
    });
    format!("{LAUNCH}{metrics}")
}

fn main() {
    let dir = tempfile::tempdir().unwrap();
    println!("| Command | Items | 1,000 | 10,000 | Ratio |\n|---|---|---|---|---|");
    for args in [&["plan", "1.toml"][..], &["diff", "0.toml", "1.toml"]] {
        for (name, shape) in SHAPES {
            let [small, large] = [1_000, 10_000].map(|count| {
                for version in [0, 1] {
                    let text = HEADER.to_owned() + &shape(count, version);
                    fs::write(dir.path().join(format!("{version}.toml")), text).unwrap();
                }
                best_time(dir.path(), args)
            });
            let ratio = large.div_duration_f64(small);
            let command = args[0];
            println!("| {command} | {name} | {small:.0?} | {large:.0?} | {ratio:.1} |");
        }
    }
}

/// The shortest time that a command takes in three attempts.
fn best_time(dir: &Path, args: &[&str]) -> Duration {
    let mut best = Duration::MAX;
    for _ in 0..3 {
        let started = Instant::now();
        let command = duct::cmd(env!("CARGO_BIN_EXE_runner"), args).dir(dir);
        command.stdout_null().run().unwrap();
        best = best.min(started.elapsed());
    }
    best
}
