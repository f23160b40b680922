//! The encodings and the sizes of other tools' files that `compare` accepts.

use std::fs;

use crate::compare::compare;
use crate::support::Project;

fn go_results(nanoseconds: u32) -> String {
    let times = nanoseconds..nanoseconds + 8;
    let lines = times.map(|time| format!("BenchmarkCafé-8 100 {time} ns/op\r\n"));
    lines.collect()
}

fn json_lines(seconds: u32) -> String {
    let times = seconds..seconds + 8;
    let lines = times.map(|time| format!("{{\"case\": \"café\", \"time\": {time}}}\r\n"));
    lines.collect()
}

/// `text` as Windows editors, PowerShell and a program with a log line in Latin-1 write it.
fn encodings(text: &str) -> [Vec<u8>; 4] {
    let marked = format!("\u{feff}{text}");
    [
        marked.clone().into_bytes(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [b"loading caf\xe9\n", text.as_bytes()].concat(),
    ]
}

#[test]
fn a_file_in_another_encoding_gives_the_same_report() {
    for results in [go_results, json_lines] {
        let project = Project::empty()
            .file("old", &results(1000))
            .file("new", &results(2000));
        let arguments = ["compare", "old", "new", "--gate", "time=5%"];
        let expected = project.run(&arguments).exits(1).stdout;
        for bytes in encodings(&results(2000)) {
            fs::write(project.path("new"), bytes).unwrap();
            assert_eq!(project.run(&arguments).exits(1).stdout, expected);
        }
    }
}

#[test]
fn a_result_with_an_invalid_byte_in_its_number_prevents_a_pass() {
    let results = go_results(1000);
    let project = Project::empty().file("old", &results);
    let damaged = "BenchmarkCafé-8 100 90".as_bytes();
    let bytes = [results.as_bytes(), damaged, b"\xe900 ns/op\n"].concat();
    fs::write(project.path("new"), bytes).unwrap();
    project
        .run(&["compare", "old", "new", "--gate", "time=5%"])
        .exits(3)
        .says("line 9");
}

fn assert_refused(text: &str, message: &str) {
    compare(text, text, "").exits(2).says(message);
}

/// A line of JSON with this many metrics.
fn wide_row(metrics: usize) -> String {
    let fields: Vec<String> = (0..metrics).map(|key| format!("\"m{key}\":1")).collect();
    format!("{{{}}}\n", fields.join(","))
}

#[test]
fn the_number_of_results_and_of_their_names_is_limited() {
    assert_refused(&"{\"a\":1}\n".repeat(200_001), "more than 200,000 results");
    assert_refused(&wide_row(1_001), "more than 1,000 different names");
    let array = format!("[{}1]", "1,".repeat(1_000_000));
    assert_refused(&array, "more than 1000000 values");
}

#[test]
fn a_small_file_cannot_expand_without_limit() {
    let results = "BenchmarkA 1 1 ns/op\n".repeat(2_000);
    let long_label = format!("note: {}\n", "x".repeat(20_000));
    assert_refused(&(long_label + &results), "more than 32 MiB");

    let skipped = "{\"skipped\":true}\n".repeat(2_000);
    assert_refused(&(wide_row(900) + &skipped), "1,000,000 values and labels");

    let narrow = wide_row(1).repeat(6_000);
    assert_refused(&(wide_row(900) + &narrow), "exceeds 5,000,000");

    let cases = (0..60).map(|case| format!("{{\"case\":\"c{case}\",\"m0\":1}}\n"));
    assert_refused(
        &(wide_row(900) + &cases.collect::<String>()),
        "each case (61) times each metric (900), exceeds 225,000",
    );
}

#[test]
fn a_report_charts_the_runs_of_at_most_100_metrics() {
    let chart_count = |metrics| {
        // A metric that is the same in every run would have no chart.
        let row = wide_row(metrics);
        let rows = row.repeat(3) + &row.replace(":1", ":2");
        let html = crate::compare::compare(&rows, &rows, "--format html")
            .exits(0)
            .stdout;
        html.matches("<circle").count()
    };
    // A metric has a dot for its change, and one for each of the 8 runs if they are charted.
    assert_eq!(chart_count(100) - chart_count(99), 9);
    assert_eq!(chart_count(101) - chart_count(100), 1);
}
