//! Apps that misbehave, and disks that do. Every test also asserts that nothing is left behind.

use std::os::unix::fs::PermissionsExt;

use rustix::process::Signal;

use crate::support::{scenario, shell, signal};

#[test]
fn an_app_that_resists_its_end_is_still_measured_and_ended() {
    let window = "launch.ready = { kind = 'file', path = 'up' }\nlaunch.stop.grace = '200ms'\nprotocol.steady = '200ms'";
    for (script, more, note) in [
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
        for sources in [&[][..], &["--unprivileged"]] {
            let ran = scenario(&(shell(script) + more))
                .apply_with(sources)
                .exits(0)
                .says(note);
            assert!(
                ran.metric("wall_time") > 0.0
                    && (ran.metric("cpu_time") > 0.0 || !script.contains("while")),
                "{script}"
            );
        }
    }
}

#[test]
fn a_kill_from_outside_is_told_from_exit_137() {
    let project = scenario(
        &(shell("echo $$ > pid.new; mv pid.new pid; exec sleep 600") + "protocol.steady = '1h'"),
    );
    let runner = project.start(&[]);
    project.wait_for("pid");
    signal(
        project.read("pid").trim().parse::<i32>().unwrap(),
        Signal::KILL,
    );
    project
        .finish(runner)
        .exits(1)
        .ended("failed", "was killed by SIGKILL");
}

/// `RUNNER_THOROUGH=1` makes it 1 GB.
#[test]
#[cfg(target_os = "linux")]
fn a_flood_of_output_is_capped_read_to_its_end_and_held_in_flat_memory() {
    let bytes = crate::support::effort(80_000_000, 1_000_000_000);
    for flood in [
        format!("yes {}", "a".repeat(999)),
        "tr '\\0' a < /dev/zero".into(),
    ] {
        let script = format!("{flood} | head -c {bytes}; echo; echo score 7");
        // A step's parent is its keeper, whose parent is the runner.
        let peak = r#"grep VmHWM /proc/$(cut -d" " -f4 /proc/$PPID/stat)/status > peak"#;
        let more = format!(
            "collectors.score = {{ kind = 'log', pattern = 'score (.*)' }}\nchecks.peak = {{ kind = 'exec', command = ['sh', '-c', '{peak}'] }}"
        );
        let project = scenario(&(shell(&script) + &more));
        assert_eq!(
            project
                .apply()
                .exits(0)
                .says("the stdout log was cut off at 64 MiB")
                .metric("score"),
            7.0
        );
        assert!(
            project
                .path("out/runs/001-baseline/stdout.log")
                .metadata()
                .unwrap()
                .len()
                < 65 << 20
        );
        let kib: u64 = project
            .read("peak")
            .split_whitespace()
            .nth(1)
            .unwrap()
            .parse()
            .unwrap();
        assert!(kib < 70_000, "{kib} KiB");
    }
}

#[test]
fn a_folder_that_stops_being_writable_gives_an_error_and_keeps_the_earlier_runs() {
    let project = scenario(
        &(shell("test {{ run.repetition }} = 2 && chmod 555 out/runs; true")
            + "protocol.repetitions = 3"),
    )
    .without_root();
    let ran = project
        .apply()
        .exits(2)
        .says("cannot create")
        .says("Permission denied");
    assert_eq!(ran.each("status"), ["ok", "ok"]);
    std::fs::set_permissions(project.path("out/runs"), PermissionsExt::from_mode(0o777)).unwrap();
    assert_eq!(project.resume().exits(0).each("status"), ["ok"; 3]);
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
    std::fs::set_permissions(project.path("mine"), PermissionsExt::from_mode(0o777)).unwrap();
    project.apply().exits(0);
    assert_eq!(
        (
            project.read("mine/keep"),
            project
                .path("mine")
                .metadata()
                .unwrap()
                .permissions()
                .mode()
                & 0o777
        ),
        ("this".into(), 0o777)
    );
}
