//! Placement, the preflight, taking turns, and bundles.

use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use crate::support::{scenario, shell};

#[test]
#[cfg(target_os = "linux")]
fn the_app_is_pinned_the_runner_keeps_off_and_teardown_is_not_confined() {
    const CPUS: &str = "grep Cpus_allowed_list /proc/self/status | cut -f2";
    let own = rustix::thread::sched_getaffinity(None).unwrap();
    let first = (0..).find(|cpu| own.is_set(*cpu)).unwrap();
    let steps = ["prepare", "teardown"].map(|key| {
        format!("{key} = [{{ kind = 'exec', command = ['sh', '-c', '{CPUS} > {key}'] }}]\n")
    });
    let app = shell(&format!(
        "{CPUS} > app; echo {{{{ placement.threads }}}} >> app"
    ));
    let project = scenario(&format!(
        "{app}{}placement.cpus = '{first}'",
        steps.concat()
    ));
    assert_eq!(
        project.apply().exits(0).each("placement"),
        [format!("CPUs {first}")]
    );
    assert!(
        project
            .read("out/report.md")
            .contains(&format!("**Placement:** CPUs {first}\n"))
    );
    assert_eq!(project.read("app"), format!("{first}\n1\n"));
    let all = duct::cmd!("sh", "-c", CPUS).read().unwrap();
    assert_eq!(project.read("teardown").trim(), all);
    assert_eq!(project.read("prepare").trim() == all, own.count() == 1);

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
        .says("fits one node");
}

#[test]
fn a_busy_host_is_waited_for_then_left_with_the_cause_and_resumed() {
    let mark = format!("600.{}", std::process::id());
    let project = scenario(&format!(
        "{}preflight = {{ competing = ['sleep {mark}'], wait = '100ms' }}",
        shell("true")
    ));
    let mut competitor = Command::new("sleep").arg(&mark).spawn().unwrap();
    let ran = project.apply();
    competitor.kill().and_then(|()| competitor.wait()).unwrap();
    assert!(
        ran.exits(75)
            .says(&format!("the host is busy: sleep ({})", competitor.id()))
            .says("--resume out")
            .runs()
            .is_empty()
    );
    assert_eq!(project.resume().exits(0).each("status"), ["ok"]);

    project
        .apply_with(&["--set", "preflight.min_free_memory=900 TB"])
        .exits(75)
        .says("900 TB must be");
    project
        .apply_with(&["--set", "preflight.max_load=100000"])
        .exits(0);
    let mut spinner = Command::new("sh")
        .args(["-c", "while :; do :; done"])
        .spawn()
        .unwrap();
    let ran = project.apply_with(&["--set", "preflight.max_load=0.05"]);
    spinner.kill().and_then(|()| spinner.wait()).unwrap();
    ran.exits(75).says("CPUs busy");
}

#[test]
fn two_applies_on_one_host_take_turns() {
    let project = scenario(&shell(
        "mkdir measuring || exit; touch up; until test -e go; do sleep 0.02; done; rmdir measuring",
    ));
    let first = project.start(&[]);
    project.wait_for("up");
    let other = |out, wait| {
        project
            .command(&["apply", "scenario.toml", "--out", out, "--set", wait])
            .spawn()
            .unwrap()
    };
    let (patient, hasty) = (
        other("second", "preflight.wait=1h"),
        other("third", "preflight.wait=0s")
            .wait_with_output()
            .unwrap(),
    );
    assert_eq!(hasty.status.code(), Some(75));
    assert!(String::from_utf8_lossy(&hasty.stderr).contains("another apply is measuring"));
    std::fs::write(project.path("go"), "").unwrap();
    assert_eq!(patient.wait_with_output().unwrap().status.code(), Some(0));
    project.finish(first).exits(0);
}

#[test]
fn a_bundle_is_started_through_its_own_program_with_the_home_redirected() {
    let info = "<plist version=\"1.0\"><dict><key>CFBundleExecutable</key><string>Inner</string></dict></plist>";
    let project = scenario(
        "artifacts.baseline.path = 'My App.app'\nlaunch.command = ['{{ artifact.path }}', '{{ run.home }}']",
    )
    .file("My App.app/Contents/Info.plist", info)
    .file("My App.app/Contents/MacOS/Inner", "#!/bin/sh\ntest \"$CFFIXED_USER_HOME\" = \"$1\"");
    std::fs::set_permissions(
        project.path("My App.app/Contents/MacOS/Inner"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    project.apply().exits(0);
    project
        .file("My App.app/Contents/Info.plist", "<plist><dict/></plist>")
        .apply()
        .exits(2)
        .says("names no CFBundleExecutable");
}
