//! The `process` collector against loads of known cost, with margins wide enough for a busy
//! machine.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::support::{Project, RUNNER, assert_between, kill_and_wait, sample_app, scenario, shell};

/// Runs `doctor`'s self-test, and asserts that each trial measured its known load well enough.
fn assert_self_test_holds(project: &Project, extra_args: &[&str]) {
    let args = [&["doctor", "--json", "--window", "3s"], extra_args].concat();
    let report = project.run(&args).stdout_json();
    let trials = report.as_array().unwrap();
    assert_eq!(trials.len(), 14);
    for trial in trials {
        if trial["tolerance"].as_f64().is_none() {
            assert_eq!(trial["met"], true, "{trial}");
            continue;
        }
        // In a window of only 3 s, one short-lived probe that straddles an edge is a large share
        // of the total, and so is a 10 ms tick of its parent's counter.
        let is_probe = trial["load"].as_str().unwrap().contains("probe");
        let max_error = if is_probe { 0.7 } else { 0.2 };
        assert_between(trial["error"].as_f64().unwrap(), -max_error, max_error);
    }
}

#[test]
fn the_self_test_holds_with_the_best_sources() {
    assert_self_test_holds(&Project::empty(), &[]);
}

#[test]
fn the_self_test_holds_without_privilege() {
    assert_self_test_holds(&Project::empty().without_root(), &["--unprivileged"]);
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
        let output = project.apply().exits(0);
        assert_between(output.metric("cpu_time"), 0.0, 0.1);
        assert_between(output.metric("rss.max"), 1e6, 100e6);
        assert_between(output.metric("writes"), 0.0, 1000.0);
    }
}

#[test]
fn groups_split_the_tree_and_an_empty_one_is_absent() {
    let groups = "collectors.app = { kind = 'process', groups = { workers.cmdline = '--role worker', none.name = '^nothing$' } }\n";
    let body = sample_app("--workers=3 --threads=1 --poll=20ms --work=1ms")
        + groups
        + "protocol.steady = '1s'";
    let output = scenario(&body).apply().exits(0);
    assert_eq!(output.metric("processes"), 4.0);
    assert_eq!(output.metric("workers.processes"), 3.0);
    assert_eq!(output.metric("none.processes"), 0.0);
    assert_between(
        output.metric("workers.cpu") / output.metric("cpu"),
        0.6,
        0.9,
    );
    assert_eq!(
        output.absent_reason("none.cpu"),
        "no process matched the group"
    );
    let window = &output.runs()[0]["windows"][0];
    let cpu_of_all_rows: f64 = window["processes"]
        .as_array()
        .unwrap()
        .iter()
        .map(|row| row["metrics"]["cpu"].as_f64().unwrap())
        .sum();
    assert_between(cpu_of_all_rows / output.metric("cpu"), 0.9, 1.1);
    assert!(window["runner_cpu"].as_f64().unwrap() > 0.0);
}

#[test]
fn a_tree_larger_than_the_descriptor_limit_is_counted_whole() {
    let app = shell("i=0; while [ $i -lt 200 ]; do sleep 600 & i=$((i+1)); done; echo up; wait");
    let body = app
        + "launch.ready = { kind = 'log', pattern = 'up' }\nprotocol = { steady = '300ms', interval = '100ms' }";
    let project = scenario(&body);
    let script = "ulimit -n 160 && exec \"$0\" apply scenario.toml --out out";
    let runner = Command::new("sh")
        .args(["-c", script, RUNNER])
        .current_dir(project.path(""))
        .env("TMPDIR", project.path("tmp"))
        .env("RUNNER_LOCK", project.path("lock"))
        .stdout(Stdio::piped())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    assert_eq!(project.finish(runner).exits(0).metric("processes"), 201.0);
}

/// Starts the sample app with two workers, outside any runner, and waits until it is ready. Its
/// stdout stays open, so that it can go on writing.
fn start_sample_app(extra_flag: &str) -> Child {
    let mut app = Command::new(RUNNER)
        .args([
            "sample-app",
            "--workers=2",
            "--threads=1",
            "--poll=20ms",
            "--work=1ms",
        ])
        .arg(extra_flag)
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    for line in BufReader::new(app.stdout.as_mut().unwrap()).lines() {
        if line.unwrap().contains("listening") {
            break;
        }
    }
    app
}

#[test]
fn an_attached_process_is_measured_and_left_running() {
    // This flag makes the app's command line unlike that of any other process.
    let mark = format!("--log=/dev/null{}", std::process::id());
    let mut app = start_sample_app(&mark);
    let attach = |selector: String| {
        scenario(&format!("attach.{selector}\nprotocol.steady = '1s'"))
            .file("app.pid", &format!("{}\n", app.id()))
            .apply()
    };
    let outputs = [
        attach(format!("pid = {}", app.id())),
        attach("pid_file = 'app.pid'".into()),
        attach(format!("cmdline = '{mark}( |$)'")),
    ];
    let still_running = app.try_wait().unwrap().is_none();
    kill_and_wait(&mut app);
    assert!(still_running);
    for output in outputs {
        let output = output.exits(0);
        assert_eq!(output.metric("processes"), 3.0);
        assert_between(output.metric("cpu"), 7.0, 30.0);
    }
    scenario(&format!(
        "attach.cmdline = '{mark}x'\nprotocol.steady = '1s'"
    ))
    .apply()
    .exits(2)
    .says("no running process matches");
}

#[test]
#[cfg(target_os = "linux")]
fn without_root_a_short_lived_child_gets_an_exact_alternative_and_the_command_that_grants_access() {
    // The step makes the shell run one child, which ends long before the window's closing sample.
    let script = "trap '/bin/true; echo done' USR1; echo up; sleep 600 & while :; do wait; done";
    let body = shell(script)
        + "launch.ready = { kind = 'log', pattern = 'up' }\nprotocol.interval = '1 min'\n\
           collectors.app = { kind = 'process', groups = { shell.name = '^sh$', probe.name = '^true$' } }\n\
           gates.wakeups = { metric = 'p.wakeups', max = '1e9/s' }\n\
           [[phases]]\nname = 'p'\nsteps = [{ kind = 'signal', signal = 'USR1' }, { kind = 'log', pattern = 'done' }]";
    let output = scenario(&body)
        .without_root()
        .apply_with(&["--unprivileged"])
        .exits(3)
        .says("p.shell.wakeups is exact, and can be gated instead")
        .says("setcap cap_net_admin");
    let reason = output.absent_reason("p.probe.cpu");
    assert!(reason.contains("too short-lived to be named"), "{reason}");
}
