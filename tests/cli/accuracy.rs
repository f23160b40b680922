//! The `process` collector against loads of known cost, with margins that a busy machine keeps.

use std::process::{Command, Stdio};

use serde_json::Value;

use crate::support::{Project, RUNNER, assert_between, sample_app, scenario, shell};

fn self_test(project: &Project, more: &[&str]) {
    let ran = project.run(&[&["doctor", "--json", "--window", "3s"], more].concat());
    let trials: Vec<Value> =
        serde_json::from_str(&ran.stdout).unwrap_or_else(|_| panic!("{}", ran.stderr));
    assert_eq!(trials.len(), 13);
    for trial in trials {
        match trial["tolerance"].as_f64() {
            // In 3 s, one probe across an edge or the 10 ms ticks of its parent's counter are a large share.
            Some(_) if trial["load"].as_str().unwrap().contains("probe") => {
                assert_between(trial["error"].as_f64().unwrap(), -0.7, 0.7)
            }
            Some(_) => assert_between(trial["error"].as_f64().unwrap(), -0.2, 0.2),
            None => assert_eq!(trial["met"], true, "{trial}"),
        }
    }
}

#[test]
fn the_self_test_holds_with_the_best_sources() {
    self_test(&Project::empty(), &[]);
}

#[test]
fn the_self_test_holds_without_privilege() {
    self_test(&Project::empty().without_root(), &["--unprivileged"]);
}

#[test]
#[cfg(target_os = "linux")]
fn doctor_says_what_would_enable_a_missing_source() {
    Project::empty()
        .without_root()
        .run(&["doctor", "--no-self-test"])
        .exits(0)
        .says("CAP_NET_ADMIN")
        .says("DISPLAY is not set");
}

#[test]
fn warm_up_work_and_its_peak_stay_out_of_the_window() {
    let script = "{{ runner.exe }} sample-app --workers=0 --startup-work=400ms --exit-after=0s --log=/dev/null >/dev/null; \
                  head -c 1000000 /dev/zero > /dev/null; \
                  exec {{ runner.exe }} sample-app --workers=0 --threads=0 --startup-work=400ms --model=200MB --keep-alive=1ms";
    let body = shell(script)
        + "launch.ready = { kind = 'log', pattern = 'unloaded' }\nprotocol = { warmup = '200ms', steady = '500ms' }";
    for project in [scenario(&body), scenario(&body).without_root()] {
        let ran = project.apply().exits(0);
        assert_between(ran.metric("cpu_time"), 0.0, 0.1);
        assert_between(ran.metric("rss.max"), 1e6, 100e6);
        assert_between(ran.metric("writes"), 0.0, 1000.0);
    }
}

#[test]
fn groups_split_the_tree_and_an_empty_one_is_absent() {
    let groups = "collectors.app = { kind = 'process', groups = { workers.cmdline = '--role worker', none.name = '^nothing$' } }\n";
    let ran = scenario(
        &(sample_app("--workers=3 --threads=1 --poll=20ms --work=1ms")
            + groups
            + "protocol.steady = '1s'"),
    )
    .apply()
    .exits(0);
    assert_eq!(
        [
            ran.metric("processes"),
            ran.metric("workers.processes"),
            ran.metric("none.processes")
        ],
        [4.0, 3.0, 0.0]
    );
    assert_between(ran.metric("workers.cpu") / ran.metric("cpu"), 0.6, 0.9);
    assert_eq!(ran.absent("none.cpu"), "no process matched the group");
    let window = &ran.runs()[0]["windows"][0];
    let rows: f64 = window["processes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["metrics"]["cpu"].as_f64().unwrap())
        .sum();
    assert_between(rows / ran.metric("cpu"), 0.9, 1.1);
    assert!(window["runner_cpu"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_tree_larger_than_the_descriptor_limit_is_counted_whole() {
    let app = shell("i=0; while [ $i -lt 200 ]; do sleep 600 & i=$((i+1)); done; echo up; wait");
    let project = scenario(
        &(app
            + "launch.ready = { kind = 'log', pattern = 'up' }\nprotocol = { steady = '300ms', interval = '100ms' }"),
    );
    let mut limited = Command::new("sh");
    limited
        .args([
            "-c",
            "ulimit -n 160 && exec \"$0\" apply scenario.toml --out out",
            RUNNER,
        ])
        .current_dir(project.path(""));
    let ran = project.finish(
        limited
            .env("TMPDIR", project.path("tmp"))
            .env("RUNNER_LOCK", project.path("lock"))
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap(),
    );
    assert_eq!(ran.exits(0).metric("processes"), 201.0);
}

#[test]
fn an_attached_process_is_measured_and_left_running() {
    let mark = format!("--log=/dev/null{}", std::process::id());
    let mut app = Command::new(RUNNER)
        .args([
            "sample-app",
            "--workers=2",
            "--threads=1",
            "--poll=20ms",
            "--work=1ms",
            &mark,
        ])
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let mut lines = std::io::BufRead::lines(std::io::BufReader::new(app.stdout.take().unwrap()));
    lines.find(|line| line.as_ref().unwrap().contains("listening"));
    let attach = |how: String| {
        scenario(&format!("attach.{how}\nprotocol.steady = '1s'"))
            .file("app.pid", &format!("{}\n", app.id()))
            .apply()
    };
    let results = [
        attach(format!("pid = {}", app.id())),
        attach("pid_file = 'app.pid'".into()),
        attach(format!("cmdline = '{mark}( |$)'")),
    ];
    let still_running = app.try_wait().unwrap().is_none();
    app.kill().and_then(|()| app.wait()).unwrap();
    assert!(still_running);
    for ran in results.map(|ran| ran.exits(0)) {
        assert_eq!(ran.metric("processes"), 3.0);
        assert_between(ran.metric("cpu"), 7.0, 30.0);
    }
    scenario(&format!(
        "attach.cmdline = '{mark}x'\nprotocol.steady = '1s'"
    ))
    .apply()
    .exits(2)
    .says("no running process matches");
}
