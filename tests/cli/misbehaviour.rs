//! Apps and disks that misbehave. Every test also asserts, through `Project::finish`, that the
//! runner leaves nothing behind.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::{SOURCE_FLAGS, scenario, send_signal, shell};

#[test]
fn an_app_that_resists_its_end_is_still_measured_and_ended() {
    let window = "launch.ready = { kind = 'file', path = 'up' }\nlaunch.stop.grace = '200ms'\nprotocol.steady = '200ms'";
    for (script, settings, message) in [
        ("trap '' TERM; touch up; sleep 600", window, "was killed"),
        (
            "(trap '' TERM; touch up; sleep 600) & exit",
            window,
            "was killed",
        ),
        ("touch up; kill -STOP $$; sleep 600", window, "PASS"),
        ("sleep 600 & exit", "", "processes outlived the program"),
        ("cat; read line; true", "", "PASS"),
        ("touch up; while :; do (: &) ; done", window, "PASS"),
    ] {
        for flags in SOURCE_FLAGS {
            let output = scenario(&(shell(script) + settings))
                .apply_with(flags)
                .exits(0)
                .says(message);
            assert!(output.metric("wall_time") > 0.0, "{script}");
            let cpu_time = output.metric("cpu_time");
            if script.contains("while") {
                assert!(cpu_time > 0.0, "{script}");
            }
        }
    }
}

#[test]
fn a_kill_from_outside_is_told_from_exit_137() {
    let app = shell("echo $$ > pid.new; mv pid.new pid; exec sleep 600");
    let project = scenario(&(app + "protocol.steady = '1h'"));
    let runner = project.start_apply(&[]);
    project.wait_for_file("pid");
    let app_pid: i32 = project.read("pid").trim().parse().unwrap();
    send_signal(app_pid, Signal::KILL);
    project
        .finish(runner)
        .exits(1)
        .last_run_ended("failed", "was killed by SIGKILL");
}

/// The app prints 80 MB, or 1 GB with `RUNNER_THOROUGH=1`, first in many lines and then in one.
#[test]
#[cfg(target_os = "linux")]
fn a_flood_of_output_is_capped_read_to_its_end_and_held_in_flat_memory() {
    let bytes = crate::support::quick_or_thorough(80_000_000, 1_000_000_000);
    for flood in [
        format!("yes {}", "a".repeat(999)),
        "tr '\\0' a < /dev/zero".into(),
    ] {
        let script = format!("{flood} | head -c {bytes}; echo; echo score 7");
        // This reads the runner's peak RSS. A step's parent is its keeper, whose parent is the runner.
        let peak = r#"grep VmHWM /proc/$(cut -d" " -f4 /proc/$PPID/stat)/status > peak"#;
        let settings = format!(
            "collectors.score = {{ kind = 'log', pattern = 'score (.*)' }}\nchecks.peak = {{ kind = 'exec', command = ['sh', '-c', '{peak}'] }}"
        );
        let project = scenario(&(shell(&script) + &settings));
        let output = project
            .apply()
            .exits(0)
            .says("the stdout log was truncated at 64 MiB");
        assert_eq!(output.metric("score"), 7.0);
        let log = project.path("out/runs/001-baseline/stdout.log");
        assert!(log.metadata().unwrap().len() < 65 * 1024 * 1024);
        let peak_kib: u64 = project
            .read("peak")
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        assert!(peak_kib < 70_000, "{peak_kib} KiB");
    }
}

#[test]
fn a_folder_that_stops_being_writable_gives_an_error_and_keeps_the_earlier_runs() {
    let app = shell("test {{ run.repetition }} = 2 && chmod 555 out/runs; true");
    let project = scenario(&(app + "protocol.repetitions = 3")).without_root();
    let output = project
        .apply()
        .exits(2)
        .says("cannot create")
        .says("Permission denied");
    assert_eq!(output.statuses(), ["ok", "ok"]);
    project.set_mode("out/runs", 0o777);
    assert_eq!(project.resume().exits(0).statuses(), ["ok"; 3]);
    project
        .run(&["apply", "scenario.toml", "--out", "/usr/results"])
        .exits(2)
        .says("cannot create /usr/results");
}

#[test]
fn cleaning_up_follows_no_link() {
    let script = "ln -s $PWD/mine $HOME/link; mkdir $HOME/locked; ln -s $PWD/mine $HOME/locked; chmod 0 $HOME/locked; rm -r $TMPDIR; ln -s $PWD/mine $TMPDIR";
    let project = scenario(&shell(script))
        .file("mine/keep", "this")
        .without_root();
    project.set_mode("mine", 0o777);
    project.apply().exits(0);
    assert_eq!(project.read("mine/keep"), "this");
    let permissions = project.path("mine").metadata().unwrap().permissions();
    assert_eq!(permissions.mode() & 0o777, 0o777);
}
