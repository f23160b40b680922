//! Where a change comes from: processes by role, threads by name, leaks and the start-up.

use serde_json::Value;

use crate::support::{
    Project, RunnerOutput, assert_between, repository, sample_app, scenario, shell,
};

/// A project with the program `app`, whose options tests/fixtures/service.c describes.
fn with_service(body: &str) -> Project {
    let project = scenario(body);
    let source = repository("tests/fixtures/service.c");
    let compiler = duct::cmd!("cc", "-pthread", "-o", project.path("app"), source);
    compiler.run().unwrap();
    project
}

fn comparison<'a>(output: &'a RunnerOutput, metric: &str) -> &'a Value {
    let mut comparisons = output.summary["comparisons"].as_array().unwrap().iter();
    comparisons
        .find(|comparison| comparison["metric"] == metric)
        .unwrap()
}

const TWO_ARMS: &str = "protocol = { warmup = '300ms', steady = '1s', interval = '100ms', repetitions = 5, max_repetitions = 20, order = 'together' }
artifacts = { baseline.vars.change = '', candidate.vars.change = '' }
";

#[test]
#[cfg(target_os = "linux")]
fn a_new_timer_is_traced_to_its_process_and_thread() {
    let app = shell("./app indexer & ./app scheduler {{ vars.change }} & ./app mailer & wait");
    let project = with_service(&format!(
        "{app}{TWO_ARMS}gates.wakeups.max_regression = '5%'"
    ));
    let output = project
        .apply_with(&[
            "--set",
            "artifacts.candidate.vars.change=--timer",
            "--format",
            "pr-comment",
        ])
        .exits(1)
        .says("in `app scheduler`, in the new thread `health-check`");
    let top = &comparison(&output, "wakeups")["contributions"][0];
    assert_eq!(
        (&top["name"], &top["presence"]),
        (&"app scheduler".into(), &"both".into())
    );
    assert_between(top["share"].as_f64().unwrap(), 0.8, 1.2);
    assert_eq!(top["threads"][0]["presence"], "new");
    assert!(
        project
            .read("out/report.md")
            .contains("| health-check (new) | 0/s |")
    );
    assert!(
        project
            .read("out/report.html")
            .contains("Where it got worse")
    );
    project
        .run(&["report", "out", "--format", "text"])
        .says("wakeups of candidate: +");
}

#[test]
fn a_build_under_another_file_name_is_the_same_process_and_a_new_process_is_marked() {
    let app = shell(
        "{{ artifact.path }} main & {{ 'exec ./app helper --timer' if vars.change else 'wait' }}",
    );
    let project = with_service(&format!(
        "{app}{TWO_ARMS}gates.wakeups.max_regression = '5%'"
    ));
    std::fs::copy(project.path("app"), project.path("app-old")).unwrap();
    let artifacts = [
        "--artifact=baseline=./app-old",
        "--artifact=candidate=./app",
    ];
    let output = project
        .apply_with(&[
            artifacts[0],
            artifacts[1],
            "--set=artifacts.candidate.vars.change=yes",
        ])
        .exits(1)
        .says("the new process `app helper`");
    let contributions = comparison(&output, "wakeups")["contributions"]
        .as_array()
        .unwrap();
    assert!(
        contributions
            .iter()
            .all(|part| part["name"] != "app-old main")
    );
}

#[test]
fn a_leak_fails_a_gate_on_growth_and_a_sawtooth_does_not() {
    let growth = |option: &str| {
        let protocol = "protocol = { warmup = '500ms', steady = '4s', interval = '50ms' }";
        let gate = "collectors.p = { kind = 'process', groups.leaky.cmdline = 'leaky' }\n\
            gates.'leaky.private.growth'.max = '75 kB/s'";
        with_service(&format!(
            "launch.command = ['./app', 'leaky', '{option}']\n{protocol}\n{gate}"
        ))
        .apply()
    };
    assert_between(
        growth("--leak").exits(1).metric("private.growth"),
        110e3,
        190e3,
    );
    growth("--sawtooth").exits(0);
}

#[test]
fn growth_is_absent_with_too_few_samples() {
    let output = scenario(&(sample_app("") + "protocol.steady = '100ms'"))
        .apply()
        .exits(0);
    assert!(
        output
            .absent_reason("private.growth")
            .contains("needs 4 samples")
    );
}

#[test]
fn the_startup_ends_at_ready() {
    let before = "head -c 3000000 /dev/zero > /dev/null; sleep 0.2; echo up";
    let after = "sleep 2; head -c 90000000 /dev/zero > /dev/null; exec sleep 600";
    let app = shell(&format!("{before}; {after}"));
    let collector =
        "collectors.p = { kind = 'process', startup = true }\nprotocol.steady = '2500ms'\n";
    let ready = "launch.ready = { kind = 'log', pattern = 'up' }";
    let output = scenario(&format!("{app}{collector}{ready}"))
        .apply()
        .exits(0);
    assert!(output.metric("startup.time") >= 0.2 && output.metric("startup.cpu_time") > 0.0);
    if cfg!(target_os = "linux") {
        assert_between(output.metric("startup.reads"), 3e6, 3.1e6);
        assert_between(output.metric("startup.writes"), 3e6, 3.1e6);
    }
    scenario(&format!("{app}{collector}"))
        .apply()
        .exits(2)
        .says("`startup` needs `launch.ready`");
}
