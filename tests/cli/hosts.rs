//! CPU placement, the preflight checks, the host lock, and macOS app bundles.

use std::process::Command;

use crate::support::{kill_and_wait, scenario, shell};

#[test]
#[cfg(target_os = "linux")]
fn the_app_is_pinned_the_runner_keeps_off_and_teardown_is_not_confined() {
    const PRINT_AFFINITY: &str = "grep Cpus_allowed_list /proc/self/status | cut -f2";
    let allowed_cpus = rustix::thread::sched_getaffinity(None).unwrap();
    let app_cpu = (0..).find(|cpu| allowed_cpus.is_set(*cpu)).unwrap();
    // The app and each step write their CPU affinity to a file that is named after them.
    let mut body = shell(&format!(
        "{PRINT_AFFINITY} > app; echo {{{{ placement.threads }}}} >> app"
    ));
    for key in ["prepare", "teardown"] {
        body += &format!(
            "{key} = [{{ kind = 'exec', command = ['sh', '-c', '{PRINT_AFFINITY} > {key}'] }}]\n"
        );
    }
    body += &format!("placement.cpus = '{app_cpu}'");
    let project = scenario(&body);

    let output = project.apply().exits(0);
    assert_eq!(
        output.field_of_each_run("placement"),
        [format!("CPUs {app_cpu}")]
    );
    let report = project.read("out/report.md");
    assert!(report.contains(&format!("**Placement:** CPUs {app_cpu}\n")));
    assert_eq!(project.read("app"), format!("{app_cpu}\n1\n"));
    let unrestricted = duct::cmd!("sh", "-c", PRINT_AFFINITY).read().unwrap();
    assert_eq!(project.read("teardown").trim(), unrestricted);
    // `prepare` stays off the app's CPU, unless there is no other.
    assert_eq!(
        project.read("prepare").trim() == unrestricted,
        allowed_cpus.count() == 1
    );

    project
        .apply_with(&["--set", "placement.cpus=0,1023"])
        .exits(2)
        .says("on this host");
    project
        .apply_with(&["--set", "placement.node=999"])
        .exits(2)
        .says("no NUMA node 999");
    let auto =
        scenario(&(shell("true") + "inputs.model.path = 'base.toml'\nplacement.auto = 'model'"));
    auto.run(&["plan", "scenario.toml"])
        .exits(0)
        .says("fits in one NUMA node");
}

#[test]
fn a_busy_host_is_waited_for_then_left_with_the_cause_and_resumed() {
    // This duration makes the command line unlike that of any other process.
    let mark = format!("600.{}", std::process::id());
    let project = scenario(&format!(
        "{}preflight = {{ competing = ['sleep {mark}'], wait = '100ms' }}",
        shell("true")
    ));
    let mut competitor = Command::new("sleep").arg(&mark).spawn().unwrap();
    let output = project.apply();
    kill_and_wait(&mut competitor);
    let output = output
        .exits(75)
        .says(&format!("the host is busy: sleep ({})", competitor.id()))
        .says("--resume out");
    assert!(output.runs().is_empty());
    assert_eq!(project.resume().exits(0).statuses(), ["ok"]);

    project
        .apply_with(&["--set", "preflight.min_free_memory=900 TB"])
        .exits(75)
        .says("900 TB is required");
    project
        .apply_with(&["--set", "preflight.max_load=100000"])
        .exits(0);
    let mut spinner = Command::new("sh")
        .args(["-c", "while :; do :; done"])
        .spawn()
        .unwrap();
    let output = project.apply_with(&["--set", "preflight.max_load=0.05"]);
    kill_and_wait(&mut spinner);
    output.exits(75).says("CPUs busy");
}

#[test]
fn two_applies_on_one_host_take_turns() {
    let project = scenario(&shell(
        "mkdir measuring || exit; touch up; until test -e go; do sleep 0.02; done; rmdir measuring",
    ));
    let first = project.start_apply(&[]);
    project.wait_for_file("up");
    let start_another = |out, wait| {
        project
            .command(&["apply", "scenario.toml", "--out", out, "--set", wait])
            .spawn()
            .unwrap()
    };
    let patient = start_another("second", "preflight.wait=1h");
    let impatient = start_another("third", "preflight.wait=0s")
        .wait_with_output()
        .unwrap();
    assert_eq!(impatient.status.code(), Some(75));
    assert!(String::from_utf8_lossy(&impatient.stderr).contains("another `apply` is running"));
    project.write("go", "");
    assert_eq!(patient.wait_with_output().unwrap().status.code(), Some(0));
    project.finish(first).exits(0);
}

#[test]
fn a_bundle_is_started_through_its_own_program_with_the_home_redirected() {
    let info = "<plist version=\"1.0\"><dict><key>CFBundleExecutable</key><string>Inner</string></dict></plist>";
    let body = "artifacts.baseline.path = 'My App.app'\nlaunch.command = ['{{ artifact.path }}', '{{ run.home }}']";
    let program = "#!/bin/sh\ntest \"$CFFIXED_USER_HOME\" = \"$1\"";
    let project = scenario(body)
        .file("My App.app/Contents/Info.plist", info)
        .file("My App.app/Contents/MacOS/Inner", program);
    project.set_mode("My App.app/Contents/MacOS/Inner", 0o755);
    project.apply().exits(0);
    project
        .file("My App.app/Contents/Info.plist", "<plist><dict/></plist>")
        .apply()
        .exits(2)
        .says("has no CFBundleExecutable");
}

#[test]
#[cfg(target_os = "linux")]
fn a_large_input_is_hashed_again_only_after_a_change() {
    let project = crate::support::scenario_with_large_input();
    crate::support::assert_model_is_hashed_only_when_changed(&project, &[]);
    assert_eq!(project.count_entries("cache/perf-runner/hashes"), 1);
}
