//! `compare`, on results folders and on other tools' files.

use serde_json::{Value, json};

use crate::support::{Project, RunnerOutput, scenario, shell};

/// Five values within 1% of `level`, whose median is `level`.
fn values_near(level: f64) -> Vec<f64> {
    [0.99, 1.0, 1.01, 0.995, 1.005]
        .map(|factor| level * factor)
        .into()
}

/// Compares two files with the given contents. `flags` is split at white space.
pub fn compare(old: &str, new: &str, flags: &str) -> RunnerOutput {
    let project = Project::empty().file("old", old).file("new", new);
    let mut args = vec!["compare", "old", "new"];
    args.extend(flags.split_whitespace());
    project.run(&args)
}

// Each function below writes a file in one tool's format, with five values near `level`.

fn json_lines(level: f64) -> String {
    let mut text = String::new();
    for value in values_near(level) {
        let row = json!({
            "engine": "x",
            "case": "pp64/tg32",
            "decode_tok_per_s": value,
            "rss_kb": 2048,
            "timing": {"elapsed_s": 1.2},
        });
        text += &format!("{row}\n");
    }
    text
}

fn hyperfine_1(level: f64) -> String {
    json!({"results": [{"command": format!("./{level}"), "times": values_near(level)}]}).to_string()
}

fn hyperfine_2(level: f64) -> String {
    let measurements: Vec<Value> = values_near(level)
        .into_iter()
        .map(|value| json!({"time_wall_clock": {"value": value, "unit": "second"}, "exit_code": 0}))
        .collect();
    json!({"results": [{"command": "app", "measurements": measurements}]}).to_string()
}

fn llama_bench(level: f64) -> String {
    let row = json!({"n_prompt": 0, "n_gen": 8, "avg_ts": level, "samples_ts": values_near(level)});
    format!("ggml: init\n{row}\n")
}

fn go_bench(level: f64) -> String {
    values_near(level)
        .iter()
        .map(|value| format!("BenchmarkA-2 \t10\t{value} ns/op\r\n"))
        .collect()
}

fn google_benchmark(level: f64) -> String {
    let row = |kind, value| json!({"name": "a", "run_type": kind, "real_time": value, "cpu_time": 1, "time_unit": "ms"});
    let mut rows: Vec<Value> = values_near(level)
        .into_iter()
        .map(|value| row("iteration", value))
        .collect();
    rows.push(row("aggregate", 99.0));
    json!({"benchmarks": rows}).to_string()
}

fn criterion(level: f64) -> String {
    json!({"iters": [10, 10, 10, 10, 10], "times": values_near(level * 10.0)}).to_string()
}

/// Asserts that a tool's file at level 2 gives `metric` the median `expected_median`, in base
/// units. A gate must fail when the level is multiplied by `worse_factor`, and pass when it is
/// divided by it.
fn assert_imported_and_gated(
    write_file: fn(f64) -> String,
    metric: &str,
    expected_median: f64,
    worse_factor: f64,
) {
    let flags = format!("--gate {metric}=5% --format json");
    let baseline = write_file(2.0);
    let worse = write_file(2.0 * worse_factor);
    let summary = compare(&baseline, &worse, &flags).exits(1).stdout_json();
    let comparison = summary["comparisons"]
        .as_array()
        .unwrap()
        .iter()
        .find(|comparison| comparison["metric"] == metric)
        .unwrap();
    let median = comparison["medians"][0].as_f64().unwrap();
    assert!(
        (median / expected_median - 1.0).abs() < 1e-9,
        "{comparison}"
    );
    assert_eq!(comparison["n"], json!([5, 5]), "{comparison}");
    assert_eq!(summary["interleaved"], false);

    // This file starts with a byte order mark, which must be ignored.
    let better = format!("\u{feff}{}", write_file(2.0 / worse_factor));
    compare(&baseline, &better, &flags).exits(0);
}

#[test]
fn each_tools_file_gives_its_values_in_base_units_and_fails_a_gate_in_its_own_direction() {
    assert_imported_and_gated(hyperfine_1, "wall_time", 2.0, 1.2);
    assert_imported_and_gated(hyperfine_2, "wall_time", 2.0, 1.2);
    assert_imported_and_gated(llama_bench, "decode", 2.0, 0.8);
    assert_imported_and_gated(go_bench, "time", 2e-9, 1.2);
    assert_imported_and_gated(google_benchmark, "real_time", 2e-3, 1.2);
    assert_imported_and_gated(criterion, "time", 2e-9, 1.2);
    assert_imported_and_gated(json_lines, "decode_tok_per_s", 2.0, 0.8);
}

