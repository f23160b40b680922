//! `compare` on the JSON of the tools in which each launch is one run. The files are in
//! `tests/fixtures/imports`, and the new build in them is three times as slow.

use std::fs;

use serde_json::{Value, json};

use crate::compare::compare;
use crate::support::{Project, RunnerOutput, repository};

/// A gate that the noise between launches passes, and that the new build fails.
pub const GATE: &str = "--gate time=60%";

pub fn fixture(name: &str) -> String {
    fs::read_to_string(repository(&format!("tests/fixtures/imports/{name}"))).unwrap()
}

fn report(name: &str) -> Value {
    serde_json::from_str(&fixture(name)).unwrap()
}

/// The four reports in a folder, one on each line, after `edit` has changed each of them.
fn edited_launches(folder: &str, edit: impl Fn(usize, &mut Value)) -> String {
    let mut text = String::new();
    for launch in 1..=4 {
        let mut json = report(&format!("{folder}/{launch}.json"));
        edit(launch, &mut json);
        text += &format!("{json}\n");
    }
    text
}

fn launches(folder: &str) -> String {
    edited_launches(folder, |_, _| {})
}

fn edited(name: &str, edit: impl Fn(&mut Value)) -> String {
    let mut json = report(name);
    edit(&mut json);
    json.to_string()
}

fn remove_last(list: &mut Value) {
    list.as_array_mut().unwrap().pop();
}

/// The values of `metric` in the candidate's runs of `case`, when `text` is compared with itself.
pub fn values(text: &str, case: &str, metric: &str) -> Vec<f64> {
    let summary = compare(text, text, "--format json").stdout_json();
    let mut values = Vec::new();
    for run in summary["runs"].as_array().unwrap() {
        if run["arm"] == "candidate" && run["case"]["case"] == case {
            values.extend(run["metrics"][metric].as_f64());
        }
    }
    values
}

#[track_caller]
pub fn assert_values(actual: &[f64], expected: &[f64]) {
    let mut pairs = actual.iter().zip(expected);
    let are_close = pairs.all(|(actual, expected)| (actual / expected - 1.0).abs() < 1e-6);
    assert!(
        are_close && actual.len() == expected.len(),
        "{actual:?} is not {expected:?}"
    );
}

fn compare_fixtures(old: &str, new: &str) -> RunnerOutput {
    let path = |name| repository(&format!("tests/fixtures/imports/{name}"));
    let (old, new) = (path(old), path(new));
    let mut args = vec!["compare", old.to_str().unwrap(), new.to_str().unwrap()];
    args.extend(GATE.split(' '));
    Project::empty().run(&args)
}

#[test]
fn each_tools_slower_build_fails_and_its_same_build_passes() {
    for (old, new) in [
        ("pytest/old", "pytest/new"),
        ("vitest-4/old", "vitest-4/new"),
        ("vitest-5/old", "vitest-5/new"),
        ("jmh/old.json", "jmh/new.json"),
        ("benchmarkdotnet/old.json", "benchmarkdotnet/new.json"),
        ("cargo/old.txt", "cargo/new.txt"),
    ] {
        compare_fixtures(old, new)
            .exits(1)
            .says("the gate time failed");
        compare_fixtures(old, old).exits(0).says("candidate (n=4)");
    }
}

#[test]
fn the_iterations_of_one_launch_pass_no_regression_gate() {
    for tool in ["pytest", "vitest-4", "vitest-5"] {
        compare_fixtures(&format!("{tool}/new/1.json"), &format!("{tool}/old/1.json"))
            .exits(3)
            .says("compare two folders of reports");
    }
    let without_raw_data = edited("jmh/gc.json", |json| {
        json[0]["primaryMetric"]["rawData"] = json!([]);
    });
    compare(&without_raw_data, &without_raw_data, GATE)
        .exits(3)
        .says("-f 5");

    let full = fixture("benchmarkdotnet/old.json");
    let brief = full.replace("\"Measurements\"", "\"Unused\"");
    let in_process = full.replace("Count=4)", "Count=4, Toolchain=InProcessEmitToolchain)");
    for text in [brief, in_process] {
        compare(&text, &text, GATE).exits(3).says("--launchCount 5");
        compare(&text, &text, "--max time=1us").exits(0);
    }
}

