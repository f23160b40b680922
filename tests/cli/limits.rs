//! The limits on a whole job. Past one, a command must refuse, and not hang, abort or fill the disk.

use crate::support::{Project, scenario, shell};

const LAUNCH: &str = "launch.command = ['true']\n";

/// `count` lines, in which each `#` is the line's number.
fn numbered(count: usize, line: &str) -> String {
    (0..count)
        .map(|number| line.replace('#', &number.to_string()) + "\n")
        .collect()
}

fn matrix(cases: usize) -> String {
    format!("matrix.k = {:?}\n", Vec::from_iter(0..cases))
}

fn with_argument(template: &str) -> String {
    format!("launch.command = ['true', \"{template}\"]\n")
}

#[track_caller]
fn assert_refused(body: &str, message: &str) {
    let project = scenario(body);
    for command in ["validate", "plan"] {
        project
            .run(&[command, "scenario.toml"])
            .exits(2)
            .says(message);
    }
}

#[test]
fn regexes_share_one_limit_and_a_repeated_one_counts_once() {
    let check = r"checks.c# = { kind = 'log', pattern = '(?i)[a][b][c][d]NUMBER' }";
    let repeated = LAUNCH.to_owned() + &numbered(100, check);
    scenario(&repeated)
        .run(&["validate", "scenario.toml"])
        .exits(0);
    let distinct = LAUNCH.to_owned() + &numbered(100, &check.replace("NUMBER", "#"));
    assert_refused(&distinct, "regexes exceed the limit of 64 MiB");
}

#[test]
fn the_compiled_size_of_regexes_counts() {
    let checks = numbered(
        100,
        "checks.c# = { kind = 'log', pattern = '(a{500}){100}#' }",
    );
    scenario(&(LAUNCH.to_owned() + &checks))
        .run(&["validate", "scenario.toml"])
        .exits(2)
        .says("regexes exceed the limit of 64 MiB");
}

#[test]
fn templates_share_one_limit_over_cases_and_the_scenarios_of_a_suite() {
    let costly = with_argument("{{ ('x' * 600000)[0] }}");
    assert_refused(
        &(matrix(400) + &costly),
        "20000000 evaluation steps in total",
    );

    let suite = "format = 1\nname = 's'\n".to_owned()
        + &numbered(10, "suite.scenarios.s#.path = 'scenario.toml'");
    let project = scenario(&(matrix(40) + &costly)).file("suite.toml", &suite);
    project.run(&["validate", "scenario.toml"]).exits(0);
    for arguments in [
        &["validate", "suite.toml"][..],
        &["apply", "suite.toml", "--out", "out"],
    ] {
        project
            .run(arguments)
            .exits(2)
            .says("evaluation steps in total");
    }
}

#[test]
fn what_each_case_repeats_is_limited() {
    let large_variable = format!("vars.text = '{}'\n", "x".repeat(500_000));
    assert_refused(
        &(matrix(1000) + LAUNCH + &large_variable),
        "limit of 256 MiB in total",
    );

    // `plan` leaves out a command that it cannot render, but must not hide the limit that way.
    scenario(&(matrix(1000) + &with_argument(&"x".repeat(500_000))))
        .run(&["plan", "scenario.toml"])
        .exits(2)
        .says("limit of 256 MiB in total");
}

#[test]
fn profiles_cannot_multiply_the_text_without_limit() {
    let padding = format!("# {}\n", "x".repeat(1_000_000));
    let project = scenario(&(padding + LAUNCH + &numbered(50, "profiles.p# = {}")));
    for arguments in [
        &["validate", "scenario.toml"][..],
        &["diff", "base.toml", "scenario.toml"],
    ] {
        project
            .run(arguments)
            .exits(2)
            .says("limit of 8 MiB in total");
    }
}

#[test]
fn a_template_cannot_abort_or_hang_a_check() {
    let chain = format!("{{{{ vars.a{} }}}}", "+1".repeat(100_000));
    assert_refused(&with_argument(&chain), "limit of 500 words and symbols");
    scenario(&with_argument(&chain))
        .run(&["diff", "base.toml", "scenario.toml"])
        .exits(0);

    let holds_itself = "{% set ns = namespace() %}{% set ns.x = ns %}{{ ns }}";
    assert_refused(
        &with_argument(holds_itself),
        "exceeds the limit of the stack",
    );
    let doubled = "{% set a = 1 %}".to_owned() + &"{% set a = [a, a] %}".repeat(60) + "{{ a }}";
    assert_refused(&with_argument(&doubled), "of CPU time in total");
    let slow_to_compile = "{{ 2 in [1] * 99999999 }}".repeat(10);
    assert_refused(&with_argument(&slow_to_compile), "of CPU time in total");
}