#[test]
fn cases_on_one_side_are_listed() {
    let one_case = json_lines(40.0);
    let two_cases = json_lines(40.0) + &json_lines(9.0).replace("pp64", "pp512");
    compare(&two_cases, &one_case, "--format md")
        .exits(0)
        .says("the case pp512/tg32: only in the baseline")
        .says("Not interleaved");
    compare(&two_cases, &one_case, "").says("pp512/tg32");
}

#[test]
fn flags_set_a_bound_and_the_better_direction() {
    let rows = json_lines(1.0);
    compare(&rows, &rows, "--max timing.elapsed_s=1s")
        .exits(1)
        .says("must be at most 1 s");
    let flags = "--lower decode_tok_per_s --gate decode_tok_per_s=5%";
    compare(&rows, &json_lines(2.0), flags).exits(1);
}

#[test]
fn what_cannot_be_judged_is_refused() {
    let rows = json_lines(1.0);
    compare(&rows, &rows.replace("pp64", "other"), "")
        .exits(2)
        .says("no case in common");
    compare(&rows, &rows, "--gate rss=5%")
        .exits(2)
        .says("did you mean `rss_kb`");
    compare(&rows, "{\"case\": \"cut", "")
        .exits(2)
        .says("cannot use new")
        .says("line 1");
    compare(&rows, &rows.replacen("2048", "\"n/a\"", 1), "")
        .exits(2)
        .says("row 1: `rss_kb` is the text `n/a`");
    compare(&rows, "Dear reader,", "")
        .exits(2)
        .says("cannot use new: it holds neither JSON nor a result");
}

/// The output of `go test -bench`, with one benchmark for each letter of `names`.
fn go_benchmarks_named(names: &str) -> String {
    let mut text = String::new();
    for name in names.chars() {
        for ns in values_near(5.0) {
            text += &format!("Benchmark{name}-2 9 {ns} ns/op\n");
        }
    }
    text
}

#[test]
fn a_gate_does_not_pass_when_its_case_is_missing_or_failed() {
    let both = go_benchmarks_named("AB");
    let only_a = go_benchmarks_named("A");
    compare(&both, &only_a, "--gate time=5%")
        .exits(3)
        .says("the gated case B-2 is only in the baseline");
    compare(
        &both,
        &(only_a + "--- FAIL: BenchmarkB-2\n"),
        "--gate time=5%",
    )
    .exits(1)
    .says("FAIL on line 6");

    let rows = json_lines(1.0);
    for failure in [r#""ok":false"#, r#""error":"OOM""#] {
        let with_failure = format!("{rows}{{\"case\":\"pp64/tg32\",\"engine\":\"x\",{failure}}}");
        compare(&rows, &with_failure, "--gate decode_tok_per_s=5%")
            .exits(1)
            .says("1 of 6 runs failed");
    }
}

#[test]
fn higher_is_better_for_names_that_suggest_a_rate_or_a_score() {
    for name in ["req_s", "tok_per_s_mean", "accuracy"] {
        let old = json_lines(2.0).replace("decode_tok_per_s", name);
        let new = json_lines(1.0).replace("decode_tok_per_s", name);
        compare(&old, &new, &format!("--gate {name}=5%"))
            .exits(1)
            .says("higher is assumed to be better");
    }
}

#[test]
fn a_thread_count_is_read_as_a_parameter_and_not_as_a_metric() {
    let with_threads = |threads: u32| {
        json_lines(f64::from(threads))
            .replace("\"engine\":\"x\"", &format!("\"threads\":{threads}"))
    };
    compare(&(with_threads(1) + &with_threads(8)), &with_threads(8), "")
        .says("threads=1, pp64/tg32 is only in the baseline");
    compare(&with_threads(1), &with_threads(8), "").says("threads was 1, and is 8");
}

#[test]
fn inconclusive_can_be_accepted_and_a_failure_cannot() {
    let single_row = |level| json_lines(level).lines().next().unwrap().to_owned();
    let gate = "--gate decode_tok_per_s=5%";
    let accepting = format!("{gate} --accept-inconclusive");
    compare(&single_row(2.0), &single_row(1.0), gate)
        .exits(3)
        .says("about 4 runs per arm should decide the gate");
    compare(&single_row(2.0), &single_row(1.0), &accepting)
        .exits(0)
        .says("INCONCLUSIVE");
    compare(&json_lines(2.0), &json_lines(1.0), &accepting).exits(1);
}

