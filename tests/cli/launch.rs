//! The keys of `launch` that ordinary programs need: their input, output, environment and exit codes.

use crate::support::{scenario, shell};

#[test]
fn every_run_reads_its_standard_input_from_the_start() {
    let body = shell("cat >> seen") + "launch.stdin = 'in put.txt'\nprotocol.repetitions = 2";
    let project = scenario(&body).file("in put.txt", "ab");
    project.apply().exits(0);
    assert_eq!(project.read("seen"), "abab");
}

#[test]
fn a_standard_input_that_is_no_file_is_refused_before_the_first_run() {
    for (path, cause) in [("absent", "No such file"), (".", "not a regular file")] {
        let body = shell("cat") + &format!("launch.stdin = '{path}'");
        scenario(&body).apply().exits(2).says(cause);
    }
}

#[test]
fn discarded_output_is_not_stored_and_cannot_satisfy_a_check() {
    let body = shell("echo loud; echo warning >&2") + "launch.discard = ['stdout']\n";
    let project = scenario(&body);
    project.apply().exits(0);
    assert_eq!(project.read("out/runs/001-baseline/stdout.log"), "");
    assert_eq!(
        project.read("out/runs/001-baseline/stderr.log"),
        "warning\n"
    );

    let check = "[checks.quiet]\nkind = 'log'\npattern = 'warning'\nabsent = true\n";
    scenario(&format!("{body}{check}"))
        .apply()
        .exits(2)
        .says("`discard` throws away");
    scenario(&format!("{body}{check}stream = 'stderr'"))
        .apply()
        .exits(1);
}
