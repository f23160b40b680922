//! `compare` on other tools' files that have failures, damage or ambiguous names in them.

use serde_json::{Value, json};

use crate::compare::compare;

/// Eight lines, each made from a value within 1% above `level`.
fn eight(level: f64, line: impl Fn(f64) -> String) -> String {
    let values = (0..8).map(|step| level * (1.0 + f64::from(step) / 1000.0));
    values.map(|value| line(value) + "\n").collect()
}

fn go(name: &str, ns: f64) -> String {
    eight(ns, |ns| format!("Benchmark{name}-8  \t 100\t {ns} ns/op"))
}

/// Results with a constant time, and `level` in the custom `unit`.
fn go_custom(unit: &str, level: f64) -> String {
    eight(level, |value| {
        format!("BenchmarkA-8 100 50 ns/op {value} {unit}")
    })
}

/// JSON lines with `time_s` near `seconds`. `fields` is JSON text that ends in a comma, or empty.
fn rows(fields: &str, seconds: f64) -> String {
    eight(seconds, |value| format!(r#"{{{fields}"time_s":{value}}}"#))
}

fn first_lines(text: &str, count: usize) -> String {
    text.split_inclusive('\n').take(count).collect()
}

#[test]
fn a_go_unit_line_in_either_file_sets_the_direction() {
    let gate = "--gate widgets=5%";
    let higher = "Unit widgets better=higher\n";
    let many = go_custom("widgets", 1000.0);
    let few = go_custom("widgets", 500.0);
    compare(&(many.clone() + higher), &few, gate).exits(1);
    compare(&(few.clone() + higher), &many, gate).exits(0);
    let improved = compare(&few, &(higher.to_owned() + &many), gate).exits(0);
    assert!(!improved.stdout.contains("--higher"), "{}", improved.stdout);

    let lower = "Unit widgets better=lower\n";
    compare(&(many.clone() + higher), &(few + lower), gate)
        .exits(1)
        .says("it is not known which direction is better");
    compare(&many, &format!("{higher}{lower}{many}"), gate)
        .exits(2)
        .says("line 2: `better=lower` contradicts an earlier line");
    compare(&many, &format!("Unit widgets better=up\n{many}"), gate)
        .exits(2)
        .says("`better` should be `higher` or `lower`");
}

#[test]
fn an_exact_go_unit_needs_one_result() {
    let file = |bytes| format!("Unit size-B assume=exact\nBenchmarkA-8 1 {bytes} size-B\n");
    compare(&file(100), &file(106), "--gate size-B=5%").exits(1);
    compare(&file(100), &file(104), "--gate size-B=5%").exits(0);
}

#[test]
fn a_custom_go_unit_does_not_replace_a_built_in_one() {
    let file = |allocated, custom| {
        eight(allocated, |value| {
            format!("BenchmarkA-8 100 {value} B/op {custom} bytes")
        })
    };
    compare(&file(100.0, 7), &file(200.0, 7), "--gate bytes=5%").exits(1);
    compare(&file(100.0, 7), &file(100.0, 9), "--gate bytes=5%").exits(0);
    compare(&file(100.0, 7), &file(100.0, 9), "--gate bytes_2=5%").exits(1);
}

#[test]
fn each_go_configuration_key_separates_cases() {
    for key in ["dataset", "case"] {
        let file = |small_ns| {
            let small = go("A", small_ns);
            let large = go("A", 90_000.0);
            format!("{key}: small\n{small}{key}: large\n{large}")
        };
        compare(&file(1000.0), &file(1500.0), "--gate time=5%")
            .exits(1)
            .says(&format!("{key}=small"));
        compare(&file(1000.0), &file(1000.0), "--gate time=5%").exits(0);
    }
}

#[test]
fn a_go_benchmarks_own_output_is_neither_a_result_nor_a_case() {
    // The layouts are those of `go test -bench` 1.26, which prints the name before it runs.
    let noisy = |ns, seed| {
        let printing = eight(ns, |ns| {
            format!("BenchmarkB-8 \tloaded: {ns} rows\nmore\n     100\t {ns} ns/op")
        });
        let dots = eight(ns, |ns| format!(".BenchmarkC-8 \t..     100\t {ns} ns/op"));
        let logs = "BenchmarkA-8 100 rows loaded\n    a_test.go:7: 100 5 ns/op\nUnit tests ran\n";
        format!("{logs}{}seed: {seed}\n{printing}{dots}", go("A", 10.0))
    };
    let flags = "--gate time=5% --format json";
    let same = compare(&noisy(50.0, 1), &noisy(50.0, 2), flags).exits(0);
    assert_eq!(same.stdout_json()["runs"].as_array().unwrap().len(), 48);
    let slower = compare(&noisy(50.0, 1), &noisy(60.0, 2), flags).exits(1);
    let gates = slower.stdout_json()["gates"].clone();
    let outcomes: Vec<&Value> = (0..3).map(|index| &gates[index]["outcome"]).collect();
    assert_eq!(outcomes, ["pass", "fail", "fail"]);
}

#[test]
fn each_way_in_which_go_reports_a_failure_is_one_failed_run() {
    let good = go("A", 10.0);
    for ending in [
        "--- FAIL: BenchmarkNew\n    a_test.go:9: broken\nFAIL\n",
        "BenchmarkA-8 \t--- FAIL: BenchmarkA-8\nFAIL\nexit status 1\nFAIL\texample.com/a\t1s\n",
        "--- FAIL: BenchmarkSub/bad\n--- FAIL: BenchmarkSub\n",
        "BenchmarkA-8 \t       0\t     NaN ns/op\npanic: boom\n",
        "BenchmarkA-8 \texit status 3\nFAIL\texample.com/a\t1s\n",
        "PASS\nFAIL\texample.com/b [build failed]\nFAIL\n",
    ] {
        compare(&good, &(good.clone() + ending), "--gate time=5%")
            .exits(1)
            .says("1 of 9 runs failed");
    }
    compare(&good, "--- FAIL: BenchmarkA\n", "--gate time=5%")
        .exits(1)
        .says("1 of 1 runs failed");
    compare(&(good.clone() + "panic: boom\n"), &good, "--gate time=5%")
        .exits(3)
        .says("the baseline (go test) failed: panic on line 9");
}

#[test]
fn a_result_that_cannot_be_read_is_counted_and_prevents_a_pass() {
    let go_file = go("A", 10.0);
    let json_file = rows("", 1.0);
    for (good, damaged, gate) in [
        (&go_file, "BenchmarkA-8 100 1,200 ns/op\n", "time"),
        (&go_file, "BenchmarkA-8 100 12", "time"),
        (&go_file, "BenchmarkA-8  \t", "time"),
        (&go_file, "     100\t 12 ns/op\n", "time"),
        (&go_file, "job | BenchmarkA-8 100 12 ns/op\n", "time"),
        (&json_file, "{\"time_s\": 3", "time_s"),
        (&json_file, "INFO {\"time_s\": 3, \"a\": \"cut\n", "time_s"),
        (&json_file, "{'time_s': 3}\n", "time_s"),
    ] {
        let flags = format!("--gate {gate}=5%");
        let bad = good.clone() + damaged;
        compare(good, &bad, &flags)
            .exits(3)
            .says("1 result of the candidate could not be read")
            .says("line 9");
        compare(&bad, good, "")
            .exits(3)
            .says("1 result of the baseline could not be read");
    }
    let cut_twice = format!("{{\"time_s\": 1,\n{}{{\"time_s", rows("", 2.0));
    compare(&json_file, &cut_twice, "--gate time_s=5%")
        .exits(1)
        .says("2 results of the candidate could not be read");
}

#[test]
fn a_row_that_reports_a_failure_is_a_failed_run() {
    let good = rows(r#""status":"ok","#, 1.0);
    for failure in [
        r#""status":"failed","message":"disk full""#,
        r#""status":"TIMED_OUT""#,
        r#""result":{"status":"error: no memory"}"#,
        r#""exitCode":137"#,
        r#""http_status":503"#,
        r#""timeout":true"#,
        r#""success":"False""#,
        r#""errors":["a"]"#,
        r#""case":"new","ok":false"#,
    ] {
        let bad = format!("{good}{{{failure},\"time_s\":30}}\n");
        compare(&good, &bad, "--gate time_s=5%")
            .exits(1)
            .says("1 of 9 runs failed");
    }
    let skipped = format!("{good}{{\"status\":\"skipped\",\"time_s\":0}}\n");
    compare(&good, &skipped, "--gate time_s=5%")
        .exits(3)
        .says("absent in 1 of 9 runs");
}

#[test]
fn runs_do_not_leave_a_gate_for_a_case_of_their_own() {
    let gate = "--gate time_s=5%";
    let hits = rows(r#""cache":"hit","#, 1.0);
    let misses = rows(r#""cache":"miss","#, 30.0);
    let moved = first_lines(&hits, 6) + &first_lines(&misses, 2);
    compare(&hits, &moved, gate)
        .exits(3)
        .says("2 of the candidate's runs are in a new case (cache=miss)");
    compare(&hits, &moved, &format!("{gate} --key cache")).exits(0);

    let retried = hits.clone() + &rows(r#""cache":"hit","note":"retried","#, 30.0);
    compare(&hits, &retried, gate).exits(3);
    // The baseline's case has all its runs, so this is an added benchmark.
    compare(&hits, &(hits.clone() + &misses), gate).exits(0);
}

#[test]
fn a_status_that_the_baseline_does_not_have_prevents_a_pass() {
    for [good, unknown] in [[r#""ok""#, r#""wedged""#], [r#""ok""#, "null"], ["0", "1"]] {
        let old = rows(&format!(r#""status":{good},"#), 1.0);
        let fails_fast = rows(&format!(r#""status":{unknown},"#), 0.1);
        compare(&old, &old, "--gate time_s=5%").exits(0);
        compare(&old, &fails_fast, "--gate time_s=5%")
            .exits(3)
            .says("status was");
        let fails_sometimes = first_lines(&old, 6) + &first_lines(&fails_fast, 2);
        compare(&old, &fails_sometimes, "--gate time_s=5%").exits(3);
    }
}

#[test]
fn a_setting_is_the_same_with_and_without_a_decimal_point() {
    let file = |one, two| rows(one, 1.0) + &rows(two, 2.0);
    let integers = file(r#""threads":1,"#, r#""threads":2,"#);
    let decimals = file(r#""threads":1.0,"#, r#""threads":2.0,"#);
    compare(&integers, &decimals, "--gate time_s=5%").exits(0);
}

#[test]
fn a_bound_applies_to_a_case_that_the_baseline_lacks() {
    let old = go("A", 10.0);
    let new = go("A", 10.0) + &go("B", 900.0);
    compare(&old, &new, "--gate time=5% --max time=100ns").exits(1);
    compare(&old, &new, "--gate time=5% --max time=1us").exits(0);
}

#[test]
fn a_metric_that_the_candidate_lost_cannot_pass() {
    let old = go_custom("widgets", 5.0);
    compare(&old, &go("A", 50.0), "--gate widgets=5% --lower widgets")
        .exits(3)
        .says("absent in 8 of 8 runs of candidate");
}

fn hyperfine(results: &[(&str, f64)], extra: &Value) -> String {
    let mut objects = Vec::new();
    for &(command, level) in results {
        let times = [1.0, 1.001, 1.002, 1.003, 1.004].map(|factor| factor * level);
        let mut object = extra.clone();
        object["command"] = json!(command);
        object["times"] = json!(times);
        objects.push(object);
    }
    json!({"results": objects}).to_string()
}

#[test]
fn the_memory_of_hyperfine_1_passes_no_gate() {
    let memory = json!({"memory_usage_byte": [9, 9, 9, 9, 9]});
    let file = hyperfine(&[("big", 1.0), ("app", 1.0)], &memory);
    for gate in ["--gate rss.max=5%", "--max rss.max=1GB"] {
        compare(&file, &file, &format!("--gate wall_time=5% {gate}"))
            .exits(3)
            .says("the highest peak of all the commands");
    }
    compare(&file, &file, "--gate wall_time=5%").exits(0);
}

#[test]
fn hyperfines_failures_count_and_its_repeated_commands_are_not_pooled() {
    let gate = "--gate wall_time=5%";
    let cold_and_warm = |warm| hyperfine(&[("app", 90.0), ("app", warm)], &json!({}));
    compare(&cold_and_warm(1.0), &cold_and_warm(1.5), gate)
        .exits(1)
        .says("app #2");
    let failing = hyperfine(&[("app", 1.0)], &json!({"exit_codes": [0, 1, 0, null, 0]}));
    compare(&hyperfine(&[("app", 1.0)], &json!({})), &failing, gate)
        .exits(1)
        .says("2 of 5 runs failed");
}

/// A file of Google Benchmark with eight good repetitions of `A`, and then the JSON text `last`.
fn google(last: &str) -> String {
    let good = eight(5.0, |time| {
        format!(r#"{{"name":"A","run_name":"A","real_time":{time},"time_unit":"ns"}},"#)
    });
    format!("{{\"benchmarks\": [\n{good}{last}\n]}}\n")
}

#[test]
fn google_benchmarks_errors_and_gaps_prevent_a_pass() {
    let gate = "--gate real_time=5%";
    let good = google(r#"{"name":"A_mean","run_name":"A","run_type":"aggregate"}"#);
    for failure in [
        r#"{"name":"B","error_occurred":true,"real_time":0,"time_unit":"ns"}"#,
        r#"{"name":"A","real_time":NaN,"time_unit":"ns"}"#,
    ] {
        compare(&good, &google(failure), gate)
            .exits(1)
            .says("1 of 9 runs failed");
    }
    let mean = r#"{"name":"B_mean","run_name":"B","run_type":"aggregate","aggregate_name":"mean"}"#;
    compare(&google(mean), &google(mean), gate)
        .exits(3)
        .says("only aggregates of this benchmark");
    let skipped = google(r#"{"name":"B","skipped":true,"skip_message":"no GPU"}"#);
    compare(&skipped, &skipped, &format!("{gate} --format md"))
        .exits(0)
        .says("no GPU");
}

#[test]
fn the_report_of_an_unknown_tool_is_refused() {
    let report = json!({"host": {"cores": 8}, "tests": [{"name": "a", "mean": 5}]});
    for text in [report.to_string(), format!("{report:#}")] {
        compare(&text, &text, "")
            .exits(2)
            .says("the report of an unknown tool");
        compare(&text, &text, "--from jsonl --max host.cores=4").exits(1);
    }
    let pyperf = r#"{"benchmarks": [{"runs": []}]}"#;
    compare(pyperf, pyperf, "").exits(2).says("pyperf");
    let lines = rows("", 1.0);
    compare(&lines, &lines, "--from hyperfine")
        .exits(2)
        .says("`results` is missing");
    let with_go_line = lines.clone() + "BenchmarkA 1 2 ms\n";
    compare(&lines, &with_go_line, "--from jsonl --gate time_s=5%").exits(0);
}

#[test]
fn the_names_of_a_rows_fields_do_not_make_it_another_tools() {
    let fields = r#""results":3,"benchmarks":2,"comparisons":120,"provenance":"ci","iters":9,"times":2,"layers":[{"n":1}],"#;
    compare(&rows(fields, 1.0), &rows(fields, 2.0), "--gate time_s=5%").exits(1);
}

#[test]
fn an_id_or_a_date_that_names_a_benchmark_separates_cases() {
    for [fast, slow] in [
        [r#""id":"parse","#, r#""id":"print","#],
        [r#""data":"2024-01-15","#, r#""data":"2025-03-01","#],
    ] {
        let file = |seconds| rows(fast, seconds) + &rows(slow, 90.0);
        compare(&file(1.0), &file(1.5), "--gate time_s=5%").exits(1);
    }
    let with_run_ids = |side: &str| {
        eight(1.0, |value| {
            format!(r#"{{"id":"{side}{value}","time_s":{value}}}"#)
        })
    };
    compare(&with_run_ids("a"), &with_run_ids("b"), "--gate time_s=5%").exits(0);
}

#[test]
fn a_name_without_a_direction_passes_no_change_until_one_is_given() {
    let scores = |level| rows("", level).replace("time_s", "score");
    let gate = "--gate score=5%";
    compare(&scores(2.0), &scores(1.0), gate)
        .exits(1)
        .says("Use --higher or --lower");
    compare(&scores(1.0), &scores(2.0), gate).exits(1);
    compare(&scores(1.0), &scores(1.0), gate).exits(0);
    compare(&scores(2.0), &scores(1.0), "--gate score=5% --lower score").exits(0);
}

#[test]
fn sides_without_a_shared_case_are_told_the_cause() {
    let eight_cores = go("A", 1.0);
    compare(&eight_cores, &eight_cores.replace("-8", "-16"), "")
        .exits(2)
        .says("different GOMAXPROCS");
    let commands = |first, second| hyperfine(&[(first, 1.0), (second, 1.0)], &json!({}));
    compare(&commands("a", "b"), &commands("c", "d"), "")
        .exits(2)
        .says("--command-name");
    let traced = |side: &str| {
        eight(1.0, |value| {
            format!(r#"{{"trace":"{side}{value}","time_s":1}}"#)
        })
    };
    compare(&traced("a"), &traced("b"), "")
        .exits(2)
        .says("they share no value of `trace`");
}

#[test]
fn a_crash_is_seen_however_a_script_writes_it() {
    let good = rows(r#""case":"a","#, 1.0);
    for fields in [
        r#""exit_code":null"#,
        r#""exit_code":"1""#,
        r#""signal":"SIGSEGV""#,
        r#""failed":1"#,
        r#""result":{"ok":false}"#,
        r#""result":{"error":{"code":7}}"#,
        r#""state":"segfault""#,
        r#""result":"out of memory""#,
    ] {
        let crashed = format!("{good}{{\"case\":\"a\",{fields}}}\n");
        compare(&good, &crashed, "").exits(1);
    }
    let results = go("A", 100.0);
    compare(&results, &format!("{results}signal: killed\n"), "").exits(1);
}

#[test]
fn a_criterion_benchmark_that_was_not_run_again_is_named() {
    let project = crate::support::Project::empty();
    let write = |folder: &str, name: &str, last_time: u32| {
        let samples =
            json!({"iters": [1, 1, 1, 1, 1], "times": [1000, 1001, 1002, 1003, last_time]});
        project.write(
            &format!("{folder}/{name}/new/sample.json"),
            &samples.to_string(),
        );
        project.write(
            &format!("{folder}/{name}/new/benchmark.json"),
            &json!({"full_id": name}).to_string(),
        );
    };
    write("old", "parse", 1004);
    write("old", "render", 1004);
    write("new", "parse", 1005);
    write("new", "render", 1004);
    let compare_folders = || project.run(&["compare", "old", "new", "--gate", "time=5%"]);
    compare_folders().says("(render) has the very same samples");
    write("new", "render", 1006);
    assert!(!compare_folders().exits(0).stdout.contains("very same"));
}