#[test]
fn a_report_template_that_holds_itself_is_refused() {
    let holds_itself = "{% set ns = namespace() %}{% set ns.x = ns %}{{ ns }}";
    let project = scenario("launch.command = ['true']").file("report.j2", holds_itself);
    project
        .apply_with(&["--template", "report.j2"])
        .exits(2)
        .says("contains itself");
    assert!(project.path("out/summary.json").exists());
}

#[test]
fn a_duration_that_would_overflow_is_refused() {
    let sleeps = "{ kind = 'sleep', duration = '8000h' }, ".repeat(200);
    let phase = format!("phases = [{{ name = 'p', repeat = 4000000000, steps = [{sleeps}] }}]");
    assert_refused(
        &(LAUNCH.to_owned() + &phase),
        "longer than the limit of 10 years",
    );
}

fn with_pipe(project: Project, name: &str) -> Project {
    duct::cmd!("mkfifo", project.path(name)).run().unwrap();
    project
}

#[test]
fn a_pipe_or_a_device_is_refused_as_any_file() {
    let refusal = "not a regular file";
    let project = with_pipe(scenario(LAUNCH), "pipe");
    project.apply().exits(0);
    for file in ["pipe", "/dev/zero"] {
        project.run(&["validate", file]).exits(2).says("not a file");
        project
            .run(&["report", "out", "--template", file])
            .exits(2)
            .says(refusal);
        project.run(&["compare", file, file]).exits(2);
    }
    std::fs::remove_file(project.path("out/runs.jsonl")).unwrap();
    with_pipe(project, "out/runs.jsonl")
        .run(&["report", "out"])
        .exits(2)
        .says(refusal);

    let steady = "protocol.steady = '100ms'\n";
    let prompts =
        "setup = [{ kind = 'llm', url = 'http://127.0.0.1:1/completions', prompts = 'pipe' }]";
    for body in [
        format!("{steady}attach.pid_file = 'pipe'"),
        format!("{steady}launch.command = ['sleep', '60']\n{prompts}"),
    ] {
        with_pipe(scenario(&body), "pipe").apply().says(refusal);
    }
    let json =
        format!("{LAUNCH}collectors.j = {{ kind = 'json', file = 'pipe', metrics.m.path = 'm' }}");
    let output = with_pipe(scenario(&json), "pipe").apply();
    assert!(output.stdout.contains(refusal) || output.summary.to_string().contains(refusal));
}

#[test]
fn a_report_template_has_limits_too() {
    let project = scenario(LAUNCH)
        .file("chain.j2", &format!("{{{{ 1{} }}}}", "+1".repeat(100_000)))
        .file(
            "large.j2",
            "{% for i in range(20) %}{{ 'x' * 90000000 }}{% endfor %}",
        );
    project.apply().exits(0);
    let report = |template| {
        project
            .run(&["report", "out", "--template", template])
            .exits(2)
    };
    report("chain.j2").says("limit of 500 words and symbols");
    report("large.j2").says("fuel");
}

#[test]
fn the_steps_of_a_run_and_the_streams_of_a_service_share_the_limit_of_their_log() {
    let flood = "yes $(printf %0999d 0) | head -c 40000000";
    let step = format!("{{ kind = 'exec', command = ['sh', '-c', '{flood}'] }}");
    let project = scenario(&format!(
        "{}prepare = [{step}, {step}]\n\
        services.s.command = ['sh', '-c', '{flood}; {flood} >&2; touch done; sleep 600']\n\
        services.s.ready = {{ kind = 'file', path = 'done', timeout = '2 min' }}",
        shell("true")
    ));
    project
        .apply()
        .exits(0)
        .says("the steps log was truncated at 64 MiB")
        .says("the service-s log was truncated at 64 MiB");
    for log in ["steps.log", "service-s.log"] {
        let path = project.path("out/runs/001-baseline").join(log);
        assert!(path.metadata().unwrap().len() < 65 << 20);
    }
}

#[test]
fn a_stalled_collector_is_not_asked_again() {
    let project = scenario(
        "launch.command = ['sleep', '600']\n\
        phases = [{ name = 'a', steady = '100ms' }, { name = 'b', steady = '100ms' }]\n\
        collectors.c = { kind = 'command', command = ['sleep', '600'], timeout = '200ms' }",
    );
    let output = project.apply();
    assert!(output.absent_reason("b.c").contains("not asked again"));
}

#[test]
fn a_run_is_excluded_if_a_stalled_collector_keeps_another_from_the_window() {
    scenario(
        "launch.command = ['sleep', '600']\nprotocol.steady = '100ms'\nprotocol.replacements = 0\n\
        collectors.stalled = { kind = 'command', command = ['sleep', '600'], timeout = '5.1s' }\n\
        collectors.other = { kind = 'command', command = ['echo', '1'] }",
    )
    .apply()
    .last_run_ended("excluded", "another collector stalled");
}
