//! The `gpu` collector, and the GPU's part of `energy`, on the stand-in `tests/fixtures/nvml.rs`.
//!
//! On a busy machine a reading may rightly be a lower bound or partial, so no test requires a peak
//! or a utilisation to be exact. `cargo bench --bench gpu` measures the accuracy.
#![cfg(target_os = "linux")]

use std::path::Path;
use std::sync::LazyLock;

use crate::support::{Project, RunnerOutput, assert_between, repository, scenario, shell};

/// The folder that holds the compiled stand-in.
static LIBRARY_FOLDER: LazyLock<String> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("nvml");
    std::fs::create_dir_all(&folder).unwrap();
    let compiled = std::process::Command::new("rustc")
        .args(["--edition=2021", "--crate-type=cdylib", "-o"])
        .arg(folder.join("libnvidia-ml.so.1"))
        .arg(repository("tests/fixtures/nvml.rs"))
        .status();
    assert!(compiled.unwrap().success());
    folder.display().to_string()
});

/// `load` holds the stand-in's settings, without their prefix.
fn on_stand_in(body: &str, load: &[(&str, u32)]) -> Project {
    let mut project = scenario(body).with_env("LD_LIBRARY_PATH", &LIBRARY_FOLDER);
    for (name, value) in load {
        project = project.with_env(&format!("NVML_{name}"), &value.to_string());
    }
    project
}

/// An app that keeps running, and is sampled only at the edges of its window.
fn steady_app(length: &str) -> String {
    shell("echo $$ > app.pid; echo up; exec sleep 600")
        + "launch.ready = { kind = 'log', pattern = 'up' }\ncollectors.video.kind = 'gpu'\n"
        + &format!("protocol = {{ steady = '{length}', interval = '1h' }}\n")
}

fn is_flagged(output: &RunnerOutput, flag: &str, metric: &str) -> bool {
    output.runs()[0][flag].get(metric).is_some()
}

#[test]
fn nvml_is_loaded_at_run_time_and_what_it_lacks_is_absent() {
    let collectors = "collectors.spent = { kind = 'energy', devices = [0, 0] }\n\
                      collectors.other = { kind = 'gpu', devices = [9] }";
    let project = on_stand_in(&(steady_app("200ms") + collectors), &[]);
    let output = project.apply().exits(0);
    let names = [
        "video.vram",
        "video.used",
        "video.free",
        "video.total",
        "video.power",
        "spent.gpu",
    ];
    assert_eq!(
        names.map(|name| output.metric(name)),
        [3e8, 1e9, 7e9, 8e9, 71.5, 2.5]
    );
    assert_eq!(
        output.absent_reason("video.utilisation"),
        "the GPU does not report this metric"
    );
    assert_eq!(
        output.absent_reason("other.vram"),
        "there is no GPU 9: NVML lists 1"
    );
    assert!(project.read("out/report.md").contains(
        "NVML, for all that runs on Test GPU, checked every 25 ms so that any peak of 100 ms is seen"
    ));
}

#[test]
fn bursts_between_two_intervals_are_seen() {
    let load = [
        ("PERIOD", 200),
        ("CYCLE", 500),
        ("BUSY", 150),
        ("PEAK_AT", 300),
        ("PEAK", 100),
    ];
    let project = on_stand_in(&steady_app("3s"), &load);
    let output = project.apply().exits(0);
    assert_eq!(
        ["video.vram.max", "video.used.max", "video.free.min"].map(|name| output.metric(name)),
        [4.3e9, 5e9, 3e9]
    );
    if !is_flagged(&output, "partial", "video.utilisation") {
        assert_between(output.metric("video.utilisation"), 15.0, 45.0);
    }
    assert!(
        project
            .read("out/report.md")
            .contains("periods of about 200 ms")
    );
}

#[test]
fn a_run_to_exit_shows_the_memory_of_its_last_moments() {
    let body = shell("echo $$ > app.pid; sleep 2.4")
        + "collectors.video.kind = 'gpu'\nprotocol.interval = '1h'";
    let load = [
        ("IDLE", 1400),
        ("CYCLE", 300),
        ("PEAK", 100),
        ("PERIOD", 200),
        ("BUSY", 100),
        ("NO_SAMPLES", 1),
    ];
    let output = on_stand_in(&body, &load).apply().exits(0);
    assert_eq!(output.metric("video.vram.max"), 4.3e9);
    assert!(output.metric("video.vram") >= 3e8);
    // Without the driver's buffer its period may be a second, which is too long for this run.
    assert!(is_flagged(&output, "partial", "video.utilisation"));
}

#[test]
fn a_peak_that_may_have_been_missed_passes_no_gate() {
    let body = steady_app("1s") + "gates.peak = { metric = 'video.vram.max', max = '6 GB' }";
    let slow_memory = on_stand_in(&body, &[("SLOW_MEMORY", 110)]).apply().exits(3);
    assert!(is_flagged(&slow_memory, "lower_bounds", "video.used.max"));
    assert!(is_flagged(&slow_memory, "partial", "video.free.min"));

    // Nothing tells this GPU's collector that the memory stayed the same during a slow listing.
    let load = [("SLOW_LIST", 30), ("NO_MEMORY", 1)];
    let slow_list = on_stand_in(&body, &load).apply().exits(3);
    assert_eq!(slow_list.metric("video.vram.max"), 3e8);
    assert!(is_flagged(&slow_list, "lower_bounds", "video.vram.max"));
}

#[test]
fn a_peak_that_ends_during_a_slow_listing_is_seen_on_the_device_only() {
    let load = [("SLOW_LIST", 60), ("CYCLE", 350), ("PEAK", 100)];
    let output = on_stand_in(&steady_app("2s"), &load).apply().exits(0);
    assert_eq!(output.metric("video.used.max"), 5e9);
    assert!(is_flagged(&output, "lower_bounds", "video.vram.max"));
}