#[test]
fn a_benchmark_that_failed_in_the_candidate_prevents_a_pass() {
    compare_fixtures("pytest/old", "pytest/failed.json")
        .exits(3)
        .says("test_parse is only in the baseline");
    for (old, failed, reason) in [
        ("vitest-4/old", "vitest-4/failed.json", "without a result"),
        ("vitest-5/old", "vitest-5/failed.json", "Error: broken"),
        ("jmh/old.json", "jmh/failed.json", "1 of its 4 launches"),
    ] {
        compare_fixtures(old, failed).exits(1).says(reason);
    }
}

#[test]
fn a_benchmark_that_some_or_all_launches_lack_prevents_a_pass() {
    let old = launches("pytest/old");
    let always = edited_launches("pytest/old", |_, json| remove_last(&mut json["benchmarks"]));
    compare(&old, &always, GATE).exits(3).says("test_parse");

    // The four launches in which it worked would be enough for a pass.
    let once = format!("{old}{}", fixture("pytest/failed.json"));
    compare(&old, &once, GATE)
        .exits(3)
        .says("the benchmark is in only 4 of 5 reports");
    let other_host = once.replace("\"node\": \"example\"", "\"node\": \"other\"");
    compare(&old, &other_host, &format!("{GATE} --key case"))
        .exits(3)
        .says("the benchmark is in only 4 of 5 reports");
}

#[test]
fn a_folder_has_one_tools_reports_and_each_only_once() {
    let first = fixture("pytest/old/1.json");
    let saved = edited("pytest/old/1.json", |json| {
        json["benchmarks"][0]["stats"]["data"].take();
    });
    for (second, message) in [
        (first.as_str(), "the same launches as an earlier one"),
        (&saved, "the same launches as an earlier one"),
        (&fixture("jmh/gc.json"), "both pytest-benchmark and JMH"),
        ("", "2.json: it is empty"),
        (&first[..2000], "2.json: the JSON that starts on line 1"),
    ] {
        let project = Project::empty()
            .file("old/1.json", &first)
            .file("old/1.md", "a table")
            .file("old/2.json", second);
        project
            .run(&["compare", "old", "old"])
            .exits(2)
            .says(message);
    }
}

#[test]
fn a_report_that_is_cut_short_or_empty_among_others_is_counted() {
    let old = launches("pytest/old");
    let cut = old.clone() + &fixture("pytest/failed.json")[..2000];
    let empty = old.clone() + r#"{"machine_info": {}, "benchmarks": []}"#;
    for candidate in [cut, empty] {
        compare(&old, &candidate, GATE)
            .exits(3)
            .says("1 result of the candidate could not be read");
    }
}

#[test]
fn pytest_gives_its_statistics_for_each_set_of_parameters() {
    let text = fixture("pytest/failed.json");
    let case = "test_text.py::test_fetch[1]";
    assert_values(&values(&text, case, "time"), &[0.010_528_308]);
    assert_values(&values(&text, case, "time.median"), &[0.010_082_762]);
    assert_values(&values(&text, case, "time.min"), &[0.010_076_89]);
}

#[test]
fn pytest_on_another_host_or_with_another_timer_passes_no_gate() {
    let old = launches("pytest/old");
    compare(&old, &old.replace("\"example\"", "\"other\""), GATE)
        .exits(3)
        .says("host_name was example, and is other");
    compare(&old, &old.replace("perf_counter", "process_time"), GATE)
        .exits(2)
        .says("timer=process_time");
}

#[test]
fn pytests_rounds_do_not_count_towards_the_limit_on_values() {
    let text = edited("pytest/failed.json", |json| {
        json["benchmarks"][0]["stats"]["data"] = json!(vec![1; 1_000_001]);
    });
    compare(&text, &text, "--max time=1s").exits(0);
}

