//! What a report shows first, what it never hides, and that it fits where it is read.

use serde_json::json;

use crate::support::llm_server::{LlmServer, answer_with};
use crate::support::{Project, repository, scenario, shell};

const READABLE_FORMATS: [&str; 4] = ["text", "md", "html", "pr-comment"];

fn report(project: &Project, folder: &str, format: &str) -> String {
    let output = project.run(&["report", folder, "--format", format]);
    output.exits(0).stdout
}

fn stored(name: &str) -> String {
    let folder = repository(&format!("tests/fixtures/stored/{name}"));
    folder.display().to_string()
}

/// What a reader sees without opening anything.
fn uncollapsed(page: &str) -> String {
    let mut visible = String::new();
    let mut depth = 0;
    for piece in page.split_inclusive('>') {
        if depth == 0 {
            visible += piece;
        }
        if piece.ends_with("<details>") || piece.ends_with("<details open>") {
            depth += 1;
        } else if piece.ends_with("</details>") {
            depth -= 1;
        }
    }
    visible
}

#[track_caller]
fn assert_in_order(page: &str, texts: &[&str]) {
    let mut previous = 0;
    for text in texts {
        let position = page.find(text);
        let position = position.unwrap_or_else(|| panic!("no `{text}` in:\n{page}"));
        assert!(position >= previous, "`{text}` is too early in:\n{page}");
        previous = position;
    }
}

/// The candidate doubles `score` and `lag`. `steady` is the same in both arms, and `never` is absent.
fn project_with_regressions(top_level_keys: &str) -> Project {
    let lags = "for n in 0 1 2; do echo lag {{ vars.n }}0{{ run.repetition }}$n; done";
    let app = shell(&format!(
        "echo score {{{{ vars.n }}}}0.{{{{ run.repetition }}}} steady 7; {lags}"
    ));
    let rest = "protocol.repetitions = 5\nnot_covered = ['A cold cache']\n\
        artifacts = { baseline = { vars.n = 1, notes = 'last release' }, candidate.vars.n = 2 }\n\
        collectors.steady = { kind = 'log', pattern = 'steady (\\S+)' }\n\
        collectors.score = { kind = 'log', pattern = 'score (\\S+)' }\n\
        collectors.lag = { kind = 'log', pattern = 'lag (\\S+)' }\n\
        collectors.never = { kind = 'log', pattern = 'never (\\S+)' }\n";
    scenario(&(app + rest + top_level_keys))
}

#[test]
fn a_failure_comes_first_then_why_then_the_builds_and_what_is_not_covered() {
    let project =
        project_with_regressions("gates = { steady.max = 12345, score.max_regression = '5%' }");
    project.apply().exits(1);
    for format in READABLE_FORMATS {
        let page = report(&project, "out", format);
        let opening = [
            "gate score failed",
            "Reason",
            "Where it got worse",
            "last release",
            "A cold cache",
        ];
        assert_in_order(&uncollapsed(&page), &opening);
        assert_in_order(&page, &["A cold cache", "(n=5)"]);
        assert_in_order(&page, &["Reason", "Gates that passed"]);
    }
}

#[test]
fn a_suite_shows_its_failed_scenario_before_one_that_passed() {
    let suite = "format = 1\nname = 'all'\n[suite.scenarios]\n\
        fine = { path = 'scenario.toml', set.protocol.repetitions = 1 }\n\
        broken = { path = 'scenario.toml', set = { protocol.repetitions = 1, gates.score.max = 1 } }";
    let project = project_with_regressions("").file("all.toml", suite);
    project.run(&["apply", "all.toml", "--out", "all"]).exits(1);
    for format in READABLE_FORMATS {
        assert_in_order(&report(&project, "all", format), &["broken", "fine"]);
    }
}

#[test]
fn a_regression_outside_the_headline_is_not_hidden_and_an_absent_metric_has_its_reason() {
    let project = project_with_regressions("headline = ['steady', 'never']\ngates.steady.max = 9");
    let output = project.apply().exits(0);
    let reason = output.absent_reason("never").to_owned();
    let mut rows = output.stdout.lines().map(str::split_whitespace);
    assert!(
        rows.any(|row| row.take(3).eq(["never", "absent", "absent"])),
        "{}",
        output.stdout
    );
    output.says(&reason);
    for format in READABLE_FORMATS {
        let page = uncollapsed(&report(&project, "out", format));
        let (_, table) = page.split_once("Worse, without failing a gate").unwrap();
        assert_in_order(table, &["lag", "+97.0%", "last release"]);
        // The statistics of a metric, such as `lag.max`, share one row.
        let (table, _) = table.split_once("last release").unwrap();
        assert_eq!(table.matches("lag.").count(), 1, "{table}");
        assert!(table.contains("like it"), "{table}");
        // With one score in each run, `score.max` only repeats `score`.
        assert!(
            table.contains("score") && !table.contains("score."),
            "{table}"
        );
    }
}

