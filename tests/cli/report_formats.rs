//! Every format of a report, users' own templates, and the reports of suites.

use serde_json::{Value, json};

use crate::support::{Project, scenario, shell};

/// A name that needs escaping in every format. It holds a spreadsheet formula, a Markdown table's
/// separator, HTML, a quote and a GitHub mention.
const HOSTILE_NAME: &str = "=1+1|<script>alert(1)</script>\"@me";

/// A project with results in `out`. The candidate fails the gate on `score`, `rate` is always 7,
/// and `never` is absent.
fn project_with_results() -> Project {
    let body = format!(
        "name = '{HOSTILE_NAME}'\nmatrix.m = ['{HOSTILE_NAME}']\nprotocol.repetitions = 4\nartifacts = {{ baseline.vars.n = 1, '{HOSTILE_NAME}'.vars.n = 2 }}\n\
         collectors.score = {{ kind = 'log', pattern = 'score (.*)', unit = 'ms' }}\ngates.score.max_regression = '5%'\n\
         collectors.rate = {{ kind = 'log', pattern = 'rate (.*)', better = 'higher' }}\ncollectors.never = {{ kind = 'log', pattern = 'never (.*)' }}\n"
    );
    let app = shell("echo score {{ vars.n }}0.{{ run.repetition * 2 - 2 }}; echo rate 7");
    let project = scenario(&(app + &body));
    project.apply().exits(1);
    project
}

fn report(project: &Project, format: &str) -> String {
    project
        .run(&["report", "out", "--format", format])
        .exits(0)
        .stdout
}

fn json_report(project: &Project, format: &str) -> Value {
    serde_json::from_str(&report(project, format)).unwrap()
}

/// The formats share one test so that the scenario is measured only once.
#[test]
fn each_export_has_the_figures_and_no_zero_for_what_is_absent() {
    let project = project_with_results();
    check_csv(&project);
    check_bencher(&project);
    check_github_action_benchmark(&project);
    check_go(&project);
    check_junit(&project);
    check_markdown_and_html(&project);
}

fn check_csv(project: &Project) {
    const SCENARIO: usize = 0;
    const METRIC: usize = 6;
    const VALUE: usize = 7;
    const UNIT: usize = 8;
    const REASON: usize = 10;

    let table = report(project, "csv");
    let rows: Vec<csv::StringRecord> = csv::Reader::from_reader(table.as_bytes())
        .records()
        .map(Result::unwrap)
        .collect();
    let first_row = &rows[0];
    // A leading apostrophe stops a spreadsheet from evaluating the cell.
    assert_eq!(first_row[SCENARIO], format!("'{HOSTILE_NAME}"));
    assert_eq!(&first_row[METRIC], "score");
    assert_eq!(&first_row[VALUE], "0.01");
    assert_eq!(&first_row[UNIT], "s");
    for row in &rows {
        if &row[METRIC] == "never" {
            assert!(row[VALUE].is_empty());
            assert!(!row[REASON].is_empty());
        }
        assert!(row.iter().all(|cell| !cell.starts_with('=')));
    }
}

fn check_bencher(project: &Project) {
    let benchmarks = json_report(project, "bencher");
    let baseline = &benchmarks[format!("{HOSTILE_NAME}/m={HOSTILE_NAME}/baseline")];
    assert_eq!(
        baseline["rate"],
        json!({"value": 7.0, "lower_value": 7.0, "upper_value": 7.0})
    );
    assert_eq!(baseline["never"], Value::Null);

    // The median of `score` is 10.3 ms, which Bencher would print as 0.01 if it were in seconds.
    let score = format!("{HOSTILE_NAME}/m={HOSTILE_NAME}/baseline/score");
    let nanoseconds = benchmarks[&score]["latency"]["value"].as_f64().unwrap();
    assert_eq!(nanoseconds.round(), 10_300_000.0);
    assert_eq!(baseline["score"]["lower_value"], 0.01);

    let without_seconds = json_report(project, "bencher-ns");
    assert_eq!(without_seconds[&score], benchmarks[&score]);
    assert!(!without_seconds.to_string().contains("\"score\":"));
}

/// This action takes one file for metrics where lower is better, and another for the rest.
fn check_github_action_benchmark(project: &Project) {
    let lower_is_better = json_report(project, "github-action-benchmark");
    assert_eq!(count_names_ending_with(&lower_is_better, "/score"), 2);
    assert_eq!(count_names_ending_with(&lower_is_better, "/rate"), 0);
    let higher_is_better = json_report(project, "github-action-benchmark-bigger");
    assert_eq!(count_names_ending_with(&higher_is_better, "/score"), 0);
    assert_eq!(count_names_ending_with(&higher_is_better, "/rate"), 2);
}