#[test]
fn vitests_times_are_milliseconds_and_equal_names_are_not_pooled() {
    let text = fixture("vitest-4/failed.json");
    let case = "text.bench.js > text > fetch";
    assert_values(&values(&text, case, "time"), &[0.031_055_045]);
    assert_values(
        &values(&text, &format!("{case} #2"), "time"),
        &[0.010_791_112],
    );

    let text = fixture("vitest-5/failed.json");
    let case = format!("{case} > cold");
    assert_values(&values(&text, &case, "time"), &[0.031_251_796]);
    assert_values(&values(&text, &case, "time.median"), &[0.030_610_472]);
}

#[test]
fn vitest_5_compares_across_checkouts_and_only_what_it_has_just_measured() {
    let old = launches("vitest-5/old");
    compare(&old, &old.replace("/project/", r"C:\\new\\"), GATE).exits(0);

    let stored = old.replace(r#""rank":2"#, r#""rank":2,"fromStore":true"#);
    let skipped = edited_launches("vitest-5/old", |_, json| {
        let test = &mut json["testResults"][0]["assertionResults"][0];
        test["status"] = json!("skipped");
        test["benchmarks"] = json!([]);
    });
    for candidate in [stored, skipped] {
        compare(&old, &candidate, GATE)
            .exits(3)
            .says("cold is only in the baseline");
    }
}

#[test]
fn a_failure_of_vitest_5_outside_any_test_is_a_failed_run() {
    let old = launches("vitest-5/old");
    let unhandled = edited_launches("vitest-5/old", |launch, json| {
        json["success"] = json!(launch != 2);
    });
    compare(&old, &unhandled, "--format md")
        .exits(1)
        .says("Vitest reports a failure");
    let hook = edited_launches("vitest-5/old", |_, json| {
        json["testResults"][0]["status"] = json!("failed");
        json["testResults"][0]["message"] = json!("afterAll threw");
    });
    compare(&old, &hook, "--format md")
        .exits(1)
        .says("afterAll threw");
}

#[test]
fn each_jmh_fork_is_the_mean_of_its_iterations_in_any_unit() {
    let text = fixture("jmh/failed.json");
    let case = "text.Text.fetch thrpt pages=1";
    let rates = [98.104_458, 96.902_636, 98.194_320, 96.233_375];
    assert_values(&values(&text, case, "throughput"), &rates);
    assert_values(&values(&text, case, "time"), &rates.map(f64::recip));
    let per_millisecond = text.replace("ops/s", "ops/ms");
    let scaled = rates.map(|rate| rate * 1000.0);
    assert_values(&values(&per_millisecond, case, "throughput"), &scaled);
    let case = "text.Text.parse avgt";
    assert_values(&values(&text, case, "time"), &[0.010_330_161]);

    let other_unit = text.replace("ops/s", "ops/week");
    compare(&text, &other_unit, "").exits(2).says("ops/week");
}

#[test]
fn jmhs_histograms_are_weighted_by_their_counts() {
    let record = json!([{
        "benchmark": "a",
        "mode": "sample",
        "primaryMetric": {"scoreUnit": "us/op", "rawDataHistogram": [[[[1, 8], [11, 1]], [[21, 1]]]]},
    }]);
    assert_values(&values(&record.to_string(), "a sample", "time"), &[4e-6]);
}

#[test]
fn less_jmh_throughput_is_worse_although_the_files_have_different_units() {
    let (old, new) = (fixture("jmh/old.json"), fixture("jmh/new.json"));
    compare(&old, &new, "--gate throughput=40%").exits(1);
    compare(&new, &old, "--gate throughput=40%").exits(0);
}

#[test]
fn jmh_reports_allocation_and_is_not_compared_across_thread_counts() {
    let text = fixture("jmh/gc.json");
    compare(&text, &text, "--max bytes=101kB --max time=14ms").exits(0);
    compare(&text, &text, "--max bytes=99kB").exits(1);
    // Each of the two threads sleeps for 10 ms, although together they finish twice as often.
    compare(&text, &text, "--max time=10ms").exits(1);
    let more_threads = edited("jmh/gc.json", |json| json[0]["threads"] = json!(8));
    compare(&text, &more_threads, GATE)
        .exits(2)
        .says("threads=8 is only in the candidate");
}

#[test]
fn a_jmh_fork_that_is_cut_short_or_not_a_number_has_failed() {
    for (fork, reason) in [
        (json!([170]), "1 of its 2 iterations"),
        (json!([170, "NaN"]), "not a finite number"),
    ] {
        let new = edited("jmh/gc.json", |json| {
            json[0]["primaryMetric"]["rawData"][2] = fork.clone();
        });
        compare(&fixture("jmh/gc.json"), &new, GATE)
            .exits(1)
            .says(reason);
    }
}

#[test]
fn benchmarkdotnet_gives_the_results_of_each_launch_without_its_warm_up() {
    let text = fixture("benchmarkdotnet/old.json");
    let case = "Example.Text.Fetch(Pages: 1)";
    let times = [100e-9, 101e-9, 102e-9, 103e-9];
    assert_values(&values(&text, case, "time"), &times);
    let new = fixture("benchmarkdotnet/new.json");
    compare(&text, &new, "--gate bytes=5%").exits(1);

    let unknown = text.replace("PerOperation\": 64", "PerOperation\": null");
    compare(&text, &unknown, "--gate bytes=5%")
        .exits(3)
        .says("the report has no number for it");
}

#[test]
fn benchmarkdotnets_failures_count() {
    let name = "benchmarkdotnet/old.json";
    let no_result = edited(name, |json| {
        json["Benchmarks"][0]["Statistics"] = json!(null)
    });
    let stopped = fixture(name).replace("LaunchCount=4", "LaunchCount=5");
    for (new, reason) in [
        (no_result, "without a result"),
        (stopped, "4 of its 5 launches"),
    ] {
        compare(&fixture(name), &new, GATE).exits(1).says(reason);
    }
}

#[test]
fn benchmarkdotnets_jobs_are_cases_whatever_their_generated_ids() {
    let two_jobs = |second_job: &str| {
        edited("benchmarkdotnet/old.json", |json| {
            let text = fixture(second_job).replace("Count=4)", "Count=4, Server=True)");
            let other: Value = serde_json::from_str(&text).unwrap();
            let benchmarks = json["Benchmarks"].as_array_mut().unwrap();
            benchmarks.push(other["Benchmarks"][0].clone());
        })
    };
    let old = two_jobs("benchmarkdotnet/old.json");
    compare(&old, &old.replace("QWERTY", "ZXCVBN"), GATE).exits(0);
    compare(&old, &two_jobs("benchmarkdotnet/new.json"), GATE)
        .exits(1)
        .says("job=Job(LaunchCount=4, Server=True)) is worse");
}

#[test]
fn files_from_windows_and_from_logs_give_the_same_report() {
    for name in [
        "pytest/old/1.json",
        "vitest-4/old/1.json",
        "vitest-5/old/1.json",
        "jmh/old.json",
        "benchmarkdotnet/old.json",
        "cargo/old.txt",
    ] {
        let text = fixture(name);
        let expected = compare(&text, &text, GATE).stdout;
        let windows = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        let utf_16 = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        let log = format!("\x1b[32m[INFO]\x1b[0m started\n{text}\nDone in 3s\n");
        let project = Project::empty().file("old", &text);
        for bytes in [utf_16, windows.into_bytes(), log.into_bytes()] {
            fs::write(project.path("new"), bytes).unwrap();
            let output = project.run(&["compare", "old", "new", "--gate", "time=60%"]);
            assert_eq!(output.stdout, expected, "{name}: {}", output.stderr);
        }
    }
}
