//! `compare` on the text of `cargo bench`.

use crate::compare::compare;
use crate::imported_launches::{GATE, assert_values, fixture, values};

const LONG_NAME: &str = "fetch/a name that needs a line of its own";

/// Four launches of the binary `file`, in which the benchmarks have these names and nanoseconds.
fn libtest(file: &str, benchmarks: &[(&str, u32)]) -> String {
    let mut text = String::new();
    for launch in 0..4 {
        text += &format!("     Running benches/a.rs (target/release/deps/{file})\n");
        for (name, nanoseconds) in benchmarks {
            let nanoseconds = nanoseconds + launch * nanoseconds / 100;
            text += &format!("test {name} ... bench: {nanoseconds} ns/iter (+/- 1)\n");
        }
    }
    text
}

#[test]
fn each_layout_gives_the_printed_estimate() {
    let text = fixture("cargo/terminal.txt");
    assert_values(&values(&text, "fetch/1", "time"), &[301.92e-6]);
    let gibibyte = f64::from(1 << 30);
    assert_values(&values(&text, "fetch/1", "speed"), &[3.2345 * gibibyte]);
    assert_values(&values(&text, LONG_NAME, "time"), &[496.58e-6]);
    assert_values(&values(&text, LONG_NAME, "throughput"), &[201_380.0]);
    assert_values(
        &values(&text, "with_criterion: parse", "time"),
        &[285.13e-6],
    );

    let text = fixture("cargo/bencher.txt");
    assert_values(&values(&text, LONG_NAME, "time"), &[763_387e-9]);
    let text = "test a ... bench:     265,444.77 ns/iter (+/- 6,710.25) = 3950 MB/s\n";
    assert_values(&values(text, "a", "time"), &[265_444.77e-9]);
    assert_values(&values(text, "a", "speed"), &[3950e6]);
    let text = "test a ... loading\nbench:  120 ns/iter (+/- 6)\n";
    assert_values(&values(text, "a", "time"), &[120e-9]);
}

#[test]
fn less_speed_and_less_throughput_are_worse() {
    let (old, new) = (fixture("cargo/old.txt"), fixture("cargo/new.txt"));
    for gate in ["--gate speed=20%", "--gate throughput=20%"] {
        compare(&old, &new, gate).exits(1);
        compare(&new, &old, gate).exits(0);
    }
}

#[test]
fn one_launch_passes_no_regression_gate() {
    let text = fixture("cargo/terminal.txt");
    compare(&text, &text, GATE)
        .exits(3)
        .says("Run `cargo bench` 5 times");
}

#[test]
fn each_panic_and_each_failed_build_is_one_failed_run() {
    let old = fixture("cargo/old.txt");
    compare(&old, &fixture("cargo/failed.txt"), GATE)
        .exits(1)
        .says("2 of 5 runs failed");
    let unbuilt = "error: could not compile `text` (lib) due to 1 previous error\n";
    compare(&old, unbuilt, GATE)
        .exits(1)
        .says("could not compile on line 1");
}

#[test]
fn a_benchmark_that_the_candidate_ignores_prevents_a_pass() {
    let old = libtest("a-1", &[("fast", 100), ("slow", 900)]);
    let ignored = libtest("a-1", &[("fast", 100)]) + "test slow ... ignored, too slow\n";
    compare(&old, &ignored, GATE).exits(3).says("too slow");
    compare(&ignored, &ignored, GATE).exits(0);
}

#[test]
fn output_that_is_cut_short_or_garbled_prevents_a_pass() {
    let old = fixture("cargo/old.txt");
    for ending in [
        "Benchmarking other: Warming up for 3.0000 s\n",
        "running 2 tests\n",
        "test other ... ",
        "test other ... bench: 1,5 ns/iter (+/- 1)\n",
        "other                   time:   [1.0 cycles 1.1 cycles 1.2 cycles]\n",
        "worker | test other ... bench: 100 ns/iter (+/- 1)\n",
    ] {
        compare(&old, &format!("{old}{ending}"), GATE)
            .exits(3)
            .says("1 result of the candidate could not be read");
    }
}

#[test]
fn equal_names_are_not_taken_for_launches_of_one_benchmark() {
    let in_one_binary = |second| libtest("a-1", &[("parse", 90_000), ("parse", second)]);
    compare(&in_one_binary(100), &in_one_binary(300), GATE)
        .exits(1)
        .says("(parse #2) is worse");

    let first_package = libtest("codec-1", &[("parse", 90_000)]);
    let old = first_package.clone() + &libtest("codec-2", &[("parse", 100)]);
    let new = first_package + &libtest("codec-3", &[("parse", 300)]);
    compare(&old, &new, GATE)
        .exits(1)
        .says("(codec #2: parse) is worse");
}

#[test]
fn a_time_with_too_few_digits_passes_no_gate() {
    for (nanoseconds, reason) in [(1, "too few digits"), (0, "nothing was measured")] {
        let text = libtest("a-1", &[("add", nanoseconds)]);
        compare(&text, &text, GATE).exits(3).says(reason);
    }
}

#[test]
fn the_timestamps_of_a_log_change_nothing() {
    let text = fixture("cargo/old.txt");
    let mut log = String::new();
    for line in text.lines() {
        log += &format!("2026-01-31T12:00:00.1234567Z {line}\n");
    }
    let expected = compare(&text, &text, GATE).exits(0).stdout;
    assert_eq!(compare(&text, &log, GATE).stdout, expected);
}

#[test]
fn cargos_messages_do_not_hide_json_lines() {
    let text = "error: could not compile `other`\n{\"load_s\": 2}\n";
    compare(text, text, "--max load_s=3s").exits(0);
}