fn count_names_ending_with(entries: &Value, suffix: &str) -> usize {
    entries
        .as_array()
        .unwrap()
        .iter()
        .filter(|entry| entry["name"].as_str().unwrap().ends_with(suffix))
        .count()
}

fn check_go(project: &Project) {
    let go = report(project, "go");
    assert!(go.contains("/arm=baseline 1 0.01 score-sec "), "{go}");
    assert!(go.contains("Unit rate better=higher"), "{go}");
}

fn check_junit(project: &Project) {
    let xml = report(project, "junit");
    let document = roxmltree::Document::parse(&xml).unwrap();
    assert_eq!(
        document.root_element().attribute("name"),
        Some(HOSTILE_NAME)
    );
    let failures: Vec<_> = document
        .descendants()
        .filter(|node| node.has_tag_name("failure"))
        .collect();
    assert_eq!(failures.len(), 2);
    // GitLab shows the text, and other viewers the message.
    for failure in failures {
        assert!(failure.text().unwrap().contains("+97.1%"), "{xml}");
        assert!(
            failure.attribute("message").unwrap().contains("+97.1%"),
            "{xml}"
        );
    }
}

fn check_markdown_and_html(project: &Project) {
    for format in ["md", "pr-comment", "html"] {
        let page = report(project, format);
        assert!(page.contains("+97.1%"), "{page}");
        assert!(!page.contains("<script>"), "{page}");
        assert!(!page.contains("1|\\<"), "{page}");
    }
    assert!(!report(project, "pr-comment").contains("@me"));
    assert_eq!(report(project, "html"), project.read("out/report.html"));
}

#[test]
fn a_teams_template_extends_ours_and_its_mistakes_are_located() {
    let footer = "{% block footer %}{{ super() }}{{ summary.comparisons[0].change | percent }} {{ 2500000 | show('bytes') }} {{ name }}{% endblock %}";
    let markdown_template = format!(
        "\u{feff}{{% extends \"report.md.j2\" %}}\r\n{{% block runs %}}{{% endblock %}}{footer}"
    );
    let html_template = format!("{{% extends 'report.html.j2' %}}{footer}");
    let project = project_with_results()
        .file("report.md.j2", &markdown_template)
        .file("page.j2", &html_template)
        .file("wrong.txt", "one\n{{ nothing }}");
    let render = |template| project.run(&["report", "out", "--template", template]);
    let markdown = render("report.md.j2")
        .exits(0)
        .says("## Gates")
        .says(r"+97.1% 2.50 MB =1+1\|\<script");
    assert!(!markdown.stdout.contains("## Runs"));
    render("page.j2")
        .exits(0)
        .says("<!doctype html>")
        .says("2.50 MB =1+1|&lt;script");
    render("wrong.txt").exits(2).says("wrong.txt:2");
}

#[test]
fn a_suite_says_whether_it_may_be_published_and_what_is_missing() {
    let member = "format = 1\nname = 'idle'\nartifacts = { baseline.path = 'sleep', candidate = {} }\n\
        launch.command = ['{{ artifact.path }}', '600']\nprotocol = { steady = '50ms', repetitions = 1 }\n";
    let suite = "format = 1\nname = 'all'\n[suite]\nminimums = { runs = 2, steady = '100ms' }\nscenarios.one.path = 'sub/idle.toml'\n\
        [profiles.full.suite.scenarios.one.set]\nprotocol = { steady = '100ms', repetitions = 2 }\nchecks.processes.min = 1";
    let project = Project::empty()
        .file("sub/idle.toml", member)
        .file("scenario.toml", suite);
    let short = project
        .apply()
        .exits(0)
        .says("may not be published")
        .says("one: candidate has 1 of the 2 usable runs")
        .says("no check shows that the app worked");
    assert_eq!(short.summary["publishable"], false);
    assert!(
        project
            .read("out/report.md")
            .contains("**These results may not be published.**")
    );
    assert_eq!(project.read("out/report.html").matches("<html").count(), 1);

    let full = project
        .apply_with(&["--profile", "full"])
        .exits(0)
        .says("These results may be published");
    let runs = full.summary["scenarios"][0]["runs"].as_array().unwrap();
    assert_eq!(runs.len(), 4);
    project
        .apply_with(&["--artifact", "one.candidate=missing/app"])
        .exits(2)
        .says("missing/app does not exist");
    assert!(!project.path("out").exists());
}
