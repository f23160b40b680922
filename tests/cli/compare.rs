//! `compare`, on results folders and on other tools' files.

use serde_json::{Value, json};

use crate::support::{Project, Ran, scenario, shell};

/// Five values near `level`.
fn near(level: f64) -> Vec<f64> {
    [0.99, 1.0, 1.01, 0.995, 1.005]
        .map(|share| level * share)
        .into()
}

fn compare(old: &str, new: &str, flags: &str) -> Ran {
    let project = Project::empty().file("old", old).file("new", new);
    project.run(
        &["compare", "old", "new"]
            .into_iter()
            .chain(flags.split_whitespace())
            .collect::<Vec<_>>(),
    )
}

fn lines(level: f64) -> String {
    let row = |value| json!({"engine": "x", "case": "pp64/tg32", "decode_tok_per_s": value, "rss_kb": 2048, "timing": {"elapsed_s": 1.2}});
    near(level)
        .into_iter()
        .map(|value| format!("{}\n", row(value)))
        .collect()
}

#[test]
fn each_tools_file_gives_its_values_in_base_units_and_fails_a_gate_in_its_own_direction() {
    type Writer = fn(f64) -> String;
    let tools: [(&str, f64, f64, Writer); 7] = [
        ("wall_time", 2.0, 1.2, |level| {
            json!({"results": [{"command": format!("./{level}"), "times": near(level)}]})
                .to_string()
        }),
        ("wall_time", 2.0, 1.2, |level| {
            let one = |value| json!({"time_wall_clock": {"value": value, "unit": "second"}, "exit_code": 0});
            json!({"results": [{"command": "app", "measurements": near(level).into_iter().map(one).collect::<Value>()}]}).to_string()
        }),
        ("decode", 2.0, 0.8, |level| {
            format!(
                "ggml: init\n{}\n",
                json!({"n_prompt": 0, "n_gen": 8, "avg_ts": level, "samples_ts": near(level)})
            )
        }),
        ("time", 2e-9, 1.2, |level| {
            near(level)
                .iter()
                .map(|value| format!("BenchmarkA-2 \t10\t{value} ns/op\r\n"))
                .collect()
        }),
        ("real_time", 2e-3, 1.2, |level| {
            let row = |kind, value| json!({"name": "a", "run_type": kind, "real_time": value, "cpu_time": 1, "time_unit": "ms"});
            let rows = near(level)
                .into_iter()
                .map(|value| row("iteration", value))
                .chain([row("aggregate", 99.0)]);
            json!({"benchmarks": rows.collect::<Value>()}).to_string()
        }),
        ("time", 2e-9, 1.2, |level| {
            json!({"iters": [10, 10, 10, 10, 10], "times": near(level * 10.0)}).to_string()
        }),
        ("decode_tok_per_s", 2.0, 0.8, lines),
    ];
    for (metric, median, worse, write) in tools {
        let gate = format!("--gate {metric}=5% --format json");
        let summary: Value = serde_json::from_str(
            &compare(&write(2.0), &write(2.0 * worse), &gate)
                .exits(1)
                .stdout,
        )
        .unwrap();
        let found = summary["comparisons"]
            .as_array()
            .unwrap()
            .iter()
            .find(|found| found["metric"] == metric)
            .unwrap();
        assert!(
            (found["medians"][0].as_f64().unwrap() / median - 1.0).abs() < 1e-9
                && found["n"] == json!([5, 5]),
            "{found}"
        );
        assert_eq!(summary["interleaved"], false);
        compare(
            &write(2.0),
            &format!("\u{feff}{}", write(2.0 / worse)),
            &gate,
        )
        .exits(0);
    }
}

#[test]
fn cases_on_one_side_are_listed_and_what_cannot_be_judged_is_refused() {
    let more = lines(40.0) + &lines(9.0).replace("pp64", "pp512");
    compare(&more, &lines(40.0), "--format md")
        .exits(0)
        .says("the case pp512/tg32: only in the baseline")
        .says("Not interleaved");
    compare(&more, &lines(40.0), "").says("pp512/tg32");
    compare(&lines(1.0), &lines(1.0).replace("pp64", "other"), "")
        .exits(2)
        .says("no case in common");
    compare(&lines(1.0), &lines(1.0), "--gate rss=5%")
        .exits(2)
        .says("did you mean `rss_kb`");
    compare(&lines(1.0), &lines(1.0), "--max timing.elapsed_s=1s")
        .exits(1)
        .says("must be at most 1 s");
    compare(
        &lines(1.0),
        &lines(2.0),
        "--lower decode_tok_per_s --gate decode_tok_per_s=5%",
    )
    .exits(1);
    compare(&lines(1.0), &(lines(1.0) + "{\"case\": \"cut"), "")
        .exits(2)
        .says("cannot use new")
        .says("line 6");
    compare(&lines(1.0), &lines(1.0).replacen("2048", "\"n/a\"", 1), "")
        .exits(2)
        .says("row 1: `rss_kb` is the text `n/a`");
    compare(&lines(1.0), "Dear reader,", "")
        .exits(2)
        .says("cannot use new: it is not from hyperfine");
}