#[test]
fn a_sweep_leads_with_its_figures_by_prompt_length_and_is_short() {
    let server = LlmServer::start(|request| {
        let usage = json!({"prompt_tokens": request.words, "completion_tokens": 20});
        answer_with(json!({"usage": usage}))
    });
    let arms = "protocol.control = true\nvars.knob = 0\n\
        artifacts = { baseline = {}, one.vars.knob = 1, two.vars.knob = 2, three.vars.knob = 3 }\n";
    let phase = server.phase("p", 2, "prompt_tokens = [10, 40, 90]");
    let project = scenario(&format!("{}{arms}{phase}", shell("sleep 600")));
    project.apply().exits(0);
    for format in READABLE_FORMATS {
        let page = uncollapsed(&report(&project, "out", format));
        assert_in_order(
            &page,
            &[
                "p.ttft by prompt length",
                "10 tokens",
                "90 tokens",
                "baseline, run again",
            ],
        );
    }
    for format in ["md", "pr-comment"] {
        let page = report(&project, "out", format);
        let first_table = page.lines().find(|line| line.starts_with('|'));
        assert_eq!(
            first_table,
            Some("| Arm | n | 10 tokens | 40 tokens | 90 tokens |")
        );
        assert!(page.lines().count() < 150, "{page}");
    }
    assert!(
        project
            .read("out/report.html")
            .contains("p.ttft by prompt length, in tokens")
    );
}

#[test]
fn no_line_for_a_terminal_is_wider_than_100_columns() {
    let project = Project::empty();
    for name in [
        "fail",
        "inconclusive",
        "sweep",
        "suite",
        "tracked",
        "unfinished",
    ] {
        for line in report(&project, &stored(name), "text").lines() {
            assert!(line.chars().count() <= 100, "{name}: {line}");
        }
    }
}

#[test]
fn a_comment_that_is_cut_keeps_its_failure_and_closes_what_it_opens() {
    let mut body = shell("echo one 5");
    body += "gates.bad = { metric = 'one', max = 1 }\n\
        collectors.one = { kind = 'log', pattern = 'one (\\d+)' }\n";
    for index in 0..800 {
        body += &format!("derived.{}{index}.expr = 'one'\n", "long".repeat(22));
    }
    let project = scenario(&body);
    project.apply().exits(1);
    let comment = report(&project, "out", "pr-comment");
    assert!(comment.len() < 65_536);
    assert_in_order(
        &comment,
        &[
            "This comment was cut",
            "| bad |",
            "<details>",
            "more are left out",
        ],
    );
    assert_eq!(
        comment.matches("<details>").count(),
        comment.matches("</details>").count()
    );
}

#[test]
fn a_template_that_replaces_a_block_replaces_what_that_block_has_always_held() {
    let replacing = |base: &str, block: &str, body: &str| {
        let template =
            format!("{{% extends '{base}' %}}{{% block {block} %}}{body}{{% endblock %}}");
        let project = Project::empty().file("own.j2", &template);
        let output = project.run(&["report", "--template", "own.j2", &stored("sweep")]);
        output.exits(0).stdout
    };
    for base in ["report.md.j2", "report.html.j2"] {
        assert!(!replacing(base, "results", "").contains("(drift band)"));
        assert_eq!(
            replacing(base, "results", "{{ super() }}")
                .matches("(drift band)")
                .count(),
            1
        );
    }
    assert!(!replacing("report.md.j2", "gates", "").contains("Fixed (95% CI)"));
    assert_eq!(
        replacing("report.md.j2", "gates", "{{ super() }}")
            .matches("Fixed (95% CI)")
            .count(),
        1
    );
}

#[test]
fn a_single_arm_has_a_confidence_interval_from_four_runs_on() {
    let report_of = |runs: u32| {
        let app = shell("echo score {{ run.repetition }}0");
        let collector = "collectors.score = { kind = 'log', pattern = 'score (\\S+)' }";
        let project = scenario(&format!("{app}protocol.repetitions = {runs}\n{collector}"));
        project.apply().exits(0);
        report(&project, "out", "md")
    };
    // The standard error of 10, 20, 30 and 40 is 6.455, and t is 3.182 for 3 degrees of freedom.
    assert_in_order(&report_of(4), &["Mean ± 95% CI", "| 25 ± 20.5 |"]);
    assert!(!report_of(3).contains('±'));
}

#[test]
#[cfg(target_os = "linux")]
fn metrics_that_every_phase_lacks_are_named_once() {
    let rest = "phases = [{ name = 'idle', steady = '100ms' }, { name = 'busy', steady = '100ms' }]\n\
        protocol.repetitions = 1\n\
        collectors.app.kind = 'process'";
    let project = scenario(&(shell("sleep 30") + rest));
    project.apply().exits(0);
    let page = report(&project, "out", "md");
    let gap = "- idle_wakeups, cpu_proxy, billed_proxy in the phases idle, busy: ";
    assert_in_order(&page, &["Not covered", gap]);
}

#[test]
fn skipped_runs_do_not_hide_a_failed_one() {
    let rest = "protocol.repetitions = 1\nmatrix.n = [1, 2, 3, 4, 5, 6, 7]\n\
        [[requires]]\nwhen = 'case.n < 7'\nprograms = ['no-such-driver']";
    let project = scenario(&(shell("exit 9") + rest));
    let page = project.apply().exits(1).stdout;
    assert_in_order(&page, &["Failed runs", "Not covered", "no-such-driver"]);
    let (failures, _) = page.split_once("Not covered").unwrap();
    assert_in_order(failures, &["Failed runs", "(n=7)"]);
}