#[test]
fn results_folders_are_judged_unless_more_than_the_build_differs() {
    let score = "vars.tens = 1\nprotocol.repetitions = 4\ncollectors.score = { kind = 'log', pattern = 'score (.*)' }\n";
    let body = shell("echo score {{ vars.tens }}0.{{ run.repetition }}")
        + score
        + "inputs.model.path = 'model'";
    let project = scenario(&body)
        .file("model", "one")
        .file("gates.toml", "[gates.score]\nmax_regression = '5%'");
    let apply = |project: &Project, out, setting| {
        project
            .run(&["apply", "scenario.toml", "--out", out, "--set", setting])
            .exits(0)
    };
    let compare_with_old =
        |project: &Project, new| project.run(&["compare", "old", new, "--gates", "gates.toml"]);
    apply(&project, "old", "vars.tens=1");
    apply(&project, "new", "vars.tens=2");
    compare_with_old(&project, "new")
        .exits(1)
        .says("Not interleaved");
    apply(&project, "spelled", "protocol.interval=1000ms");
    compare_with_old(&project, "spelled").exits(0);
    apply(&project, "faster", "protocol.interval=2s");
    compare_with_old(&project, "faster")
        .exits(3)
        .says("the protocol differs in protocol.interval");
    apply(&project, "renamed", "collectors.score.pattern=score (.)");
    compare_with_old(&project, "renamed")
        .exits(3)
        .says("the protocol differs in collectors.score");
    let project = project
        .file("model", "two")
        .with_env("RUNNER_HOST", "elsewhere");
    apply(&project, "moved", "vars.tens=2");
    compare_with_old(&project, "moved")
        .exits(3)
        .says("the input model differs")
        .says("and is now elsewhere");
}

/// A project with the results `old` and `new` of a scenario that prints the expression `score`.
/// `old_body` and `new_body` add to the manifest, and `vars.k` is 1 and then 3.
fn old_and_new(score: &str, old_body: &str, new_body: &str) -> Project {
    let collector =
        "collectors.score = { kind = 'log', pattern = 'score (.*)', deterministic = true }\n";
    let common = format!(
        "{}{collector}",
        shell(&format!("echo score {{{{ {score} }}}}"))
    );
    let project = scenario("");
    for (out, body, factor) in [("old", old_body, 1), ("new", new_body, 3)] {
        let manifest = format!("extends = 'base.toml'\nvars.k = {factor}\n{common}{body}");
        project.write("scenario.toml", &manifest);
        project
            .run(&["apply", "scenario.toml", "--out", out])
            .exits(0);
    }
    project
}

#[test]
fn a_matrix_variable_may_be_called_arm() {
    let body = "matrix.arm = [10, 1000]\nartifacts = { baseline = {}, build-2 = {} }";
    let project = old_and_new("vars.arm * (vars.k if vars.arm == 10 else 1)", body, body);
    project
        .run(&["compare", "old", "new", "--gate", "score=5%"])
        .exits(1)
        .says("arm=10, arm_=baseline");
    project
        .run(&["report", "new", "--format", "go"])
        .says("BenchmarkRunner/scenario=test/case.arm=10/arm=build-2-1 1 30 score");
}

#[test]
fn an_arm_that_was_renamed_does_not_leave_the_gates() {
    let project = old_and_new(
        "vars.k if artifact.name == 'renamed' else 1",
        "artifacts = { baseline = {}, candidate = {} }",
        "artifacts = { baseline = {}, renamed = {} }",
    );
    project
        .run(&["compare", "old", "new", "--gate", "score=5%"])
        .exits(3)
        .says("the case arm=renamed is only in the candidate");
}

#[test]
fn values_that_go_spells_alike_are_exported_apart() {
    let project = old_and_new("1", "matrix.v = ['a b', 'a/b']", "matrix.v = ['c']");
    project
        .run(&["report", "old", "--format", "go"])
        .says("/v=a_b/arm=baseline")
        .says("/v=a_b#2/arm=baseline");
    project
        .run(&["compare", "old", "new"])
        .exits(2)
        .says("because their matrices differ");
}