#[test]
fn a_gate_does_not_pass_because_its_case_failed_went_or_was_misread() {
    let go = |names: &str| {
        names
            .chars()
            .flat_map(|name| {
                near(5.0)
                    .into_iter()
                    .map(move |ns| format!("Benchmark{name}-2 9 {ns} ns/op\n"))
            })
            .collect::<String>()
    };
    compare(&go("AB"), &go("A"), "--gate time=5%")
        .exits(3)
        .says("the gated case B-2 is only in the baseline");
    compare(
        &go("AB"),
        &(go("A") + "--- FAIL: BenchmarkB-2\n"),
        "--gate time=5%",
    )
    .exits(1)
    .says("FAIL on line 6");
    let gate = "--gate decode_tok_per_s=5%";
    for failure in [r#""ok":false"#, r#""error":"OOM""#] {
        compare(
            &lines(1.0),
            &format!(
                "{}{{\"case\":\"pp64/tg32\",\"engine\":\"x\",{failure}}}",
                lines(1.0)
            ),
            gate,
        )
        .exits(1)
        .says("1 of 6 runs failed");
    }
    for name in ["req_s", "tok_per_s_mean", "accuracy"] {
        let [old, new] = [2.0, 1.0].map(|level| lines(level).replace("decode_tok_per_s", name));
        compare(&old, &new, &format!("--gate {name}=5%"))
            .exits(1)
            .says("higher is taken to be better");
    }
    let with = |threads: u32| {
        lines(f64::from(threads)).replace("\"engine\":\"x\"", &format!("\"threads\":{threads}"))
    };
    compare(&(with(1) + &with(8)), &with(8), "")
        .says("threads=1, pp64/tg32 is only in the baseline");
    compare(&with(1), &with(8), "").says("threads was 1, and is 8");
}

#[test]
fn inconclusive_can_be_accepted_and_a_failure_cannot() {
    let one = |level| lines(level).lines().next().unwrap().to_owned();
    let gate = "--gate decode_tok_per_s=5%";
    compare(&one(2.0), &one(1.0), gate)
        .exits(3)
        .says("about 4 an arm should decide it");
    compare(
        &one(2.0),
        &one(1.0),
        &format!("{gate} --accept-inconclusive"),
    )
    .exits(0)
    .says("INCONCLUSIVE");
    compare(
        &lines(2.0),
        &lines(1.0),
        &format!("{gate} --accept-inconclusive"),
    )
    .exits(1);
}

#[test]
fn results_folders_are_judged_unless_more_than_the_build_differs() {
    let score = "vars.tens = 1\nprotocol.repetitions = 4\ncollectors.score = { kind = 'log', pattern = 'score (.*)' }\n";
    let project = scenario(
        &(shell("echo score {{ vars.tens }}0.{{ run.repetition }}")
            + score
            + "inputs.model.path = 'model'"),
    )
    .file("model", "one")
    .file("gates.toml", "[gates.score]\nmax_regression = '5%'");
    let apply = |project: &Project, out, set| {
        project
            .run(&["apply", "scenario.toml", "--out", out, "--set", set])
            .exits(0)
    };
    let judge =
        |project: &Project, new| project.run(&["compare", "old", new, "--gates", "gates.toml"]);
    apply(&project, "old", "vars.tens=1");
    apply(&project, "new", "vars.tens=2");
    judge(&project, "new").exits(1).says("Not interleaved");
    apply(&project, "spelled", "protocol.interval=1000ms");
    judge(&project, "spelled").exits(0);
    apply(&project, "faster", "protocol.interval=2s");
    judge(&project, "faster")
        .exits(3)
        .says("the protocol differs in protocol.interval");
    apply(&project, "renamed", "collectors.score.pattern=score (.)");
    judge(&project, "renamed")
        .exits(3)
        .says("the protocol differs in collectors.score");
    let project = project
        .file("model", "two")
        .with_env("RUNNER_HOST", "elsewhere");
    apply(&project, "moved", "vars.tens=2");
    judge(&project, "moved")
        .exits(3)
        .says("the input model differs")
        .says("and is elsewhere");
}
