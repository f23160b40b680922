//! The keys of `launch` that ordinary programs need: their input, output, environment and exit codes.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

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
    for (path, cause) in [("absent", "does not exist"), (".", "not a regular file")] {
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

#[test]
fn only_the_listed_exit_codes_are_successful() {
    let with_codes =
        |script, codes| scenario(&format!("{}launch.exit_codes = {codes}", shell(script)));
    let accepted = with_codes("exit 1", "[0, 1]").apply().exits(0);
    assert_eq!(accepted.runs()[0]["exit_code"], 1);
    for (script, cause) in [
        ("exit 0", "code 0"),
        ("exit 2", "code 2"),
        ("kill -HUP $$", "HUP"),
    ] {
        let output = with_codes(script, "[1]").apply().exits(1);
        output.last_run_ended("failed", cause);
    }
    with_codes("sleep 600", "[1]\nprotocol.steady = '1s'")
        .apply()
        .exits(2)
        .says("the app must keep running");
}

#[test]
fn a_candidate_that_gives_up_with_an_accepted_code_does_not_pass() {
    let body = shell("exit {{ vars.code }}")
        + "launch.exit_codes = [0, 1]\ngates.wall_time.max = '1 min'\n\
           artifacts = { baseline.vars.code = 0, candidate.vars.code = 1 }";
    let project = scenario(&body);
    project
        .apply()
        .exits(3)
        .says("exited with code 1 in 1 of 1 runs");
    project
        .apply_with(&["--set", "artifacts.baseline.vars.code=1"])
        .exits(0);
}

#[test]
fn variables_are_passed_on_by_name_or_glob_and_a_withheld_one_that_matters_is_named() {
    let body = shell("echo $OMP_NUM_THREADS,$MY_MODE,$CUDA_VISIBLE_DEVICES,$GOGC,$OTHER > seen")
        + "launch.inherit_env = ['OMP_*', 'MY_MODE']\nlaunch.env.GOGC = 'off'";
    let mut project = scenario(&body);
    for name in [
        "OMP_NUM_THREADS",
        "MY_MODE",
        "CUDA_VISIBLE_DEVICES",
        "GOGC",
        "OTHER",
    ] {
        project = project.with_env(name, "3");
    }
    let output = project.apply().exits(0);
    assert_eq!(project.read("seen"), "3,3,,off,\n");
    let mut lines = output.stderr.lines();
    let note = lines.find(|line| line.contains("inherit_env")).unwrap();
    assert!(note.contains("CUDA_VISIBLE_DEVICES"), "{note}");
    for name in ["OMP_NUM_THREADS", "GOGC", "OTHER"] {
        assert!(!note.contains(name), "{note}");
    }
}

#[test]
fn a_variable_that_is_not_unicode_is_passed_on_unchanged() {
    let project =
        scenario(&(shell("printf %s \"$NAME\" > seen") + "launch.inherit_env = ['NAME']"));
    let mut command = project.command(&["apply", "scenario.toml"]);
    command.env("NAME", OsStr::from_bytes(b"caf\xe9"));
    project.finish(command.spawn().unwrap()).exits(0);
    assert_eq!(std::fs::read(project.path("seen")).unwrap(), b"caf\xe9");
}

#[test]
fn inheriting_everything_replaces_the_whole_fresh_home() {
    let body = shell("echo $HOME,$CFFIXED_USER_HOME > seen") + "launch.inherit_env = ['*']";
    let project = scenario(&body).with_env("HOME", "/real/home");
    project.apply().exits(0);
    assert_eq!(project.read("seen"), "/real/home,\n");
}

#[test]
fn steps_know_the_pid_of_the_app_once_it_has_started() {
    let step =
        "{ kind = 'exec', command = ['sh', '-c', 'echo {{ app.pid }} $RUNNER_APP_PID >> seen'] }";
    let app = shell("echo $$ > pid; echo up; exec sleep 600")
        + "launch.ready = { kind = 'log', pattern = 'up' }\n";
    let project = scenario(&format!(
        "{app}setup = [{step}]\nphases = [{{ name = 'p', steps = [{step}] }}]\nchecks.last = {step}"
    ));
    project.apply().exits(0);
    let pid = project.read("pid");
    assert_eq!(
        project.read("seen"),
        format!("{0} {0}\n", pid.trim()).repeat(3)
    );

    for section in ["prepare", "teardown"] {
        let too_early_or_late = format!("{app}protocol.steady = '1s'\n{section} = [{step}]");
        scenario(&too_early_or_late).apply().exits(2).says("`app");
    }
}

#[test]
fn warm_up_runs_come_first_and_leave_no_trace() {
    let body = shell("echo {{ artifact.name }} | tee -a seen")
        + "artifacts = { baseline = {}, candidate = {} }\nprotocol.warmup_runs = 2";
    let project = scenario(&body);
    let output = project.apply().exits(0);
    assert_eq!(project.read("seen"), "baseline\ncandidate\n".repeat(3));
    assert_eq!(
        output.field_of_each_run("id"),
        ["001-baseline", "002-candidate"]
    );
    assert_eq!(project.count_entries("out/runs"), 2);
    assert_eq!(
        project.read("out/runs/001-baseline/stdout.log"),
        "baseline\n"
    );
}

#[test]
fn a_build_that_crashes_only_in_its_warm_up_run_fails() {
    let body = shell("[ -e cache ] || { touch cache; exit 9; }") + "protocol.warmup_runs = 1";
    let output = scenario(&body).apply().exits(1).says("in a warm-up run");
    assert_eq!(output.statuses(), ["failed", "ok"]);
}

#[test]
fn a_program_is_found_on_its_own_search_path_and_a_script_needs_no_interpreter_line() {
    let body = "launch = { command = ['tool', 'a b'], env.PATH = 'absent:bin' }";
    let project = scenario(body).file("bin/tool", "echo \"$1\" > seen");
    project.set_mode("bin/tool", 0o755);
    for flags in [&[][..], &["--unprivileged"]] {
        project.write("seen", "");
        project.apply_with(flags).exits(0);
        assert_eq!(project.read("seen"), "a b\n");
    }
}

#[test]
fn nothing_of_a_short_run_reaches_the_next_one() {
    // The second run writes to its home, the third leaves a process, and the fourth works hard.
    let script = "echo run {{ run.repetition }}; ls -A $HOME/.cache; case {{ run.repetition }} in \
                  2) touch $HOME/.cache/warm;; 3) sleep 600 & ;; \
                  4) {{ runner.exe }} sample-app --workers=0 --startup-work=400ms --exit-after=0s >/dev/null;; esac";
    let body = shell(script) + "launch.stop.signal = 'KILL'\nprotocol.repetitions = 6";
    for project in [scenario(&body), scenario(&body).without_root()] {
        let output = project.apply().exits(0);
        for (number, run) in (1..).zip(output.runs()) {
            let log = project.read(&format!("out/runs/00{number}-baseline/stdout.log"));
            assert_eq!(log, format!("run {number}\n"));
            let cpu_time = run["metrics"]["cpu_time"].as_f64().unwrap();
            assert_eq!(cpu_time > 0.3, number == 4, "{run:#}");
        }
    }
}

#[test]
#[cfg(target_os = "linux")]
fn the_peak_of_a_small_program_is_never_the_keepers_nor_a_sample_that_passes_for_exact() {
    let project = scenario("launch.command = ['true']\nprotocol.repetitions = 100");
    for run in project.apply().exits(0).runs() {
        let peak = run["metrics"]["rss.max"].as_f64();
        assert!(peak.is_none_or(|peak| peak < 5e6), "{run:#}");
    }
    scenario("launch.command = ['sleep', '0.3']\ngates.'rss.max'.max = '1 GB'")
        .apply_with(&["--unprivileged"])
        .exits(3)
        .says("cannot be read at its exit");
}

#[test]
fn results_with_another_standard_input_or_warm_up_are_no_baseline() {
    let body = shell("cat")
        + "launch.stdin = 'large'\ngates.wall_time.max_regression = '1 min'\n\
                               artifacts = { baseline = {}, candidate = {} }\nprotocol.repetitions = 5";
    let project = scenario(&body)
        .file("large", "many words")
        .file("small", "few");
    project
        .run(&["apply", "scenario.toml", "--out", "old"])
        .exits(0);
    project.apply_with(&["--baseline", "old"]).exits(0);
    for change in ["launch.stdin=small", "protocol.warmup_runs=1"] {
        let (key, _) = change.split_once('=').unwrap();
        project
            .apply_with(&["--baseline", "old", "--set", change])
            .exits(3)
            .says(key);
    }
}

#[test]
fn a_kill_in_the_middle_of_many_short_runs_loses_none_that_had_ended() {
    let script =
        "[ {{ run.repetition }} = 40 ] && [ ! -e reached ] && touch reached && sleep 600; true";
    let project = scenario(&(shell(script) + "protocol.repetitions = 50"));
    let mut runner = project.start_apply(&[]);
    project.wait_for_file("reached");
    runner.kill().unwrap();
    runner.wait().unwrap();
    assert_eq!(project.read("out/runs.jsonl").lines().count(), 39);
    assert_eq!(project.resume().exits(0).statuses(), ["ok"; 50]);
}
